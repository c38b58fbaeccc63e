"""What stands beside an answer: the bounds, and the model's answer beside the verified one."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from statistics import NormalDist

import numpy as np

from simjury.bounds.limits import Copies, Plausible
from simjury.bounds.search import bounds_at
from simjury.core.estimands import family
from simjury.core.estimates import Estimates
from simjury.core.tables import Array, Counts
from simjury.estimation.records import PossibleCopy
from simjury.inference.agreement import agreement

SHOWN_ODDS_RATIOS = (2.0, 5.0)
"""Besides the largest that is plausible."""
_NEAR_COPY_KAPPA = 0.95
_MOST_COPIES = 3
"""So many pairs are searched and named."""
_MUCH_LOWER = 0.1
"""A pair is named only if copying would lower the bound on its accuracy by this much."""
_COMPARED = ("prevalence", "class_share", "mean_accuracy", "accuracy")


def bounds_by_odds_ratio(
    counts: Counts, names: Sequence[str], plausible: Plausible, level: float
) -> dict[float, Array]:
    """Each is (2, estimands), and NaN if the data reject that odds ratio."""
    if len(counts.layout.raters) < 2:
        return {}
    ratios = sorted({*SHOWN_ODDS_RATIOS, plausible.max_odds_ratio})
    found = bounds_at(counts, names, list(map(plausible.limits, ratios)), level)
    ends = {
        ratio: np.array([each.lower, each.upper]) for ratio, each in zip(ratios, found, strict=True)
    }

    # Each is sought around its own best fit, so one that fits badly can stick out of a wider one.
    stated = ratios.index(plausible.max_odds_ratio)
    for wider, ratio in pairwise(ratios[stated::-1]):
        if not np.isnan(ends[wider]).any():
            ends[ratio] = np.clip(ends[ratio], *ends[wider])
    for narrower, ratio in pairwise(ratios[stated:]):
        (low, high), (inner_low, inner_high) = ends[ratio], ends[narrower]
        ends[ratio] = np.array([np.fmin(low, inner_low), np.fmax(high, inner_high)])
    return ends


def likely_copies(counts: Counts, possible: Copies) -> Copies:
    """Lone pairs, and very close ones. Several raters who all agree well may just be good."""
    partners = Counter(name for pair in possible for name in pair)

    def is_likely(pair: tuple[str, str]) -> bool:
        both = counts.select(counts.layout.select(map(counts.layout.axis, pair)))
        return max(map(partners.__getitem__, pair)) == 1 or agreement(both).kappa > _NEAR_COPY_KAPPA

    return tuple(filter(is_likely, possible))


def telling_copies(
    counts: Counts, pairs: Copies, plausible: Plausible, level: float
) -> list[PossibleCopy]:
    """The pairs whose accuracy could be much lower, if one of them copies the other."""
    names = [f"accuracy[{first}]" for first, _ in pairs[:_MOST_COPIES]]
    if not names:
        return []
    limits = plausible.limits()
    held, freed = bounds_at(counts, names, [limits, replace(limits, copies=pairs)], level)
    return [
        PossibleCopy(pair, lowest)
        for pair, lowest, otherwise in zip(pairs, freed.lower.tolist(), held.lower, strict=False)
        if lowest < np.nan_to_num(otherwise, nan=1.0) - _MUCH_LOWER
    ]


def contradicted(verified: Estimates, model: Estimates, level: float) -> list[str]:
    """The prevalence and accuracies on which the two differ by more than chance allows."""
    in_the_model = set(model.names)
    names = [name for name in verified.names if name in in_the_model]
    names = [name for name in names if family(name) in _COMPARED] or names
    if not names:
        return []
    normal = NormalDist()
    tail = (1 - level) / 2
    for_so_many = normal.inv_cdf(tail / len(names)) / normal.inv_cdf(tail)

    estimate, _, lower, upper = verified.on(names)[:, 0]
    claimed, claimed_se, _, _ = model.on(names)[:, 0]
    own_arm = np.where(claimed > estimate, upper - estimate, estimate - lower)
    # Where there is only a range, the model is judged by how far it lies outside the interval.
    is_range = np.isnan(estimate)
    estimate = np.where(is_range, np.clip(claimed, lower, upper), estimate)
    own_arm[is_range] = 0
    claimed_arm = -normal.inv_cdf(tail) * np.nan_to_num(claimed_se)
    differs = np.abs(claimed - estimate) > for_so_many * np.hypot(own_arm, claimed_arm)
    return [name for name, found in zip(names, differs, strict=True) if found]
