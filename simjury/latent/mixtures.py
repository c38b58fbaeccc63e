"""Fitted models as mixtures, and what they say of the parts of a case that were not observed."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from simjury.core.distributions import Factor, Mixture
from simjury.core.tables import (
    MISSING,
    TRUTH,
    Array,
    Layout,
    all_cells,
    distinct_rows,
    expand,
    margin,
    share,
)
from simjury.latent.parametrisation import Parametrisation

_TINY = 1e-300


@dataclass(frozen=True)
class Moments:
    """The raters' expected ratings in some cases, given what was observed of each."""

    single: Array
    """(cases, raters)"""
    products: Array
    """(cases, raters, raters), with no meaning on the diagonal."""
    posterior: Array
    """(cases, states)"""
    by_state: Array
    """(cases, states, raters)"""


@dataclass(frozen=True, eq=False)
class Mixtures:
    """A mixture for each of several fits: the weights and tables have a first axis for the fit."""

    layout: Layout
    weights: Array
    factors: tuple[Factor, ...]

    def __getitem__(self, fit: int) -> Mixture:
        factors = tuple(Factor(factor.axes, factor.table[fit]) for factor in self.factors)
        return Mixture(self.layout, self.weights[fit], factors)

    def _sums(self, factor: Factor, fits: Array, patterns: Array, events: Array) -> Array:
        """The chance of each event and of the factor's part of a pattern: (cases, states, events).

        `events` has a row for each of the factor's cells.
        """
        shape = factor.table.shape[2:]
        asked = np.column_stack([fits, patterns[:, factor.axes]])
        distinct, place = distinct_rows(asked, (len(self.weights), *shape))
        source, known = expand(distinct[:, 1:], np.where(distinct[:, 1:] == MISSING, shape, 1))
        cells = np.ravel_multi_index(tuple(known.T), shape)
        chances = factor.table.reshape(*self.weights.shape, -1)[distinct[source, 0], :, cells]
        starts = np.flatnonzero(np.diff(source, prepend=-1))
        return np.add.reduceat(chances[:, :, None] * events[cells, None, :], starts)[place]

    def moments(self, fits: Array, patterns: Array) -> Moments:
        """For a case with each pattern, under the fit beside it."""
        raters = self.layout.raters
        posterior = self.weights[fits]
        means = np.empty((*posterior.shape, len(raters)))
        linked: dict[tuple[int, int], Array] = {}
        for factor in self.factors:
            levels = all_cells(factor.table.shape[2:])
            own = {raters.index(a): levels[:, k] for k, a in enumerate(factor.axes) if a in raters}
            pairs = list(combinations(own, 2))
            events = [np.ones(len(levels)), *own.values(), *(own[a] * own[b] for a, b in pairs)]
            sums = self._sums(factor, fits, patterns, np.column_stack(events))
            given_state = sums[..., 1:] / np.maximum(sums[..., :1], _TINY)
            means[..., list(own)] = given_state[..., : len(own)]
            linked |= {pair: given_state[..., k] for k, pair in enumerate(pairs, len(own))}
            posterior = posterior * sums[..., 0]
            posterior = share(posterior, posterior.sum(axis=1, keepdims=True))
        weighted = posterior[..., None] * means
        products = weighted.swapaxes(1, 2) @ means
        for (first, second), both in linked.items():
            products[:, first, second] = products[:, second, first] = (posterior * both).sum(axis=1)
        return Moments(weighted.sum(axis=1), products, posterior, means)


def mixtures_of(parametrisation: Parametrisation, cells: Array) -> Mixtures:
    """From the probabilities of a model's cells, shaped (fits, cells). A root cell is a state."""
    model, components = parametrisation.model, parametrisation.components
    layout, fits = model.layout, len(cells)
    ends = np.cumsum([len(component.levels) for component in components])
    weights, *others = np.split(cells, ends[:-1], axis=1)
    root, observed = components[0], len(layout.shape)

    def without_latent(axes: tuple[int, ...], table: Array) -> Factor:
        table = table.reshape(*table.shape[:2], *(model.shape[axis] for axis in axes))
        latent = tuple(place for place, axis in enumerate(axes, 2) if axis >= observed)
        return Factor(tuple(axis for axis in axes if axis < observed), table.sum(axis=latent))

    if not others:  # all variables are linked, so a state is a class, with one large factor
        whole = without_latent(root.axes, weights[:, None])
        by_class = whole.table[:, 0]
        sizes = margin(by_class, [0, 1])
        truths = np.eye(2)[model.truth_of_class]
        factors = (
            Factor((TRUTH,), np.broadcast_to(truths, (fits, *truths.shape))),
            Factor(whole.axes[1:], share(by_class, sizes)),
        )
        return Mixtures(layout, sizes.reshape(fits, -1), factors)

    states, parts = root.levels, []
    for axis in (axis for axis in root.axes if axis < observed):
        level = model.truth_of_class[states[:, axis]] if axis == TRUTH else states[:, axis]
        certain = np.eye(layout.shape[axis])[level]
        parts.append(Factor((axis,), np.broadcast_to(certain, (fits, *certain.shape))))
    for component, table in zip(components[1:], others, strict=True):
        simplex = np.zeros(len(states), np.intp)
        for parent in component.parents:
            simplex = simplex * model.shape[parent] + states[:, parent]
        factor = without_latent(component.axes, table.reshape(fits, -1, component.size)[:, simplex])
        parts += [factor] if factor.axes else []
    return Mixtures(layout, weights, tuple(parts))
