"""From each row's levels, count, weight and cluster to a table of counts."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from simjury.core.crowd import Crowd, check_crowd_size
from simjury.core.errors import InputError
from simjury.core.tables import MISSING, TRUTH, Array, Counts, Layout, distinct_rows
from simjury.core.votes import votes_of
from simjury.reading import headings
from simjury.reading.columns import Column
from simjury.reading.entries import Entries
from simjury.reading.numbering import counted, occurring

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
    entries: Entries | None = None
    """A crowd's ratings. `layout` and `levels` then have no raters."""

    @property
    def is_rated(self) -> Array:
        if self.entries:
            return occurring(self.entries.row, len(self.levels))
        axes = self.layout.raters + self.layout.evidence
        return np.logical_or.reduce([self.levels[:, axis] != MISSING for axis in axes])

    def _as_entries(self) -> Entries:
        raters = [self.layout[axis] for axis in self.layout.raters]
        return self.entries or Entries.of_columns(raters, self.levels.T[1 : 1 + len(raters)])

    def ratings_by_level(self) -> Array:
        """Of each class, and then the abstentions. Grades are not counted."""
        entries = self._as_entries()
        level, row = entries.level, entries.row
        if (is_scale := np.array([rater.is_scale for rater in entries.raters])).any():
            level, row = (own[~is_scale[entries.rater]] for own in (level, row))
        levels = len(self.layout.classes) + 1
        if self.cases is None:
            return counted(level, levels)[:levels]
        return np.bincount(level, self.cases[row], levels)

    def votes(self) -> Array:
        """(rows, classes): the ratings for each class. A grade is for its nearer end."""
        entries = self._as_entries()
        classes = len(self.layout.classes)
        vote = entries.level
        if any(rater.is_scale for rater in entries.raters):
            of_raters = list(map(votes_of, entries.raters))
            first = np.cumsum([0, *map(len, of_raters)])
            vote = np.concatenate(of_raters)[first[entries.rater] + entries.level]
        cells = entries.row * np.int64(classes + 1) + vote
        votes = np.bincount(cells, minlength=len(self.levels) * (classes + 1))
        return votes.reshape(-1, classes + 1)[:, :classes]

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
        cases, weights, clusters = kept
        entries = self.entries.in_rows(wanted) if self.entries else None
        layout = self.layout.with_variables(variables)
        return CodedRows(layout, levels, cases, weights, clusters, entries)

    def _crowd(self, entries: Entries) -> Crowd:
        layout = Layout(entries.raters + self.layout.variables, self.layout.classes, is_crowd=True)
        check_crowd_size(len(entries.raters), len(entries.row), len(layout.classes))
        row, axis, level = entries.row, entries.rater + 1, entries.level
        for own_axis in self.layout.groups:
            group = self.levels[:, own_axis]
            grouped = np.flatnonzero(group != MISSING).astype(row.dtype)
            row = np.append(row, grouped)
            axis = np.append(axis, np.full(len(grouped), layout.groups[0], axis.dtype))
            level = np.append(level, group[grouped])
        return Crowd.from_entries(layout, row, axis, level, self.levels[:, TRUTH].copy())

    def _patterns(self) -> tuple[Counts, Array]:
        """A table whose values are yet to be filled in, and each row's place in it."""
        if self.entries:
            return self._crowd(self.entries), np.arange(len(self.levels))
        patterns, pattern = distinct_rows(self.levels, self.layout.shape)
        if len(patterns) > MAX_PATTERNS:
            raise InputError(
                f"the data have {len(patterns):,} distinct patterns; the limit is {MAX_PATTERNS:,}"
            )
        return Counts(self.layout, patterns.astype(np.int16), np.empty(0)), pattern

    def tabulate(self) -> tuple[Counts, Array]:
        """A batch of one table, and each row's place among its patterns."""
        table, pattern = self._patterns()
        size, cases = len(table.truth), self.cases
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
        return replace(table, values=values, squares=squares, clusters=by_cluster), pattern


def _by_cluster(clusters: Array, pattern: Array, cases: Array | None, size: int) -> Array:
    cluster, names = pd.factorize(clusters)
    if not 2 <= len(names) <= MAX_CLUSTERED_PATTERNS // size:
        raise InputError(
            f"there are {len(names):,} clusters; with {size:,} patterns simjury takes from 2 "
            f"to {MAX_CLUSTERED_PATTERNS // size:,}"
        )
    counts = np.bincount(cluster * size + pattern, cases, len(names) * size)
    return counts.reshape(1, -1, size).astype(float)
