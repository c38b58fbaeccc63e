"""Performance measures with Monte Carlo standard errors, after Morris, White and Crowther (2019).

Replications are tallied a chunk at a time, so memory does not grow with their number.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from simjury.core.estimates import FIELDS
from simjury.core.tables import Array

MEDIAN_REPLICATIONS = 2**17
"""The median bias cannot be tallied, so it uses at most this many replications, the first."""
_TIE = 1e-9
"""Values closer than this differ only by rounding."""
_LONG_ROW = 1024
"""Rows longer than this are quicker counted one at a time."""

SUMS = [
    *("run", "failed"),
    *("n", "error", "error2", "error4", "over"),
    *("n_se", "se2", "se4"),
    *("n_interval", "covered", "covered_mean", "width", "width2"),
    *("n_pair", "own", "other", "own2", "other2", "product"),
    *("informed", "informed2", "excess", "excess2"),
    *("n_median", "median", "median_se"),
    *("n_range", "range_covered", "range_width", "range_width2"),
    *("range_low", "range_low2", "range_high", "range_high2"),
]
"""What is tallied. `n_x` counts the replications that have x, and `x2` sums its squares.

Exact tallies are stored in this order, so add only at the end.
"""
_ROW = {name: row for row, name in enumerate(SUMS)}
Sums = Mapping[str, Array | float]


class Chunk(NamedTuple):
    """Replications as (fields, estimands, replications): estimate, se, lower, upper.

    A fifth field, where there is one, is the estimate made with the true δ and γ.
    """

    values: Array
    run: float
    failed: float
    reference: Array | None = None
    """Another estimator's estimates on the same draws."""
    weights: Array | None = None
    ranges: Array | None = None
    """(low and high, estimands, replications)"""

    def total(self, values: Array) -> Array:
        return (values if self.weights is None else values * self.weights).sum(axis=-1)

    def how_many(self, chosen: Array) -> Array:
        if self.weights is None and chosen.shape[-1] > _LONG_ROW:
            return np.array([np.count_nonzero(row) for row in chosen])
        return self.total(chosen)

    def moments(self, name: str, values: Array) -> dict[str, Array]:
        return {name: self.total(values), f"{name}2": self.total(values * values)}


class Measure(NamedTuple):
    value: Array
    mcse: Array
    n_used: Array


def _known(values: Array) -> tuple[Array, Array]:
    """Which values are not NaN; and the values, with 0 for the others."""
    known = values == values
    return known, values if known.all() else np.where(known, values, 0.0)


def holds(low: Array, high: Array, value: Array) -> Array:
    return (low <= value + _TIE) & (high >= value - _TIE)


def _error_sums(chunk: Chunk, known: Array, error: Array) -> Sums:
    squared = error * error
    return {
        "n": chunk.how_many(known),
        "over": chunk.how_many(error > _TIE),
        "error": chunk.total(error),
        "error2": chunk.total(squared),
        "error4": chunk.total(squared * squared),
    }


def _uncertainty_sums(chunk: Chunk, truth: Array) -> Sums:
    se, lower, upper = chunk.values[1:4]
    has_se, variance = _known(se * se)
    has_interval, width = _known(upper - lower)
    return {
        "n_se": chunk.how_many(has_se),
        "se2": chunk.total(variance),
        "se4": chunk.total(variance * variance),
        "n_interval": chunk.how_many(has_interval),
        "covered": chunk.how_many(holds(lower, upper, truth)),
        **chunk.moments("width", width),
    }


def _paired_sums(chunk: Chunk, known: Array, error: Array, other_error: Array) -> Sums:
    """Over the replications in which both estimators gave an estimate."""
    other_known, other_error = _known(other_error)
    both = known & other_known
    own = error * both
    other = other_error * both
    return {
        "n_pair": chunk.how_many(both),
        "product": chunk.total(own * other),
        **chunk.moments("own", own),
        **chunk.moments("other", other),
    }


