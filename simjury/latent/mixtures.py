"""Fitted models as mixtures, and what they say of the parts of a case that were not observed."""

from dataclasses import dataclass
from functools import lru_cache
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
from simjury.core.votes import positivity
from simjury.latent.parametrisation import Parametrisation

_TINY = 1e-300


@lru_cache(maxsize=64)
def features_of(layout: Layout) -> Array:
    """Ratings as vectors, whose inner product says how far two agree: (raters, levels, features).

    With two classes, the features are how positive a rating is, and whether it is an abstention.
    With more, each level is one.
    """
    levels = max(layout.shape[axis] for axis in layout.raters)
    if len(layout.classes) > 2:
        return np.tile(np.eye(levels), (len(layout.raters), 1, 1))
    features = np.zeros((len(layout.raters), levels, 2))
    for own, axis in zip(features, layout.raters, strict=True):
        own[: layout.shape[axis], 0] = positivity(layout[axis])
        own[2 : layout.shape[axis], 1] = not layout[axis].is_scale
    return features[..., features.any(axis=(0, 1))]


@dataclass(frozen=True)
class Moments:
    """The expected features of the ratings in some cases, given what was observed of each."""

    single: Array
    """(cases, features, raters)"""
    products: Array
    """Inner products: (cases, raters, raters), with no meaning on the diagonal."""
    posterior: Array
    """(cases, states)"""
    by_state: Array
    """(cases, states, features, raters)"""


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

    def moments(self, fits: Array, patterns: Array, features: Array | None = None) -> Moments:
        """For a case with each pattern, under the fit beside it. By default, of `features_of`."""
        raters = self.layout.raters
        features = features_of(self.layout) if features is None else features
        width = features.shape[-1]
        posterior = self.weights[fits]
        means = np.empty((*posterior.shape, width, len(raters)))
        linked: dict[tuple[int, int], Array] = {}
        for factor in self.factors:
            levels = all_cells(factor.table.shape[2:])
            places = {raters.index(a): k for k, a in enumerate(factor.axes) if a in raters}
            own = {rater: features[rater, levels[:, k]] for rater, k in places.items()}
            pairs = list(combinations(own, 2))
            agreements = ((own[a] * own[b]).sum(axis=1) for a, b in pairs)
            events = [np.ones(len(levels)), *own.values(), *agreements]
            sums = self._sums(factor, fits, patterns, np.column_stack(events))
            given_state = sums[..., 1:] / np.maximum(sums[..., :1], _TINY)
            for k, rater in enumerate(own):
                means[..., rater] = given_state[..., k * width : (k + 1) * width]
            linked |= {pair: given_state[..., k] for k, pair in enumerate(pairs, len(own) * width)}
            posterior = posterior * sums[..., 0]
            posterior = share(posterior, posterior.sum(axis=1, keepdims=True))
        weighted = posterior[..., None, None] * means
        products = inner_products(weighted, means)
        for (first, second), both in linked.items():
            products[:, first, second] = products[:, second, first] = (posterior * both).sum(axis=1)
        return Moments(weighted.sum(axis=1), products, posterior, means)


def inner_products(one: Array, other: Array) -> Array:
    """From two of (cases, ..., raters) to (cases, raters, raters), summing over what is between."""
    shape = len(one), -1, one.shape[-1]
    return one.reshape(shape).swapaxes(1, 2) @ other.reshape(shape)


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
        truths = np.eye(len(layout.classes))[model.truth_of_class]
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
