"""Arithmetic on the probabilities of events.

The same expression gives the truth from a generator's table, the estimate from a fitted model, and
the gradient that standard errors and profile intervals need.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from simjury.core.tables import TRUTH, Array

Cell = tuple[tuple[int, int], ...]
"""Levels of some axes, as (axis, level) pairs."""
Event = tuple[Cell, ...]
"""A union of disjoint cells."""
Term = tuple[float, tuple[tuple[Event, int], ...]]
"""A coefficient and (event, power) pairs."""
EVERY_CASE: Event = ((),)


@dataclass(frozen=True)
class Expression:
    """A sum of products of powers of probabilities."""

    terms: tuple[Term, ...]

    def __add__(self, other: Expression) -> Expression:
        return Expression(self.terms + other.terms)

    def __sub__(self, other: Expression) -> Expression:
        return self + -1.0 * other

    def __rmul__(self, factor: float) -> Expression:
        return Expression(tuple((factor * c, powers) for c, powers in self.terms))

    def __mul__(self, other: Expression) -> Expression:
        return Expression(tuple((c * d, p + q) for c, p in self.terms for d, q in other.terms))

    def __truediv__(self, other: Expression) -> Expression:
        ((c, powers),) = other.terms
        return self * Expression(((1 / c, tuple((event, -k) for event, k in powers)),))

    @property
    def levels(self) -> set[tuple[int, int]]:
        """Every (axis, level) that it reads."""
        events = (event for _, powers in self.terms for event, _ in powers)
        return {level for event in events for cell in event for level in cell}

    @property
    def axes(self) -> set[int]:
        return {axis for axis, _ in self.levels}

    @property
    def variables(self) -> tuple[int, ...]:
        """The axes that it reads, but for the truth."""
        return tuple(sorted(self.axes - {TRUTH}))

    def with_levels(self, moved: Callable[[int, int], tuple[int, int]]) -> Expression:
        """The same, in a table where each (axis, level) is somewhere else."""

        def move(event: Event) -> Event:
            return tuple(tuple(moved(*level) for level in cell) for cell in event)

        return Expression(
            tuple((c, tuple((move(event), k) for event, k in powers)) for c, powers in self.terms)
        )

    def evaluate(self, probability: Callable[[Event], Array]) -> Array:
        """The value, NaN where it conditions on an impossible event."""
        total: Array = np.zeros(())
        with np.errstate(divide="ignore", invalid="ignore"):
            for coefficient, powers in self.terms:
                term: Array = np.asarray(coefficient)
                for event, power in powers:
                    term = term * probability(event) if power > 0 else term / probability(event)
                total = total + term
        return total


def chance(*cells: Mapping[int, int]) -> Expression:
    """The probability of any of these disjoint cells, each a map from axis to level."""
    event = tuple(sorted(tuple(sorted(cell.items())) for cell in cells))
    return Expression(((1.0, ((event, 1),)),))


def conditional(cell: Mapping[int, int], given: Mapping[int, int]) -> Expression:
    return chance({**cell, **given}) / chance(given)


def same(*axes: int, classes: int = 2) -> Expression:
    """The probability that these axes all name one class."""
    return chance(*(dict.fromkeys(axes, level) for level in range(classes)))
