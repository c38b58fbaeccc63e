"""Reasons to stop where the raters were not named: one may be no rater, or one may be left out.

A wrong stop costs an option, and a wrong guess costs the answer. Even so, ordinary panels must
pass, so that a rule which rests on the ratings fires only on strong evidence.
"""

import shlex
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from simjury.core.errors import InputError
from simjury.core.tables import MAX_PANEL, MISSING, Array
from simjury.core.votes import votes_of
from simjury.reading import headings
from simjury.reading.columns import Column, glanced_rows
from simjury.reading.derived import find_copy_or_majority, find_derived
from simjury.reading.entries import Entries
from simjury.reading.options import DataOptions
from simjury.reading.reshaped import Reshaped
from simjury.reading.roles import Roles
from simjury.reading.tabulation import CodedRows
from simjury.reading.tick_boxes import is_tick_box

_WEAKEST_RATER = 0.4
"""Youden's J of a rater who is right 70% of the time; no other rater's exceeds 1."""
_CLEARLY = 2.6
"""Standard errors by which a rater must fall short of the weakest."""
_SURELY = 4.0
"""Standard errors by which a column goes with the raters beyond doubt."""
_FEW_LABELS = 12
_ENOUGH_CELLS = 100
"""For one of a crowd to show that it goes with the others."""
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


def _doubt_listed_raters(names: Sequence[str]) -> None:
    """Among a large crowd's names, one may look like a possible truth by chance."""
    for name in names:
        if name.isdigit() or headings.continues_the_alphabet(name, names):
            continue
        is_possible = len(names) <= MAX_PANEL and headings.of_a_possible_truth(name)
        if is_possible or headings.of_the_truth(name):
            quoted = shlex.quote(name)
            raise InputError(
                f"the rater {name!r} may be the truth. If so, pass --truth {quoted}, or --ignore "
                f"{quoted} to leave it out; if not, list the raters with --raters"
            )


def doubt_headings(roles: Roles, table: Reshaped) -> None:
    if table.listed:
        _doubt_listed_raters(table.listed.names)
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
    """The raters' ratings in the rows of a glance. An abstention counts as none."""

    def __init__(self, coded: CodedRows) -> None:
        layout = coded.layout
        rows = glanced_rows(len(coded.levels))
        self.cases = np.ones(len(rows)) if coded.cases is None else coded.cases[rows]
        self.classes = len(layout.classes)
        self.is_binary = layout.is_binary_panel
        self.levels = coded.levels[rows].T[list(layout.raters)]
        self.codes = np.where(self.levels < self.classes, self.levels, MISSING)
        for place, axis in enumerate(layout.raters):
            if layout[axis].is_scale:
                self.codes[place] = self._halved(self.levels[place])

    def _halved(self, grades: Array) -> Array:
        """Whether each is above the rater's own mean."""
        return np.where(grades == MISSING, MISSING, self._centred(grades) > 0)

    def _centred(self, values: Array) -> Array:
        """With zero where there is no rating."""
        rated = values != MISSING
        cases = self.cases * rated
        mean = cases @ values / max(cases.sum(), _TINY)
        return np.where(rated, values - mean, 0.0)

    def _products(self, codes: Array, ratings: Array) -> tuple[Array, Array]:
        """In each row, summed over pairs: of the column with a rater, and of two raters."""
        with_raters = among_raters = np.zeros(len(codes))
        for level in range(self.classes) if self.classes > 2 else [1]:
            both = np.vstack([codes, ratings])
            own, *others = map(self._centred, np.where(both == MISSING, MISSING, both == level))
            total = np.sum(others, axis=0)
            with_raters = with_raters + own * total
            among_raters = among_raters + total**2 - np.square(others).sum(axis=0)
        return with_raters, among_raters

    def _mean(self, products: Array, pairs: Array) -> tuple[float, Array]:
        """The mean product over pairs of ratings, and each row's share in its error."""
        total = max(self.cases @ pairs, _TINY)
        mean = float(self.cases @ products / total)
        return mean, (products - mean * pairs) / total

    def goes_with_a_rater(self, codes: Array) -> bool:
        """For a column in other words, each of which stands for the class that it meets most."""
        rated = (codes != MISSING) & (self.codes != MISSING)
        cells = (codes * np.int64(self.classes) + self.codes)[rated]
        weights = np.broadcast_to(self.cases, rated.shape)[rated]
        met = np.bincount(cells, weights, (codes.max() + 1) * self.classes)
        meaning = np.append(met.reshape(-1, self.classes).argmax(axis=1), MISSING)
        return self.tie(meaning[codes], range(len(self.codes))).is_like_a_rater

    def tie(self, codes: Array, others: Sequence[int]) -> _Tie:
        """Among the cases that the column rates, which the other ratings may have picked.

        A rater's covariance with another is p(1 - p) times the product of their two J.
        """
        ratings = np.where(codes == MISSING, MISSING, self.codes[list(others)])
        raters = (ratings != MISSING).sum(axis=0)
        products, products_among = self._products(codes, ratings)
        own, own_errors = self._mean(products, raters)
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
    if sample.is_binary:
        rule = find_derived(sample.codes, sample.cases, names)
    else:
        rule = find_copy_or_majority(sample.levels, sample.cases, names)
    if rule:
        sources = " and ".join(repr(names[place]) for place in rule.sources)
        is_copy = len(rule.sources) == 1
        why = f"only repeats column {sources}" if is_copy else f"follows exactly from {sources}"
        raise _may_be_no_rater(raters[rule.column], raters, why)


