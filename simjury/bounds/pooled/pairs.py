"""Two ratings of one case: both are right, both are wrong, or they are *split*."""

import numpy as np

from simjury.core.tables import Array

_TINY = 1e-12


def both(rate: Array, odds_ratio: float) -> Array:
    """How often two ratings are both right, or both wrong, if each is so at this rate.

    This is Plackett's (1965) root, in the form that also holds at an odds ratio of 1.
    """
    middle = 1 + 2 * rate * (odds_ratio - 1)
    root = np.sqrt(1 + 4 * rate * (1 - rate) * (odds_ratio - 1))
    return 2 * odds_ratio * rate**2 / (middle + root)


def split(rate: Array, odds_ratio: float) -> Array:
    return 2 * (rate - both(rate, odds_ratio))


def odds_ratio_of(rate: Array, splits: Array) -> Array:
    """The inverse of `split`."""
    each_way = np.maximum(splits / 2, _TINY)
    return (rate - each_way) * (1 - rate - each_way) / each_way**2


def merged_odds_ratio(cases: Array, rates: Array, odds_ratio: float) -> float:
    """Of some strata taken as one, if each has this odds ratio. Unlike rates raise it."""
    weights = (cases.ravel() + _TINY) / (cases + _TINY).sum()
    rates = rates.ravel()
    merged = odds_ratio_of(weights @ rates, weights @ split(rates, odds_ratio))
    return max(float(merged), odds_ratio)


def most_error(other_error: Array, splits: Array, odds_ratio: Array) -> Array:
    """Of one rating, given the other's error and the most splits; zero if none is possible.

    With b both wrong, b (1 - splits - b) ≤ odds ratio × (other_error - b) (b + gap).
    """
    gap = splits - other_error
    square = np.maximum(odds_ratio - 1, 1e-6)
    linear = 1 - splits + odds_ratio * (gap - other_error)
    discriminant = linear**2 + 4 * square * odds_ratio * other_error * gap
    wrong = (np.sqrt(np.maximum(discriminant, 0)) - linear) / (2 * square)
    wrong = np.minimum(wrong, np.minimum(other_error, 1 - splits))
    return np.where((discriminant >= 0) & (wrong > -1e-6), gap + 2 * wrong, 0.0)
