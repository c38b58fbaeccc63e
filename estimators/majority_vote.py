"""Majority vote taken as the truth."""

import numpy as np
from simjury.estimators.labelled import Labelled

from simjury.api import MISSING, Array, Counts, Layout


class MajorityVote(Labelled):
    """A baseline: the majority of a case's ratings is its truth. A tie counts half each way.

    A case with y positive and n negative ratings is positive with weight (1 + sign(y - n)) / 2,
    and each estimate is a proportion of the cases so labelled. It is common practice, with no one
    source.
    """

    def chance_positive(self, counts: Counts) -> Array:
        ratings = counts.patterns[:, counts.layout.raters]
        lead = (ratings == 1).sum(axis=1) - (ratings == 0).sum(axis=1)
        return np.where((ratings == MISSING).all(axis=1), np.nan, (1 + np.sign(lead)) / 2)

    def assumes(self, layout: Layout) -> str:
        return (
            "The majority is always right. Each rater votes on its own marking, so this flatters "
            "them all."
        )
