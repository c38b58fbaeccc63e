"""What the ratings show with no model, and where a fit puts the cases. No limit enters here."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from simjury.bounds.pooled import kernel, pairs
from simjury.bounds.pooled.witnesses import is_right, vote_of_code, witnesses
from simjury.core.crowd import Crowd, design_effect
from simjury.core.tables import MISSING, Array, Layout, Mask, distinct_rows, share
from simjury.crowds.fit import default_fit
from simjury.crowds.passes import by_axis, by_code, rows_of, totals_of
from simjury.latent.kernel.lanes import Buffer

_FEW_REPEATS = 0.05
"""A larger share of the ratings could sway the fit, which is then made without them."""
_PRICES = np.geomspace(0.02, 50, 24)
"""Of an error, in splits. Each gives one point of the `Frontier`."""
_STEPS_ON_THE_WAY = 50
_NO_LIMIT = 1e6
_MOST_WEIGHT = 10
"""No case counts for more ratings than this, lest a few that everyone rated stand for all."""
_ON_DISSENT = 1.1
"""Splits that are this much commoner among ratings than among cases did not come by chance."""
_FAR_FEWER = 0.25
_MANY = 20


class Kinds(NamedTuple):
    """Kinds of case with two ratings or more, by the votes for some classes."""

    shares: Array
    sizes: Array
    votes: Array
    """(those classes, kinds)"""

    @property
    def one(self) -> Array:
        """The chance that a rating, picked at random, names the class."""
        return self.votes / self.sizes

    @property
    def two(self) -> Array:
        """The chance that two do."""
        return self.one * (self.votes - 1) / (self.sizes - 1)


def _kinds(cases: Array, sizes: Array, *votes: Array) -> Kinds:
    rows = np.array([sizes, *votes]).T
    kinds, place = distinct_rows(rows, rows.max(axis=0, initial=0).astype(int) + 1)
    shares = np.bincount(place, cases) / cases.sum()
    return Kinds(shares, kinds[:, 0].astype(float), kinds[:, 1:].T.astype(float))


class Frontier(NamedTuple):
    """The most splits that any truth can give, for each error of the typical rating."""

    errors: Array
    """Rising, from that of taking the commonest label for the truth."""
    splits: Array

    def kept(self, further_error: Array) -> Array:
        """The share of the splits that is left. With two classes and no abstention, all are."""
        splits = np.interp(self.errors[0] + further_error, self.errors, self.splits)
        return splits / self.splits[0] if self.splits[0] else np.ones_like(splits)

    @property
    def errors_a_split(self) -> Array:
        """The fewest."""
        return np.maximum(share(self.errors[0], self.splits[0]), 0.5)

    def odds_ratio_for(self, error: float) -> float:
        """What it takes, of all the classes as one, for the error to grow to this."""
        errors = np.linspace(self.errors[0], error, _STEPS_ON_THE_WAY)
        splits = np.interp(errors, self.errors, self.splits)
        return min(float(pairs.odds_ratio_of(errors, splits).max()), _NO_LIMIT)


def _frontier(ranked: Kinds) -> Frontier:
    """`ranked` has each case's votes from the most to the fewest."""
    errors = 1 - ranked.one
    splits = 2 * (ranked.one - ranked.two)
    kinds = np.arange(len(ranked.shares))
    chosen = [np.zeros_like(kinds)]
    chosen += [(splits + price * errors).argmax(axis=0) for price in (1e-6, *_PRICES)]
    return Frontier(*(each[chosen, kinds] @ ranked.shares for each in (errors, splits)))


class Fitted(NamedTuple):
    """The fit only sorts the cases into classes. Bounds allow for its having sorted them badly."""

    margins: Array
    """(codes, classes)"""
    sure: Array
    """(codes, classes): the same, for cases with two ratings or more, each as far as it is sure."""
    cases: Array
    """(groups, classes): shares of the cases with two ratings or more."""
    right: Array
    """(groups, classes): how often the typical rating of those is right."""

    @property
    def class_right(self) -> Array:
        return share((self.cases * self.right).sum(axis=0), self.cases.sum(axis=0))


@dataclass(frozen=True, eq=False)
class Votes:
    layout: Layout
    is_witness: Mask
    cases: float
    """What those with two ratings or more are worth, in independent cases."""
    by_class: list[Kinds]
    frontier: Frontier
    sums: Array
    """(axes, measures, moments), as the kernel numbers them."""
    fitted: Fitted
    extra_splits: float
    """How much commoner splits are among ratings than among cases; at least 1.

    Where dissent brings more ratings, those water down the split that brought them.
    """

    @property
    def asks_on_dissent(self) -> Mask:
        return np.bool_(self.extra_splits > _ON_DISSENT)

    @property
    def workloads(self) -> Array:
        """Of each axis; zero for what is no rater."""
        cases = by_axis(self.layout, self.fitted.margins.sum(axis=1))
        return cases * np.isin(np.arange(len(cases)), self.layout.raters)

    @cached_property
    def named(self) -> Array:
        """How often the typical rating names each class."""
        return np.array([kinds.one[0] @ kinds.shares for kinds in self.by_class])

    @cached_property
    def agreed(self) -> Array:
        """How often two ratings of a case both name each class."""
        return np.array([kinds.two[0] @ kinds.shares for kinds in self.by_class])

    @cached_property
    def least_right(self) -> Array:
        """In each class, what it takes to beat chance."""
        classes = len(self.named)
        if classes == 2:
            return self.named
        return np.maximum(
            self.named, np.maximum(self.named.sum() / classes, self.fitted.class_right / 2)
        )

    @cached_property
    def most_error(self) -> float:
        """Of a typical rating that beats chance."""
        least = (
            self.named.min()
            if len(self.named) == 2
            else self.fitted.cases.sum(axis=0) @ self.least_right
        )
        return max(1 - least, self.frontier.errors[0])

    @cached_property
    def is_two_way(self) -> bool:
        """Whether two ratings that are both wrong must agree."""
        return len(self.named) == 2 and bool(np.isclose(self.named.sum(), 1))


