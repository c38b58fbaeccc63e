"""What `estimate` does when no estimator is named, as an estimator that experiments can score."""

import math
from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from simjury.api import (
    Array,
    Basis,
    Counts,
    Distribution,
    Estimates,
    Estimator,
    Interval,
    Layout,
    Plausible,
    Scope,
    answered_by_margins,
    check_model,
    make_estimator,
    require_raters,
    settle,
    suited,
    suited_model,
)


class Auto(Plausible, Estimator):
    """What `estimate` gives by default: from verified cases, a model that fits, or the bounds.

    With verified cases it is `verified`. Otherwise it is the model that suits the variables, and
    if the test of fit rejects that at 5%, its intervals are the bounds at `max_odds_ratio`.

    Sources: those of the estimators that it picks.
    """

    intervals: ClassVar[tuple[str, ...]] = ("default", "none")
    gives_differences: ClassVar[bool] = True
    scope: ClassVar[Scope] = Scope.CROWDS

    def needs(self, layout: Layout) -> Layout:
        require_raters(layout, 1, "this estimator")
        return layout

    def estimands(self, layout: Layout) -> list[str]:
        return answered_by_margins(layout) if layout.is_crowd else super().estimands(layout)

    def _made(self, kind: str, layout: Layout) -> Estimator:
        return make_estimator(kind, level=self.level, interval=self.interval).with_groups(layout)

    def _answer(self, table: Counts, names: Sequence[str]) -> Estimates:
        kind = suited(table).kind
        estimator = self._made(kind, table.layout)
        seen = estimator.view(table)
        offered = set(estimator.offered(seen.layout, names))
        given = [name for name in names if name in offered]
        if not given:
            return Estimates.failed(1, f"{kind} gives none of these estimands")

        result = estimator.estimate(seen, given)
        result.choice[:] = Basis.VERIFIED if kind == "verified" else Basis.MODEL
        if result.failures or self.interval == "none":
            return result
        check = check_model(seen, result)
        p_value = check.p_value if check else math.nan
        result.choice[:] = settle(seen, result, self.limits(), self.level, p_value)
        return result

    def point(self, counts: Counts, names: Sequence[str]) -> Estimates:
        result = Estimates.empty(names, len(counts))
        for table in np.flatnonzero(counts.n > 0).tolist():
            own = counts if len(counts) == 1 else counts[[table]]
            answer = self._answer(own.keep(counts.values[table] > 0), names)
            result.put(np.array([table]), answer)
            if table == 0:
                result.fit = answer
        return result

    def class_chances(self, counts: Counts, result: Estimates, cases: Counts) -> Array:
        estimator = self._made(suited(counts).kind, counts.layout)
        return estimator.chances_for(counts, result.fit)

    def chosen_interval(self, counts: Counts, result: Estimates) -> Interval:
        """`point` has given its own already."""
        return Interval.of(result)

    def nearest(self, joint: Distribution) -> Distribution | None:
        layout = joint.layout
        if len(layout.raters) == 1:
            return joint
        model = self._made(suited_model(layout).kind, layout)
        return model.nearest(joint) if model.sees(layout) == layout else None

    def assumes(self, layout: Layout) -> str:
        return "Whatever the estimator that it picks for each table assumes."
