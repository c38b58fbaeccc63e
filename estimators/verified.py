"""Estimates from verified cases, which the ratings only sharpen."""

from collections.abc import Callable, Sequence
from typing import ClassVar

from pydantic import Field

from simjury.api import (
    MISSING,
    Array,
    Counts,
    Distribution,
    Estimates,
    Estimator,
    Interval,
    Layout,
    Scope,
    VerifiedFit,
    answered_by_margins,
    crowd_of_table,
    from_verified_cases,
    from_verified_crowd,
    require_raters,
    verified_case_probabilities,
    verified_class_chances,
)

_NO_INTERVAL_DRAWS = 40
_ROUNDING = 1e-9


class Verified(Estimator):
    """From the verified cases, with no model of the raters. The ratings narrow its intervals.

    A logistic regression forecasts each case's truth from its ratings. Cases are put in strata,
    by whatever decided their verification and by the ratings that the estimand reads. In each,

        the share of the unverified that are positive = their mean forecast + its mean error,

    where the error is that of the verified cases, each forecast from the others alone. Each
    estimand follows from the table so filled. Where no case of a stratum is verified, that share
    may be anything from 0 to 1.

    With more classes, scales or a crowd, the regression is multinomial, a stratum is all of one
    rater's cases, and each verified case is weighted by how rarely its kind is verified.

    Sources: Begg and Greenes (1983) for the strata; the correction is a difference estimator.
    """

    draws: int = Field(
        2000, ge=200, le=100_000, description="Draws behind a binary panel's intervals."
    )

    intervals: ClassVar[tuple[str, ...]] = ("default", "none")
    gives_differences: ClassVar[bool] = True
    scope: ClassVar[Scope] = Scope.CROWDS

    def needs(self, layout: Layout) -> Layout:
        require_raters(layout, 1, "this estimator")
        return layout

    def estimands(self, layout: Layout) -> list[str]:
        if layout.is_binary_panel:
            return super().estimands(layout)
        return answered_by_margins(layout)

    def point(self, counts: Counts, names: Sequence[str]) -> Estimates:
        if counts.layout.is_binary_panel:
            return from_verified_cases(counts, names, self.level, self.draws)
        return from_verified_crowd(counts, names, self.level)

    def chosen_interval(self, counts: Counts, result: Estimates) -> Interval:
        """`point` has given its own already."""
        if self.interval == "none":
            return Interval.without_ends(result.se)
        return Interval.of(result)

    def local_refit(self, result: Estimates) -> Callable[[Counts, Array], Array]:
        """With few draws, since only the estimates are wanted."""
        hasty = self.model_copy(update={"draws": _NO_INTERVAL_DRAWS})
        return lambda resamples, _: hasty.point(resamples, result.names).estimate

    def case_probabilities(self, counts: Counts, result: Estimates, patterns: Array) -> Array:
        return verified_case_probabilities(counts, patterns)

    def class_chances(self, counts: Counts, result: Estimates, cases: Counts) -> Array:
        if counts.layout.is_binary_panel:
            return super().class_chances(counts, result, cases)
        return verified_class_chances(counts, cases)

    def nearest(self, joint: Distribution) -> Distribution:
        return joint

    def assumes(self, layout: Layout) -> str:
        return (
            "The verified truth is right, and which cases were verified depended on nothing but "
            "chance and the variables used here. Nothing is assumed of how raters err."
        )

    def notes(self, counts: Counts, result: Estimates) -> list[str]:
        fit: VerifiedFit = result.fit[0]
        verified = counts.values[0, counts.truth != MISSING].sum()
        if not verified:
            return ["No case is verified, so nothing is known of the truth. Name it with --truth."]

        crowd = crowd_of_table(counts)
        raters = list(counts.layout.raters)
        workloads = crowd.workloads[raters]
        checked = crowd.keep(crowd.known != MISSING).workloads[raters]

        notes = [f"{verified / counts.n[0]:.1%} of the cases are verified."]
        if unchecked := (checked == 0).sum():
            notes.append(f"No case is verified for {unchecked:,} of the {len(raters):,} raters.")
        if fit.never_verified:
            notes.append(
                f"{fit.never_verified:.1%} are of a kind that was never verified. Each range "
                "allows them any truth; verify some of them to get estimates."
            )
        elif result.ranges is not None:
            notes.append("A range stands where the cases that matter most include none verified.")
        if fit.kinds > 1:
            notes.append("Some kinds of case were verified more often, which is allowed for.")
        if (workloads < (1 - _ROUNDING) * counts.n[0]).any():
            notes.append("Each rater's figures are over the cases that the rater rated.")
        return notes
