"""How much two raters err together in a distribution."""

import numpy as np

from simjury.core.definitions import gamma
from simjury.core.distributions import Distribution
from simjury.core.estimands import values_in
from simjury.core.expressions import same
from simjury.core.tables import TRUTH, Array, Layout, share
from simjury.core.votes import votes_of


def _being_right(layout: Layout, axis: int) -> Array:
    """(2, levels, classes): one for the ratings that are not right, and then for those that are."""
    is_right = votes_of(layout[axis])[:, None] == np.arange(len(layout.classes))
    return np.array([~is_right, is_right], float)


def _cross_products(
    joint: Distribution, first: int, second: int, *given: int
) -> tuple[float, float]:
    """Mantel and Haenszel's sums over the strata: of concordant pairs, and of discordant ones."""
    layout = joint.layout
    axes = sorted({TRUTH, *layout.groups, *given, first, second})
    ratings = np.moveaxis(joint.marginal(axes), (axes.index(first), axes.index(second)), (0, 1))
    one, other = _being_right(layout, first), _being_right(layout, second)
    pair = np.einsum("abu...,iau,jbu->iju...", ratings, one, other)
    (no_no, no_yes), (yes_no, yes_yes) = pair
    size = pair.sum(axis=(0, 1))
    return share(no_no * yes_yes, size).sum(), share(no_yes * yes_no, size).sum()


def odds_ratio(joint: Distribution, first: int, second: int, *given: int) -> float:
    """Of two raters' being right, given the truth, group and `given`: Mantel and Haenszel's."""
    concordant, discordant = _cross_products(joint, first, second, *given)
    if discordant:
        return concordant / discordant
    return np.inf if concordant else np.nan


def _delta_and_gamma(joint: Distribution, first: int, second: int) -> list[float]:
    """Both rest on accuracy, which a scale does not have."""
    if joint.layout[first].is_scale or joint.layout[second].is_scale:
        return [np.nan, np.nan]
    classes = len(joint.layout.classes)
    one, other = (same(TRUTH, axis, classes=classes) for axis in (first, second))
    return values_in(joint, [one - other, gamma(first, second, classes)])


def dependence_of(joint: Distribution, difficulty_share: float) -> dict[str, float]:
    """δ, γ, ω, σ_AB and the odds ratio given the truth, of the first two raters."""
    if len(joint.layout.raters) < 2:
        return dict.fromkeys(("delta", "gamma", "omega", "sigma_ab", "odds_ratio"), np.nan)
    first, second = joint.layout.raters[:2]
    delta, excess = _delta_and_gamma(joint, first, second)
    concordant, discordant = _cross_products(joint, first, second)
    omega = 2 * (concordant - discordant) * (1 - difficulty_share)
    return {
        "delta": delta,
        "gamma": excess,
        "omega": omega,
        "sigma_ab": (excess - omega) / 2,
        "odds_ratio": odds_ratio(joint, first, second),
    }
