"""How many replications an arm needs to meet a precision target."""

import math

import numpy as np

from simjury.core.tables import Array
from simjury.scoring.crowd_scores import OF_LABELS, SCORES
from simjury.scoring.measures import SUMS, measures
from simjury.store.blocks import EXACT_WEIGHT
from simjury.store.stored_arm import StoredArm

OF_INTERVALS = ("coverage", "width")
"""The measures that an estimator without intervals does not have."""
_ENOUGH_UNLIKE = 10
"""A Monte Carlo s.e. is believed once this many replications are unlike the typical one."""
_UNSEEN = 2
"""Until then, allow for this many more that are off by 1, as Agresti and Coull do for a rate."""
_ALIKE = 1e-6
"""Fits that end on the same boundary differ by less than this."""
_GIVE_UP_AT = 1000
"""If none of this many replications is usable, under 0.3% are, and more will not help."""
_MARGIN = 1.02
"""Aim a little past the target, so that one more round is usually the last."""
_LEAST_GROWTH = 1.05
_MOST_GROWTH = 8
"""An s.e. from a small sample is too rough to extrapolate further."""
_BLIND_GROWTH = 2
"""For when there is no s.e. to extrapolate from."""


def _outcomes(measure: str, values: Array, truth: Array) -> Array:
    """What each replication adds to a measure: (estimands, replications), NaN if nothing."""
    estimate, _, lower, upper = values[:4]
    if measure == "width":
        return upper - lower
    if measure == "coverage":
        covered = (lower <= truth[:, None]) & (truth[:, None] <= upper)
        return np.where(np.isnan(upper - lower), np.nan, covered)
    if measure == "rmse":
        return np.abs(estimate - truth[:, None])
    return estimate


def _count_unlike(arm: StoredArm, measure: str, truth: Array) -> Array:
    """For each estimand, the replications unlike the median one. Counting stops at enough."""
    typical = np.full(len(truth), np.nan)
    unlike = np.zeros(len(truth), int)
    for start in arm.starts:
        outcomes = _outcomes(measure, arm.read(start).values, truth)
        first_seen = np.isnan(typical) & ~np.isnan(outcomes).all(axis=1)
        typical[first_seen] = np.nanmedian(outcomes[first_seen], axis=1)
        unlike += (np.abs(outcomes - typical[:, None]) > _ALIKE).sum(axis=1)
        if (unlike >= _ENOUGH_UNLIKE).all():
            break
    return unlike


def _wanted(count: int, used: float, unlike: int, mcse: float, target: float) -> int:
    """The count that one estimand asks for, when `used` of its replications are usable."""
    if used == 0:
        return max(min(_MOST_GROWTH * count, _GIVE_UP_AT), count)
    if mcse > target:
        growth = min(max(_MARGIN * (mcse / target) ** 2, _LEAST_GROWTH), _MOST_GROWTH)
        return math.ceil(growth * count)
    if unlike >= _ENOUGH_UNLIKE:
        return count
    cautious_mcse = math.sqrt(mcse**2 + _UNSEEN / used**2)  # NaN from a single replication
    return count if cautious_mcse <= target else _BLIND_GROWTH * count


def replications_wanted(
    arm: StoredArm, truth: dict[str, float], measure: str, target: float
) -> int:
    """The count to try next, which is the arm's own if it is precise enough."""
    if not arm.names:  # every replication failed
        return _wanted(arm.count, used=0, unlike=0, mcse=math.nan, target=target)
    sums = arm.tally(truth)
    if (sums[SUMS.index("run")] >= EXACT_WEIGHT).all():
        return arm.count
    found = measures(sums)[measure]
    unlike = _count_unlike(arm, measure, np.array([truth[name] for name in arm.names]))
    each = zip(arm.names, found.n_used, unlike, found.mcse, strict=True)
    # Of the scores, those of raters have other scales, and some never vary.
    wanted = [
        _wanted(arm.count, used, own_unlike, mcse, target)
        for name, used, own_unlike, mcse in each
        if name not in SCORES or (name == OF_LABELS and measure == "bias")
    ]
    return max(wanted, default=arm.count)
