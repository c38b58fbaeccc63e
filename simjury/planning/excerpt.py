"""The part of a crowd from which a plan's worlds are made, so that its time has a limit."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from simjury.core.crowd import Crowd, design_effect
from simjury.core.estimands import estimands_of
from simjury.core.tables import MISSING, Array, Layout, Mask
from simjury.planning.crowd_search import rough_cases

_MOST_RATINGS = 120_000
_ENOUGH_RATINGS = 60
"""Of a rater whom the estimand names, in the smallest sample that is used for a rough size."""
_MOST_FOCUSED = 0.5
"""Of the cases. The rest show how the other raters err."""


def named_raters(layout: Layout, name: str) -> list[int]:
    return sorted(set(estimands_of(layout)[name].expression.axes) & set(layout.raters))


def _focused(crowd: Crowd, named: list[int], is_theirs: Mask) -> tuple[float, Array]:
    """How many times as common the named raters' cases are made, and each row's factor."""
    cases = crowd.n[0]
    theirs = crowd.values[0] @ is_theirs / cases
    if not 0 < theirs < _MOST_FOCUSED:
        return 1.0, np.ones(len(is_theirs))
    in_a_sample = crowd.workloads[named].min() / cases * rough_cases(crowd.ratings_per_case)
    focus = float(np.clip(_ENOUGH_RATINGS / (in_a_sample or np.inf), 1, _MOST_FOCUSED / theirs))
    return focus, np.where(is_theirs, focus, (1 - focus * theirs) / (1 - theirs))


@dataclass(frozen=True, eq=False)
class Excerpt:
    evidence: Crowd
    """Some rows, each with as many independent cases as it is worth."""
    weights: Array
    """What each of those cases counts for in a world."""
    focus: float
    """How many of the study's cases one of a world's stands for. It is above 1 where the estimand
    is of a rater with few cases: the world then leaves out many that are not that rater's."""

    @classmethod
    def of(cls, crowd: Crowd, name: str, random: np.random.Generator) -> Self:
        """Verified cases, and those of the raters whom the estimand names, are kept first."""
        named = named_raters(crowd.layout, name)
        is_theirs = crowd.per_row(np.isin(crowd.layout.axis_of_code, named)[crowd.codes]) > 0
        focus, weights = _focused(crowd, named, is_theirs)

        kind = 2 * is_theirs + (crowd.known != MISSING)
        ratings = np.bincount(kind, crowd.sizes)
        room = _MOST_RATINGS if ratings.sum() > _MOST_RATINGS else np.inf
        kept = np.minimum(room / np.count_nonzero(ratings) / np.maximum(ratings, 1), 1)[kind]
        is_kept = random.random(len(kind)) < kept
        worth = crowd.resampled(crowd.values / design_effect(crowd))
        return cls(worth.keep(is_kept), (weights / kept)[is_kept], focus)

    @property
    def in_proportion(self) -> Crowd:
        return self.evidence.resampled(self.evidence.values * self.weights)
