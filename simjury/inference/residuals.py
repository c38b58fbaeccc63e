"""What a fit leaves unexplained.

A case counts by what the model expects of it, given all that was observed of it. Such a residual is
a score, so it has a mean of zero under any design in which ratings are missing at random.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from simjury.core.tables import MISSING, TRUTH, Array, Counts, Layout, all_cells, expand, share
from simjury.latent.engine import Engine
from simjury.latent.mixtures import Mixtures, Moments, features_of, inner_products

MOST_CELLS = 4096
"""Beyond so many, single cells are too thin to show anything that pairs of raters do not."""
_ENTRIES = 2**21
"""In one array at a time."""


def slices(size: int, width: int) -> Iterator[slice]:
    step = max(_ENTRIES // width, 1)
    return (slice(start, start + step) for start in range(0, size, step))


def _width(mixtures: Mixtures) -> int:
    """About how many numbers it takes to find one case's moments."""
    raters, states = len(mixtures.layout.raters), mixtures.weights.shape[1]
    features = features_of(mixtures.layout).shape[-1]
    linked = max(math.prod(factor.table.shape[2:]) for factor in mixtures.factors)
    return raters * max(raters, states * features**2) * max(math.isqrt(linked) // 2, 1)


def overall_moments(mixtures: Mixtures, features: Array | None = None) -> Moments:
    """Of a case of which nothing is known: a row for each fit."""
    fits = len(mixtures.weights)
    nothing = np.full((fits, len(mixtures.layout.shape)), MISSING, np.int16)
    return mixtures.moments(np.arange(fits), nothing, features)


class Excess(NamedTuple):
    """For each table and each two raters: (tables, raters, raters)."""

    agreements: Array
    """Joint positives, or in general the inner products of ratings, less what the fit expects."""
    covariance: Array
    """The same, without what the two raters' own excesses account for."""
    variance: Array
    """Of that, were every case's hidden state known. The true one is smaller."""


def _outer(vectors: Array) -> Array:
    """From (..., features, raters) to (..., features, features, raters)."""
    return vectors[..., None, :] * vectors[..., None, :, :]


def _covariances(mixtures: Mixtures, means: Array) -> Array:
    """Of each rater's features in each state: (fits, states, features, features, raters)."""
    features = features_of(mixtures.layout)
    squares = (features[..., None] * features[..., None, :]).reshape(*features.shape[:2], -1)
    of_means = _outer(means)
    return overall_moments(mixtures, squares).by_state.reshape(of_means.shape) - of_means


def excess_of(mixtures: Mixtures, counts: Counts) -> Excess:
    overall = overall_moments(mixtures)
    spread = _covariances(mixtures, overall.by_state)
    single = -counts.n[:, None, None] * overall.single
    products = -counts.n[:, None, None] * overall.products
    variance = np.zeros_like(products)
    tables, places = np.nonzero(counts.values)
    for part in slices(len(tables), _width(mixtures)):
        own, patterns = tables[part], counts.patterns[places[part]]
        cases = counts.values[own, places[part], None]
        found = mixtures.moments(own, patterns)
        rated = patterns[:, None, None, None, counts.layout.raters] != MISSING
        # The design may have picked the case for one rater's error, so that error is as seen.
        seen = rated * _outer(found.by_state - overall.by_state[own])
        weights = (cases * found.posterior)[..., None, None, None]
        of_pairs = inner_products(weights * seen, rated * spread[own])
        starts = np.flatnonzero(np.diff(own, prepend=-1))
        single[own[starts]] += np.add.reduceat(cases[..., None] * found.single, starts)
        products[own[starts]] += np.add.reduceat(cases[..., None] * found.products, starts)
        variance[own[starts]] += np.add.reduceat(of_pairs, starts)
    linear = inner_products(single, overall.single)
    covariance = products - linear - linear.swapaxes(1, 2)
    return Excess(products, covariance, np.maximum(variance, variance.swapaxes(1, 2)))


@dataclass(frozen=True)
class Residuals:
    """Observed less expected cases, with a row for each table."""

    pairs: Array
    """For each pair of raters, of their `Excess.agreements`."""
    cells: Array
    """For each cell of the full table; there are none if it is too large."""

    @classmethod
    def stacked(cls, parts: list["Residuals"]) -> "Residuals":
        return cls(np.vstack([p.pairs for p in parts]), np.vstack([p.cells for p in parts]))

    def scaled(self, factor: float) -> "Residuals":
        return Residuals(factor * self.pairs, factor * self.cells)

    def mean_squares(self) -> "Residuals":
        return Residuals(*((own**2).mean(axis=0) for own in (self.pairs, self.cells)))

    def mean_squares_of_others(self) -> "Residuals":
        squares = self.pairs**2, self.cells**2
        return Residuals(*((own.sum(axis=0) - own) / (len(own) - 1) for own in squares))

    def with_totals_of(self, other: "Residuals") -> "Residuals":
        pairs = self.pairs * share(other.pairs.sum(), self.pairs.sum())
        return Residuals(pairs, self.cells * share(other.cells.sum(), self.cells.sum()))


@dataclass(frozen=True)
class Events:
    """The events whose residuals are taken. All samples that are compared must share them."""

    layout: Layout
    with_truth: bool
    """Whether the cells tell the classes apart, as they do if any case is verified."""

    @classmethod
    def of(cls, counts: Counts) -> "Events":
        return cls(counts.layout, bool(counts.has_verified_cases[0]))

    @property
    def _shape(self) -> tuple[int, ...]:
        return (len(self.layout.classes) if self.with_truth else 1, *self.layout.shape[1:])

    @property
    def cells(self) -> int:
        size = math.prod(self._shape)
        return size if size <= MOST_CELLS else 0

    @property
    def pairs(self) -> tuple[Array, Array]:
        first, second = np.triu_indices(len(self.layout.raters), 1)
        return first, second

    def cell_chances(self, engine: Engine, betas: Array) -> Array:
        """(fits, cells)"""
        if not self.cells:
            return np.zeros((len(betas), 0))
        cells = all_cells(self._shape).copy()
        if not self.with_truth:
            cells[:, TRUTH] = MISSING
        return engine.probabilities(engine.patterns(cells), betas).T

    def cell_shares(self, chances: Array, fits: Array, patterns: Array) -> Any:
        """A sparse matrix: how a case with each pattern is shared out among the cells."""
        from scipy.sparse import csr_array

        if not self.cells:
            return csr_array((len(patterns), 0))
        known = patterns.copy()
        if not self.with_truth:
            known[:, TRUTH] = 0
        source, rows = expand(known, np.where(known == MISSING, self._shape, 1))
        cells = np.ravel_multi_index(tuple(rows.T), self._shape)
        own = chances[fits[source], cells]
        shares = share(own, np.bincount(source, own)[source])
        return csr_array((shares, (source, cells)), (len(patterns), self.cells))

    def residuals(self, engine: Engine, betas: Array, counts: Counts) -> Residuals:
        """Of each table, at the fit beside it."""
        from scipy.sparse import csr_array

        pairs = excess_of(engine.mixtures(betas), counts).agreements[:, *self.pairs]
        chances = self.cell_chances(engine, betas)
        cells = -counts.n[:, None] * chances
        tables, places = np.nonzero(counts.values)
        for part in slices(len(tables) if self.cells else 0, max(self.cells // 16, 1)):
            own, rows = tables[part], np.arange(len(tables[part]))
            cases = csr_array(
                (counts.values[own, places[part]], (own, rows)), (len(counts), len(own))
            )
            cells += (
                cases @ self.cell_shares(chances, own, counts.patterns[places[part]])
            ).toarray()
        return Residuals(pairs, cells)
