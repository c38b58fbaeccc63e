"""Two-by-two tables with given margins and a given dependence."""

import numpy as np

from simjury.core.errors import Infeasible
from simjury.core.tables import Array

SLACK = 1e-12
"""A request this close to the edge of what is possible is taken as on it."""


def _both(first: Array, second: Array, association: float) -> Array:
    """P(both) under Yule's Q = (OR - 1) / (OR + 1), in a form that is stable from -1 to 1."""
    up, down = 1 + association, 1 - association
    linear = down + 2 * association * (first + second)
    if association >= 0:
        spread = first * (1 - second) + second * (1 - first)
        root = np.sqrt(
            down**2 + 4 * association * (down * spread + association * (first - second) ** 2)
        )
    else:
        root = np.sqrt(linear**2 - 8 * association * up * first * second)
    with np.errstate(divide="ignore", invalid="ignore"):
        both = np.where(
            linear > 0,
            2 * up * first * second / (linear + root),
            (linear - root) / (4 * association),
        )
    return np.clip(
        np.nan_to_num(both), np.maximum(first + second - 1, 0), np.minimum(first, second)
    )


def pair_table(first: Array, second: Array, association: float) -> Array:
    """Tables shaped (..., 2, 2) in which the two events have these chances and this Yule's Q."""
    both = _both(first, second, association)
    cells = np.stack([1 - first - second + both, second - both, first - both, both], axis=-1)
    return np.maximum(cells, 0).reshape(*both.shape, 2, 2)


def yules_q(odds_ratio: float) -> float:
    return (odds_ratio - 1) / (odds_ratio + 1)


def association_for(gamma: float, strata: Array, first: Array, second: Array) -> float:
    """The Yule's Q, common to all strata, that gives this γ.

    `first` and `second` are the two raters' chances of being right in each stratum.
    """
    independent = (strata * first).sum() * (strata * second).sum()

    def gamma_at(association: float) -> float:
        return 2 * ((strata * _both(first, second, association)).sum() - independent)

    for association in 0.0, -1.0, 1.0:
        if abs(gamma_at(association) - gamma) <= SLACK:
            return association
    if not gamma_at(-1) < gamma < gamma_at(1):
        raise Infeasible("gamma", gamma, gamma_at(-1), gamma_at(1))
    from scipy.optimize import brentq

    # Near ±1 the table moves as the square root of the distance, which the sine undoes.
    angle = brentq(lambda x: gamma_at(np.sin(x)) - gamma, -np.pi / 2, np.pi / 2, xtol=1e-14)
    return float(np.sin(angle))


def as_ratings(right: Array) -> Array:
    """From (truth, ..., first is right, second is right) to the two raters' ratings."""
    return np.stack([right[0, ..., ::-1, ::-1], right[1]])
