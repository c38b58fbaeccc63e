"""One rater taken as the truth."""

import numpy as np
from pydantic import Field
from simjury.estimators.labelled import Labelled

from simjury.api import MISSING, TRUTH, Array, Counts, Distribution, InputError, Joint, Layout


class ReferenceRater(Labelled):
    """A baseline: one rater is the gold standard for the others.

    With R the reference, rater j's sensitivity is P(r_j = 1 | R = 1) and its specificity is
    P(r_j = 0 | R = 0), as proportions of cases. It is common practice, with no one source.
    """

    reference: str | None = Field(
        None, description="The rater taken as right; by default the first."
    )

    def _axis(self, layout: Layout) -> int:
        axis = layout.raters[0] if self.reference is None else layout.axis(self.reference)
        if axis not in layout.raters:
            raise InputError(f"the reference, {self.reference!r}, is not a rater")
        return axis

    def estimands(self, layout: Layout) -> list[str]:
        own = f"[{layout[self._axis(layout)].name}]"
        names = super().estimands(layout)
        return [name for name in names if name.startswith("prevalence") or not name.endswith(own)]

    def chance_positive(self, counts: Counts) -> Array:
        ratings = counts.patterns[:, self._axis(counts.layout)]
        return np.where(ratings == MISSING, np.nan, ratings)

    def nearest(self, joint: Distribution) -> Joint | None:
        if not isinstance(joint, Joint):
            return None
        axis = self._axis(joint.layout)
        without = joint.probabilities.sum(axis, keepdims=True)
        levels = np.indices(joint.layout.shape, sparse=True)
        return Joint(joint.layout, without * (levels[TRUTH] == levels[axis]))

    def assumes(self, layout: Layout) -> str:
        return f"{layout[self._axis(layout)].name} is always right."
