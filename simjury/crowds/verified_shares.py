"""What the verified cases show of proportions: of each variable's, and of all ratings together."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property

import numpy as np

from simjury.core.margins import Block, Proportions
from simjury.core.tables import Array, share
from simjury.crowds.passes import by_row
from simjury.crowds.verified_intervals import Evidence, Side
from simjury.crowds.verified_margins import Margins
from simjury.crowds.verified_rows import Filled
from simjury.inference.effective_cases import squares_of

Cells = Callable[[Block], Array]
"""Weights, shaped like the block's `event`."""


def _inside(block: Block) -> Array:
    return block.event


def _outside(block: Block) -> Array:
    return block.given - block.event


def _where_truth_matters(cells: Array) -> Array:
    """Without the levels that count in every class. Each of the others counts in just one."""
    return cells * ~cells.all(axis=2, keepdims=True)


def _stake_above(block: Block) -> Array:
    return _where_truth_matters(block.event)


def _stake_below(block: Block) -> Array:
    return _where_truth_matters(block.given)


class Shares:
    """Proportions that each read one stratum."""

    def __init__(self, filled: Filled, margins: Margins, proportions: Proportions) -> None:
        self._filled = filled
        self._margins = margins
        self._proportions = proportions

    def _sum(self, cells: Cells, *margins: Array) -> Array:
        """(margins, names)"""
        stacked = np.stack(margins, axis=-1)
        blocks = self._proportions.blocks
        return self._proportions.gathered(b.summed(stacked, cells(b)) for b in blocks).T

    def _tallies(self, cells: Cells, cases: Array) -> Array:
        """Some cases, and their squared weights: (2, names)."""
        return self._sum(cells, cases, cases * self._margins.weight)

    @cached_property
    def _errors(self) -> list[Array]:
        cells = _stake_above, lambda block: _stake_above(block) * _stake_below(block), _stake_below
        return [self._sum(own, self._margins.errors)[0] for own in cells]

    def _variance(self, inside: Array, outside: Array) -> Array:
        """Of the event's share, from the `_tallies` inside it and outside."""
        size = inside[0] + outside[0]
        value = share(inside[0], size)
        above, both, below = self._errors
        of_sampling = inside[1] * (1 - value) ** 2 + outside[1] * value**2
        of_errors = np.maximum(above - 2 * value * both + value**2 * below, 0)
        return share(of_sampling + of_errors, size**2)

    def _at_worst(self, own: Cells, other: Cells) -> tuple[Array, Array]:
        """The `_tallies` of a side and of the other, if all blind cases count against it."""
        cases, blind = self._margins.cases, self._margins.blind

        def forced(block: Block) -> Array:
            return own(block) - _where_truth_matters(own(block))

        def possible(block: Block) -> Array:
            return np.broadcast_to(other(block).max(axis=2, keepdims=True), block.event.shape)

        return (
            self._tallies(own, cases) + self._tallies(forced, blind),
            self._tallies(other, cases) + self._tallies(possible, blind),
        )

    def _verified(self, cells: Cells, tallies: Array) -> Array:
        """Their effective number. Where the truth does not matter, every case is as good."""
        margins = self._margins
        stakes = self._sum(lambda b: _stake_above(b) + _stake_below(b), np.ones_like(margins.cases))
        verified = self._sum(cells, margins.verified, margins.verified_squares)
        cases, squares = np.where(stakes > 0, verified, tallies)
        return share(cases**2, squares)

    @cached_property
    def evidence(self) -> Evidence:
        whole = self._margins.cases + self._margins.blind
        inside, outside = (self._tallies(cells, whole) for cells in (_inside, _outside))
        fewest_in, most_out = self._at_worst(_inside, _outside)
        fewest_out, most_in = self._at_worst(_outside, _inside)
        return Evidence(
            share(inside[0], inside[0] + outside[0]),
            self._variance(inside, outside),
            Side(
                share(fewest_in[0], fewest_in[0] + most_out[0]),
                self._variance(fewest_in, most_out),
                self._verified(_inside, inside),
            ),
            Side(
                share(fewest_out[0], fewest_out[0] + most_in[0]),
                self._variance(most_in, fewest_out),
                self._verified(_outside, outside),
            ),
        )

    @cached_property
    def _size(self) -> Array:
        return self._proportions.below(self._margins.cases + self._margins.blind)

    def pull_of(self, cases: Array) -> tuple[Array, Array]:
        own, verified = self._margins.part(self._filled, cases)
        above = self._proportions.above(own)
        below, checked = self._sum(lambda block: block.given, own, verified)
        return share(above - self.evidence.estimate * below, self._size), checked > 0

    def slopes(self, column: int) -> Array:
        above, below = cells_of(self._proportions, column, self._margins.cases.shape)
        return above - self.evidence.estimate[column] * below


def cells_of(proportions: Proportions, column: int, shape: tuple[int, ...]) -> Array:
    """(2, codes, classes): one for each cell above a proportion's line, and for each below."""
    cells = np.zeros((2, *shape))
    for block in proportions.blocks:
        own = block.columns == column
        codes = block.codes[block.variable[own]]
        cells[:, codes] = block.event[block.proportion[own]], block.given[block.proportion[own]]
    return cells


class PooledShare:
    """One share of all the ratings. A case's ratings rise and fall together, so it goes by rows."""

    def __init__(self, filled: Filled, proportion: Proportions) -> None:
        self._filled = filled
        layout = filled.crowd.layout
        self._cells = cells_of(proportion, 0, (layout.first_codes[-1], len(layout.classes)))
        self._inside = by_row(filled.crowd, self._cells[0])
        """(rows, classes): the ratings that would be in the share, in each class."""
        self._ratings = by_row(filled.crowd, self._cells[1, :, :1])[:, 0]

    @cached_property
    def _size(self) -> float:
        return float(self._filled.crowd.values[0] @ self._ratings)

    def _value(self, of_rows: Array) -> tuple[Array, Array]:
        """The share of the ratings that these are, and its variance."""
        crowd = self._filled.crowd
        value = share(crowd.values[0] @ of_rows, np.array([self._size])).clip(0, 1)
        squares = squares_of(crowd) @ (of_rows - value * self._ratings) ** 2
        return value, share(squares, np.array([self._size**2]))

    def _side(self, inside: Array) -> Side:
        filled = self._filled
        own = np.einsum("rk,rk->r", inside, filled.chances)
        verified = own * filled.stands_for * filled.is_verified
        own += np.einsum("rk,rk->r", inside, filled.corrections)
        own[filled.is_blind] = inside[filled.is_blind].min(axis=1)
        cases, squares = filled.crowd.values @ verified, squares_of(filled.crowd) @ verified**2
        return Side(*self._value(own), share(cases**2, squares))

    @cached_property
    def _corrected(self) -> Array:
        filled = self._filled
        return np.einsum("rk,rk->r", self._inside, filled.chances + filled.corrections)

    @cached_property
    def evidence(self) -> Evidence:
        sides = self._inside, self._ratings[:, None] - self._inside
        return Evidence(*self._value(self._corrected), *map(self._side, sides))

    def pull_of(self, cases: Array) -> tuple[Array, Array]:
        deviations = self._corrected - self.evidence.estimate * self._ratings
        pull = share(cases @ deviations, np.array([self._size]))
        return pull, np.array([cases @ self._filled.is_verified > 0])

    def slopes(self, column: int) -> Array:
        return self._cells[0] - self.evidence.estimate * self._cells[1]
