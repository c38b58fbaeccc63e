"""Variables, and batches of count tables over them.

Axis 0 is always the truth U. Axis i + 1 is the layout's variable i. Of two classes, 0 is the
negative one and 1 the positive.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from simjury.core.errors import InputError, suggest

if TYPE_CHECKING:
    import pandas as pd

Array = NDArray[Any]
Mask: TypeAlias = Any
"""A boolean array. NumPy types `any(axis)` as perhaps a scalar, so this cannot be `Array`."""
Role = Literal["rater", "evidence", "group"]
TRUTH = 0
MISSING = -1
MAX_CELLS = 2**22
MAX_PANEL = 32
"""More raters than this are a crowd."""
MAX_CLASSES = 50
TWO_CLASSES = ("0", "1")


@dataclass(frozen=True)
class Variable:
    """An observed variable. A rater's levels are the classes, and then perhaps an abstention."""

    name: str
    role: Role = "rater"
    levels: tuple[str, ...] = TWO_CLASSES
    is_scale: bool = False
    """Whether a rater's levels are instead grades, from surely negative to surely positive."""


@dataclass(frozen=True)
class Layout:
    """The observed variables of a table, in axis order."""

    variables: tuple[Variable, ...]
    classes: tuple[str, ...] = TWO_CLASSES
    """The levels of the truth."""
    is_crowd: bool = False
    """Whether its data are a `Crowd`, in which raters may be many and may repeat themselves."""

    def __hash__(self) -> int:
        return hash((len(self.variables), self.variables[:MAX_PANEL], self.classes))

    @cached_property
    def is_binary_panel(self) -> bool:
        """Whether there are two classes, and a few raters who each name one or the other."""
        if self.is_crowd or len(self.classes) > 2:
            return False
        return all(self.shape[axis] == 2 and not self[axis].is_scale for axis in self.raters)

    @cached_property
    def first_codes(self) -> Array:
        """Every level of every variable has a code. Axis i has those from entry i to entry i + 1.

        Code 0 stands for any case, whatever its ratings.
        """
        return np.cumsum([0, 1, *self.shape[1:]])

    @cached_property
    def axis_of_code(self) -> Array:
        return np.repeat(np.arange(len(self.shape), dtype=np.int32), np.diff(self.first_codes))

    @cached_property
    def level_of_code(self) -> Array:
        codes = np.arange(self.first_codes[-1])
        return (codes - self.first_codes[self.axis_of_code]).astype(np.int16)

    @cached_property
    def alike(self) -> list[list[int]]:
        """The axes of variables that differ only in name, kind by kind."""
        kinds: dict[tuple[object, ...], list[int]] = {}
        for axis, variable in enumerate(self.variables, 1):
            kinds.setdefault((variable.role, variable.levels, variable.is_scale), []).append(axis)
        return list(kinds.values())

    @cached_property
    def _axis_by_name(self) -> dict[str, int]:
        return {name: axis for axis, name in enumerate(self.names, 1)}

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(variable.name for variable in self.variables)

    @cached_property
    def shape(self) -> tuple[int, ...]:
        """The size of every axis, the truth first."""
        return (len(self.classes), *(len(variable.levels) for variable in self.variables))

    @cached_property
    def raters(self) -> tuple[int, ...]:
        return self._axes("rater")

    @cached_property
    def evidence(self) -> tuple[int, ...]:
        """Evidence ratings, in the order of the raters who gave them."""
        return self._axes("evidence")

    @cached_property
    def groups(self) -> tuple[int, ...]:
        """The grouping axis, or nothing."""
        return self._axes("group")

    def _axes(self, role: Role) -> tuple[int, ...]:
        return tuple(axis for axis, v in enumerate(self.variables, 1) if v.role == role)

    def __getitem__(self, axis: int) -> Variable:
        return self.variables[axis - 1]

    def axis(self, name: str) -> int:
        if name not in self._axis_by_name:
            raise InputError(f"there is no variable {name!r}; {suggest(name, self.names)}")
        return self._axis_by_name[name]

    def select(self, axes: Iterable[int]) -> Layout:
        """The layout of a margin. Variables keep their order."""
        kept = sorted(set(axes))
        if len(kept) == len(self.variables):
            return self
        return self.with_variables(self[axis] for axis in kept)

    def with_variables(self, variables: Iterable[Variable]) -> Layout:
        """Other variables, about the same classes."""
        return replace(self, variables=tuple(variables))

    def as_panel(self) -> Layout:
        """For data with a column for each variable."""
        if len(self.raters) > MAX_PANEL:
            raise InputError(
                f"this takes up to {MAX_PANEL} raters, and there are {len(self.raters):,}; choose "
                "some with --raters or `variables`, or use the estimator dawid-skene"
            )
        return replace(self, is_crowd=False) if self.is_crowd else self

    def axes_of(self, part: Layout) -> tuple[int, ...]:
        """Where the truth and a margin's variables are in this layout."""
        return (TRUTH, *map(self.axis, part.names))


