"""How many independent cases one table's weighted or clustered cases are worth."""

from statistics import NormalDist

import numpy as np

from simjury.core.tables import MISSING, Array, Counts, share, sum_by


def squares_of(table: Counts) -> Array:
    """Each pattern's sum of squared weights."""
    return (table.values if table.squares is None else table.squares)[0]


def _is_verified(table: Counts) -> Array:
    return (table.truth != MISSING) & (table.values[0] > 0)


def verified_weight(table: Counts) -> float:
    """The weight that, given to fewer cases, has the verified ones' total and variance."""
    verified = _is_verified(table)
    if table.squares is None or not verified.any():
        return 1.0
    return float(table.squares[0, verified].sum() / table.values[0, verified].sum())


def verified_clustering(table: Counts, category: Array) -> float:
    """The design effect of clusters on the verified cases' shares of some categories, pooled."""
    verified = _is_verified(table)
    if table.clusters is None or not verified.any():
        return 1.0
    found, place = np.unique(category[verified], return_inverse=True)
    tallies = sum_by(place, table.clusters[0][:, verified], len(found))
    shares = tallies.sum(axis=0) / tallies.sum()
    together = ((tallies - tallies.sum(axis=1, keepdims=True) * shares) ** 2).sum()
    singly = squares_of(table)[verified] @ (1 - shares[place])
    return max(float(share(together, singly)), 1.0)


def verified_worth(table: Counts, category: Array | None = None) -> float:
    """What a verified case of unit weight is worth, for no estimand in particular.

    Clusters are judged by each pattern's `category`, which by default is the pattern itself.
    """
    if category is None:
        category = np.arange(len(table.truth))
    return 1 / (verified_weight(table) * verified_clustering(table, category))


def cluster_effect(table: Counts, influence: Array, category: Array) -> tuple[float, int]:
    """An estimand's design effect, and how many clusters have a verified case that counts.

    Args:
        influence: Of each pattern on the estimand, with a mean of zero.
        category: Of each pattern. Few errors cannot show how they cluster, so these set a floor.
    """
    assert table.clusters is not None
    by_cluster = table.clusters[0]
    clusters = int(by_cluster[:, (influence != 0) & _is_verified(table)].any(axis=1).sum())
    together = ((by_cluster @ influence) ** 2).sum()
    singly = squares_of(table) @ influence**2
    effect = max(float(share(together, singly)), verified_clustering(table, category))
    return effect * clusters / max(clusters - 1, 1), clusters


def student_penalty(clusters: Array | int, level: float) -> Array:
    """What a variance is multiplied by, for being estimated from so few clusters."""
    from scipy.special import stdtrit

    tail = 0.5 + level / 2
    return np.square(stdtrit(clusters - 1, tail) / NormalDist().inv_cdf(tail))
