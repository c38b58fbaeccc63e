"""Confusion matrices by EM, for any number of raters and classes."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np
from pydantic import Field

from simjury.api import (
    Array,
    Counts,
    Distribution,
    Estimates,
    Estimator,
    Interval,
    Layout,
    Limits,
    Method,
    Scope,
    answered_by_margins,
    as_crowd,
    bounds_at,
    chances_by_rates,
    crowd_notes,
    crowd_of_table,
    estimands_of,
    from_confusions,
    is_identified,
    require_raters,
)


class DawidSkene(Estimator):
    """Each rater's confusion matrix, by EM: for crowds, many classes and repeated ratings.

    With classes c that hold shares π_c of the cases, a case's ratings r have the probability

        P(r) = ∑_c π_c ∏_i θ[rater of r_i, c, r_i].

    By default each rater's matrix θ is drawn towards the typical one by four pseudo-cases a class,
    and each case is weighed by rates that leave it out. `shrink = false` is maximum likelihood.

    Sources: Dawid and Skene (1979); Asuncion et al. (2009) for leaving each case out.
    """

    shrink: bool = Field(
        True, description="Draw raters with few ratings to the others; else maximum likelihood."
    )
    iterations: int | None = Field(
        None, ge=1, description="Stop after so many; by default it runs until it settles."
    )

    intervals: ClassVar[tuple[str, ...]] = ("default", "none")
    gives_differences: ClassVar[bool] = True
    scope: ClassVar[Scope] = Scope.CROWDS

    def needs(self, layout: Layout) -> Layout:
        require_raters(layout, 2, "a latent class model")
        return layout.select(layout.raters + layout.groups)

    def estimands(self, layout: Layout) -> list[str]:
        return answered_by_margins(layout)

    def point(self, counts: Counts, names: Sequence[str]) -> Estimates:
        level = None if self.interval == "none" else self.level
        result = from_confusions(counts, names, Method(self.shrink, self.iterations, level))
        is_free = np.isnan(result.estimate)
        is_free[list(result.failures)] = False
        for table in np.flatnonzero(is_free.any(axis=1) & (counts.n > 0)).tolist():
            if result.ranges is None:
                result.ranges = result.ranges_on(names)
            free = np.flatnonzero(is_free[table]).tolist()
            ends = self._range(
                counts[[table]] if len(counts) > 1 else counts, [names[k] for k in free]
            )
            result.ranges[:, table, free] = ends
            result.values[2:, table, free] = ends if level else np.nan
        return result

    def _range(self, table: Counts, names: list[str]) -> Array:
        """Of what is not identified: anything, unless pairs of ratings at least bound it."""
        anything = estimands_of(table.layout).limits(names)
        if is_identified(crowd_of_table(table)):
            return anything
        (bounds,) = bounds_at(table, names, [Limits(odds_ratio=1.0)], self.level)
        return anything if bounds.rejected else np.array([bounds.lower, bounds.upper])

    def chosen_interval(self, counts: Counts, result: Estimates) -> Interval:
        """`point` has given its own already."""
        return Interval.of(result)

    def class_chances(self, counts: Counts, result: Estimates, cases: Counts) -> Array:
        return chances_by_rates(result.fit[0], crowd_of_table(counts), as_crowd(cases))

    def nearest(self, joint: Distribution) -> Distribution:
        return joint.with_independent_raters()

    def notes(self, counts: Counts, result: Estimates) -> list[str]:
        return crowd_notes(crowd_of_table(counts), result)

    def assumes(self, layout: Layout) -> str:
        return (
            "Given a case's class, ratings err independently, a rater's repeats included, and on "
            "average they are better than chance. No rater skips the cases that it would get "
            "wrong. Raters who err together make the accuracies look better than they are."
        )
