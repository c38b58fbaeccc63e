"""How far raters may plausibly err together, and what verified cases show of it."""

import itertools
from collections.abc import Sequence

import numpy as np

from simjury.bounds.limits import PLAUSIBLE_ODDS_RATIO
from simjury.core.tables import TRUTH, Array, Counts
from simjury.inference.verification import kinds_of_case
from simjury.validation.records import MeasuredDependence

_MOST_ODDS_RATIO = 1000.0
_HALDANE_CORRECTION = 0.5
"""Added to every cell, so that an empty one leaves the odds ratio finite."""
_Z_95 = 1.96


def _pooled_log_odds_ratio(tables: Array) -> tuple[float, float]:
    """Woolf's estimate and its standard error, from tables shaped (classes, 2, 2)."""
    cells = tables + _HALDANE_CORRECTION
    concordant = cells[:, 0, 0] * cells[:, 1, 1]
    discordant = cells[:, 0, 1] * cells[:, 1, 0]
    weights = 1 / (1 / cells).sum(axis=(1, 2))
    pooled = weights @ np.log(concordant / discordant) / weights.sum()
    return pooled, 1 / np.sqrt(weights.sum())


def measured_dependence(counts: Counts) -> tuple[MeasuredDependence, ...]:
    """The odds ratio, given the truth, of each pair that rated some verified case.

    Cases that were picked for their ratings show the picking, not the raters, so they give none.
    """
    if kinds_of_case(counts.keep(counts.values[0] > 0)).any():
        return ()
    found = []
    for pair in itertools.combinations(counts.layout.raters, 2):
        by_class = counts.crosstab([TRUTH, *pair])[0]
        seen = by_class[by_class.sum(axis=(1, 2)) > 0]
        if not len(seen):
            continue
        log_ratio, se = _pooled_log_odds_ratio(seen)
        measured = MeasuredDependence(
            pair=" and ".join(counts.layout[axis].name for axis in pair),
            cases=by_class.sum(),
            odds_ratio=np.exp(log_ratio),
            lower=np.exp(log_ratio - _Z_95 * se),
            upper=np.exp(log_ratio + _Z_95 * se),
        )
        found.append(measured)
    return tuple(found)


def plausible_odds_ratio(measured: Sequence[MeasuredDependence]) -> float:
    """The usual limit, unless verified cases show more. The bounds use those that show less."""
    beyond = [pair.upper for pair in measured if pair.odds_ratio > PLAUSIBLE_ODDS_RATIO]
    return min(float(f"{max(beyond, default=PLAUSIBLE_ODDS_RATIO):.2g}"), _MOST_ODDS_RATIO)
