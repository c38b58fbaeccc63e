"""Confusion matrices by EM, for any number of raters and classes."""

from collections.abc import Sequence
from typing import ClassVar

from pydantic import Field

from simjury.api import (
    Counts,
    Estimates,
    Estimator,
    Interval,
    Layout,
    Method,
    Scope,
    answered_by_margins,
    from_confusions,
    require_raters,
)


class DawidSkene(Estimator):
    """Each rater's confusion matrix, by EM: for crowds, many classes and repeated ratings.

    With classes c that hold shares π_c of the cases, a case's ratings r have the probability

        P(r) = ∑_c π_c ∏_i θ[rater of r_i, c, r_i].

    Source: Dawid and Skene (1979).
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
        return from_confusions(counts, names, Method(self.shrink, self.iterations, level))

    def chosen_interval(self, counts: Counts, result: Estimates) -> Interval:
        """`point` has given its own already."""
        return Interval.of(result)

    def assumes(self, layout: Layout) -> str:
        return (
            "Given a case's class, ratings err independently, and on average they are better "
            "than chance. Raters who err together make the accuracies look better than they are."
        )
