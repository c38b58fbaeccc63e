"""Cases, told apart only by their votes."""

from typing import NamedTuple

import numpy as np

from simjury.bounds.pooled import pairs
from simjury.core.tables import Array, distinct_rows, share

_PRICES = np.geomspace(0.02, 50, 24)
"""Of an error, in splits. Each gives one point of the `Frontier`."""
_STEPS_ON_THE_WAY = 50
_NO_LIMIT = 1e6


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


def kinds_of(cases: Array, sizes: Array, *votes: Array) -> Kinds:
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


def frontier_of(ranked: Kinds) -> Frontier:
    """`ranked` has each case's votes from the most to the fewest."""
    errors = 1 - ranked.one
    splits = 2 * (ranked.one - ranked.two)
    kinds = np.arange(len(ranked.shares))
    chosen = [np.zeros_like(kinds)]
    chosen += [(splits + price * errors).argmax(axis=0) for price in (1e-6, *_PRICES)]
    return Frontier(*(each[chosen, kinds] @ ranked.shares for each in (errors, splits)))
