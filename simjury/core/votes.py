"""What a rating says of the truth, whether its rater names classes, abstains or gives grades.

A *vote* is the number of a class. One more than the last class is a vote for none.
"""

from collections.abc import Sequence

import numpy as np

from simjury.core.tables import MISSING, Array, Layout, Mask, Variable

_UNDECIDED = 2
"""With two classes."""


def positivity(variable: Variable) -> Array:
    """With two classes: each level's place, from 0 for negative to 1 for positive."""
    levels = len(variable.levels)
    if variable.role == "rater" and not variable.is_scale:
        return np.array([0.0, 1.0, 0.5])[:levels]
    return np.arange(levels) / max(levels - 1, 1)


def votes_of(rater: Variable) -> Array:
    """Of each level. A grade votes for its half of the scale, and a middle one for neither."""
    if not rater.is_scale:
        return np.arange(len(rater.levels))
    place = positivity(rater)
    return np.where(place == 0.5, _UNDECIDED, place > 0.5)


def are_split(votes: Array) -> Mask:
    """For each row, whether two of its votes differ."""
    is_lower = votes < votes.max(axis=1, keepdims=True, initial=MISSING)
    return (is_lower & (votes != MISSING)).any(axis=1)


def votes_in(layout: Layout, patterns: Array, axes: Sequence[int]) -> Array:
    """Of these raters: (patterns, axes), `MISSING` where there is no rating."""
    votes = patterns[:, list(axes)]
    for column, axis in enumerate(axes):
        if layout[axis].is_scale:
            votes[:, column] = np.append(votes_of(layout[axis]), MISSING)[votes[:, column]]
    return votes
