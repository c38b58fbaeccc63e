"""How much two raters err together in a distribution."""

import numpy as np

from simjury.core.definitions import gamma
from simjury.core.distributions import Distribution
from simjury.core.estimands import values_in
from simjury.core.expressions import same
from simjury.core.tables import TRUTH, share


def _cross_products(
    joint: Distribution, first: int, second: int, *given: int
) -> tuple[float, float]:
    """Mantel and Haenszel's sums over the strata: of concordant pairs, and of discordant ones."""
    axes = sorted({TRUTH, *joint.layout.groups, *given, first, second})
    pair = np.moveaxis(joint.marginal(axes), (axes.index(first), axes.index(second)), (0, 1))
    (no_no, no_yes), (yes_no, yes_yes) = pair
    size = pair.sum(axis=(0, 1))
    return share(no_no * yes_yes, size).sum(), share(no_yes * yes_no, size).sum()


def odds_ratio(joint: Distribution, first: int, second: int, *given: int) -> float:
    """Two raters' odds ratio given the truth, group and `given`, pooled by Mantel-Haenszel."""
    concordant, discordant = _cross_products(joint, first, second, *given)
    if discordant:
        return concordant / discordant
    return np.inf if concordant else np.nan


def dependence_of(joint: Distribution, difficulty_share: float) -> dict[str, float]:
    """δ, γ, ω, σ_AB and the odds ratio given the truth, of the first two raters."""
    if len(joint.layout.raters) < 2:
        return dict.fromkeys(("delta", "gamma", "omega", "sigma_ab", "odds_ratio"), np.nan)
    first, second = joint.layout.raters[:2]
    delta, excess = values_in(
        joint, [same(TRUTH, first) - same(TRUTH, second), gamma(first, second)]
    )
    concordant, discordant = _cross_products(joint, first, second)
    omega = 2 * (concordant - discordant) * (1 - difficulty_share)
    return {
        "delta": delta,
        "gamma": excess,
        "omega": omega,
        "sigma_ab": (excess - omega) / 2,
        "odds_ratio": odds_ratio(joint, first, second),
    }
