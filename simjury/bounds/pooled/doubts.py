"""Signs that the pairs of ratings mislead: by how they were asked for, or by verified cases."""

import numpy as np

from simjury.bounds.pooled.witnesses import is_right
from simjury.core.crowd import Crowd
from simjury.core.tables import MISSING, Array, Mask, share
from simjury.crowds.passes import by_code, totals_of

_MOST_WEIGHT = 10
"""No case counts for more ratings than this, lest a few that everyone rated stand for all."""
_MANY = 20
_FAR_FEWER = 0.25
"""Where many lone ratings are expected, so small a share of them does not come by chance."""


def is_below_chance(crowd: Crowd, cases: Array, said: Array) -> bool:
    """By the mean, over the verified classes, of how often the ratings are right."""
    rows = np.flatnonzero((crowd.known != MISSING) & said.any(axis=1))
    if not len(rows):
        return False
    known = crowd.known[rows]
    right = said[rows, known] / said[rows].sum(axis=1)
    sizes = np.bincount(known, cases[rows])
    by_class = share(np.bincount(known, cases[rows] * right), sizes)
    return bool(by_class[sizes > 0].mean() < 1 / said.shape[1])


def asks_by_label(crowd: Crowd, cases: Array, is_lone: Mask) -> bool:
    """Whether some label is seldom left alone. Pairs then do not stand for all the cases."""
    layout = crowd.layout
    by_sort = by_code(crowd, np.column_stack([is_lone, ~is_lone]), cases)
    totals = totals_of(layout, by_sort)
    expected = totals[:, 0] * share(by_sort[:, 1], totals[:, 1])
    seen = by_sort[:, 0] * (totals[:, 1] > 0)
    expected, seen = np.array([expected, seen]) @ is_right(layout)
    return bool(((expected > _MANY) & (seen < _FAR_FEWER * expected)).any())


def extra_splits(paired: Array, ratings: Array, tallies: Array) -> float:
    """See `Votes.extra_splits`. Each argument goes by row."""
    if ratings.min() == ratings.max():
        return 1.0
    sizes, most = tallies[:, 0], tallies[:, 1:].max(axis=1)
    splits = share(most * (sizes - most), sizes * (sizes - 1))
    by_rating = np.average(splits, weights=paired * np.minimum(ratings, _MOST_WEIGHT))
    return max(float(share(by_rating, np.average(splits, weights=paired))), 1.0)
