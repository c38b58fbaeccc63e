"""Estimands of any number of raters at once, as arrays.

*Margins* are cases by code and class, (codes, classes): each variable's table against the truth,
one below another, with the classes' own totals in row 0. See `Layout.first_codes`.
"""

from __future__ import annotations

from collections.abc import Container, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from simjury.core.definitions import ANY_RATER, Estimand
from simjury.core.estimands import Catalogue, estimands_of, named_for, sides_of
from simjury.core.expressions import Event
from simjury.core.tables import TRUTH, Array, Layout


class Block(NamedTuple):
    """Some proportions of some variables of one kind."""

    codes: Array
    """(variables, levels)"""
    event: Array
    """(proportions, levels, classes): one for each cell above the line, and otherwise zero."""
    given: Array
    """The same, below the line."""
    columns: Array
    """The places, among the names, that this block serves."""
    variable: Array
    """For each of those, its row of `codes`. Where several have one column, they are pooled."""
    proportion: Array
    """For each of those, its row of `event` and `given`."""

    def summed(self, margins: Array, cells: Array) -> Array:
        """Weighted sums of `margins`, which may have further axes: (columns, ...).

        `cells` is shaped like `event`.
        """
        tables = margins[self.codes]
        sums = np.tensordot(cells, tables, axes=((1, 2), (1, 2)))
        return sums[self.proportion, self.variable]


def _cells(event: Event, shape: tuple[int, int]) -> Array:
    """(levels, classes) of the one variable that the event reads besides the truth."""
    cells = np.zeros(shape)
    for cell in map(dict, event):
        true = cell.pop(TRUTH, slice(None))
        cells[next(iter(cell.values()), slice(None)), true] = 1
    return cells


def _block(layout: Layout, wanted: Sequence[tuple[int, int, int]], own: list[Estimand]) -> Block:
    """`wanted` has a column, an axis and a place in `own` for each."""
    columns, axes, places = np.transpose(wanted)
    axes, variable = np.unique(axes, return_inverse=True)
    places, proportion = np.unique(places, return_inverse=True)
    first = layout.first_codes
    levels = first[axes[0] + 1] - first[axes[0]]
    shape = levels, len(layout.classes)
    cells = [[_cells(event, shape) for event in own[place].events or ()] for place in places]
    event, given = np.swapaxes(cells, 0, 1)
    codes = first[axes, None] + np.arange(levels)
    return Block(codes, event, given, columns, variable, proportion)


