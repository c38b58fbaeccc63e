"""Reasons to stop where the raters were not named: one may be no rater, or one may be left out.

A wrong stop costs an option, and a wrong guess costs the answer. Even so, ordinary panels must
pass, so that a rule which rests on the ratings fires only on strong evidence.
"""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from simjury.core.errors import InputError
from simjury.core.tables import MISSING, Array
from simjury.reading import headings
from simjury.reading.columns import Column, glanced_rows
from simjury.reading.derived import find_derived
from simjury.reading.options import DataOptions
from simjury.reading.reshaped import Reshaped
from simjury.reading.roles import Roles
from simjury.reading.tick_boxes import is_tick_box

_WEAKEST_RATER = 0.4
"""Youden's J of a rater who is right 70% of the time; no other rater's exceeds 1."""
_CLEARLY = 2.6
"""Standard errors by which a rater must fall short of the weakest."""
_SURELY = 4.0
"""Standard errors by which a column goes with the raters beyond doubt."""
_FEW_LABELS = 12
_TINY = 1e-300


def _naming(raters: Sequence[Column]) -> str:
    return "--raters " + shlex.quote(",".join(column.name for column in raters))


def _may_be_no_rater(column: Column, raters: Sequence[Column], why: str) -> InputError:
    return InputError(
        f"column {column.name!r} {why}. To leave it out, pass --ignore "
        f"{shlex.quote(column.name)}; if it is a rater, {_naming(raters)}"
    )


def _may_be_the_truth(column: Column, raters: Sequence[Column]) -> InputError:
    doubt = f"{column.name!r} may hold the truth, not a rater's ratings."
    as_a_rater = f"if it is a rater, pass {_naming(raters)}"
    if len(raters) == 2:
        truth_first = sorted(raters, key=lambda rater: rater is not column)
        return InputError(
            f"{doubt} To score the other against it, pass {_naming(truth_first)} --estimator "
            f"reference-rater; {as_a_rater}"
        )
    name = shlex.quote(column.name)
    return InputError(
        f"{doubt} If so, pass --truth {name}, or --ignore {name} to leave it out; {as_a_rater}"
    )


def doubt_headings(roles: Roles) -> None:
    names = [column.name for column in roles.raters]
    for column in roles.raters:
        if headings.continues_the_alphabet(column.name, names):
            continue
        if headings.of_the_truth(column.name) or headings.of_a_possible_truth(column.name):
            raise _may_be_the_truth(column, roles.raters)
        if headings.of_ids(column.name) and len(column) > 2:
            raise _may_be_no_rater(column, roles.raters, "is headed like an id, yet holds ratings")


@dataclass(frozen=True)
class _Tie:
    """How strongly a column goes with the raters, beside how they go with each other."""

    own: float
    least_of_a_rater: float
    se: float
    se_of_shortfall: float

    @property
    def is_too_weak(self) -> bool:
        falls_short = self.least_of_a_rater - self.own > _CLEARLY * self.se_of_shortfall
        return falls_short and self.own < _SURELY * self.se

    @property
    def is_like_a_rater(self) -> bool:
        return self.own > max(_SURELY * self.se, self.least_of_a_rater)


class _Sample:
    """The raters' ratings in the rows of a glance."""

    def __init__(self, codes: Array, cases: Array | None) -> None:
        rows = glanced_rows(len(codes[0]))
        self.cases = np.ones(len(rows)) if cases is None else cases[rows]
        self.codes = codes[:, rows]

    def _centred(self, codes: Array) -> Array:
        """With zero where there is no rating."""
        rated = codes != MISSING
        cases = self.cases * rated
        mean = cases @ codes / max(cases.sum(), _TINY)
        return np.where(rated, codes - mean, 0.0)

    def _mean(self, products: Array, pairs: Array) -> tuple[float, Array]:
        """The mean product over pairs of ratings, and each row's share in its error."""
        total = max(self.cases @ pairs, _TINY)
        mean = float(self.cases @ products / total)
        return mean, (products - mean * pairs) / total

    def tie(self, codes: Array, others: Sequence[int]) -> _Tie:
        """Among the cases that the column rates, which the other ratings may have picked.

        A rater's covariance with another is p(1 - p) times the product of their two J.
        """
        ratings = np.where(codes == MISSING, MISSING, self.codes[others])
        raters = (ratings != MISSING).sum(axis=0)
        centred = np.array(list(map(self._centred, ratings)))
        total = centred.sum(axis=0)
        own, own_errors = self._mean(self._centred(codes) * total, raters)
        products_among = total**2 - (centred**2).sum(axis=0)
        among, among_errors = self._mean(products_among, raters * (raters - 1))
        shortfall_errors = np.sign(own) * own_errors - _WEAKEST_RATER * among_errors
        return _Tie(
            own=abs(own),
            least_of_a_rater=_WEAKEST_RATER * among,
            se=np.sqrt(own_errors**2 @ self.cases),
            se_of_shortfall=np.sqrt(shortfall_errors**2 @ self.cases),
        )