def _range_sums(chunk: Chunk, ranges: Array, truth: Array) -> Sums:
    low, high = ranges
    has_range, width = _known(high - low)
    return {
        "n_range": chunk.how_many(has_range),
        "range_covered": chunk.how_many(holds(low, high, truth)),
        **chunk.moments("range_width", width),
        **chunk.moments("range_low", np.where(has_range, low - truth, 0.0)),
        **chunk.moments("range_high", np.where(has_range, high - truth, 0.0)),
    }


def _chunk_sums(chunk: Chunk, truth: Array) -> Iterator[Sums]:
    known, error = _known(chunk.values[0] - truth)
    yield {"run": chunk.run, "failed": chunk.failed}
    yield _error_sums(chunk, known, error)
    yield _uncertainty_sums(chunk, truth)
    if chunk.reference is not None:
        yield _paired_sums(chunk, known, error, chunk.reference - truth)
    if chunk.ranges is not None:
        yield _range_sums(chunk, chunk.ranges, truth)
    if len(chunk.values) > len(FIELDS):
        _, informed_error = _known(chunk.values[-1] - truth)
        yield chunk.moments("informed", informed_error)
        yield chunk.moments("excess", error - informed_error)


def _weighted_median(errors: Array, weights: Array) -> Sums:
    """Of enumerated outcomes, so it has no standard error."""
    rows = np.arange(len(errors))
    order = np.argsort(errors, axis=-1)
    middle = (np.cumsum(weights[order], axis=-1) >= weights.sum() / 2).argmax(axis=-1)
    count = (errors == errors).sum(axis=-1)
    return {"n_median": count, "median": errors[rows, order[rows, middle]]}


