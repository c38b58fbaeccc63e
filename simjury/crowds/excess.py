"""How much more the ratings of a case agree than independent ones would.

A rating's *residual* is, for each class, the level given less the rater's rates on all other cases,
times the root of the class's chance. If ratings err independently, the product of two residuals of
one case has a mean of zero, whatever decided who rated it. The rates are not shrunk here: two
raters who were drawn towards the others by mistake would seem to agree.
"""

import math
from typing import NamedTuple

import numpy as np

from simjury.core.crowd import Crowd
from simjury.core.tables import MISSING, Array
from simjury.crowds.fit import CrowdFit
from simjury.crowds.kernel import Rows
from simjury.crowds.passes import by_axis, rows_of
from simjury.latent.kernel.compilation import compiled, entry_point
from simjury.latent.kernel.lanes import Buffer, Pointer

_NO_CHANCE = 1e-4
_STRESS_ON_BEING_RIGHT = 1.7
"""Hard cases show most in who is right together, and less in which wrong label they give."""
_MOST_PRODUCTS = 2e7
"""Beyond this, pairs of raters are compared on only every so many rows."""
_SUMS = 3


class Excess(NamedTuple):
    """Sums over cases: of their number, their products of residuals, and the squares of those."""

    cases: Array
    total: Array
    squares: Array


class Excesses(NamedTuple):
    within_cases: Excess
    within_repeats: Excess
    within_pairs: Excess
    """Each sum is (chosen raters, chosen raters), and filled above the diagonal."""


class _Raters(NamedTuple):
    """By axis, but for the first two, which are by code."""

    axes: Pointer
    margins: Pointer
    totals: Pointer
    first_codes: Pointer
    levels: Pointer
    """Zero for a variable that is no rater."""
    stress: Pointer
    places: Pointer
    """Among the chosen raters, or `MISSING`."""
    most_levels: int
    chosen: int


class _Scratch(NamedTuple):
    residuals: Pointer
    running: Pointer
    latest: Pointer
    """By axis: the entry in which it was last seen."""
    partners: Pointer


@compiled
def _dot(a: Pointer, b: Pointer, width: int) -> float:
    total = 0.0
    for i in range(width):
        total += a[i] * b[i]
    return total


@compiled
def _record(sums: Pointer, cases: float, product: float) -> None:
    sums[0] += cases
    sums[1] += cases * product
    sums[2] += cases * product * product


@compiled
def _residual(
    rows: Rows, raters: _Raters, row: int, code: int, chances: Pointer, into: Pointer
) -> int:
    """Write it for the classes that have a chance, and return its length."""
    axis = raters.axes[code]
    first = raters.first_codes[axis]
    width = 0
    for k in range(rows.classes):
        if chances[k] < _NO_CHANCE:
            continue
        total = raters.totals[axis * rows.classes + k]
        others = max(total - chances[k] * min(rows.cases[row], 1.0), 0.0)
        scale = math.sqrt(chances[k]) / (others + 1)
        for level in range(raters.most_levels):
            into[width + level] = 0.0
        for level in range(raters.levels[axis]):
            # The case's own part in the total and in the margin cancels.
            given = total if first + level == code else 0.0
            residual = scale * (given - raters.margins[(first + level) * rows.classes + k])
            into[width + level] = residual * raters.stress[axis] if level == k else residual
        width += raters.most_levels
    return width


@entry_point
def _add_products(
    rows: Rows, raters: _Raters, chances: Pointer, stride: int, scratch: _Scratch, sums: Pointer
) -> None:
    """`sums` holds an `Excess` within cases, one within repeats, and then one for each pair."""
    room = rows.classes * raters.most_levels
    for row in range(rows.size):
        start = rows.starts[row]
        cases = rows.cases[row]
        in_case = in_repeats = 0.0
        rated = repeated = partners = 0
        for entry in range(start, rows.starts[row + 1]):
            code = rows.codes[entry]
            axis = raters.axes[code]
            if raters.levels[axis] == 0:
                continue
            own = scratch.residuals + (entry - start) * room
            width = _residual(rows, raters, row, code, chances + row * rows.classes, own)
            for i in range(width):
                before = scratch.running[i] if rated else 0.0
                in_case += own[i] * before
                scratch.running[i] = before + own[i]
            rated += 1

            earlier = scratch.latest[axis] - start
            scratch.latest[axis] = entry
            place = raters.places[axis]
            if earlier >= 0:
                in_repeats += _dot(own, scratch.residuals + earlier * room, width)
                repeated += 1
            elif place != MISSING and row % stride == 0:
                for i in range(partners):
                    other = scratch.partners[i]
                    beside = raters.places[raters.axes[rows.codes[other]]]
                    pair = min(place, beside) * raters.chosen + max(place, beside)
                    product = _dot(own, scratch.residuals + (other - start) * room, width)
                    _record(sums + (2 + pair) * _SUMS, cases, product)
                scratch.partners[partners] = entry
                partners += 1
        if rated > 1:
            _record(sums, cases, in_case)
        if repeated:
            _record(sums + _SUMS, cases, in_repeats)


def excess_agreement(crowd: Crowd, fit: CrowdFit, chosen: Array) -> Excesses:
    """`chosen` are the axes of the raters who are compared in pairs."""
    layout = crowd.layout
    axes = len(layout.shape)
    levels = np.zeros(axes, int)
    levels[list(layout.raters)] = np.take(layout.shape, layout.raters)
    is_scale = [False, *(variable.is_scale for variable in layout.variables)]
    places = np.full(axes, MISSING)
    places[chosen] = np.arange(len(chosen))
    raters = _Raters(
        axes=Buffer.indexes(layout.axis_of_code),
        margins=Buffer.reals(fit.margins),
        totals=Buffer.reals(by_axis(layout, fit.margins)),
        first_codes=Buffer.indexes(layout.first_codes),
        levels=Buffer.indexes(levels),
        stress=Buffer.reals(np.where(is_scale, 1.0, _STRESS_ON_BEING_RIGHT)),
        places=Buffer.indexes(places),
        most_levels=int(levels.max()),
        chosen=len(chosen),
    )
    room = len(layout.classes) * raters.most_levels
    scratch = _Scratch(
        residuals=Buffer.reals(np.empty(int(crowd.sizes.max()) * room)),
        running=Buffer.reals(np.empty(room)),
        latest=Buffer.indexes(np.full(axes, MISSING)),
        partners=Buffer.indexes(np.empty(len(chosen), np.int32)),
    )
    products = (np.minimum(crowd.sizes, len(chosen)) ** 2).sum() / 2
    stride = max(math.ceil(products / _MOST_PRODUCTS), 1)

    sums = np.zeros((2 + len(chosen) ** 2, _SUMS))
    rows = rows_of(crowd, fit.cases)
    _add_products(rows, raters, Buffer.reals(fit.chances), stride, scratch, Buffer.reals(sums))
    pairs = sums[2:].T.reshape(_SUMS, len(chosen), len(chosen))
    return Excesses(Excess(*sums[0]), Excess(*sums[1]), Excess(*pairs))
