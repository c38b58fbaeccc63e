"""Reasons to stop where the raters were not named: one may be no rater, or one may be left out.

A wrong stop costs an option, and a wrong guess costs the answer. Even so, ordinary panels must
pass, so that a rule which rests on the ratings fires only on strong evidence.
"""

import itertools
import shlex
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from simjury.core.errors import InputError
from simjury.core.tables import MISSING, Array
from simjury.reading import headings
from simjury.reading.columns import Column, glanced_rows
from simjury.reading.labels import vocabularies_of
from simjury.reading.options import DataOptions
from simjury.reading.roles import Roles
from simjury.reading.shapes import Reshaped

_WEAKEST_RATER = 0.4
"""Youden's J of a rater who is right 70% of the time; no other rater's exceeds 1."""
_CLEARLY, _PROBABLY, _SURELY = 2.3, 1.3, 4.0
"""Standard errors: for a column like the others, one that is not, and one that is not used."""
_COPY_DISAGREEMENTS = 12
"""Were two raters like the next closest pair, they would differ on none of so many cases by a
chance of exp(-12)."""
_COPY_CASES = 200
"""Two raters who are right 98% of the time agree on so many cases once in 3,000 studies."""
_FEW_LABELS = 12


def _naming(raters: Sequence[Column]) -> str:
    return "--raters " + shlex.quote(",".join(column.name for column in raters))


def _may_be_no_rater(column: Column, raters: Sequence[Column], why: str) -> InputError:
    return InputError(
        f"column {column.name!r} {why}. If it is a rater, pass {_naming(raters)}; if not, "
        f"--ignore {shlex.quote(column.name)}"
    )


def doubt_headings(roles: Roles) -> None:
    names = [column.name for column in roles.raters]
    for column in roles.raters:
        if headings.continues_the_alphabet(column.name, names):
            continue
        if headings.of_the_truth(column.name) or headings.of_a_possible_truth(column.name):
            raise InputError(
                f"{column.name!r} may hold the truth, not a rater's ratings. If so, pass --truth "
                f"{shlex.quote(column.name)}, or --ignore {shlex.quote(column.name)} to leave it "
                f"out; if it is a rater, pass {_naming(roles.raters)}"
            )
        if headings.of_ids(column.name) and len(column) > 2:
            raise _may_be_no_rater(column, roles.raters, "is headed like an id, yet holds ratings")


@dataclass(frozen=True)
class _Tie:
    """How strongly a column goes with the raters, beside how they go with each other."""

    own: float
    least_of_a_rater: float
    se: float
    se_of_shortfall: float


class _Sample:
    """The raters' ratings in the rows of a glance."""

    def __init__(self, codes: Array, cases: Array | None) -> None:
        rows = glanced_rows(len(codes[0]))
        self.cases = np.ones(len(rows)) if cases is None else cases[rows]
        self.codes = codes[:, rows]

    def _centred(self, codes: Array) -> Array:
        """With zero where there is no rating."""
        cases = self.cases * (codes != MISSING)
        return np.where(codes != MISSING, codes - cases @ codes / max(cases.sum(), 1e-300), 0.0)

    def _mean(self, products: Array, pairs: Array) -> tuple[float, Array]:
        """The mean product over pairs of ratings, and each row's share in its error."""
        total = max(self.cases @ pairs, 1e-300)
        mean = float(self.cases @ products / total)
        return mean, (products - mean * pairs) / total

    def tie(self, codes: Array, others: Sequence[int]) -> _Tie:
        """Among the cases that the column rates, which the other ratings may have picked.

        A rater's covariance with another is p(1 - p) times the product of their two J.
        """
        ratings = np.where(codes == MISSING, MISSING, self.codes[others])
        centred, rated = (
            np.array(list(map(self._centred, ratings))),
            (ratings != MISSING).sum(axis=0),
        )
        total = centred.sum(axis=0)
        own, own_errors = self._mean(self._centred(codes) * total, rated)
        among, among_errors = self._mean(total**2 - (centred**2).sum(axis=0), rated * (rated - 1))
        shortfall_errors = np.sign(own) * own_errors - _WEAKEST_RATER * among_errors
        se, se_of_shortfall = np.sqrt(np.square([own_errors, shortfall_errors]) @ self.cases)
        return _Tie(abs(own), _WEAKEST_RATER * among, se, se_of_shortfall)


