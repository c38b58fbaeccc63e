"""Passes over a crowd's ratings. Tables by code and class are flat: `code * classes + class`."""

import math
from typing import NamedTuple

from simjury.core.tables import MISSING
from simjury.crowds.quads import (
    ONES,
    QUAD,
    ZEROS,
    Quad,
    inlined,
    larger,
    load,
    minus,
    over,
    plus,
    store,
    times,
)
from simjury.latent.kernel.compilation import entry_point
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
    held_out: float
    """One if a case's own part is first taken from each cell and total, and otherwise zero."""
    width: int
    """The classes, padded to whole quads. So are the chances and margins of `step` and `leap`."""
    table: Pointer
    """(codes, 2, width): each rate is a cell over its total."""


@entry_point
def fill(rates: Rates, axes: int, first_codes: Pointer, classes: int, cells: Pointer) -> None:
    """Write `cells`, (codes, classes), and each variable's totals, into a table of zeros."""
    width = rates.width
    for axis in range(axes):
        first, end = first_codes[axis], first_codes[axis + 1]
        totals = rates.table + (2 * first + 1) * width
        for code in range(first, end):
            for k in range(classes):
                rates.table[2 * code * width + k] = cells[code * classes + k]
                totals[k] += cells[code * classes + k]
        # A class of padding has no cases, and must not have rates of 0 / 0.
        for k in range(classes, width):
            totals[k] = 1.0
        for code in range(first + 1, end):
            for k in range(0, width, QUAD):
                store(rates.table + ((2 * code + 1) * width + k), load(totals + k))


@inlined
def _normalise(chances: Pointer, width: int, total: Quad) -> None:
    scale = 1 / ((total[0] + total[1]) + (total[2] + total[3]))
    for k in range(0, width, QUAD):
        store(chances + k, times(load(chances + k), scale))


@inlined
def _weigh(rows: Rows, rates: Rates, row: int, before: Pointer, after: Pointer) -> None:
    """The chance of each class, given the row's ratings and what all other cases show."""
    width = rates.width
    held_out = rates.held_out * min(rows.cases[row], 1.0)
    first = rows.starts[row]
    end = rows.starts[row + 1]
    # The first run starts from the classes' sizes, and each later one from the last.
    so_far, own_part = rates.table, 1.0
    while True:
        last = min(first + _RUN, end)
        total = ZEROS
        for k in range(0, width, QUAD):
            own = times(load(before + k), held_out)
            above = minus(load(so_far + k), times(own, own_part))
            below = ONES
            for entry in range(first, last):
                cell = rates.table + (2 * width * rows.codes[entry] + k)
                above = times(above, minus(load(cell), own))
                below = times(below, minus(load(cell + width), own))
            weights = over(above, below)
            store(after + k, weights)
            total = plus(total, weights)
        _normalise(after, width, total)
        if last == end:
            return
        first, so_far, own_part = last, after, 0.0


@inlined
def _add(rows: Rows, width: int, row: int, chances: Pointer, margins: Pointer) -> None:
    for k in range(0, width, QUAD):
        cases = times(load(chances + k), rows.cases[row])
        store(margins + k, plus(load(margins + k), cases))
        for entry in range(rows.starts[row], rows.starts[row + 1]):
            cell = margins + (rows.codes[entry] * width + k)
            store(cell, plus(load(cell), cases))


@entry_point
def step(rows: Rows, rates: Rates, before: Pointer, after: Pointer, margins: Pointer) -> None:
    """One iteration of EM, from each row's chances to new ones, which it adds to `margins`."""
    for row in range(rows.size):
        own = row * rates.width
        if rows.known[row] == MISSING:
            _weigh(rows, rates, row, before + own, after + own)
        else:
            for cell in range(own, own + rates.width, QUAD):
                store(after + cell, load(before + cell))
        _add(rows, rates.width, row, after + own, margins)


class Path(NamedTuple):
    """Three sets of chances, each an iteration from the last."""

    width: int
    first: Pointer
    second: Pointer
    third: Pointer


@entry_point
def leap(rows: Rows, path: Path, size: float, ahead: Pointer, margins: Pointer) -> None:
    """Follow the curve through a path; a `size` of 1 lands on its end."""
    for row in range(rows.size):
        own = row * path.width
        total = ZEROS
        for cell in range(own, own + path.width, QUAD):
            third = load(path.third + cell)
            landing = times(load(path.first + cell), (1 - size) ** 2)
            landing = plus(landing, times(load(path.second + cell), 2 * size * (1 - size)))
            landing = plus(landing, times(third, size**2))
            landing = larger(landing, times(third, _LEAST_LEFT))
            store(ahead + cell, landing)
            total = plus(total, landing)
        _normalise(ahead + own, path.width, total)
        _add(rows, path.width, row, ahead + own, margins)


@entry_point
def add_up(rows: Rows, width: int, chances: Pointer, margins: Pointer) -> None:
    """Add each row's `chances` to the margins of all its codes. Both are padded to `width`."""
    for row in range(rows.size):
        _add(rows, width, row, chances + row * width, margins)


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


@inlined
def _pull(
    rows: Rows, rates: Rates, nudges: Nudges, row: int, k: int, own: float
) -> tuple[Lanes, float]:
    """The change in a row's log weight for one class, and how much of its own change comes back."""
    inverse = 1 / (rates.table[k] - own)
    pull = nudges.cells[k] * inverse
    echo = inverse
    for entry in range(rows.starts[row], rows.starts[row + 1]):
        code = rows.codes[entry]
        cell = code * rows.classes + k
        above = rates.table[2 * code * rates.width + k] - own
        below = rates.table[(2 * code + 1) * rates.width + k] - own
        inverse = 1 / (above * below)
        pull += nudges.cells[cell] * (below * inverse) - nudges.totals[cell] * (above * inverse)
        echo += (below - above) * inverse
    return pull * nudges.gains[k], echo * nudges.gains[k]


@inlined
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
