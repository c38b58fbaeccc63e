"""Performance measures with Monte Carlo standard errors, after Morris, White and Crowther (2019).

Replications are tallied a chunk at a time, so memory does not grow with their number.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from simjury.core.tables import Array

MEDIAN_REPLICATIONS = 2**17
"""The median bias cannot be tallied, so it uses at most this many replications, the first."""
_TIE = 1e-9

SUMS = [
    "run",
    "failed",
    "n",
    "error",
    "error2",
    "error4",
    "over",
    "n_se",
    "se2",
    "se4",
    "n_interval",
    "covered",
    "covered_mean",
    "width",
    "width2",
    "n_pair",
    "own",
    "other",
    "own2",
    "other2",
    "product",
    "informed",
    "informed2",
    "excess",
    "excess2",
    "n_median",
    "median",
    "median_se",
]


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


class Measure(NamedTuple):
    value: Array
    mcse: Array
    n_used: Array


def _known(values: Array) -> tuple[Array, Array]:
    known = values == values
    return known, values if known.all() else np.where(known, values, 0.0)


def _chunk_sums(chunk: Chunk, truth: Array) -> dict[str, Array | float]:
    def total(values: Array) -> Array:
        return (values if chunk.weights is None else values * chunk.weights).sum(axis=-1)

    def count(chosen: Array) -> Array:
        if chunk.weights is None and chosen.shape[-1] > 1024:
            return np.array([np.count_nonzero(row) for row in chosen])
        return total(chosen)

    estimate, se, lower, upper = chunk.values[:4]
    (known, error), (has_se, se), (has_ends, width) = map(
        _known, (estimate - truth, se, upper - lower)
    )
    squared, variance = error * error, se * se
    sums: dict[str, Array | float] = {
        "run": chunk.run, "failed": chunk.failed, "n": count(known), "over": count(error > _TIE),
        "error": total(error), "error2": total(squared), "error4": total(squared * squared),
        "n_se": count(has_se), "se2": total(variance), "se4": total(variance * variance),
        "n_interval": count(has_ends), "width": total(width), "width2": total(width * width),
        "covered": count((lower <= truth + _TIE) & (upper >= truth - _TIE)),
    }  # fmt: skip
    if chunk.reference is not None:
        both, other = _known(chunk.reference - truth)
        both &= known
        own, other = error * both, other * both
        sums |= {"n_pair": count(both), "own": total(own), "other": total(other)}
        sums |= {
            "own2": total(own * own),
            "other2": total(other * other),
            "product": total(own * other),
        }
    if len(chunk.values) > 4:
        informed = _known(chunk.values[4] - truth)[1]
        for name, part in ("informed", informed), ("excess", error - informed):
            sums |= {name: total(part), f"{name}2": total(part * part)}
    return sums


def _median(errors: Array, weights: Array | None) -> dict[str, Array]:
    """With a standard error from the order statistics around it, which assumes no distribution."""
    count, rows = (errors == errors).sum(axis=-1), np.arange(len(errors))
    if weights is not None:
        order = np.argsort(errors, axis=-1)
        middle = (np.cumsum(weights[order], axis=-1) >= weights.sum() / 2).argmax(axis=-1)
        return {
            "n_median": count,
            "median": errors[rows, order[rows, middle]],
            "median_se": 0 * count,
        }
    ordered, last = np.sort(errors, axis=-1), np.maximum(count - 1, 0)

    def at(rank: Array) -> Array:
        return ordered[rows, np.clip(rank, 0, last).astype(int)]

    spread = at(np.ceil(last / 2 + np.sqrt(count))) - at(np.floor(last / 2 - np.sqrt(count)))
    return {
        "n_median": count,
        "median": (at(last // 2) + at(count // 2)) / 2,
        "median_se": spread / 4,
    }


def tally(chunks: Callable[[], Iterable[Chunk]], truth: Array) -> Array:
    """`SUMS` for each estimand. `chunks` is called twice: one measure needs the mean first."""
    sums, first, weights = np.zeros((len(SUMS), len(truth))), [], None
    truth, room = truth[:, None], MEDIAN_REPLICATIONS

    def add(parts: dict[str, Array | float] | dict[str, Array]) -> None:
        for name, value in parts.items():
            sums[SUMS.index(name)] += value

    for chunk in chunks():
        add(_chunk_sums(chunk, truth))
        if room > 0 or chunk.weights is not None:
            weights = chunk.weights
            first.append(chunk.values[0, :, : room if weights is None else None] - truth)
            room -= chunk.values.shape[-1]
    if first:
        add(_median(np.concatenate(first, axis=-1), weights))
    mean = truth + (sums[SUMS.index("error")] / np.maximum(sums[SUMS.index("n")], 1))[:, None]
    for chunk in chunks():
        held = (chunk.values[2] <= mean + _TIE) & (chunk.values[3] >= mean - _TIE)
        add({"covered_mean": held.sum(axis=-1) if weights is None else held @ weights})
    return sums


def _mean(total: Array, squares: Array, n: Array) -> Measure:
    return Measure(total / n, np.sqrt(np.maximum(squares - total**2 / n, 0) / (n - 1) / n), n)


def _root(mean_square: Measure) -> Measure:
    root = np.sqrt(mean_square.value)
    return Measure(root, mean_square.mcse / (2 * np.maximum(root, 1e-300)), mean_square.n_used)


def _rate(hits: Array, n: Array) -> Measure:
    return Measure(hits / n, np.sqrt(np.maximum(hits / n * (1 - hits / n), 0) / n), n)


def _relative_precision(s: dict[str, Array]) -> Measure:
    n = s["n_pair"]
    own, other = (s[f"{name}2"] - s[name] ** 2 / n for name in ("own", "other"))
    squared_correlation = (s["product"] - s["own"] * s["other"] / n) ** 2 / (own * other)
    ratio = np.where(own > 0, other / own, np.nan)
    mcse = 200 * ratio * np.sqrt(np.maximum(1 - squared_correlation, 0) / (n - 1))
    return Measure(100 * (ratio - 1), mcse, n)


@np.errstate(divide="ignore", invalid="ignore")
def measures(sums: Array) -> dict[str, Measure]:
    """Every measure, from tallies whose first axis is `SUMS`.

    NaN where nothing stands behind one.
    """
    s = dict(zip(SUMS, sums, strict=True))
    n, usable = s["n"], s["run"] - s["failed"]
    bias = _mean(s["error"], s["error2"], n)
    spread = bias.mcse * np.sqrt(n)
    return {
        "bias": bias,
        "median_bias": Measure(np.where(n > 0, s["median"], np.nan), s["median_se"], s["n_median"]),
        "empirical_se": Measure(spread, spread / np.sqrt(2 * (n - 1)), n),
        "model_se": _root(_mean(s["se2"], s["se4"], s["n_se"])),
        "rmse": _root(_mean(s["error2"], s["error4"], n)),
        "relative_precision": _relative_precision(s),
        "coverage": _rate(s["covered"], s["n_interval"]),
        "bias_eliminated_coverage": _rate(
            np.where(n > 0, s["covered_mean"], np.nan), s["n_interval"]
        ),
        "width": _mean(s["width"], s["width2"], s["n_interval"]),
        "overstatement_rate": _rate(s["over"], n),
        "failure_rate": _rate(s["failed"], s["run"]),
        "unidentified_rate": _rate(usable - n, usable),
        "informed_bias": _mean(s["informed"], s["informed2"], n),
        "paper_specification_bias": _mean(s["excess"], s["excess2"], n),
    }


def measure(values: Array, truth: Array, reference: Array | None = None) -> dict[str, Measure]:
    """The measures of replications held in memory, shaped (fields, replications, estimands)."""
    failed = np.isnan(values).all(axis=(0, 2)).sum()
    others = None if reference is None else reference.T
    chunk = Chunk(values.swapaxes(1, 2), values.shape[1], failed, others)
    return measures(tally(lambda: [chunk], np.asarray(truth, float)))
