"""Passes over a crowd's ratings. Tables by code and class are flat: `code * classes + class`."""

import math
from typing import NamedTuple

from simjury.core.tables import MISSING
from simjury.latent.kernel.compilation import compiled, entry_point
from simjury.latent.kernel.lanes import WIDTH, Lanes, Pointer, full

_RUN = 12
"""So many factors can be multiplied with no risk of overflow or underflow."""
_NEGLIGIBLE = 1e-7
"""A case with no more chance than this of being in a class does not respond in it."""
_LEAST_LEFT = 0.1
"""Of a chance, after a leap. One that reached zero could never grow again."""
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
def step(rows: Rows, rates: Rates, before: Pointer, after: Pointer, margins: Pointer) -> None:
    """One iteration of EM, from chances (rows, classes) to new ones, which it adds to `margins`."""
    for row in range(rows.size):
        own = row * rows.classes
        if rows.known[row] == MISSING:
            _weigh(rows, rates, row, before + own, after + own)
        else:
            for cell in range(own, own + rows.classes):
                after[cell] = before[cell]
        _add(rows, row, after + own, margins)


@entry_point
def leap(
    rows: Rows,
    size: float,
    first: Pointer,
    second: Pointer,
    third: Pointer,
    ahead: Pointer,
    margins: Pointer,
) -> None:
    """Follow the curve through three sets of chances; a `size` of 1 lands on the third."""
    for row in range(rows.size):
        own = row * rows.classes
        for cell in range(own, own + rows.classes):
            drift = second[cell] - first[cell]
            bend = third[cell] - second[cell] - drift
            landing = first[cell] + 2 * size * drift + size * size * bend
            ahead[cell] = max(landing, _LEAST_LEFT * third[cell])
        _normalise(ahead + own, rows.classes)
        _add(rows, row, ahead + own, margins)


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


class Nudges(NamedTuple):
    """Small changes to the `Rates`, a different one in each lane."""

    cells: Pointer
    totals: Pointer
    gains: Pointer
    """A real for each class, by which its nudges are multiplied."""


@compiled
def _pull(
    rows: Rows, rates: Rates, nudges: Nudges, row: int, k: int, own: float
) -> tuple[Lanes, float]:
    """The change in a row's log weight for one class, and how much of its own change comes back."""
    inverse = 1 / max(rates.cells[k] - own, rates.prior_cells[k])
    pull = nudges.cells[k] * inverse
    echo = inverse
    for entry in range(rows.starts[row], rows.starts[row + 1]):
        cell = rows.codes[entry] * rows.classes + k
        above = max(rates.cells[cell] - own, rates.prior_cells[cell])
        below = max(rates.totals[cell] - own, rates.prior_totals[cell])
        inverse = 1 / (above * below)
        pull += nudges.cells[cell] * (below * inverse) - nudges.totals[cell] * (above * inverse)
        echo += (below - above) * inverse
    return pull * nudges.gains[k], echo * nudges.gains[k]


@compiled
def _add_lanes(rows: Rows, row: int, k: int, cases: Lanes, margins: Pointer) -> None:
    margins[k] += cases
    for entry in range(rows.starts[row], rows.starts[row + 1]):
        margins[rows.codes[entry] * rows.classes + k] += cases


@entry_point
def respond(
    rows: Rows,
    rates: Rates,
    nudges: Nudges,
    chances: Pointer,
    margins: Pointer,
    pulls: Pointer,
    gives: Pointer,
) -> None:
    """The derivative of `step`: add to `margins` how they follow the nudges.

    `pulls` (lanes) and `gives` (reals) are scratch, with room for each class.
    """
    for row in range(rows.size):
        if rows.known[row] != MISSING:
            continue
        held_out = rates.held_out * min(rows.cases[row], 1.0)
        mean_pull = full(0.0)
        total = 0.0
        for k in range(rows.classes):
            chance = chances[row * rows.classes + k]
            gives[k] = 0.0
            if chance > _NEGLIGIBLE:
                pulls[k], echo = _pull(rows, rates, nudges, row, k, held_out * chance)
                gives[k] = chance / (1 + held_out * chance * echo)
                mean_pull += pulls[k] * gives[k]
                total += gives[k]
        mean_pull *= 1 / total
        for k in range(rows.classes):
            if gives[k]:
                change = (pulls[k] - mean_pull) * (rows.cases[row] * gives[k])
                _add_lanes(rows, row, k, change, margins)


@entry_point
def shake(rows: Rows, chances: Pointer, signs: Pointer, margins: Pointer, noise: Pointer) -> None:
    """Add each row's chances to `margins`, or take them away, as its `signs` say: a bit a lane.

    `noise` is scratch, for one set of lanes.
    """
    for row in range(rows.size):
        spread = math.sqrt(rows.cases[row])
        for lane in range(WIDTH):
            noise[0, lane] = spread * (2 * (signs[row] >> lane & 1) - 1)
        for k in range(rows.classes):
            _add_lanes(rows, row, k, noise[0] * chances[row * rows.classes + k], margins)
