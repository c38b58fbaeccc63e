"""Turn a model into the kernel's simplices, and patterns into sums of products of their cells.

Given the class (and the group), observed variables often fall into independent components. Each
then gets small simplices of its own, so that cost follows the patterns seen, not the full table.
"""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from simjury.core.errors import InputError
from simjury.core.tables import MISSING, TRUTH, Array, all_cells, expand
from simjury.latent.kernel import arrays
from simjury.latent.kernel.lanes import Buffer
from simjury.latent.model import Margin, Model

MAX_PARAMETERS = 400
MAX_DESIGN_ENTRIES = 30_000_000
MAX_PATTERN_ENTRIES = 200_000_000


def run_starts(lengths: Array | list[int]) -> Buffer:
    return Buffer.indexes(np.concatenate([[0], np.cumsum(lengths)]))


@dataclass(frozen=True, eq=False)
class Component:
    """Variables with one simplex for each cell of their parents. The root has no parents."""

    parents: Margin
    axes: Margin
    levels: Array
    """A row for each cell and a column for each of the model's axes; zero on the other axes."""
    size: int
    """Cells to a simplex."""


class Parametrisation:
    """A model's simplices, with a dense design matrix whose rows are their cells."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self._node = (len(model.shape) - 1,) if model.leaning else ()
        self.components = [self._component(*axes) for axes in self._factorise()]
        self._cell_start = np.cumsum([0, *(len(component.levels) for component in self.components)])
        self._fill_matrix()
        self.offset = np.concatenate([self._offset(component) for component in self.components])
        if model.leaning and model.leaning.probit:
            self._mirror_for_probit(self.offset)
        sizes = [
            [component.size] * (len(component.levels) // component.size)
            for component in self.components
        ]
        self._sizes = np.concatenate(sizes)
        self._simplex = np.repeat(np.arange(len(self._sizes)), self._sizes)

    @property
    def parameters(self) -> int:
        return self.matrix.shape[1]

    def _factorise(self) -> Iterator[tuple[Margin, Margin]]:
        model, every = self.model, range(len(self.model.shape))
        grouped = tuple(axis for axis in model.layout.groups if (TRUTH, axis) in model.terms)
        hub = {TRUTH, *grouped, *self._node}
        links = [*map(set, model.terms), *(set(offset.axes) for offset in model.offsets)]
        components: list[set[int]] = []
        for link in filter(None, (link - hub for link in links)):
            joined = link.union(*(component for component in components if component & link))
            components = [component for component in components if not component & link] + [joined]
        if len(components) == 1 and hub == {TRUTH}:
            yield (), tuple(every)
            return
        yield (), tuple(sorted(hub))
        for component in sorted(components, key=min):
            parents = hub.intersection(set().union(*(link for link in links if link & component)))
            swayed = self._node if component.intersection(model.layout.raters) else ()
            yield tuple(sorted(parents.union(swayed))), tuple(sorted(component))

    def _component(self, parents: Margin, axes: Margin) -> Component:
        shape = self.model.shape
        cells = all_cells([shape[axis] for axis in parents + axes])
        levels = np.zeros((len(cells), len(shape)), np.int16)
        levels[:, parents + axes] = cells
        return Component(parents, axes, levels, math.prod(shape[axis] for axis in axes))

    def _indicators(self, component: Component) -> Iterator[tuple[Margin, Margin]]:
        """Its columns as (axes, levels). Each class gets its own, which keeps rows sparse."""
        model = self.model
        for term in sorted(model.terms, key=lambda term: (len(term), term)):
            if not set(term) <= {*component.parents, *component.axes} or not set(term) & set(
                component.axes
            ):
                continue
            if TRUTH not in term and (TRUTH, *term) in model.terms:
                continue
            nested = TRUTH in term and len(term) > 1
            ranges = (range(not (nested and axis == TRUTH), model.shape[axis]) for axis in term)
            yield from ((term, levels) for levels in itertools.product(*ranges))

    def _fill_matrix(self) -> None:
        columns = [
            list(itertools.islice(self._indicators(each), 10_000)) for each in self.components
        ]
        count, cells = sum(map(len, columns)), self._cell_start[-1]
        if count > MAX_PARAMETERS or count * cells > MAX_DESIGN_ENTRIES:
            raise InputError(
                f"this model has {count:,} parameters on {cells:,} linked cells; the limits are "
                f"{MAX_PARAMETERS} parameters and {MAX_DESIGN_ENTRIES:,} for the two multiplied. "
                "For many raters or classes, use the estimator dawid-skene"
            )
        self.matrix, place = np.zeros((cells, count)), itertools.count()
        for first, component, indicators in zip(
            self._cell_start, self.components, columns, strict=False
        ):
            for axes, levels in indicators:
                chosen = (component.levels[:, axes] == levels).all(axis=1)
                self.matrix[first : first + len(chosen), next(place)] = chosen
        self.loadings = self._loading_columns()
        self.matrix = np.column_stack([self.matrix, *self.loadings])
        if self.model.leaning and self.model.leaning.probit:
            self._mirror_for_probit(self.matrix)

    def _mirror_for_probit(self, by_cell: Array) -> None:
        """Make each pair of cells -η and η, where η is their difference: P(negative) = Φ(-η)."""
        if any(component.size != 2 for component in self.components[1:]):
            raise InputError("the probit link takes only binary variables that no term links")
        first = self._cell_start[1]
        negative, positive = by_cell[first::2], by_cell[first + 1 :: 2]
        positive -= negative
        negative[:] = -positive

    def _sway(self, component: Component, rater: int) -> Array:
        """The leaning of each cell in which the rater says positive."""
        if not (self.model.leaning and component.parents and rater in component.axes):
            return np.zeros(len(component.levels))
        return (
            self.model.leaning.quadrature[0][component.levels[:, -1]] * component.levels[:, rater]
        )

    def _loading_columns(self) -> list[Array]:
        leaning, raters = self.model.leaning, self.model.layout.raters
        if leaning is None or leaning.loading is not None:
            return []
        by_rater = [
            np.concatenate([self._sway(each, rater) for each in self.components])
            for rater in raters
        ]
        if leaning.shared_by == "rater":
            return by_rater
        shared = np.sum(by_rater, axis=0)
        if leaning.shared_by == "all":
            return [shared]
        classes = np.concatenate([component.levels[:, TRUTH] for component in self.components])
        return [shared * (classes == k) for k in range(self.model.classes)]

    def _node_weights(self, component: Component) -> Array:
        if self.model.leaning and set(self._node) <= {*component.parents, *component.axes}:
            return self.model.leaning.quadrature[1][component.levels[:, -1]]
        return np.ones(len(component.levels))

    def _offset(self, component: Component) -> Array:
        model, total = self.model, np.zeros(len(component.levels))
        for offset in model.offsets:
            if set(offset.axes) <= {*component.parents, *component.axes}:
                values = np.reshape(offset.values, [model.shape[axis] for axis in offset.axes])
                total += values[tuple(component.levels[:, offset.axes].T)]
        if component is self.components[0]:
            return total + np.log(self._node_weights(component))
        if model.leaning and model.leaning.loading:
            total += model.leaning.loading * sum(
                self._sway(component, r) for r in model.layout.raters
            )
        return total

    @cached_property
    def packed(self) -> arrays.PackedModel:
        used = self.matrix != 0
        first, firsts = self._cell_start[1], np.cumsum(self._sizes) - self._sizes
        used[first:] = np.logical_or.reduceat(used, firsts)[self._simplex[first:]]
        weights = [self._node_weights(component) for component in self.components]
        return arrays.PackedModel(
            parameters=self.parameters,
            simplices=len(self._sizes),
            cells=len(self.matrix),
            probit=bool(self.model.leaning and self.model.leaning.probit),
            loadings=len(self.loadings),
            loading_limit=self.model.leaning.limit if self.model.leaning else 0.0,
            cell_start=run_starts(self._sizes),
            offset=Buffer.reals(self.offset),
            prior=Buffer.reals(np.concatenate([self.model.classes * w / w.sum() for w in weights])),
            entry_start=run_starts(used.sum(axis=1)),
            column=Buffer.indexes(np.nonzero(used)[1]),
            coefficient=Buffer.reals(self.matrix[used]),
        )

    @cached_property
    def single_cells(self) -> arrays.Patterns:
        """Each cell as a pattern of its own."""
        steps = Buffer.indexes(np.arange(len(self.matrix) + 1))
        return arrays.Patterns(len(self.matrix), steps, steps, steps)

    def _centred(self, values: Array) -> Array:
        """Without each simplex's mean, which does not affect its probabilities."""
        sums = np.add.reduceat(values, np.cumsum(self._sizes) - self._sizes)
        return values - (sums / self._sizes[:, None])[self._simplex]

    def parameters_for(self, logits: Array) -> Array:
        """Least-squares parameters for each column of cell logits."""
        matrix = self._centred(self.matrix)
        return np.linalg.solve(matrix.T @ matrix, matrix.T @ self._centred(logits))

    def _cells(self, number: int, levels: Array) -> Array:
        component = self.components[number]
        axes = component.parents + component.axes
        shape = [self.model.shape[axis] for axis in axes]
        return self._cell_start[number] + np.ravel_multi_index(levels[:, axes].T, shape, "clip")

    def relabelling(self, order: Margin) -> Array:
        """The matrix M for which, under `beta @ M`, class k is what class `order[k]` was."""
        sources = []
        for number, component in enumerate(self.components):
            levels = component.levels.copy()
            levels[:, TRUTH] = np.take(order, levels[:, TRUTH])
            sources.append(self._cells(number, levels))
        return np.rint(self.parameters_for(self.matrix[np.concatenate(sources)])).T

    def patterns(self, levels: Array, owner: Array | None = None) -> arrays.Patterns:
        """The kernel's form of partly known outcomes; those with one `owner` form one pattern.

        Column 0 of `levels` is the class. Unknown variables are summed over, and a component of
        which nothing is known is left out, since it sums to one.
        """
        owner = np.arange(len(levels)) if owner is None else owner
        shape = self.model.shape
        rows = np.full((len(levels), len(shape)), MISSING, np.int16)
        rows[:, : levels.shape[1]] = levels
        needed = np.column_stack(
            [(rows[:, each.axes] != MISSING).any(axis=1) for each in self.components]
        )
        needed[:, 0] = True
        copies = np.ones(rows.shape, np.int16)
        for component, need in zip(self.components, needed.T, strict=True):
            for axis in component.axes:
                copies[need & (rows[:, axis] == MISSING), axis] = shape[axis]
        lengths = copies.prod(axis=1, dtype=float)
        if (entries := (lengths * needed.sum(axis=1)).sum()) > MAX_PATTERN_ENTRIES:
            raise InputError(
                f"{len(levels):,} patterns need {entries:,.0f} terms under this model; "
                f"the limit is {MAX_PATTERN_ENTRIES:,}"
            )
        source, rows = expand(rows, copies)
        needed = needed[source]
        cells = np.empty(needed.shape, np.int32)
        for number in range(len(self.components)):
            cells[:, number] = self._cells(number, rows)
        sizes = np.bincount(owner[source])
        return arrays.Patterns(
            len(sizes), run_starts(sizes), run_starts(needed.sum(1)), Buffer.indexes(cells[needed])
        )
