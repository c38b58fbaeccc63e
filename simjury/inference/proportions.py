"""Critical values, and the interval for a plain proportion."""

from statistics import NormalDist

import numpy as np

from simjury.core.tables import Array, Counts


def critical_value(level: float, counts: Counts) -> float:
    """The normal quantile, or Student's where variance is estimated from clusters."""
    if counts.clusters is None:
        return NormalDist().inv_cdf(0.5 + level / 2)
    from scipy.special import stdtrit

    return float(stdtrit(counts.clusters.shape[1] - 1, 0.5 + level / 2))


def proportion_interval(proportion: Array, cases: Array, critical: float) -> tuple[Array, Array]:
    """Agresti and Coull's interval, which keeps its width and its coverage at 0 and 1."""
    padded = cases + critical**2
    centre = (proportion * cases + critical**2 / 2) / padded
    half = critical * np.sqrt(centre * (1 - centre) / padded)
    return np.maximum(centre - half, 0.0), np.minimum(centre + half, 1.0)


def wilson_interval(proportion: Array, cases: Array, critical: float) -> tuple[Array, Array]:
    """The proportions that a score test accepts. With no cases, that is all of them."""
    padded = cases + critical**2
    centre = (proportion * cases + critical**2 / 2) / padded
    half = critical * np.sqrt(proportion * (1 - proportion) * cases + critical**2 / 4) / padded
    return np.maximum(centre - half, 0.0), np.minimum(centre + half, 1.0)
