"""Majority vote taken as the truth."""

from collections.abc import Sequence

from simjury.estimators.labelled import Labelled

from simjury.api import Layout


class MajorityVote(Labelled):
    """A baseline: the class with the most votes is a case's truth. Tied classes share the case.

    An abstention is no vote, and a grade votes for its half of the scale. Each estimate is a
    proportion of the cases so labelled. It is common practice, with no one source.
    """

    def voters(self, layout: Layout) -> Sequence[int]:
        return layout.raters

    def assumes(self, layout: Layout) -> str:
        return (
            "The majority is always right. Each rater votes on its own marking, so this flatters "
            "them all."
        )
