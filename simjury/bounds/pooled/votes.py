"""What the ratings show with no model, and where a fit puts the cases. No limit enters here."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from simjury.bounds.pooled import kernel
from simjury.bounds.pooled.doubts import asks_by_label, extra_splits, is_below_chance
from simjury.bounds.pooled.kinds import Frontier, Kinds, frontier_of, kinds_of
from simjury.bounds.pooled.witnesses import vote_of_code, witnesses
from simjury.core.crowd import Crowd, design_effect
from simjury.core.tables import Array, Layout, Mask, distinct_rows, share
from simjury.crowds.passes import by_axis, by_code, rows_of
from simjury.crowds.shrunk import default_fit
from simjury.latent.kernel.lanes import Buffer

_FEW_REPEATS = 0.05
"""A larger share of the ratings could sway the fit, which is then made without them."""
_ON_DISSENT = 1.1
"""Splits that are this much commoner among ratings than among cases did not come by chance."""


class Fitted(NamedTuple):
    """The fit only sorts the cases into classes. Bounds allow for its having sorted them badly."""

    margins: Array
    """(codes, classes)"""
    sure: Array
    """(codes, classes): the same, for cases with two ratings or more, each as far as it is sure."""
    cases: Array
    """(groups, classes): shares of the cases with two witnesses or more."""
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
    """What those with two witnesses or more are worth, in independent cases."""
    by_class: list[Kinds]
    frontier: Frontier
    sums: Array
    """(axes, measures, moments), as the kernel numbers them."""
    fitted: Fitted
    lost: Mask
    """The classes that raters hardly ever name, in which they cannot be taken to beat chance."""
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
        """In each class, what it takes to beat chance.

        With many classes a stray label beats chance, so half of a class must also be recognised.
        """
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
    """`paired` are the cases with two witnesses or more, and `said` each row's shares of votes."""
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


def votes_in(crowd: Crowd) -> Votes | None:
    """None if the ratings can bound nothing. Of a rater's repeats, only the first counts."""
    repeats = crowd.is_repeat if crowd.layout.is_crowd else np.zeros(1, bool)
    once = crowd.with_entries(~repeats) if repeats.any() else crowd
    cases = crowd.values[0] / design_effect(crowd)
    ratings = _ratings_a_row(once)
    is_lone = ratings < 2
    if is_lone.all() or (is_lone.any() and asks_by_label(once, cases, is_lone)):
        return None

    fit = default_fit(once if repeats.mean() > _FEW_REPEATS else crowd)
    is_witness = witnesses(fit)
    tallies, sums = _tallied(once, cases, is_witness)
    paired = np.where(tallies[:, 0] > 1, cases, 0.0)
    said = tallies[:, 1:] / np.maximum(tallies[:, :1], 1)
    if not paired.any() or is_below_chance(crowd, cases, said):
        return None

    kinds, place = distinct_rows(tallies, [int(tallies.max()) + 1] * tallies.shape[1])
    cases_of_kind = np.bincount(place, paired)
    kinds, cases_of_kind = kinds[cases_of_kind > 0], cases_of_kind[cases_of_kind > 0]
    sizes, votes = kinds[:, 0], kinds[:, 1:]
    return Votes(
        layout=crowd.layout,
        is_witness=is_witness,
        cases=paired.sum(),
        by_class=[kinds_of(cases_of_kind, sizes, own) for own in votes.T],
        frontier=frontier_of(kinds_of(cases_of_kind, sizes, *np.sort(votes).T[::-1])),
        sums=sums,
        fitted=_fitted(once, fit.chances, cases, paired, said),
        lost=fit.lost,
        extra_splits=extra_splits(paired, ratings, tallies),
    )