def _stands_out(raters: Sequence[Column], place: int, options: DataOptions) -> bool:
    """Whether the others share a vocabulary or a numbered heading that this one lacks."""
    vocabularies = [frozenset(vocabularies_of(c.glance.tally(options.missing))) for c in raters]
    series = [headings.series_of(column.name) for column in raters]
    return any(
        len(others := set(traits[:place] + traits[place + 1 :])) == 1
        and None not in others
        and traits[place] not in others
        for traits in (vocabularies, series)
    )


def _doubt_unrelated(sample: _Sample, raters: Sequence[Column], options: DataOptions) -> None:
    for place, column in enumerate(raters if len(raters) > 2 else ()):
        tie = sample.tie(sample.codes[place], [k for k in range(len(raters)) if k != place])
        evidence = _PROBABLY if _stands_out(raters, place, options) else _CLEARLY
        is_too_weak = tie.least_of_a_rater - tie.own > evidence * tie.se_of_shortfall
        if is_too_weak and tie.own < _SURELY * tie.se:
            why = "is unrelated to the other ratings, so it may describe the cases"
            raise _may_be_no_rater(column, raters, why)


def _doubt_copies(raters: Sequence[Column], sample: _Sample) -> None:
    differences = {}
    for pair in itertools.combinations(range(len(raters)), 2):
        first, second = sample.codes[list(pair)]
        both = sample.cases * (first != MISSING) * (second != MISSING)
        if min(both @ (first == 0), both @ (first == 1)) >= _COPY_DISAGREEMENTS:
            differences[pair] = min(both @ (first != second), both @ (first == second)), both.sum()
    closest = min((count for count, _ in differences.values() if count), default=None)
    for pair, (count, shared) in differences.items():
        is_far_from_others = (
            shared >= _COPY_CASES if closest is None else closest >= _COPY_DISAGREEMENTS
        )
        if count == 0 and is_far_from_others:
            first, second = (raters[place] for place in pair)
            raise _may_be_no_rater(second, raters, f"only repeats column {first.name!r}")


def _doubt_unused(sample: _Sample, roles: Roles, options: DataOptions) -> None:
    """A column in other words may be a rater too."""
    series, members = Counter(headings.series_of(c.name) for c in roles.raters).most_common(1)[0]
    for column in roles.unused:
        hints = headings.of_facts_about_cases, headings.of_the_truth, headings.of_amounts
        labels = list(column.glance.tally(options.missing))
        if any(hint(column.name) for hint in hints) or not 2 <= len(labels) <= _FEW_LABELS:
            continue
        is_headed_alike = (
            members > 1 and series is not None and headings.series_of(column.name) == series
        )
        tie = sample.tie(
            column.glance.mapped({labels[0]: 0, labels[1]: 1}), list(range(len(roles.raters)))
        )
        acts_alike = len(labels) <= 3 and tie.own > max(_SURELY * tie.se, tie.least_of_a_rater)
        if is_headed_alike or acts_alike:
            name, shown = (
                shlex.quote(column.name),
                " and ".join(repr(column.glance.shown(k)) for k in labels[:2]),
            )
            raise InputError(
                f"column {column.name!r} holds {shown}, and may be a rater in other words. If so, "
                f"pass {_naming([*roles.raters, column])}, and each rater's positive label in "
                f"--positive; otherwise pass --group {name} or --ignore {name}"
            )


def doubt_ratings(roles: Roles, table: Reshaped, codes: Array, cases: Array | None) -> None:
    """`codes` are the raters' ratings, and `cases` what each row counts for."""
    sample = _Sample(codes, cases)
    _doubt_copies(roles.raters, sample)
    if not table.raters:  # where the shape shows the raters, a poor one is a rater still
        _doubt_unrelated(sample, roles.raters, table.options)
        _doubt_unused(sample, roles, table.options)
