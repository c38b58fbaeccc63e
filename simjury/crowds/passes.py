"""Sums over a crowd's ratings, between arrays by row and arrays by code."""

from functools import reduce

import numpy as np

from simjury.core.crowd import Crowd
from simjury.core.tables import MISSING, Array, Layout
from simjury.crowds import kernel
from simjury.crowds.quads import QUAD, padded, padded_zeros
from simjury.latent.kernel.lanes import Buffer


def rows_of(crowd: Crowd, cases: Array | None = None, classes: int | None = None) -> kernel.Rows:
    """By default with the first table's cases, and the layout's classes."""
    return kernel.Rows(
        size=len(crowd.known),
        classes=classes or len(crowd.layout.classes),
        starts=Buffer.indexes(crowd.starts),
        codes=Buffer.indexes(crowd.codes),
        known=Buffer.indexes(crowd.known),
        cases=Buffer.reals(crowd.values[0] if cases is None else cases),
    )


def by_code(crowd: Crowd, of_rows: Array, cases: Array | None = None) -> Array:
    """From (rows, k) to (codes, k): the sums over the cases that have each code.

    Given each row's chance of each class, these are the margins.
    """
    columns = of_rows.shape[1]
    sums = padded_zeros(crowd.layout.first_codes[-1], columns)
    buffers = Buffer.reals(padded(of_rows) if columns % QUAD else of_rows), Buffer.reals(sums)
    kernel.add_up(rows_of(crowd, cases), sums.shape[1], *buffers)
    return np.ascontiguousarray(sums[:, :columns])


def by_row(crowd: Crowd, of_codes: Array) -> Array:
    """From (codes, k) to (rows, k): the sums over each row's entries."""
    width = of_codes.shape[1]
    sums = np.zeros((len(crowd.known), width))
    kernel.look_up(rows_of(crowd, None, width), Buffer.reals(of_codes), Buffer.reals(sums))
    return sums


def by_axis(layout: Layout, of_codes: Array) -> Array:
    """From (codes, ...) to (axes, ...): the sums over each variable's levels."""
    return np.add.reduceat(of_codes, layout.first_codes[:-1])


def totals_of(layout: Layout, of_codes: Array) -> Array:
    """The same sums, repeated for each of the variable's codes."""
    return np.repeat(by_axis(layout, of_codes), np.diff(layout.first_codes), axis=0)


def kernel_rates(layout: Layout, margins: Array, prior: Array, hold_out: bool) -> kernel.Rates:
    codes, classes = margins.shape
    table = padded_zeros(2 * codes, classes)
    rates = kernel.Rates(float(hold_out), table.shape[1], Buffer.reals(table))
    first_codes = Buffer.indexes(layout.first_codes)
    kernel.fill(rates, len(layout.shape), first_codes, classes, Buffer.reals(margins + prior))
    return rates


def chances_at(crowd: Crowd, shares: Array, rates: Array) -> Array:
    """(rows, classes): of each class, if these are the shares and the rates by code."""
    logs = by_row(crowd, np.log(rates))
    logs += np.log(shares + kernel.TRACE)
    logs -= reduce(np.maximum, logs.T)[:, None]
    chances = np.exp(logs, out=logs)
    verified = np.flatnonzero(crowd.known != MISSING)
    chances[verified] = np.eye(len(shares))[crowd.known[verified]]
    chances /= np.einsum("rc->r", chances)[:, None]
    return chances
