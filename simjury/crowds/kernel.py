"""Passes over a crowd's ratings. Tables by code and class are flat: `code * classes + class`."""

from typing import NamedTuple

from simjury.core.tables import MISSING
from simjury.latent.kernel.compilation import compiled, entry_point
from simjury.latent.kernel.lanes import Pointer

_RUN = 12
"""So many factors can be multiplied with no risk of overflow or underflow."""
TRACE = 1e-12
"""Of a case. No count falls below this, so that no rating is impossible in every class."""


class Rows(NamedTuple):
    """A crowd, as the kernel reads it."""

    size: int
    classes: int
    starts: Pointer
    codes: Pointer
    known: Pointer
    cases: Pointer


class Rates(NamedTuple):
    """Each rate is a cell over its total. Neither falls below the prior's."""

    held_out: float
    """One if a case's own part is first taken from both, and otherwise zero."""
    cells: Pointer
    totals: Pointer
    prior_cells: Pointer
    prior_totals: Pointer


@compiled
def _normalise(chances: Pointer, classes: int) -> None:
    total = 0.0
    for k in range(classes):
        total += chances[k]
    scale = 1 / total
    for k in range(classes):
        chances[k] *= scale


@compiled
def _weigh(rows: Rows, rates: Rates, row: int, before: Pointer, after: Pointer) -> None:
    """The chance of each class, given the row's ratings and what all other cases show."""
    classes = rows.classes
    held_out = rates.held_out * min(rows.cases[row], 1.0)
    for k in range(classes):
        after[k] = max(rates.cells[k] - held_out * before[k], rates.prior_cells[k])

    last = rows.starts[row + 1]
    for first in range(rows.starts[row], last, _RUN):
        for k in range(classes):
            own = held_out * before[k]
            above = after[k]
            below = 1.0
            for entry in range(first, min(first + _RUN, last)):
                cell = rows.codes[entry] * classes + k
                above *= max(rates.cells[cell] - own, rates.prior_cells[cell])
                below *= max(rates.totals[cell] - own, rates.prior_totals[cell])
            after[k] = above / below
        _normalise(after, classes)
    if last == rows.starts[row]:
        _normalise(after, classes)


@compiled
def _add(rows: Rows, row: int, chances: Pointer, margins: Pointer) -> None:
    classes = rows.classes
    for k in range(classes):
        cases = rows.cases[row] * chances[k]
        margins[k] += cases
        for entry in range(rows.starts[row], rows.starts[row + 1]):
            margins[rows.codes[entry] * classes + k] += cases


@entry_point
def step(rows: Rows, rates: Rates, chances: Pointer, margins: Pointer, scratch: Pointer) -> None:
    """One iteration of EM. It updates `chances`, (rows, classes), and adds them to `margins`."""
    for row in range(rows.size):
        own = chances + row * rows.classes
        if rows.known[row] == MISSING:
            _weigh(rows, rates, row, own, scratch)
            for k in range(rows.classes):
                own[k] = scratch[k]
        _add(rows, row, own, margins)


@entry_point
def add_up(rows: Rows, chances: Pointer, margins: Pointer) -> None:
    """Add each row's `chances` to the margins of all its codes."""
    for row in range(rows.size):
        _add(rows, row, chances + row * rows.classes, margins)


@entry_point
def look_up(rows: Rows, table: Pointer, sums: Pointer) -> None:
    """Add to each row's `sums`, (rows, classes), the entries of `table` for all its codes."""
    classes = rows.classes
    for row in range(rows.size):
        for entry in range(rows.starts[row], rows.starts[row + 1]):
            for k in range(classes):
                sums[row * classes + k] += table[rows.codes[entry] * classes + k]
