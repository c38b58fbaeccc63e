"""Maximum likelihood from many starts, and what the maxima found say about each other."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from simjury.core.tables import Array, Mask
from simjury.latent.engine import Engine, Likelihood

SAME_HEIGHT = 1e-6
"""Maxima whose log-likelihoods differ by less than this are equally good."""
_EMPTY = 1e-7


@dataclass(frozen=True, eq=False)
class Fit:
    """The end of every climb, oriented and sorted with the best first: (tables, starts, ...)."""

    likelihood: Likelihood
    betas: Array
    objectives: Array
    converged: Array
    """Whether some climb to the best maximum met the convergence test: (tables,)."""

    @property
    def engine(self) -> Engine:
        return self.likelihood.engine

    @property
    def beta(self) -> Array:
        return self.betas[:, 0]

    @property
    def loglik(self) -> Array:
        """Of the best maximum, with the pseudo-cases if there are any."""
        return self.objectives[:, 0]

    @cached_property
    def rates(self) -> Array:
        """`class_rates` at every maximum: (classes, 1 + ratings, tables, starts)."""
        rates = self.engine.class_rates(self.betas.reshape(-1, self.betas.shape[-1]))
        return rates.reshape(*rates.shape[:2], *self.objectives.shape)

    @cached_property
    def has_perfect_rate(self) -> Mask:
        """Whether, at the best maximum, some rater never gives some rating in some class."""
        rates = self.rates[..., 0]
        of_first_levels = self.engine.labelling.first_levels(rates)
        return (np.hstack([rates, of_first_levels]) < _EMPTY).any(axis=(0, 1))

    @property
    def loadings(self) -> Array:
        """At the best maximum: (tables, loadings)."""
        first = self.engine.parameters - len(self.engine.parametrisation.loadings)
        return self.beta[:, first:]

    @property
    def at_loading_limit(self) -> Array:
        """Whether some loading would have run on if it could."""
        largest = np.abs(self.loadings).max(axis=1, initial=0)
        return largest > self.engine.parametrisation.packed.loading_limit

    @property
    def on_boundary(self) -> Array:
        return self.has_empty_cell | self.at_loading_limit

    @cached_property
    def has_empty_cell(self) -> Array:
        """Whether the best maximum gives some outcome a probability of zero."""
        if self.engine.model.leaning:  # whose outer nodes have tiny cells in any case
            return self.has_perfect_rate
        cells = self.engine.probabilities(self.engine.parametrisation.single_cells, self.beta)
        return cells.min(axis=0) < _EMPTY

    @cached_property
    def shortfall(self) -> Array:
        return self.objectives[:, :1] - self.objectives

    @cached_property
    def distance(self) -> Array:
        """The largest difference in any rate between each maximum and the best."""
        return np.abs(self.rates - self.rates[..., :1]).max(axis=(0, 1))

    @cached_property
    def is_new(self) -> Array:
        """Whether each climb ended somewhere other than the one before it in the order."""
        moved = np.abs(np.diff(self.rates, axis=-1)).max(axis=(0, 1)) > 1e-3
        return np.column_stack([np.ones(len(moved), bool), moved])


def maximise(likelihood: Likelihood, starts: int) -> Fit:
    """Climb from the model's first `starts` starting values, on every table."""
    count, engine = len(likelihood.values), likelihood.engine
    tables = np.repeat(np.arange(count), starts)
    peaks = likelihood.climb(tables, np.tile(engine.starts(starts), (count, 1)))
    objectives = peaks.objective.reshape(count, starts)
    order = np.argsort(-objectives, axis=1, kind="stable") + starts * np.arange(count)[:, None]
    objectives = peaks.objective[order]
    tied = objectives > objectives[:, :1] - SAME_HEIGHT - 1e-13 * np.abs(objectives[:, :1])
    betas = likelihood.oriented(tables, peaks.beta)[order]
    return Fit(likelihood, betas, objectives, (peaks.converged[order] & tied).any(axis=1))
