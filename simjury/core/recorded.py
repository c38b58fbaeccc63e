"""Real cases as a distribution, with the gaps that their ratings have.

A gap is held as one more level of its variable, so that a `Mixture` does the arithmetic.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from simjury.core.distributions import Distribution, Factor, Mixture
from simjury.core.observation import Rule
from simjury.core.tables import (
    MISSING,
    TRUTH,
    Array,
    Layout,
    Variable,
    distinct_rows,
    margin,
    share,
)


def _with_gap_levels(layout: Layout) -> Layout:
    return layout.with_variables(replace(v, levels=(*v.levels, "")) for v in layout.variables)


def _merged(patterns: Array, chances: Array, layout: Layout) -> tuple[Array, Array]:
    distinct, place = distinct_rows(patterns[chances > 0], layout.shape)
    return distinct, np.bincount(place, chances[chances > 0])


@dataclass(frozen=True, eq=False)
class Recorded(Distribution):
    layout: Layout
    weights: Array
    """The chance of each state, given which the variables are independent."""
    tables: tuple[Array, ...]
    """For each axis: (states, levels). A variable's last level is its gap; the truth has none."""

    @classmethod
    def of(cls, layout: Layout, patterns: Array, cases: Array) -> Recorded:
        """Each pattern, whose truth must be known, is a state."""
        sizes = _with_gap_levels(layout).shape
        # As an index, MISSING is the last level.
        tables = (np.eye(size)[levels] for size, levels in zip(sizes, patterns.T, strict=True))
        return cls(layout, cases / cases.sum(), tuple(tables))

    @property
    def mixture(self) -> Mixture:
        factors = (Factor((axis,), table) for axis, table in enumerate(self.tables))
        return Mixture(_with_gap_levels(self.layout), self.weights, tuple(factors))

    @property
    def arrays(self) -> list[Array]:
        return [self.weights, *self.tables]

    @property
    def probabilities(self) -> Array:  # type: ignore[override]
        """Perhaps no case is complete, so each gap is filled at its variable's class rates."""
        classes = self.tables[TRUTH]
        factors = [Factor((TRUTH,), classes)]
        for axis, table in enumerate(self.tables[1:], 1):
            known = self.marginal([TRUTH, axis])
            rates = share(known, margin(known, [TRUTH]))
            rates[~rates.any(axis=1)] = 1 / rates.shape[1]  # it saw no case of that class
            filled = table[:, :MISSING] + table[:, MISSING:] * (classes @ rates)
            factors.append(Factor((axis,), filled))
        return Mixture(self.layout, self.weights, tuple(factors)).probabilities

    def marginal(self, axes: Iterable[int]) -> Array:
        """Each class has its share of all cases, divided as are those with no gap on `axes`."""
        wanted = set(axes)
        needed = sorted(wanted | {TRUTH})
        factors = (Factor((a,), self.tables[a][:, : self.layout.shape[a]]) for a in needed)
        known = Mixture(self.layout, self.weights, tuple(factors)).marginal(needed)
        by_class = margin(known, [TRUTH])
        classes = (self.weights @ self.tables[TRUTH]).reshape(by_class.shape)
        table = classes * share(known, by_class)
        return table if TRUTH in wanted else table.sum(axis=TRUTH)

    def among(self, axes: Iterable[int]) -> Recorded:
        weights = self.weights
        for axis in set(axes) - {TRUTH}:
            weights = weights * (1 - self.tables[axis][:, MISSING])
        return replace(self, weights=share(weights, weights.sum()))

    def select(self, part: Layout) -> Recorded:
        tables = (self.tables[axis] for axis in self.layout.axes_of(part))
        return Recorded(part, self.weights, tuple(tables))

    def extended(self, variable: Variable, given_truth: Array) -> Recorded:
        never_a_gap = np.pad(self.tables[TRUTH] @ given_truth, [(0, 0), (0, 1)])
        return Recorded(self._with(variable), self.weights, (*self.tables, never_a_gap))

    def with_independent_raters(self, evidence_first: bool = False) -> Recorded:
        """Each state keeps its truth, group, evidence and gaps. Its ratings are drawn anew."""
        layout = self.layout
        kept = np.column_stack([table.argmax(axis=1) for table in self.tables])
        for axis in layout.raters:
            kept[:, axis] = self.tables[axis][:, MISSING]
        sizes = _with_gap_levels(layout).shape
        given = [TRUTH, *layout.groups]
        _, stratum = distinct_rows(kept[:, given], [sizes[axis] for axis in given])
        states, state = distinct_rows(kept, sizes)
        stratum_of_state = np.zeros(len(states), np.intp)
        stratum_of_state[state] = stratum

        tables = [np.eye(size)[levels] for size, levels in zip(sizes, states.T, strict=True)]
        for axis in layout.raters:
            by_level = self.tables[axis].T[:MISSING]
            said = np.column_stack([np.bincount(stratum, self.weights * own) for own in by_level])
            rates = share(said, said.sum(axis=1, keepdims=True))[stratum_of_state]
            is_gap = states[:, [axis]]
            tables[axis] = np.hstack([rates * (1 - is_gap), is_gap])
        return Recorded(layout, np.bincount(state, self.weights), tuple(tables))

    def with_gaps(self, levels: Array) -> Array:
        """Rows of its `mixture`'s levels, as patterns."""
        return np.where(levels < self.layout.shape, levels, MISSING).astype(np.int16)

    def most_patterns(self, hidden: Sequence[int]) -> int:
        """How many patterns it can show, at most, if these axes are sometimes hidden."""
        ways = np.ones(len(self.weights))
        for axis, table in enumerate(self.tables):
            seen = np.count_nonzero(table[:, : self.layout.shape[axis]], axis=1)
            ways *= np.maximum(seen + (axis in hidden), 1)
        return int(ways.sum())

    def listed(self, steps: Sequence[Rule]) -> tuple[Array, Array]:
        """Every pattern that these rules can leave of a case, and its probability."""
        state = np.arange(len(self.weights))
        chances = self.weights
        levels = np.empty((len(state), 0), np.intp)
        for table in self.tables:
            row, level = np.nonzero(table[state])
            state = state[row]
            chances = chances[row] * table[state, level]
            levels = np.column_stack([levels[row], level])

        patterns = self.with_gaps(levels)
        for rule in steps:
            seen = rule.chance(self.layout, patterns)
            without = patterns.copy()
            without[:, rule.axis(self.layout)] = MISSING
            both = np.concatenate([chances * seen, chances * (1 - seen)])
            patterns, chances = _merged(np.vstack([patterns, without]), both, self.layout)
        return patterns, chances / chances.sum()