def _doubt_unrelated(sample: _Sample, raters: Sequence[Column]) -> None:
    if len(raters) < 3:
        return
    for place, column in enumerate(raters):
        others = [other for other in range(len(raters)) if other != place]
        tie = sample.tie(sample.codes[place], others)
        if tie.is_too_weak or (
            headings.of_a_possible_fact(column.name) and not tie.is_like_a_rater
        ):
            why = "seems unrelated to the other ratings, so it may describe the cases"
            raise _may_be_no_rater(column, raters, why)


def _doubt_derived(sample: _Sample, raters: Sequence[Column]) -> None:
    names = [column.name for column in raters]
    if rule := find_derived(sample.codes, sample.cases, names):
        sources = " and ".join(repr(names[place]) for place in rule.sources)
        is_copy = len(rule.sources) == 1
        why = f"only repeats column {sources}" if is_copy else f"follows exactly from {sources}"
        raise _may_be_no_rater(raters[rule.column], raters, why)


def _may_be_a_rater(column: Column, roles: Roles, options: DataOptions) -> InputError:
    name = shlex.quote(column.name)
    naming = _naming([*roles.raters, column])
    labels = [column.glance.shown(key) for key in list(column.glance.tally(options.missing))[:2]]
    if headings.of_ids(column.name):
        return _may_be_no_rater(
            column, [*roles.raters, column], "is headed like an id, yet may hold ratings"
        )
    if is_tick_box(column, options):
        return InputError(
            f"column {column.name!r} holds {labels[0]!r} or a blank, and may be a rater's tick "
            f"box. If so, pass {naming} --blanks negative, and each rater's positive label in "
            f"--positive; otherwise pass --ignore {name}"
        )
    return InputError(
        f"column {column.name!r} holds {' and '.join(map(repr, labels))}, and may be a rater in "
        f"other words. If so, pass {naming}, and each rater's positive label in --positive; "
        f"otherwise pass --group {name} or --ignore {name}"
    )


def _is_like_the_raters(
    column: Column, sample: _Sample, raters: Sequence[Column], options: DataOptions
) -> bool:
    labels = list(column.glance.tally(options.missing))
    if not 1 <= len(labels) <= _FEW_LABELS:
        return False
    if headings.is_in_series(column.name, (rater.name for rater in raters)):
        return True
    everyone = list(range(len(raters)))
    if len(labels) == 1:
        ticks = column.glance.mapped({labels[0]: 1}, blank=0)
        return is_tick_box(column, options) and sample.tie(ticks, everyone).is_like_a_rater
    theirs = {key for rater in raters for key in rater.glance.tally(options.missing)}
    if headings.of_ids(column.name):
        return set(labels) <= theirs
    commonest_two = column.glance.mapped({labels[0]: 0, labels[1]: 1})
    is_binary = len(labels) <= 3 or set(labels[:2]) <= theirs
    return is_binary and sample.tie(commonest_two, everyone).is_like_a_rater


def _doubt_left_out(sample: _Sample, roles: Roles, options: DataOptions) -> None:
    """A column in other words, or under an unlucky heading, may be a rater too."""
    hints = (
        headings.of_facts_about_cases,
        headings.of_a_place_or_time,
        headings.of_the_truth,
        headings.of_amounts,
    )
    for column in [*roles.unused, *roles.ids]:
        is_explained = any(hint(column.name) for hint in hints)
        is_an_id = column in roles.ids and column.glance.is_unique
        if is_explained or is_an_id:
            continue
        if _is_like_the_raters(column, sample, roles.raters, options):
            raise _may_be_a_rater(column, roles, options)


def doubt_ratings(roles: Roles, table: Reshaped, codes: Array, cases: Array | None) -> None:
    """`codes` are the raters' ratings, and `cases` what each row counts for."""
    sample = _Sample(codes, cases)
    _doubt_derived(sample, roles.raters)
    if not table.raters:  # where the shape shows the raters, a poor one is a rater still
        _doubt_unrelated(sample, roles.raters)
        _doubt_left_out(sample, roles, table.options)
