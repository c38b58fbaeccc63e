"""The jackknife and the bootstrap. To an estimator, resamples are just more batches."""

import warnings
import zlib
from collections.abc import Callable, Iterator

import numpy as np

from simjury.core.errors import InputError
from simjury.core.tables import Array, Counts, share

Refit = Callable[[Counts, Array], Array]
"""Point estimates (resamples, estimands) from resamples and the table that each came from."""

MAX_JACKKNIFE_PATTERNS = 4096
_BATCH_ENTRIES = 2**21


def _effective_cells(counts: Counts) -> tuple[Array, Array]:
    """Each cell as so many cases of one weight, with the same total and variance as its own."""
    if counts.squares is None:
        return counts.values, np.minimum(counts.values, 1.0)
    weight = share(counts.squares, counts.values)
    return share(counts.values, weight), weight


def _slices(size: int, width: int) -> Iterator[slice]:
    step = max(_BATCH_ENTRIES // width, 1)
    return (slice(start, start + step) for start in range(0, size, step))


def jackknife_replicates(counts: Counts, refit: Refit) -> tuple[Array, Array, Array]:
    """Estimates without one cluster, or one case of each distinct cell.

    Returns each one's table, how many units it stands for, and the estimates.
    """
    if counts.clusters is not None:
        units, removed = np.sign(counts.clusters.sum(axis=2)), None
    else:
        units, removed = _effective_cells(counts)
        if (cells := np.count_nonzero(units, axis=1).max()) > MAX_JACKKNIFE_PATTERNS:
            raise InputError(
                f"the jackknife refits once for each of {cells:,} distinct patterns; the limit is "
                f"{MAX_JACKKNIFE_PATTERNS:,}. Use the bootstrap or the default interval"
            )
    tables, left_out = np.nonzero(units)
    estimates = []
    for part in _slices(len(tables), len(counts.patterns)):
        table, unit = tables[part], left_out[part]
        values = counts.values[table].astype(float)
        if removed is not None:
            values[np.arange(len(table)), unit] -= removed[table, unit]
        elif counts.clusters is not None:
            values -= counts.clusters[table, unit]
        estimates.append(refit(counts.resampled(np.maximum(values, 0)), table))
    return tables, units[tables, left_out], np.concatenate(estimates)


def jackknife(counts: Counts, refit: Refit) -> Array:
    """Standard errors, as in the paper's section III.D: (tables, estimands)."""
    tables, units, estimates = jackknife_replicates(counts, refit)

    def total(values: Array) -> Array:
        sums = np.zeros((len(counts), values.shape[1]))
        np.add.at(sums, tables, units[:, None] * values)
        return sums

    size = total(np.ones((len(tables), 1)))
    deviations = estimates - share(total(estimates), size)[tables]
    return np.where(size > 1, np.sqrt(share(size - 1, size) * total(deviations**2)), np.nan)


def design_effects(counts: Counts, refit: Refit, simple_se: Array) -> Array:
    """How many times weights or clusters multiply each estimate's variance; at least one."""
    if counts.is_simple_sample:
        return np.ones_like(simple_se)
    kish = np.ones(len(counts)) if counts.squares is None else counts.squares.sum(1) / counts.n
    if np.count_nonzero(counts.values, axis=1).max() <= MAX_JACKKNIFE_PATTERNS // 4:
        simple = Counts(counts.layout, counts.patterns, counts.values, counts.values)
        simple_se = jackknife(simple, refit)
    elif counts.clusters is None:
        return kish[:, None] * np.ones_like(simple_se)
    # An estimate on the boundary hardly moves under either design, so it takes the others' effect.
    moves = simple_se > 1e-3 / counts.n[:, None]
    effects = np.where(moves, share(jackknife(counts, refit), simple_se) ** 2, np.nan)
    known = np.isfinite(effects)
    typical = share(np.where(known, effects, 0).sum(axis=1), known.sum(axis=1))
    return np.maximum(np.where(known, effects, np.maximum(typical, kish)[:, None]), 1.0)


def table_stream(counts: Counts, table: int) -> np.random.Generator:
    """Random numbers that depend on a table's content, not on its place in a batch."""
    values = counts.values[table]
    rounded = np.round(values[values > 0].astype(float), 6)
    return np.random.default_rng(zlib.crc32(rounded.tobytes()))


def resample(counts: Counts, table: int, random: np.random.Generator, size: int) -> Counts:
    """Bootstrap samples of one table: of its clusters if it has any, else its cases."""
    if counts.clusters is not None:
        clusters = counts.clusters[table][counts.clusters[table].any(axis=1)]
        times = random.multinomial(len(clusters), np.full(len(clusters), 1 / len(clusters)), size)
        return counts.resampled(times @ clusters)
    own = counts[[table]].keep(counts.values[table] > 0)
    cases, weight = _effective_cells(own)
    return own.resampled(
        weight * random.multinomial(round(cases.sum()), cases[0] / cases.sum(), size)
    )


def bootstrap(
    counts: Counts,
    tables: Array,
    refit: Refit,
    draw: Callable[[Counts, int, np.random.Generator, int], Counts],
    resamples: int,
    level: float,
) -> Array:
    """The standard error and percentile interval: (3, tables, estimands).

    A resample with no estimate could have had any value, so it counts against both ends.
    """
    results = []
    for table in tables:
        random, parts = table_stream(counts, table), []
        for part in _slices(resamples, len(counts.patterns)):
            drawn = draw(counts, table, random, len(range(resamples)[part]))
            parts.append(refit(drawn, np.full(len(drawn), table)))
        estimates, tail = np.concatenate(parts), 0.5 - level / 2
        lower = np.quantile(np.nan_to_num(estimates, nan=-1.0), tail, axis=0)
        upper = np.quantile(np.nan_to_num(estimates, nan=1.0), 1 - tail, axis=0)
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            results.append([np.nanstd(estimates, axis=0, ddof=1), lower, upper])
    return np.swapaxes(results, 0, 1)
