"""The bounds of the area under a scale's ROC curve, which rises with every rate at every cut."""

import numpy as np

from simjury.core.tables import Array, Variable


def rates_at_cuts(rater: Variable) -> list[str]:
    """The names of the sensitivities, and then of the specificities, from the lowest cut up."""
    cuts = [f"[{rater.name}>={level}]" for level in rater.levels[1:]]
    return [rate + cut for rate in ("sensitivity", "specificity") for cut in cuts]


def _falling(ends: Array) -> Array:
    """A rate that falls along the last axis is also bounded by its neighbours' ends."""
    lower = np.maximum.accumulate(ends[:, 0, ::-1], axis=-1)[:, ::-1]
    upper = np.minimum.accumulate(ends[:, 1], axis=-1)
    return np.stack([lower, upper], axis=1)


def area_ends(of_rates: Array) -> Array:
    """(2, 2), from the ends of `rates_at_cuts`, (2, 2, rates)."""
    sensitivity, specificity = np.split(of_rates, 2, axis=-1)
    sensitivity, specificity = _falling(sensitivity), _falling(specificity[..., ::-1])[..., ::-1]
    zero, one = np.zeros((2, 2, 1)), np.ones((2, 2, 1))
    heights = np.concatenate([one, sensitivity, zero], axis=-1)
    widths = np.diff(specificity, prepend=zero, append=one)
    return (widths * (heights[..., 1:] + heights[..., :-1]) / 2).sum(axis=-1)
