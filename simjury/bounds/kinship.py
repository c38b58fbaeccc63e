"""Which raters go together, and which go against the rest."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from simjury.core.tables import MISSING, Array, Counts, share

_DOUBTED_ERRORS = 2.0
"""A correlation counts for so many standard errors less, so a few shared cases count little."""
_SELDOM = 0.5
"""A share of the cases of the less busy of two raters."""
_CLEARLY_OPPOSED = 3.0
"""Standard errors, of a rater's correlations with a whole side. Single pairs stray too often."""
_CLEAR_MAJORITY = 0.1
"""The least that one side must outweigh the other by, as a share of both."""


@dataclass(frozen=True, eq=False)
class Kinship:
    """Each array goes by axis."""

    closeness: Array
    """How surely each two raters' ratings tell of each other."""
    sides: Array
    """1 for a rater on the panel's side, and -1 for one against it; all 0 if no side prevails."""

    @classmethod
    def of(cls, table: Counts) -> Self:
        cases = table.values[0]
        is_rater = np.isin(np.arange(len(table.layout.shape)), table.layout.raters)
        rated = (table.patterns != MISSING) & is_rater
        positive = rated & (table.patterns == 1)
        shared = (rated.T * cases) @ rated
        own = share((positive.T * cases) @ rated, shared)
        covariance = share((positive.T * cases) @ positive, shared) - own * own.T
        spread = np.sqrt(np.abs(own * (1 - own)))
        correlation = share(covariance, spread * spread.T)

        sides = _sides(correlation, covariance, shared)

        # A view of those who agreed by luck would flatter them, and luck rules in few cases.
        seldom_meet = shared < _SELDOM * np.minimum.outer(np.diag(shared), np.diag(shared))
        expected = _by_third_raters(correlation * np.outer(sides, sides), shared)
        strength = np.where(seldom_meet, expected, np.abs(correlation))
        closeness = strength - _DOUBTED_ERRORS / np.sqrt(np.maximum(shared, 1))
        np.fill_diagonal(closeness, -np.inf)
        return cls(closeness, sides)

    def most_telling(self, candidates: list[int], present: list[int], copies: Array) -> int:
        """The closest to those present; to begin with, one of the closest pair.

        `copies` marks the pairs that tell nothing of each other.
        """
        closeness = np.where(copies, -1.0, self.closeness)[candidates]
        if not present:
            return candidates[closeness[:, candidates].max(axis=1).argmax()]
        return candidates[closeness[:, present].sum(axis=1).argmax()]


def _by_third_raters(correlation: Array, shared: Array) -> Array:
    """Each pair's correlation, as those of the two with everyone else suggest."""
    weights = shared - np.diag(np.diag(shared))
    sums, cases = (each.sum(axis=1)[:, None] - each for each in (weights * correlation, weights))
    with_the_rest = np.maximum(share(sums, cases), 0)
    return np.sqrt(with_the_rest * with_the_rest.T)


def _sides(correlation: Array, covariance: Array, shared: Array) -> Array:
    """Shared errors only add to a covariance, so a negative one means opposite sides of chance."""
    weights = np.maximum(shared - 1, 0)
    np.fill_diagonal(weights, 0)

    def accord_with(sides: Array) -> Array:
        """Each rater's, in standard errors."""
        return share((weights * correlation) @ sides, np.sqrt(weights @ np.abs(sides)))

    # Each move raises the accord of the whole, so this ends.
    camps = np.ones(len(shared))
    while (accord := camps * accord_with(camps)).min() < -_CLEARLY_OPPOSED:
        camps[accord.argmin()] *= -1
    if (camps > 0).all():
        return camps

    skill = share((weights * covariance) @ camps, weights.sum(axis=1))
    balance = np.diag(shared) @ skill / (np.diag(shared) @ np.abs(skill))
    if abs(balance) < _CLEAR_MAJORITY:
        return np.zeros(len(shared))
    prevails = balance * camps > 0
    is_against = ~prevails & (accord_with(prevails * 1.0) < -_DOUBTED_ERRORS)
    return np.where(is_against, -1.0, 1.0)
