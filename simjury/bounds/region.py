"""The worlds that keep within some limits, written as the kernel's problem."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import combinations, product
from typing import NamedTuple

import numpy as np

from simjury.bounds import kernel
from simjury.bounds.limits import Limits
from simjury.core.expressions import Event, Expression
from simjury.core.tables import MISSING, TRUTH, Array, Counts, all_cells
from simjury.latent.kernel.lanes import Buffer
from simjury.latent.parametrisation import run_starts

_NO_LIMIT = 1e30
_TRACE = 1e-6
"""Of a rating, so that a group in which nobody rated still has votes to count."""
_LEEWAY = 0.01
"""On the log of every ratio, so that independent raters are strictly inside the limits."""


class _Product(NamedTuple):
    """Of powers of events, each of which is given by its weights on the cells."""

    events: Sequence[Array] | Array
    powers: Sequence[float] | Array
    lowest: float = -np.inf
    highest: float = np.inf


def _cross_ratio(among: Array, first: Array, second: Array, lowest: float, most: float) -> _Product:
    """The odds ratio of two conditions, among some cells."""
    sides = product((first, ~first), (second, ~second))
    events = [among & one & other for one, other in sides]
    return _Product(events, (1, -1, -1, 1), np.log(lowest) - _LEEWAY, np.log(most) + _LEEWAY)


def _sparse(matrix: Array) -> kernel.Rows:
    rows, columns = np.nonzero(matrix)
    starts = run_starts(np.count_nonzero(matrix, axis=1))
    values = Buffer.reals(matrix[rows, columns])
    return kernel.Rows(len(matrix), starts, Buffer.indexes(columns), values)


def _tabulated(products: Sequence[_Product], cells: int) -> tuple[Array, Array]:
    """The distinct events, (events, cells), and their powers, (products, events)."""
    numbers = {np.ones(cells).tobytes(): kernel.EVERYTHING}
    factors = [
        (row, numbers.setdefault(event.astype(float).tobytes(), len(numbers)), power)
        for row, each in enumerate(products)
        for event, power in zip(each.events, each.powers, strict=True)
    ]
    powers = np.zeros((len(products), len(numbers)))
    for row, event, power in factors:
        powers[row, event] += power
    return np.array([np.frombuffer(key) for key in numbers]), powers


def _problem(events: Array, powers: Array, limited: Sequence[_Product]) -> kernel.Problem:
    reach = (powers != 0) @ (events != 0)
    ends = np.clip([(each.lowest, each.highest) for each in limited], -_NO_LIMIT, _NO_LIMIT)
    matrices = _sparse(events), _sparse(powers), _sparse(reach)
    return kernel.Problem(*matrices, len(limited), Buffer.reals(ends.ravel()))


class Region:
    """Of one small table. With no `limits` and no `sides`, it is every world.

    `sides` has 1 for each rater, or -1 for one whose ratings count in reverse.
    """

    def __init__(
        self,
        table: Counts,
        limits: Limits | None,
        expressions: Sequence[Expression] = (),
        sides: Array | None = None,
    ) -> None:
        self.layout = table.layout
        self.cells = all_cells(self.layout.shape)
        self.expressions = expressions
        known = table.patterns[:, None]
        self._could_be = ((known == self.cells) | (known == MISSING)).all(axis=2)
        self._patterns = table.patterns
        self._cases = table.values[0]

        limited = [_Product(self._could_be, self._cases)]
        if limits:
            limited += [*self._dependence(limits), *self._group_differences(limits)]
        if sides is not None:
            limited += self._better_than_chance(sides)
        terms = [self._term(powers) for each in expressions for _, powers in each.terms]
        self.barriers = len(self.cells) + 2 * len(limited)
        self.ratios = len(limited) - 1
        self._events, self._powers = _tabulated(limited + terms, len(self.cells))
        self._problem = _problem(self._events, self._powers, limited)
        self._work = kernel.workspace(len(self.cells), self._problem)

    @cached_property
    def _groups(self) -> list[Array]:
        """Each group's cells, or all of them."""
        if not self.layout.groups:
            return [np.ones(len(self.cells), bool)]
        (axis,) = self.layout.groups
        return [self.cells[:, axis] == level for level in range(self.layout.shape[axis])]

    @cached_property
    def _classes(self) -> list[Array]:
        return [self.cells[:, TRUTH] == truth for truth in (0, 1)]

    def _says_positive(self, rater: int) -> Array:
        return self.cells[:, rater] == 1

    def _dependence(self, limits: Limits) -> Iterator[_Product]:
        for first, second in combinations(self.layout.raters, 2):
            most = limits.of_pair(self.layout[first].name, self.layout[second].name)
            ratings = self._says_positive(first), self._says_positive(second)
            for group, truth in product(self._groups, self._classes):
                yield _cross_ratio(group & truth, *ratings, 1.0, most)

    def _group_differences(self, limits: Limits) -> Iterator[_Product]:
        most = limits.group_ratio
        for one, other in combinations(self._groups, 2):
            for rater, truth in product(self.layout.raters, self._classes):
                among = (one | other) & truth
                yield _cross_ratio(among, one, self._says_positive(rater), 1 / most, most)

    def _better_than_chance(self, sides: Array) -> Iterator[_Product]:
        """In each group, a positive case gets more positive ratings than a negative one.

        Raters count by how much of the group they rated, or an absent one could offset the rest.
        """
        raters = list(self.layout.raters)
        rated = self._patterns[:, raters] != MISSING
        for_positive = self.cells[:, raters] == (sides > 0)
        for group in self._groups:
            cases = self._cases * self._could_be[:, group].any(axis=1)
            votes = for_positive @ (cases @ rated + _TRACE)
            negative, positive = (group & truth for truth in self._classes)
            events = [votes * positive, positive, votes * negative, negative]
            yield _Product(events, (1, -1, -1, 1), lowest=0.0)

    def _holds(self, event: Event) -> Array:
        holds = np.zeros(len(self.cells), bool)
        for cell in event:
            axes = [axis for axis, _ in cell]
            holds |= (self.cells[:, axes] == [level for _, level in cell]).all(axis=1)
        return holds

    def _term(self, powers: Sequence[tuple[Event, int]]) -> _Product:
        return _Product([self._holds(event) for event, _ in powers], [k for _, k in powers])

    def loglik(self, worlds: Array) -> Array:
        return np.log(worlds @ self._could_be.T) @ self._cases

    def values(self, worlds: Array) -> Array:
        """(worlds, expressions)"""
        limited = self._problem.limited
        terms = np.exp(np.log(worlds @ self._events.T) @ self._powers[limited:].T)
        return terms @ self._expression_weights[:, limited:].T

    @cached_property
    def _expression_weights(self) -> Array:
        """(expressions, products)"""
        weights = np.zeros((len(self.expressions), self._problem.products.size))
        column = self._problem.limited
        for row, expression in enumerate(self.expressions):
            for coefficient, _ in expression.terms:
                weights[row, column] = coefficient
                column += 1
        return weights

    def _pushed(
        self, starts: Array, weights: Array, least_loglik: float, barriers: tuple[float, float]
    ) -> Array:
        self._problem.limits.array[2 * kernel.LIKELIHOOD] = least_loglik
        worlds = np.array(starts, float, order="C")
        steps = np.zeros(len(worlds), np.int64)
        first, last = float(max(barriers)), float(barriers[1])
        searches = kernel.Searches(worlds, np.ascontiguousarray(weights), first, last, steps)
        kernel.push(self._problem, searches, self._work)
        return worlds

    def fitted(self, starts: Array, barriers: tuple[float, float]) -> Array:
        """From each start, the likeliest world. The barrier goes from the first to the second."""
        weights = np.zeros((len(starts), self._problem.products.size))
        weights[:, kernel.LIKELIHOOD] = 1
        return self._pushed(starts, weights, -_NO_LIMIT, barriers)

    def extreme(
        self, starts: Array, aims: Array, least_loglik: float, barriers: tuple[float, float]
    ) -> Array:
        """From each start, the world that most raises its aim: a weighted sum of expressions."""
        return self._pushed(starts, aims @ self._expression_weights, least_loglik, barriers)