def pair_axes(pair: str, layout: Layout) -> tuple[int, int]:
    """The axes of two raters written as `a:b`."""
    axes = sorted({layout.axis(name.strip()) for name in pair.split(":")})
    if len(axes) != 2 or not set(axes) <= set(layout.raters):
        raise InputError(f"{pair!r} is not a pair of raters, written as 'a:b'")
    return axes[0], axes[1]


def check_size(shape: Sequence[int], what: str) -> None:
    if (cells := math.prod(shape)) > MAX_CELLS:
        raise InputError(f"{what} would have {cells:,} cells; the limit is {MAX_CELLS:,}")


def all_cells(shape: Sequence[int]) -> Array:
    """One row for each cell of a table, in C order."""
    check_size(shape, "the full table")
    return np.indices(tuple(shape), dtype=np.int16).reshape(len(shape), math.prod(shape)).T


def expand(patterns: Array, copies: Array) -> tuple[Array, Array]:
    """Write unknown entries out level by level, `copies` of each: the source and the new rows."""
    lengths = copies.prod(axis=1, dtype=np.int64)
    source = np.repeat(np.arange(len(patterns)), lengths)
    rows, serial = patterns[source], np.arange(len(source)) - (np.cumsum(lengths) - lengths)[source]
    for axis in np.flatnonzero((copies > 1).any(axis=0))[::-1]:
        serial, level = np.divmod(serial, copies[source, axis])
        rows[:, axis] = np.maximum(rows[:, axis], level)
    return source, rows


def incidence(patterns: Array, shape: Sequence[int]) -> Any:
    """A sparse matrix with a row for each pattern, and a one for each cell that it could be."""
    from scipy.sparse import csr_array

    copies = np.where(patterns == MISSING, shape, 1)
    check_size([int(copies.prod(axis=1, dtype=float).sum())], "the table of missing ratings")
    check_size(shape, "the full table")
    source, rows = expand(patterns, copies)
    cells = np.ravel_multi_index(tuple(rows.T), shape)
    return csr_array((np.ones(len(cells)), (source, cells)), (len(patterns), math.prod(shape)))


def margin(table: Array, axes: Iterable[int]) -> Array:
    """Sum out every other axis, keeping it with length one so that the result broadcasts."""
    return table.sum(axis=tuple(set(range(table.ndim)) - set(axes)), keepdims=True)


def share(part: Array, whole: Array) -> Array:
    """`part / whole`, and zero where there is no whole."""
    return part / np.where(whole > 0, whole, np.inf)


def sum_by(index: Array, values: Array, size: int) -> Array:
    """Add up the entries of the last axis that have the same index."""
    rows = math.prod(values.shape[:-1])
    flat = (np.arange(rows)[:, None] * size + index).ravel()
    return np.bincount(flat, values.ravel(), rows * size).reshape(*values.shape[:-1], size)


def distinct_rows(rows: Array, shape: Sequence[int]) -> tuple[Array, Array]:
    """The sorted distinct patterns among `rows`, and each row's place among them."""
    radix = [size + 1 for size in shape]
    key, span = np.zeros(len(rows), np.int64), 1
    for column, size in zip(rows.T, radix, strict=True):
        if span * size >= 2**62:
            kept, key = np.unique(key, return_inverse=True)
            span = len(kept)
        key *= size
        key += column + 1
        span *= size
    if span <= max(4 * len(rows), 1024):
        place = (np.cumsum(np.bincount(key, minlength=span) > 0) - 1)[key]
    else:
        place = np.unique(key, return_inverse=True)[1]
    example = np.zeros(place.max(initial=-1) + 1, np.intp)
    example[place] = np.arange(len(rows))
    return rows[example], place


