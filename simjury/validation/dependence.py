"""How far raters may plausibly err together, and what verified cases show of it."""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from simjury.bounds.limits import PLAUSIBLE_ODDS_RATIO
from simjury.core.crowd import Crowd, crowd_of_table
from simjury.core.crowd_distributions import RecordedCrowd
from simjury.core.tables import MISSING, TRUTH, Array, Counts
from simjury.crowds.verified_rows import Filled
from simjury.inference.verification import kinds_of_case
from simjury.validation.records import MeasuredDependence

_MOST_ODDS_RATIO = 1000.0
_HALDANE_CORRECTION = 0.5
"""Added to every cell, so that an empty one leaves the odds ratio finite."""
_Z_95 = 1.96
_JACKKNIFE_PARTS = 10
_T_95 = 2.26
"""For so many parts."""
_MOST_MEETINGS = 2e5
"""Of two ratings on one verified case. Beyond this, only every so many cases are used."""


def _pooled_log_odds_ratio(tables: Array) -> tuple[float, float]:
    """Woolf's estimate and its standard error, from tables shaped (classes, 2, 2)."""
    cells = tables + _HALDANE_CORRECTION
    concordant = cells[:, 0, 0] * cells[:, 1, 1]
    discordant = cells[:, 0, 1] * cells[:, 1, 0]
    weights = 1 / (1 / cells).sum(axis=(1, 2))
    pooled = weights @ np.log(concordant / discordant) / weights.sum()
    return pooled, 1 / np.sqrt(weights.sum())


def _pooled_over_pairs(crowd: Crowd) -> tuple[MeasuredDependence, ...]:
    """Of being right. Its limits are by the jackknife, since a case is in many pairs."""
    verified = crowd.keep((crowd.known != MISSING) & (crowd.sizes > 1))
    rows = np.arange(len(verified.known))
    if len(rows) < _JACKKNIFE_PARTS or Filled.of(crowd).kind.any():
        return ()
    stride = math.ceil((verified.sizes.astype(float) ** 2).sum() / 2 / _MOST_MEETINGS)
    # A row of many cases is spread over the parts.
    whole = np.maximum(np.rint(verified.values[0]), 1).astype(np.int64)
    parts = np.random.default_rng(0).multinomial(whole, [1 / _JACKKNIFE_PARTS] * _JACKKNIFE_PARTS)

    def odds_ratio(left_out: Array | float) -> float:
        rest = verified.resampled(verified.values * (1 - left_out / whole))
        return RecordedCrowd(rest.keep(rows % stride == 0)).odds_ratio()

    ratios = np.array([odds_ratio(0.0), *map(odds_ratio, parts.T)])
    if not (np.isfinite(ratios) & (ratios > 0)).all():
        return ()
    reach = np.exp(_T_95 * np.log(ratios[1:]).std() * math.sqrt(_JACKKNIFE_PARTS - 1))
    measured = MeasuredDependence(
        pair="all pairs",
        cases=verified.n[0],
        odds_ratio=ratios[0],
        lower=ratios[0] / reach,
        upper=ratios[0] * reach,
    )
    return (measured,)


def measured_dependence(counts: Counts) -> tuple[MeasuredDependence, ...]:
    """The odds ratio, given the truth, of each pair that rated some verified case.

    Cases that were picked for their ratings show the picking, not the raters, so they give none.
    """
    if not counts.layout.is_binary_panel:
        return _pooled_over_pairs(crowd_of_table(counts))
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