def _median(errors: Array) -> Sums:
    """With a standard error from the order statistics around it, which assumes no distribution."""
    rows = np.arange(len(errors))
    ordered = np.sort(errors, axis=-1)  # NaN comes last
    count = (errors == errors).sum(axis=-1)
    last = np.maximum(count - 1, 0)

    def at(rank: Array) -> Array:
        return ordered[rows, np.clip(rank, 0, last).astype(int)]

    # The median's rank has a standard error of half the root of the count.
    two_above = at(np.ceil(last / 2 + np.sqrt(count)))
    two_below = at(np.floor(last / 2 - np.sqrt(count)))
    return {
        "n_median": count,
        "median": (at(last // 2) + at(count // 2)) / 2,
        "median_se": (two_above - two_below) / 4,
    }


def tally(chunks: Callable[[], Iterable[Chunk]], truth: Array) -> Array:
    """`SUMS` for each estimand. `chunks` is called twice: one measure needs the mean first.

    Enumerated outcomes come as a single chunk with weights.
    """
    sums = np.zeros((len(SUMS), len(truth)))
    truth = truth[:, None]

    def add(parts: Sums) -> None:
        for name, value in parts.items():
            sums[_ROW[name]] += value

    first_errors = []
    room = MEDIAN_REPLICATIONS
    for chunk in chunks():
        for parts in _chunk_sums(chunk, truth):
            add(parts)
        if chunk.weights is not None:
            add(_weighted_median(chunk.values[0] - truth, chunk.weights))
        elif room > 0:
            first_errors.append(chunk.values[0, :, :room] - truth)
            room -= chunk.values.shape[-1]
    if first_errors:
        add(_median(np.concatenate(first_errors, axis=-1)))

    bias = sums[_ROW["error"]] / np.maximum(sums[_ROW["n"]], 1)
    for chunk in chunks():
        lower, upper = chunk.values[2:4]
        add({"covered_mean": chunk.how_many(holds(lower, upper, truth + bias[:, None]))})
    return sums


def _mean(total: Array, squares: Array, n: Array) -> Measure:
    variance = np.maximum(squares - total**2 / n, 0) / (n - 1)
    return Measure(total / n, np.sqrt(variance / n), n)


def _root(mean_square: Measure) -> Measure:
    """Its standard error is by the delta method."""
    root = np.sqrt(mean_square.value)
    mcse = mean_square.mcse / (2 * np.maximum(root, np.finfo(float).tiny))
    return Measure(root, mcse, mean_square.n_used)


def _rate(hits: Array, n: Array) -> Measure:
    rate = hits / n
    return Measure(rate, np.sqrt(np.maximum(rate * (1 - rate), 0) / n), n)


def _relative_precision(sums: dict[str, Array]) -> Measure:
    n = sums["n_pair"]
    own_spread = sums["own2"] - sums["own"] ** 2 / n
    other_spread = sums["other2"] - sums["other"] ** 2 / n
    shared_spread = sums["product"] - sums["own"] * sums["other"] / n
    squared_correlation = shared_spread**2 / (own_spread * other_spread)
    ratio = np.where(own_spread > 0, other_spread / own_spread, np.nan)
    mcse = 200 * ratio * np.sqrt(np.maximum(1 - squared_correlation, 0) / (n - 1))
    return Measure(100 * (ratio - 1), mcse, n)


@np.errstate(divide="ignore", invalid="ignore")
def measures(tallies: Array) -> dict[str, Measure]:
    """The measures of estimates and intervals, from tallies whose first axis is `SUMS`.

    NaN where nothing stands behind one.
    """
    sums = dict(zip(SUMS, tallies, strict=True))
    n = sums["n"]
    intervals = sums["n_interval"]
    usable = sums["run"] - sums["failed"]
    bias = _mean(sums["error"], sums["error2"], n)
    spread = bias.mcse * np.sqrt(n)
    median = np.where(n > 0, sums["median"], np.nan)
    covered_mean = np.where(n > 0, sums["covered_mean"], np.nan)
    return {
        "bias": bias,
        "median_bias": Measure(median, sums["median_se"], sums["n_median"]),
        "empirical_se": Measure(spread, spread / np.sqrt(2 * (n - 1)), n),
        "model_se": _root(_mean(sums["se2"], sums["se4"], sums["n_se"])),
        "rmse": _root(_mean(sums["error2"], sums["error4"], n)),
        "relative_precision": _relative_precision(sums),
        "coverage": _rate(sums["covered"], intervals),
        "bias_eliminated_coverage": _rate(covered_mean, intervals),
        "width": _mean(sums["width"], sums["width2"], intervals),
        "overstatement_rate": _rate(sums["over"], n),
        "failure_rate": _rate(sums["failed"], sums["run"]),
        "unidentified_rate": _rate(usable - n, usable),
        "informed_bias": _mean(sums["informed"], sums["informed2"], n),
        "paper_specification_bias": _mean(sums["excess"], sums["excess2"], n),
    }


@np.errstate(divide="ignore", invalid="ignore")
def range_measures(tallies: Array) -> dict[str, Measure]:
    """Likewise the measures of ranges, over the replications that have one."""
    sums = dict(zip(SUMS, tallies, strict=True))
    n = sums["n_range"]
    return {
        "range_width": _mean(sums["range_width"], sums["range_width2"], n),
        "range_coverage": _rate(sums["range_covered"], n),
        "range_low_bias": _mean(sums["range_low"], sums["range_low2"], n),
        "range_high_bias": _mean(sums["range_high"], sums["range_high2"], n),
    }


def measure(values: Array, truth: Array, reference: Array | None = None) -> dict[str, Measure]:
    """The measures of replications held in memory, shaped (fields, replications, estimands)."""
    failed = np.isnan(values).all(axis=(0, 2)).sum()
    others = None if reference is None else reference.T
    chunk = Chunk(values.swapaxes(1, 2), values.shape[1], failed, others)
    return measures(tally(lambda: [chunk], np.asarray(truth, float)))
