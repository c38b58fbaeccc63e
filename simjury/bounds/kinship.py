"""Which raters go together, and which go against the rest."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from simjury.core.tables import MISSING, Array, Counts, share

_DOUBTED_ERRORS = 2.0
"""A correlation counts for so many standard errors less, so a few shared cases count little."""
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

        closeness = np.abs(correlation) - _DOUBTED_ERRORS / np.sqrt(np.maximum(shared, 1))
        np.fill_diagonal(closeness, -np.inf)
        sure = np.where(closeness > 0, covariance, 0.0)
        return cls(closeness, _sides(sure, np.diag(shared)))

    def most_telling(self, candidates: list[int], present: list[int], copies: Array) -> int:
        """The closest to those present; to begin with, one of the closest pair.

        `copies` marks the pairs that tell nothing of each other.
        """
        closeness = np.where(copies, -1.0, self.closeness)[candidates]
        if not present:
            return candidates[closeness[:, candidates].max(axis=1).argmax()]
        return candidates[closeness[:, present].sum(axis=1).argmax()]


def _sides(covariance: Array, workloads: Array) -> Array:
    """Shared errors only add to a covariance, so a negative one means opposite sides of chance."""
    if (covariance >= 0).all():
        return np.ones(len(workloads))
    skill = np.linalg.eigh(covariance)[1][:, -1]
    balance = workloads @ skill / (workloads @ np.abs(skill))
    if abs(balance) < _CLEAR_MAJORITY:
        return np.zeros(len(workloads))
    is_against = (balance * skill < 0) & covariance.any(axis=1)
    return np.where(is_against, -1.0, 1.0)