def _ratings_a_row(crowd: Crowd) -> Array:
    return crowd.with_only(crowd.layout.select(crowd.layout.raters)).sizes


def _tallied(crowd: Crowd, cases: Array, is_witness: Mask) -> tuple[Array, Array]:
    """Each row's witnesses and then their votes, (rows, 1 + classes); and each axis's sums."""
    layout = crowd.layout
    tallies = np.zeros((len(cases), 1 + len(layout.classes)), np.int32)
    sums = np.zeros((len(layout.shape), kernel.MEASURES, kernel.MOMENTS))
    codes = layout.axis_of_code, vote_of_code(layout), is_witness[layout.axis_of_code]
    kernel.add_up(
        rows_of(crowd, cases),
        kernel.Codes(*map(Buffer.indexes, codes)),
        Buffer.indexes(tallies),
        Buffer.reals(sums),
    )
    return tallies, sums


def _fitted(crowd: Crowd, chances: Array, cases: Array, paired: Array, said: Array) -> Fitted:
    """`paired` are the cases with two ratings or more, and `said` each row's shares of votes."""
    layout = crowd.layout
    strata = [0]
    for axis in layout.groups:
        strata = list(range(*layout.first_codes[axis : axis + 2]))

    def by_group(of_rows: Array) -> Array:
        return (
            by_code(crowd, of_rows, paired)[strata] if layout.groups else (paired @ of_rows)[None]
        )

    sizes = by_group(chances)
    return Fitted(
        margins=by_code(crowd, chances, cases),
        sure=by_code(crowd, chances**2, cases * (_ratings_a_row(crowd) > 1)),
        cases=sizes / sizes.sum(),
        right=share(by_group(chances * said), sizes),
    )


def _is_below_chance(crowd: Crowd, cases: Array, said: Array) -> bool:
    """By the mean, over the verified classes, of how often the ratings are right."""
    rows = np.flatnonzero((crowd.known != MISSING) & said.any(axis=1))
    if not len(rows):
        return False
    known = crowd.known[rows]
    right = said[rows, known] / said[rows].sum(axis=1)
    sizes = np.bincount(known, cases[rows])
    by_class = share(np.bincount(known, cases[rows] * right), sizes)
    return bool(by_class[sizes > 0].mean() < 1 / said.shape[1])


def _asks_by_label(crowd: Crowd, cases: Array, is_lone: Mask) -> bool:
    """Whether some label is seldom left alone. Pairs then do not stand for all the cases."""
    layout = crowd.layout
    by_sort = by_code(crowd, np.column_stack([is_lone, ~is_lone]), cases)
    totals = totals_of(layout, by_sort)
    expected = totals[:, 0] * share(by_sort[:, 1], totals[:, 1])
    seen = by_sort[:, 0] * (totals[:, 1] > 0)
    expected, seen = np.array([expected, seen]) @ is_right(layout)
    return bool(((expected > _MANY) & (seen < _FAR_FEWER * expected)).any())


def _extra_splits(paired: Array, ratings: Array, tallies: Array) -> float:
    if ratings.min() == ratings.max():
        return 1.0
    sizes, most = tallies[:, 0], tallies[:, 1:].max(axis=1)
    splits = share(most * (sizes - most), sizes * (sizes - 1))
    by_rating = np.average(splits, weights=paired * np.minimum(ratings, _MOST_WEIGHT))
    return max(float(share(by_rating, np.average(splits, weights=paired))), 1.0)


def votes_in(crowd: Crowd) -> Votes | None:
    """None if the ratings can bound nothing. Of a rater's repeats, only the first counts."""
    repeats = crowd.is_repeat if crowd.layout.is_crowd else np.zeros(1, bool)
    once = crowd.with_entries(~repeats) if repeats.any() else crowd
    cases = crowd.values[0] / design_effect(crowd)
    ratings = _ratings_a_row(once)
    is_lone = ratings < 2
    if is_lone.all() or (is_lone.any() and _asks_by_label(once, cases, is_lone)):
        return None

    fit = default_fit(once if repeats.mean() > _FEW_REPEATS else crowd)
    is_witness = witnesses(fit)
    tallies, sums = _tallied(once, cases, is_witness)
    paired = np.where(tallies[:, 0] > 1, cases, 0.0)
    said = tallies[:, 1:] / np.maximum(tallies[:, :1], 1)
    if not paired.any() or _is_below_chance(crowd, cases, said):
        return None

    kinds, place = distinct_rows(tallies, [int(tallies.max()) + 1] * tallies.shape[1])
    cases_of_kind = np.bincount(place, paired)
    kinds, cases_of_kind = kinds[cases_of_kind > 0], cases_of_kind[cases_of_kind > 0]
    sizes, votes = kinds[:, 0], kinds[:, 1:]
    return Votes(
        layout=crowd.layout,
        is_witness=is_witness,
        cases=paired.sum(),
        by_class=[_kinds(cases_of_kind, sizes, own) for own in votes.T],
        frontier=_frontier(_kinds(cases_of_kind, sizes, *np.sort(votes).T[::-1])),
        sums=sums,
        fitted=_fitted(once, fit.chances, cases, paired, said),
        extra_splits=_extra_splits(paired, ratings, tallies),
    )
