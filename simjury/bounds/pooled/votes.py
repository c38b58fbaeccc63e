"""What the ratings show with no model, and where a fit puts the cases. No limit enters here."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from simjury.bounds.pooled import kernel
from simjury.core.crowd import Crowd, design_effect, remembered
from simjury.core.estimands import estimands_of
from simjury.core.tables import MISSING, Array, Layout, distinct_rows, share
from simjury.core.votes import votes_of
from simjury.crowds.fit import default_fit
from simjury.crowds.passes import by_code, rows_of
from simjury.latent.kernel.lanes import Buffer

_FEW_REPEATS = 0.05
"""A larger share of the ratings could sway the fit, which is then made without them."""
_PRICES = np.geomspace(0.02, 50, 24)
"""Of an error, in splits. Each gives one point of the `Frontier`."""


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


@dataclass(frozen=True, eq=False)
class Votes:
    layout: Layout
    cases: float
    """What those with two ratings or more are worth, in independent cases."""
    by_class: list[Kinds]
    frontier: Frontier
    sums: Array
    """(axes, measures, moments), as the kernel numbers them."""
    fitted: Fitted
    is_below_chance: bool
    """Whether verified cases show the ratings to be no better than guesses."""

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
        return self.named if classes == 2 else np.maximum(self.named, self.named.sum() / classes)

    @cached_property
    def is_two_way(self) -> bool:
        """Whether two ratings that are both wrong must agree."""
        return len(self.named) == 2 and bool(np.isclose(self.named.sum(), 1))


def vote_of_code(layout: Layout) -> Array:
    votes = np.full(layout.first_codes[-1], kernel.NO_RATING)
    for kind in estimands_of(layout).kinds:
        example = layout[kind.axes[0]]
        if example.role == "rater":
            own = votes_of(example)
            codes = layout.first_codes[kind.axes, None] + np.arange(len(own))
            votes[codes] = np.where(own < len(layout.classes), own, MISSING)
    return votes


def _tallied(crowd: Crowd, cases: Array) -> tuple[Array, Array, Array]:
    """Each row's size and votes, and each axis's sums."""
    layout = crowd.layout
    sizes = np.zeros(len(cases), np.int32)
    votes = np.zeros((len(cases), len(layout.classes)), np.int32)
    sums = np.zeros((len(layout.shape), kernel.MEASURES, kernel.MOMENTS))
    indexes = map(Buffer.indexes, (vote_of_code(layout), layout.axis_of_code, sizes, votes))
    kernel.add_up(rows_of(crowd, cases), kernel.Tally(*indexes, Buffer.reals(sums)))  # type: ignore[call-arg]
    return sizes, votes, sums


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
        sure=by_code(crowd, chances**2, paired),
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


@remembered
def votes_in(crowd: Crowd) -> Votes | None:
    """None if no case has two raters. Of a rater's repeated ratings, only the first counts."""
    repeats = crowd.is_repeat if crowd.layout.is_crowd else np.zeros(1, bool)
    once = crowd.with_entries(~repeats) if repeats.any() else crowd
    cases = crowd.values[0] / design_effect(crowd)
    sizes, votes, sums = _tallied(once, cases)
    paired = np.where(sizes > 1, cases, 0.0)
    if not paired.any():
        return None

    chances = default_fit(once if repeats.mean() > _FEW_REPEATS else crowd).chances
    said = votes / np.maximum(sizes, 1)[:, None]
    rows = np.flatnonzero(paired)
    kinds, place = distinct_rows(
        np.column_stack([sizes, votes])[rows], [int(sizes.max()) + 1] * (1 + votes.shape[1])
    )
    cases_of_kind = np.bincount(place, paired[rows])
    sizes, votes = kinds[:, 0], kinds[:, 1:]
    return Votes(
        layout=crowd.layout,
        cases=paired.sum(),
        by_class=[_kinds(cases_of_kind, sizes, own) for own in votes.T],
        frontier=_frontier(_kinds(cases_of_kind, sizes, *np.sort(votes).T[::-1])),
        sums=sums,
        fitted=_fitted(once, chances, cases, paired, said),
        is_below_chance=_is_below_chance(crowd, cases, said),
    )
