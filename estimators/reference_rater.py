"""One rater taken as the truth."""

from collections.abc import Sequence

import numpy as np
from pydantic import Field
from simjury.estimators.labelled import Labelled

from simjury.api import TRUTH, Distribution, InputError, Joint, Layout, estimands_of


class ReferenceRater(Labelled):
    """A baseline: one rater is the gold standard for the others.

    With R the reference, rater j's sensitivity is P(r_j = 1 | R = 1) and its specificity is
    P(r_j = 0 | R = 0), as proportions of cases. It is common practice, with no one source.
    """

    reference: str | None = Field(
        None, description="The rater taken as right; by default the first that is no scale."
    )

    def _axis(self, layout: Layout) -> int:
        if self.reference is None:
            axis = min(layout.raters, key=lambda axis: layout[axis].is_scale)
        else:
            axis = layout.axis(self.reference)
        if axis not in layout.raters:
            raise InputError(f"the reference, {self.reference!r}, is not a rater")
        if layout[axis].is_scale:
            raise InputError(f"the reference must name classes, and {layout[axis].name} is a scale")
        return axis

    def estimands(self, layout: Layout) -> list[str]:
        """None that would score the reference against itself."""
        axis, places = self._axis(layout), estimands_of(layout).places
        own = {name for name, place in places.items() if place.axis == axis} | {"mean_accuracy"}
        return [name for name in super().estimands(layout) if name not in own]

    def voters(self, layout: Layout) -> Sequence[int]:
        return [self._axis(layout)]

    def nearest(self, joint: Distribution) -> Joint | None:
        """The reference is always right, and so never abstains."""
        if not isinstance(joint, Joint):
            return None
        axis, table = self._axis(joint.layout), joint.probabilities
        levels = np.indices(joint.layout.shape, sparse=True)
        without = table.sum(axis, keepdims=True)
        return Joint(joint.layout, without * (levels[TRUTH] == levels[axis]))

    def assumes(self, layout: Layout) -> str:
        return f"{layout[self._axis(layout)].name} is always right."
