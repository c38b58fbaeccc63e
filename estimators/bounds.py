"""The bounds as a result."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from simjury.api import (
    Counts,
    Distribution,
    Estimates,
    Estimator,
    Flag,
    Interval,
    Layout,
    Plausible,
    Scope,
    bounds_at,
    require_raters,
)


class Bounds(Plausible, Estimator):
    """The lowest and highest value that the data allow, if raters err together up to a limit.

    Over every table q of the truth U and the ratings, in which each pair of raters has

        1 ≤ odds ratio given U and the group ≤ `max_odds_ratio`,

    and whose likelihood is near the best of those, it finds each estimand's extremes. There is no
    point estimate; the range and the interval are both these bounds, sampling error included.
    Crowds and many classes have no such table; there, pairs of ratings are limited as a pool.

    Source: Spencer (2007), Table 2, carried over to any panel.
    """

    intervals: ClassVar[tuple[str, ...]] = ("default", "none")
    gives_differences: ClassVar[bool] = True
    scope: ClassVar[Scope] = Scope.CROWDS

    def needs(self, layout: Layout) -> Layout:
        require_raters(layout, 2, "a bound")
        return layout

    def point(self, counts: Counts, names: Sequence[str]) -> Estimates:
        result = Estimates.empty(names, len(counts))
        result.ranges = result.ranges_on(names)
        is_rejected = np.zeros(len(counts), bool)
        for table in np.flatnonzero(counts.n > 0).tolist():
            (found,) = bounds_at(counts[[table]], names, [self.limits()], self.level)
            result.ranges[:, table] = found.lower, found.upper
            is_rejected[table] = found.rejected
        result.flag(counts.n > 0, Flag.NOT_IDENTIFIED)
        result.fail(is_rejected, f"the data reject odds ratios from 1 to {self.max_odds_ratio:g}")
        return result

    def chosen_interval(self, counts: Counts, result: Estimates) -> Interval:
        if self.interval == "none":
            return Interval.without_ends(result.se)
        return Interval(result.se, *result.ranges_on(result.names))

    def nearest(self, joint: Distribution) -> Distribution:
        """Independent raters are within any limit."""
        return joint

    def assumes(self, layout: Layout) -> str:
        return self.limits().in_words(layout)