def _may_be_a_rater(column: Column, roles: Roles, options: DataOptions) -> InputError:
    name = shlex.quote(column.name)
    naming = _naming([*roles.raters, column])
    labels = [column.glance.shown(key) for key in list(column.glance.tally(options.no_class))[:2]]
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
    if options.names_levels:
        return InputError(
            f"column {column.name!r} may be a rater in other words. If so, write its labels as the "
            f"others do, and pass {naming}; otherwise pass --group {name} or --ignore {name}"
        )
    return InputError(
        f"column {column.name!r} holds {' and '.join(map(repr, labels))}, and may be a rater in "
        f"other words. If so, pass {naming}, and each rater's positive label in --positive; "
        f"otherwise pass --group {name} or --ignore {name}"
    )


def _is_like_the_raters(
    column: Column, sample: _Sample, raters: Sequence[Column], options: DataOptions
) -> bool:
    labels = list(column.glance.tally(options.no_class))
    if not 1 <= len(labels) <= max(_FEW_LABELS, sample.classes + 2):
        return False
    if headings.is_in_series(column.name, (rater.name for rater in raters)):
        return True
    everyone = list(range(len(raters)))
    if len(labels) == 1:
        ticks = column.glance.mapped({labels[0]: 1}, blank=0)
        return is_tick_box(column, options) and sample.tie(ticks, everyone).is_like_a_rater
    theirs = {key for rater in raters for key in rater.glance.tally(options.no_class)}
    if headings.of_ids(column.name):
        return set(labels) <= theirs
    if sample.classes > 2:
        return sample.goes_with_a_rater(column.glance.mapped({k: n for n, k in enumerate(labels)}))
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


def _strangers(entries: Entries, rows: int) -> list[int]:
    """The columns of a crowd that are headed unlike the others, or are full where those are not."""
    names = [rater.name for rater in entries.raters]
    series = list(map(headings.series_of, names))
    usual, numbered = Counter(series).most_common(1)[0]
    is_a_series = usual is not None and 2 * numbered > len(names)
    cells = np.bincount(entries.rater)
    is_oddly_full = (cells == rows) & (2 * np.median(cells) < rows)
    if is_a_series:
        is_odd = np.array([own != usual for own in series])
    else:
        is_odd = is_oddly_full | np.array(list(map(headings.of_a_possible_fact, names)))
    return np.flatnonzero(is_odd & (cells >= _ENOUGH_CELLS)).tolist()


def _doubt_strangers(entries: Entries, votes: Array) -> None:
    """In a crowd a poor rater is no surprise, so that only an odd column must show itself one."""
    classes = np.arange(votes.shape[1])
    for place in _strangers(entries, len(votes)):
        own = entries.rater == place
        said = votes_of(entries.raters[place])[entries.level[own], None] == classes
        others = votes[entries.row[own]] - said
        by_chance = np.outer(others.sum(axis=1), others.sum(axis=0)) / max(others.sum(), 1)
        products = ((said - said.mean(axis=0)) * (others - by_chance)).sum(axis=1)
        if products.sum() <= _CLEARLY * np.sqrt(products @ products):
            name = entries.raters[place].name
            raise InputError(
                f"column {name!r} seems unrelated to the other ratings, so it may describe the "
                f"cases. To leave it out, pass --ignore {shlex.quote(name)}; if it is a rater, "
                "head it as the others are, or list them all with --raters"
            )


def doubt_ratings(roles: Roles, table: Reshaped, rows: CodedRows) -> None:
    """Where each rater has a column."""
    if rows.entries:
        _doubt_strangers(rows.entries, rows.votes())
        return
    sample = _Sample(rows)
    _doubt_derived(sample, roles.raters)
    if not table.raters:  # where the shape shows the raters, a poor one is a rater still
        _doubt_unrelated(sample, roles.raters)
        _doubt_left_out(sample, roles, table.options)
