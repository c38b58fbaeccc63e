"""Estimands as arithmetic on a table of the truth by some variables, which may have gaps."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from simjury.core.expressions import EVERY_CASE, Event, Expression
from simjury.core.tables import MISSING, TRUTH, Array
from simjury.inference.strata import level_combinations

Valuer = Callable[[Array], Array]
"""From tables (2, strata, k) of negatives and positives to k values."""


def _holds(event: Event, columns: dict[int, Array], among: Array) -> Array:
    """(2, combinations): one for each class and combination of levels that is in the event."""
    holds = np.zeros((2, len(among)))
    for cell in map(dict, event):
        matches = among.copy()
        for axis in cell.keys() - {TRUTH}:
            matches &= columns[axis] == cell[axis]
        holds[cell.get(TRUTH, slice(None))] += matches
    return holds


@dataclass(frozen=True, eq=False)
class Formula:
    """An expression, of which each term is over the cases that have all that it reads."""

    axes: tuple[int, ...]
    """Those that it reads, but for the truth."""
    reads_truth: bool
    events: Array
    """(events, 2, combinations)"""
    terms: tuple[tuple[float, list[int], list[int]], ...]
    """A coefficient, the events that multiply it, and those that divide it."""

    def valuer(self, levels: Array) -> Valuer:
        """For strata that have these rows of `level_combinations`. It may divide by zero."""
        events = self.events[..., levels].reshape(len(self.events), -1)

        def value(tables: Array) -> Array:
            cases = events @ tables.reshape(events.shape[1], -1)
            total = 0.0
            for coefficient, above, below in self.terms:
                term = coefficient * cases[above[0]]
                for event in above[1:]:
                    term *= cases[event]
                for event in below:
                    term /= cases[event]
                total = total + term
            return np.asarray(total)

        return value


@lru_cache(maxsize=4096)
def formula_of(expression: Expression, shape: tuple[int, ...]) -> Formula:
    """`shape` is the layout's."""
    axes = expression.variables
    combinations = level_combinations(tuple(shape[axis] for axis in axes))
    columns = dict(zip(axes, combinations.T, strict=True))
    events: list[Array] = []
    terms = []
    for coefficient, powers in expression.terms:
        among = np.ones(len(combinations), bool)
        for axis in Expression(((coefficient, powers),)).variables:
            among &= columns[axis] != MISSING
        # A probability is an event's cases over all of them, which cancel in a ratio.
        uncancelled = sum(power for _, power in powers)
        above: list[int] = []
        below: list[int] = []
        for event, power in [*powers, *[(EVERY_CASE, -1)] * uncancelled]:
            (above if power > 0 else below).append(len(events))
            events.append(_holds(event, columns, among))
        terms.append((coefficient, above, below))
    return Formula(axes, TRUTH in expression.axes, np.array(events), tuple(terms))
