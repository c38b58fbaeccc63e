"""Reasons for `--labels all` to stop: a label may be a typo, a missing-value code or a score."""

import re
import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher

import numpy as np

from simjury.core.errors import InputError
from simjury.reading import headings
from simjury.reading.cells import key_of, number_of
from simjury.reading.columns import Column
from simjury.reading.labels import WORDS, is_formula, unexpected
from simjury.reading.options import DataOptions

_NO_RATING = re.compile(
    r"#.*|<na>|n\.a|missing|blank|skip(ped)?|(parse )?error|unrated|not rated"
    r"|no (answer|rating|response)"
)
_NINES = re.compile(r"-?9+")
_RARE = 0.1
"""A misspelling is at most this frequent, beside the right spelling."""
_ALIKE = 0.8
"""Of `difflib`'s ratio: one letter wrong in five."""
_STRAY = 2
_WELL_FILLED = 30
"""Cells. Where the usual class has so many, a word with only `_STRAY` is doubted."""
_FEW_CLASSES = 10
_FEWEST_CELLS_A_CLASS = 5
_COMMON = 0.1
_ENOUGH_CELLS = 20

Doubts = Iterator[tuple[str, str]]
"""Labels, each with what is odd about it."""


def _odd_numbers(keys: Sequence[str]) -> Doubts:
    """`keys` are in order."""
    numbers = np.array(list(map(number_of, keys)))
    steps = np.diff(numbers)
    if (numbers % 1).any() and not np.allclose(steps, steps[0]):
        yield keys[(numbers % 1 > 0).argmax()], "looks like a score"
    if numbers[0] < 0 <= numbers[1] and numbers[0] != -numbers[-1]:
        yield keys[0], "is the only negative one"
    for key, gap, others in (keys[-1], steps[-1], steps[:-1]), (keys[0], steps[0], steps[1:]):
        if not len(others):
            continue
        is_far = gap > 2 * others.max() and gap >= others.sum()
        if is_far or (_NINES.fullmatch(key) and gap > others.max()):
            yield key, "lies apart from the other numbers"


def _is_misspelling(key: str, other: str) -> bool:
    series = headings.series_of(key)
    if series is not None and series == headings.series_of(other):
        return False  # as `type a` and `type b` are not
    is_shortened = other.startswith(key) or sorted(key) == sorted(other)
    return is_shortened or SequenceMatcher(None, key[:60], other[:60]).ratio() >= _ALIKE


def _odd_words(cells: Counter[str], true: Counter[str]) -> Doubts:
    usual = np.median(list(cells.values()))
    has_letters = 2 * sum(bool(re.search(r"\w", key)) for key in cells) > len(cells)
    for key, times in reversed(cells.most_common()):
        if _NO_RATING.fullmatch(key) or is_formula(key):
            yield key, "looks like a missing rating"
        if has_letters and not re.search(r"\w", key):
            yield key, "looks like a missing rating"
        for other in cells.keys() - {key}:
            is_synonym = key in WORDS and WORDS[key] == WORDS.get(other)
            if is_synonym or (times <= _RARE * cells[other] and _is_misspelling(key, other)):
                yield key, f"may be another spelling of {other!r}"
        if times <= _STRAY and usual >= _WELL_FILLED and key not in true:
            yield key, "is so rare that it may be a slip"


def _odd_labels(keys: Sequence[str], cells: Counter[str], true: Counter[str]) -> Doubts:
    numbers = [key for key in keys if not np.isnan(number_of(key))]
    words = [key for key in keys if key not in numbers]
    if not words:
        yield from _odd_numbers(numbers)
    elif not numbers:
        yield from _odd_words(cells, true)
    elif sum(map(cells.__getitem__, numbers)) > sum(map(cells.__getitem__, words)):
        yield words[0], "is a word among numbers"
    else:
        yield numbers[0], "is a number among words"


def _share(tally: Counter[str], outside: Counter[str]) -> float:
    """Of the cells, those whose label is not `outside`."""
    return sum(times for key, times in tally.items() if key not in outside) / max(tally.total(), 1)


def _refuse_other_words(column: Column, own: Counter[str], listing: str) -> None:
    shown = ", ".join(repr(column.shown(key)) for key in list(own)[:6])
    raise InputError(
        f"column {column.name!r} holds {shown}, and seems not to name the classes as the other "
        f"ratings do. Write them alike, or leave the column out; {listing}"
    )


def doubt_labels(
    raters: Sequence[Column],
    truth: Sequence[Column],
    spellings: dict[str, str],
    options: DataOptions,
) -> None:
    """`spellings` has every label, in order."""
    listing = f"if all are classes, pass --labels={shlex.quote(','.join(spellings.values()))}"
    tallies = {column: Counter(column.tally(options.no_class)) for column in (*raters, *truth)}
    rated = sum((tallies[column] for column in raters), Counter[str]())
    true = tallies[truth[0]] if truth else Counter[str]()
    is_plain = true.total() >= _ENOUGH_CELLS or _share(true, rated) == 1
    if is_plain and min(_share(true, rated), _share(rated, true)) > _COMMON:
        _refuse_other_words(truth[0], true, listing)
    for column in raters if len(raters) > 1 else ():
        own = tallies[column]
        if own.total() >= _ENOUGH_CELLS and 2 * _share(own, rated - own) > 1:
            _refuse_other_words(column, own, listing)

    cells = rated + true
    for column, own in tallies.items():
        heading = key_of(column.name)
        if len(tallies) > 1 and heading in own and own[heading] == cells[heading]:
            raise unexpected(column, heading, listing, "repeats its column's heading")
    if len(cells) > _FEW_CLASSES and cells.total() < _FEWEST_CELLS_A_CLASS * len(cells):
        raise InputError(
            f"{cells.total():,} cells hold {len(cells)} labels, which may be ids or scores. Name "
            f"the ratings with --raters or --long; {listing}"
        )
    for key, why in _odd_labels(list(spellings), cells, true):
        column = next(column for column, own in tallies.items() if key in own)
        advice = f"if it is a rating of no class, --abstain; {listing}"
        raise unexpected(column, key, advice, why)