class Proportions:
    """Estimands that are a share of the cases, or of some of them, in one variable's margin."""

    def __init__(self, layout: Layout, names: Sequence[str]) -> None:
        self.names = list(names)
        self.axes = np.zeros(len(names), np.intp)
        """The variable that each reads; `TRUTH` for a class share, or else `ANY_RATER`."""
        self._templates = np.zeros(len(names), np.intp)
        catalogue = estimands_of(layout)
        kind_of = {axis: k for k, kind in enumerate(catalogue.kinds) for axis in kind.axes}
        by_kind: list[list[tuple[int, int, int]]] = [[] for _ in catalogue.kinds]
        self.blocks: list[Block] = []
        for column, name in enumerate(names):
            if place := catalogue.places.get(name):
                by_kind[kind_of[place.axis]].append((column, *place))
            elif ANY_RATER in catalogue[name].expression.axes:
                self.blocks += _pooled(layout, catalogue, column, catalogue[name])
                self.axes[column] = ANY_RATER
            else:
                self.blocks.append(_block(layout, [(column, TRUTH, 0)], [catalogue[name]]))
        for kind, wanted in zip(catalogue.kinds, by_kind, strict=True):
            if wanted:
                block = _block(layout, wanted, kind.templates)
                self.blocks.append(block)
                _, self.axes[block.columns], self._templates[block.columns] = np.transpose(wanted)

    def for_stand_ins(self, layout: Layout, stand_in: Array) -> tuple[Proportions, Array]:
        """The same in a smaller layout, which has an axis `stand_in[a]` for each axis a here.

        Many names then have one counterpart. The second result is the place of each name's.
        """
        key = np.where(self.axes > TRUTH, stand_in[self.axes] * (self._templates.max() + 1), 0)
        key = np.where(self.axes > TRUTH, key + self._templates, -1 - np.arange(len(key)))
        _, examples, place = np.unique(key, return_index=True, return_inverse=True)
        templates = estimands_of(layout).templates

        def counterpart(column: int) -> str:
            if self.axes[column] <= TRUTH:
                return self.names[column]
            axis = stand_in[self.axes[column]]
            return named_for(templates[axis][self._templates[column]], layout[axis])

        return Proportions(layout, list(map(counterpart, examples))), place

    def gathered(self, by_block: Iterable[Array]) -> Array:
        """From an array for each block, (its columns, ...), to one for all the names."""
        parts = list(by_block)
        whole = np.zeros((len(self.names), *(parts[0].shape[1:] if parts else ())))
        for block, part in zip(self.blocks, parts, strict=True):
            if self.axes[block.columns[0]] == ANY_RATER:
                whole[block.columns[0]] += part.sum(axis=0)
            else:
                whole[block.columns] = part
        return whole

    def above(self, margins: Array) -> Array:
        """The cases of each one's event: (names, ...), from margins (codes, classes, ...)."""
        return self.gathered(block.summed(margins, block.event) for block in self.blocks)

    def below(self, margins: Array) -> Array:
        """The cases of what is given."""
        return self.gathered(block.summed(margins, block.given) for block in self.blocks)

    def values(self, margins: Array) -> Array:
        """NaN where no case meets the condition."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return self.above(margins) / self.below(margins)


def _pooled(layout: Layout, catalogue: Catalogue, column: int, estimand: Estimand) -> list[Block]:
    raters = (kind for kind in catalogue.kinds if layout[kind.axes[0]].role == "rater")
    return [_block(layout, [(column, axis, 0) for axis in own.axes], [estimand]) for own in raters]


class Parts:
    """Any names that margins can answer: proportions, and differences of two.

    The caller may answer `further` estimands itself. Their values then follow the proportions'.
    """

    def __init__(self, layout: Layout, names: Sequence[str], further: Container[str] = ()) -> None:
        sides = _sides_of_each(estimands_of(layout), names, further)
        self.is_answered = np.array([bool(own) for own in sides], bool)
        """For each name, whether margins can answer it."""
        self.is_difference = np.array([len(own) == 2 for own in sides], bool)
        parts = list(dict.fromkeys(part for own in sides for part in own))
        self.further = [part for part in parts if part in further]
        self.proportions = Proportions(layout, [part for part in parts if part not in further])
        place = {part: column for column, part in enumerate(self.proportions.names + self.further)}
        self.first = np.array([place[own[0]] if own else -1 for own in sides], np.intp)
        """For each name, the place of its proportion, or of the first of its two."""
        self.second = np.array([place[own[1]] for own in sides if len(own) == 2], np.intp)
        """For each difference, the place of the proportion that is taken away."""

    def values(self, of_proportions: Array) -> Array:
        """From (proportions, ...) to (names, ...), with NaN for any that is not answered."""
        nothing = np.full((1, *of_proportions.shape[1:]), np.nan)
        values = np.concatenate([of_proportions, nothing])[self.first]
        values[self.is_difference] -= of_proportions[self.second]
        return values

    def intervals(self, of_proportions: Array, correlation: Array | float = 0.0) -> Array:
        """From (`FIELDS`, proportions) to (`FIELDS`, names).

        The arms of a difference follow from those of its sides, as standard errors do (Zou and
        Donner 2008). `correlation` is that of each difference's two sides.
        """
        fields = self.values(of_proportions.T).T
        one, one_se, one_lower, one_upper = of_proportions[:, self.first[self.is_difference]]
        other, other_se, other_lower, other_upper = of_proportions[:, self.second]

        def together(a: Array, b: Array) -> Array:
            return np.sqrt(np.maximum(a**2 + b**2 - 2 * correlation * a * b, 0))

        fields[1:, self.is_difference] = (
            together(one_se, other_se),
            one - other - together(one - one_lower, other_upper - other),
            one - other + together(one_upper - one, other - other_lower),
        )
        return fields


def _sides_of_each(
    catalogue: Catalogue, names: Sequence[str], further: Container[str] = ()
) -> list[tuple[str, ...]]:
    """For each name: itself if it is a proportion, the two that it compares, or nothing."""
    layout, templates = catalogue.layout, catalogue.templates
    is_plain: dict[int, tuple[bool, ...]] = {}
    for kind in catalogue.kinds:
        is_plain |= dict.fromkeys(kind.axes, tuple(bool(each.events) for each in kind.templates))

    def is_proportion(name: str) -> bool:
        if place := catalogue.places.get(name):
            return is_plain[place.axis][place.template] or name in further
        if name not in catalogue:
            return False
        return catalogue[name].events is not None and len(catalogue[name].expression.variables) < 2

    def sides(name: str) -> tuple[str, ...]:
        if is_proportion(name):
            return (name,)
        if place := catalogue.places.get(name):
            own = templates[place.axis][place.template].sides or ()
            return tuple(named_for(side, layout[place.axis]) for side in own)
        two = sides_of(name, catalogue) or tuple(side.name for side in catalogue[name].sides or ())
        return two if all(map(is_proportion, two)) else ()

    return list(map(sides, names))


def areas_in(layout: Layout) -> set[str]:
    """Those under ROC curves. They follow from one rater's margin, but are no proportions."""
    return {f"auc[{rater.name}]" for rater in layout.variables if rater.is_scale}


def answered_by_margins(layout: Layout) -> list[str]:
    """Those of a layout's usual estimands that are proportions, areas, or differences of two."""
    catalogue = estimands_of(layout)
    # Every estimand of one variable is so, and a crowd has few others.
    others = [name for name in catalogue if name not in catalogue.places]
    sides = _sides_of_each(catalogue, others, areas_in(layout))
    left_out = {name for name, own in zip(others, sides, strict=True) if not own}
    return [name for name in catalogue if name not in left_out]
