"""The jackknife and the bootstrap. To an estimator, resamples are just more batches."""

import warnings
import zlib
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from simjury.core.errors import InputError
from simjury.core.tables import Array, Counts, share

Refit = Callable[[Counts, Array], Array]
"""Point estimates (resamples, estimands) from resamples and the table that each came from."""
Resampler = Callable[[Counts, int, np.random.Generator, int], Iterator[Counts]]
"""From tables, the place of one, random numbers and a size: that many resamples, in batches."""

MAX_JACKKNIFE_PATTERNS = 4096
_MOST_PATTERNS_FOR_EFFECTS = MAX_JACKKNIFE_PATTERNS // 4
"""A design effect takes two jackknives, and is part of the default interval, so it stops sooner."""
_BATCH_ENTRIES = 2**21
"""A batch of resamples takes at most 16 MB."""
_STILL = 1e-3
"""An estimate whose standard error is less than this share of one case is on the boundary."""


class _Cells(NamedTuple):
    """Each cell as so many cases of one weight, with the same total and variance as its own."""

    cases: Array
    weight: Array


def _effective_cells(counts: Counts) -> _Cells:
    if counts.squares is None:
        return _Cells(counts.values, np.minimum(counts.values, 1.0))
    weight = share(counts.squares, counts.values)
    return _Cells(share(counts.values, weight), weight)


def tables_in_a_batch(table_size: int) -> int:
    return max(_BATCH_ENTRIES // table_size, 1)


def batch_sizes(total: int, most: int) -> list[int]:
    return [min(most, total - start) for start in range(0, total, most)]


def _jackknife_units(counts: Counts) -> Array:
    """How many units each cluster, or else each cell, holds: (tables, clusters or patterns)."""
    if counts.clusters is not None:
        return np.sign(counts.clusters.sum(axis=2))
    cases = _effective_cells(counts).cases
    cells = np.count_nonzero(cases, axis=1).max()
    if cells > MAX_JACKKNIFE_PATTERNS:
        raise InputError(
            f"the jackknife refits once for each of {cells:,} distinct patterns; the limit is "
            f"{MAX_JACKKNIFE_PATTERNS:,}. Use the bootstrap or the default interval"
        )
    return cases


def _leave_one_out(counts: Counts, refit: Refit, tables: Array, left_out: Array) -> Array:
    """Estimates on table `tables[i]` without cluster `left_out[i]`, or one case of that cell."""
    weight = _effective_cells(counts).weight
    step = tables_in_a_batch(len(counts.truth))
    estimates = []
    for start in range(0, len(tables), step):
        table = tables[start : start + step]
        unit = left_out[start : start + step]
        values = counts.values[table].astype(float)
        if counts.clusters is None:
            values[np.arange(len(table)), unit] -= weight[table, unit]
        else:
            values -= counts.clusters[table, unit]
        estimates.append(refit(counts.resampled(np.maximum(values, 0)), table))
    return np.concatenate(estimates)


def jackknife(counts: Counts, refit: Refit) -> Array:
    """Standard errors, as in the paper's section III.D: (tables, estimands)."""
    units = _jackknife_units(counts)
    tables, left_out = np.nonzero(units)
    estimates = _leave_one_out(counts, refit, tables, left_out)
    # The cases of one cell all give the same estimate, so one refit stands for them all.
    repeats = units[tables, left_out][:, None]

    def total(values: Array) -> Array:
        sums = np.zeros((len(counts), values.shape[1]))
        np.add.at(sums, tables, repeats * values)
        return sums

    size = total(np.ones((len(tables), 1)))
    mean = share(total(estimates), size)
    variance = share(size - 1, size) * total((estimates - mean[tables]) ** 2)
    return np.where(size > 1, np.sqrt(variance), np.nan)


def design_effects(counts: Counts, refit: Refit, simple_se: Array) -> Array:
    """How many times weights or clusters multiply each estimate's variance; at least one."""
    if counts.is_simple_sample:
        return np.ones_like(simple_se)
    kish = np.ones(len(counts)) if counts.squares is None else counts.squares.sum(1) / counts.n
    if np.count_nonzero(counts.values, axis=1).max() <= _MOST_PATTERNS_FOR_EFFECTS:
        # A ratio of two jackknives is free of the jackknife's own bias.
        unweighted = Counts(counts.layout, counts.patterns, counts.values, squares=counts.values)
        simple_se = jackknife(unweighted, refit)
    elif counts.clusters is None:
        return kish[:, None] * np.ones_like(simple_se)

    moves = simple_se > _STILL / counts.n[:, None]
    effects = np.where(moves, share(jackknife(counts, refit), simple_se) ** 2, np.nan)
    # An estimate on the boundary hardly moves under either design, so it takes the others' effect.
    known = np.isfinite(effects)
    typical = share(np.where(known, effects, 0).sum(axis=1), known.sum(axis=1))
    borrowed = np.maximum(typical, kish)[:, None]
    return np.maximum(np.where(known, effects, borrowed), 1.0)


def table_stream(counts: Counts, table: int) -> np.random.Generator:
    """Random numbers that depend on a table's content, not on its place in a batch."""
    values = counts.values[table]
    rounded = np.round(values[values > 0].astype(float), 6)
    return np.random.default_rng(zlib.crc32(rounded.tobytes()))


def resample(
    counts: Counts, table: int, random: np.random.Generator, size: int
) -> Iterator[Counts]:
    """The plain bootstrap's `Resampler`: of a table's clusters if it has any, else of its cases."""
    sizes = batch_sizes(size, tables_in_a_batch(len(counts.truth)))
    if counts.clusters is not None:
        clusters = counts.clusters[table]
        clusters = clusters[clusters.any(axis=1)]
        evenly = np.full(len(clusters), 1 / len(clusters))
        for batch in sizes:
            times = random.multinomial(len(clusters), evenly, batch)
            yield counts.resampled(times @ clusters)
    else:
        own = counts[[table]].keep(counts.values[table] > 0)
        cases, weight = _effective_cells(own)
        for batch in sizes:
            times = random.multinomial(round(cases.sum()), cases[0] / cases.sum(), batch)
            yield own.resampled(weight * times)


def _spread(estimates: Array, level: float) -> list[Array]:
    """A resample with no estimate could have had any value, so it counts against both ends."""
    tail = 0.5 - level / 2
    lower = np.quantile(np.nan_to_num(estimates, nan=-1.0), tail, axis=0)
    upper = np.quantile(np.nan_to_num(estimates, nan=1.0), 1 - tail, axis=0)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # all may be missing
        se = np.nanstd(estimates, axis=0, ddof=1)
    return [se, lower, upper]


def bootstrap(
    counts: Counts, tables: Array, refit: Refit, resampler: Resampler, size: int, level: float
) -> Array:
    """The standard error and the percentile interval's ends: (3, tables, estimands)."""
    spreads = []
    for table in tables:
        batches = resampler(counts, table, table_stream(counts, table), size)
        estimates = [refit(batch, np.full(len(batch), table)) for batch in batches]
        spreads.append(_spread(np.concatenate(estimates), level))
    return np.swapaxes(spreads, 0, 1)
