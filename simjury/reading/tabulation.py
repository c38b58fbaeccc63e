"""From each row's levels, count, weight and cluster to a table of counts."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from simjury.core.errors import InputError
from simjury.core.tables import MISSING, Array, Counts, Layout, distinct_rows
from simjury.reading import headings
from simjury.reading.columns import Column

MAX_PATTERNS = 2_000_000
MAX_CLUSTERED_PATTERNS = 50_000_000
_LARGEST_AMOUNT = 1e15


def amounts(column: Column, needed: Array, whole: bool) -> Array:
    """The column's numbers in the rows that need one, and zero elsewhere."""
    numbers = np.where(needed, column.numbers(whole), 0)
    if (wrong := ~((numbers >= 0) & (numbers <= _LARGEST_AMOUNT))).any():
        raise InputError(f"{column.at(wrong)} is not a number from 0 to 1e15")
    return numbers


def cases_in(column: Column, needed: Array, n: int | None) -> Array:
    """How many cases each row stands for. With `n`, the column holds shares of that many."""
    cases = amounts(column, needed, whole=n is None)
    if n is not None:
        return cases * n / max(cases.sum(), 1e-300)
    has_signs = any(text.endswith("%") for text in column.texts)
    if headings.of_shares(column.name) or has_signs or (cases % 1).any():
        raise InputError(
            f"column {column.name!r} holds percentages or fractions, not counts. Give the number "
            "of cases with --n; for survey weights use --weight"
        )
    return cases


@dataclass(frozen=True)
class CodedRows:
    layout: Layout
    levels: Array
    """(rows, axes), with the truth first."""
    cases: Array | None = None
    weights: Array | None = None
    clusters: Array | None = None

    def keep(self, wanted: Array) -> "CodedRows":
        """Without the other rows, or the groups and evidence levels that only they have."""
        if wanted.all():
            return self
        parts = self.cases, self.weights, self.clusters
        levels, variables = self.levels[wanted], list(self.layout.variables)
        for axis in self.layout.evidence + self.layout.groups:
            size = self.layout.shape[axis]
            used = np.bincount(levels[:, axis].astype(int) + 1, minlength=size + 1)[1:] > 0
            if 2 <= used.sum() < size:
                names = tuple(np.compress(used, self.layout[axis].levels).tolist())
                variables[axis - 1] = replace(self.layout[axis], levels=names)
                levels[:, axis] = np.append(np.cumsum(used) - 1, MISSING)[levels[:, axis]]
        kept = (None if part is None else part[wanted] for part in parts)
        return CodedRows(Layout(tuple(variables)), levels, *kept)

    def tabulate(self) -> tuple[Counts, Array]:
        """A batch of one table, and each row's place among its patterns."""
        patterns, pattern = distinct_rows(self.levels, self.layout.shape)
        size, cases = len(patterns), self.cases
        if size > MAX_PATTERNS:
            raise InputError(
                f"the data have {size:,} distinct patterns; the limit is {MAX_PATTERNS:,}"
            )
        squares = None
        if self.weights is not None:
            # Weights are relative: they sum to the number of cases, whatever their scale.
            weights = self.weights / np.average(self.weights, weights=cases)
            cases = weights if cases is None else cases * weights
            squares = np.bincount(pattern, cases * weights, size)[None]
        by_cluster = (
            None if self.clusters is None else _by_cluster(self.clusters, pattern, cases, size)
        )
        values = np.bincount(pattern, cases, size)[None].astype(float)
        return Counts(self.layout, patterns.astype(np.int16), values, squares, by_cluster), pattern


def _by_cluster(clusters: Array, pattern: Array, cases: Array | None, size: int) -> Array:
    cluster, names = pd.factorize(clusters)
    if not 2 <= len(names) <= MAX_CLUSTERED_PATTERNS // size:
        raise InputError(
            f"there are {len(names):,} clusters; with {size:,} patterns simjury takes from 2 "
            f"to {MAX_CLUSTERED_PATTERNS // size:,}"
        )
    counts = np.bincount(cluster * size + pattern, cases, len(names) * size)
    return counts.reshape(1, -1, size).astype(float)