@dataclass(frozen=True, eq=False)
class Counts:
    """A batch of count tables that share one list of patterns.

    `patterns` has a row for each pattern and a column for each axis, `MISSING` where unknown; its
    truth column is known only for verified cases. `values` has a row for each table.
    """

    layout: Layout
    patterns: Array
    values: Array
    squares: Array | None = None
    """With survey weights: the sums of squared weights, shaped like `values`."""
    clusters: Array | None = None
    """With clusters: the counts of each, shaped (tables, clusters, patterns)."""

    @classmethod
    def stacked(cls, parts: Sequence[Counts]) -> Counts:
        """Unweighted batches one after another, on all the patterns that any of them has."""
        layout, patterns = parts[0].layout, parts[0].patterns
        if any(part.patterns is not patterns for part in parts):
            patterns, places = distinct_rows(np.vstack([p.patterns for p in parts]), layout.shape)
            ends = np.cumsum([len(part.patterns) for part in parts])
            parts = [
                part.placed_among(patterns, own)
                for part, own in zip(parts, np.split(places, ends[:-1]), strict=True)
            ]
        values = np.concatenate([part.values for part in parts])
        clusters = [part.clusters for part in parts if part.clusters is not None]
        return cls(layout, patterns, values, None, np.concatenate(clusters) if clusters else None)

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def n(self) -> Array:
        return np.einsum("tp->t", self.values)

    @property
    def is_simple_sample(self) -> bool:
        return self.squares is None and self.clusters is None

    @property
    def truth(self) -> Array:
        """Each pattern's class; `MISSING` unless it is verified."""
        return self.patterns[:, TRUTH]

    @property
    def has_verified_cases(self) -> Mask:
        return self.values[:, self.truth != MISSING].any(axis=1)

    def as_panel(self) -> Counts:
        """With a column for each variable, as it has already unless it is a `Crowd`."""
        return self

    def __getitem__(self, tables: slice | Array | list[int]) -> Counts:
        return self._map(lambda values: values[tables])

    def _map(self, change: Any, **fields: Any) -> Counts:
        arrays = {"values": self.values, "squares": self.squares, "clusters": self.clusters}
        changed = {name: change(array) for name, array in arrays.items() if array is not None}
        return replace(self, **changed, **fields)

    def keep(self, wanted: Mask) -> Counts:
        """Only the patterns that a mask picks."""
        if wanted.all():
            return self
        return self._map(lambda values: values.compress(wanted, -1), patterns=self.patterns[wanted])

    def weighted(self, weights: Array) -> Counts:
        """With each pattern's cases given a further weight."""
        squares = self.values if self.squares is None else self.squares
        return replace(self._map(lambda values: values * weights), squares=squares * weights**2)

    def resampled(self, values: Array) -> Counts:
        """Other tables on the same patterns, as simple samples."""
        return Counts(self.layout, self.patterns, values)

    def with_only(self, part: Layout) -> Counts:
        """Without the variables that are not in `part`. Every pattern keeps its place."""
        if part == self.layout:
            return self
        return replace(self, layout=part, patterns=self.patterns[:, self.layout.axes_of(part)])

    def select(self, part: Layout) -> Counts:
        """Sum out the variables that are not in `part`, and cases of which nothing is left."""
        if part == self.layout:
            return self.keep((self.patterns != MISSING).any(axis=1))
        return self.recoded(part, self.patterns[:, self.layout.axes_of(part)]).select(part)

    def recoded(self, layout: Layout, rows: Array) -> Counts:
        """With each pattern replaced by its row, and those that are then alike added up."""
        patterns, place = distinct_rows(rows, layout.shape)
        return replace(self.placed_among(patterns, place), layout=layout)

    def placed_among(self, patterns: Array, places: Array) -> Counts:
        """On another list of patterns, given the place there of each of its own."""
        return self._map(partial(sum_by, places, size=len(patterns)), patterns=patterns)

    def crosstab(self, axes: Sequence[int]) -> Array:
        """Counts of the cases known on all of `axes`, shaped (tables, *sizes of those axes)."""
        shape = [self.layout.shape[axis] for axis in axes]
        check_size(shape, "the full table")
        known = (self.patterns[:, axes] != MISSING).all(axis=1)
        cells = np.ravel_multi_index(tuple(self.patterns[known][:, axes].T), shape)
        if np.array_equal(cells, np.arange(math.prod(shape))) and known.all():
            return self.values.reshape(-1, *shape)
        if math.prod(shape) > 16:
            return sum_by(cells, self.values[:, known], math.prod(shape)).reshape(-1, *shape)
        places = np.flatnonzero(known)
        sums = [
            self._by_pattern[places[cells == cell]].sum(axis=0) for cell in range(math.prod(shape))
        ]
        return np.transpose(sums).reshape(-1, *shape)

    @cached_property
    def _by_pattern(self) -> Array:
        return np.ascontiguousarray(self.values.T, float)

    def table(self) -> Array:
        """Full tables over the observed variables, shaped (tables, *sizes).

        Cases with missing ratings are shared out among their cells by maximum likelihood.
        """
        shape = self.layout.shape[1:]
        tables = self.crosstab(range(1, len(shape) + 1)).astype(float)
        gappy = (self.patterns[:, 1:] == MISSING).any(axis=1)
        moving = np.flatnonzero(self.values[:, gappy].any(axis=1))
        if not len(moving):
            return tables
        covers = incidence(self.patterns[gappy, 1:], shape)
        within, flat = covers.T.tocsr(), tables.reshape(len(self), -1)
        complete, cases = flat[moving].T, self.values[moving][:, gappy].T
        shared = complete + 1e-3  # so that a cell with no complete case can still gain some
        for _ in range(500):
            for _ in range(10):
                before, shared = (
                    shared,
                    complete + shared * (within @ share(cases, covers @ shared)),
                )
            flat[moving] = shared.T
            still = np.abs(shared - before).max(axis=0) > 1e-8 * self.n[moving]
            moving, complete, cases, shared = (
                a[..., still] for a in (moving, complete, cases, shared)
            )
            if not len(moving):
                break
        return flat.reshape(tables.shape)

    def frame(self, table: int = 0) -> pd.DataFrame:
        """One table as a row for each pattern seen: level numbers, NaN if missing, and `count`."""
        import pandas as pd

        seen = self.values[table] > 0
        columns = dict(zip(self.layout.names, self.patterns[seen, 1:].T, strict=True))
        if self.has_verified_cases[table]:
            columns["truth"] = self.patterns[seen, TRUTH]
        frame = pd.DataFrame(columns, dtype=int)
        frame = frame.where(frame != MISSING)
        frame.insert(len(columns), "count", self.values[table, seen], allow_duplicates=True)
        return frame
