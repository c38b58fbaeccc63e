"""Raters swayed by one normal trait of each case, as in Qu, Tan and Kutner (1996)."""

from functools import lru_cache

import numpy as np

from simjury.core.distributions import Factor
from simjury.core.errors import Impossible
from simjury.core.tables import Array
from simjury.latent.model import Leaning

_TRAITS, _WEIGHTS = Leaning(201).quadrature
_LARGEST_LOADING = 5.0
_WORST_MISS = 1.25
"""The factor by which one trait may miss a pair's odds ratio."""


def _positive_rates(rates: Array, loadings: Array) -> Array:
    """(traits, raters). The scaling keeps each rater's overall rate, whatever its loading."""
    from scipy.special import ndtr, ndtri

    return ndtr(ndtri(rates) * np.hypot(1, loadings) + loadings * _TRAITS[:, None])


def swayed(rates: Array, loadings: Array) -> tuple[Array, list[Factor]]:
    """The weight of each value of the trait, and a factor for each rater."""
    by_rater = enumerate(_positive_rates(rates, loadings).T, 1)
    return _WEIGHTS, [Factor((axis,), np.column_stack([1 - own, own])) for axis, own in by_rater]


@lru_cache(maxsize=32)
def loadings_for(each_rate: tuple[float, ...], odds_ratio: float) -> Array:
    """The loadings that bring every pair nearest to this odds ratio. Classes often share them."""
    from scipy.optimize import least_squares

    rates = np.array(each_rate)
    varies, loadings = (rates > 0) & (rates < 1), np.zeros(len(rates))
    if odds_ratio == 1 or varies.sum() < 2:
        return loadings
    pairs = np.triu_indices(varies.sum(), 1)

    def misses(trial: Array) -> Array:
        yes = _positive_rates(rates[varies], trial)
        no_no, no_yes, yes_no, yes_yes = (
            ((one.T * _WEIGHTS) @ other)[pairs]
            for one in (1 - yes, yes)
            for other in (1 - yes, yes)
        )
        return np.log(no_no * yes_yes / (no_yes * yes_no) / odds_ratio)

    fit = least_squares(misses, np.full(varies.sum(), 0.7), bounds=(0, _LARGEST_LOADING))
    if np.abs(fit.fun).max() > np.log(_WORST_MISS):
        raise Impossible(f"no shared trait gives so many raters an odds ratio of {odds_ratio:g}")
    loadings[varies] = fit.x
    return loadings
