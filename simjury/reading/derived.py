"""A column that is worked out from other raters' ratings: a copy, `both positive`, a majority.

A very good rater can match such a rule by chance. So a match counts only on so many cases that
even raters who are right 99% of the time would have broken it.
"""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import comb, log

import numpy as np

from simjury.core.tables import MISSING, Array
from simjury.reading import headings

_BEST_ERROR_RATE = 0.01
_FALSE_STOPS = 0.005
"""The share of panels of such raters in which a rule of one size may hold by chance."""
_FEWEST_OF_A_RATING = 12
"""A column that hardly varies follows from anything."""
_NEARLY_ALL = 0.9
_MOST_RATERS_FOR_PAIRS = 12
"""The pairs to try grow with the cube of the raters."""


@dataclass(frozen=True)
class Derived:
    column: int
    sources: tuple[int, ...]


def _rules(raters: int) -> Iterator[tuple[Derived, int]]:
    """Each with the number of its size. Later columns come first: they are the likelier."""
    sizes = {1, raters - 1}
    if 2 < raters <= _MOST_RATERS_FOR_PAIRS:
        sizes.add(2)
    for size in sorted(sizes):
        of_this_size = comb(raters, 2) if size == 1 else raters * comb(raters - 1, size)
        for column in reversed(range(raters)):
            others = [place for place in range(raters) if place != column]
            for sources in itertools.combinations(others, size):
                yield Derived(column, sources), of_this_size


def _outcomes(own: Array, sources: Array, cases: Array) -> Array:
    """The cases of each (situation, own rating), from the sources all negative to all positive.

    A situation is a pair's pattern, or how many of a larger set are positive.
    """
    if len(sources) == 2:
        situation, situations = 2 * sources[0] + sources[1], 4
    else:
        situation, situations = sources.sum(axis=0), len(sources) + 1
    return np.bincount(2 * situation + own, cases, 2 * situations).reshape(-1, 2)


def _rate_of_exceptions(sources: Array, cases: Array) -> float:
    """The least at which a real rater would break the rule: its errors, and the sources' own."""
    if len(sources) == 1:
        return 2 * _BEST_ERROR_RATE
    positive = sources.sum(axis=0)
    discordant_pairs = positive * (len(sources) - positive) / comb(len(sources), 2)
    error_rate = np.average(discordant_pairs, weights=cases) / 2
    return float(_BEST_ERROR_RATE + error_rate**2)


def _is_named_after(name: str, source: str) -> bool:
    """As `a2` and `a copy` are after `a`."""
    return headings.words_of(name).startswith(headings.words_of(source) + " ")


def _holds(rule: Derived, rivals: int, codes: Array, cases: Array, names: Sequence[str]) -> bool:
    rated = (codes[[rule.column, *rule.sources]] != MISSING).all(axis=0) & (cases > 0)
    if cases[rated].sum() < _NEARLY_ALL * cases[codes[rule.column] != MISSING].sum():
        return False  # a source who only breaks ties sees cases that the others' ratings picked
    own = codes[rule.column, rated]
    sources = codes[list(rule.sources)][:, rated]
    cases = cases[rated]
    outcomes = _outcomes(own, sources, cases)
    if outcomes.all(axis=1).any() or outcomes.sum(axis=0).min() < _FEWEST_OF_A_RATING:
        return False
    against_all_sources = outcomes[0, 1] + outcomes[-1, 0]
    if against_all_sources >= _FEWEST_OF_A_RATING:
        return True
    if len(sources) == 1 and _is_named_after(names[rule.column], names[rule.sources[0]]):
        return True
    if len(sources) > 1 and (sources == own).all(axis=1).any():
        return False  # a copy of one of them, which was judged as that
    expected_exceptions = cases.sum() * _rate_of_exceptions(sources, cases)
    return bool(expected_exceptions > log(rivals / _FALSE_STOPS))


def find_derived(codes: Array, cases: Array, names: Sequence[str]) -> Derived | None:
    """`codes` is (raters, rows), and `cases` is what each row counts for."""
    patterns, pattern = np.unique(codes, axis=1, return_inverse=True)
    cases = np.bincount(pattern.ravel(), cases)
    for rule, rivals in _rules(len(names)):
        if _holds(rule, rivals, patterns, cases, names):
            return rule
    return None


def _most_given(levels: Array) -> Array:
    """In each row, the level that more raters gave than any other; or `MISSING`."""
    votes = np.array([(levels == level).sum(axis=0) for level in range(max(levels.max() + 1, 2))])
    second, most = np.sort(votes, axis=0)[-2:]
    return np.where(most > second, votes.argmax(axis=0), MISSING)


def find_copy_or_majority(levels: Array, cases: Array, names: Sequence[str]) -> Derived | None:
    """As `find_derived`, for raters with more than two levels."""
    raters = len(names)
    for rule, rivals in _rules(raters) if raters > 1 else ():
        is_copy = len(rule.sources) == 1
        if not is_copy and len(rule.sources) < raters - 1:
            continue
        own = levels[rule.column]
        sources = levels[list(rule.sources)]
        followed = sources[0] if is_copy else _most_given(sources)
        both = (own != MISSING) & (followed != MISSING) & (cases > 0)
        if not both.any() or (own != followed)[both].any():
            continue
        of_level = np.bincount(own[both], cases[both])
        if of_level.sum() - of_level.max() < _FEWEST_OF_A_RATING:
            continue
        if is_copy and _is_named_after(names[rule.column], names[rule.sources[0]]):
            return rule
        exceptions = of_level.sum() * _BEST_ERROR_RATE * (2 if is_copy else 1)
        if exceptions > log(rivals / _FALSE_STOPS):
            return rule
    return None
