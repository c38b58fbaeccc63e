"""Estimates from verified cases, which the ratings only sharpen."""

from collections.abc import Callable, Sequence
from typing import ClassVar

from pydantic import Field

from simjury.api import (
    MISSING,
    TRUTH,
    Array,
    Counts,
    Distribution,
    Estimates,
    Estimator,
    Interval,
    Layout,
    VerifiedFit,
    from_verified_cases,
    require_raters,
    verified_case_probabilities,
)

_NO_INTERVAL_DRAWS = 40


class Verified(Estimator):
    """From the verified cases, with no model of the raters. The ratings narrow its intervals.

    A logistic regression forecasts each case's truth from its ratings. Cases are put in strata,
    by whatever decided their verification and by the ratings that the estimand reads. In each,

        the share of the unverified that are positive = their mean forecast + its mean error,

    where the error is that of the verified cases, each forecast from the others alone. Each
    estimand follows from the table so filled. Where no case of a stratum is verified, that share
    may be anything from 0 to 1.

    Sources: Begg and Greenes (1983) for the strata; the correction is a difference estimator.
    """

    draws: int = Field(2000, ge=200, le=100_000, description="Draws behind each interval.")

    intervals: ClassVar[tuple[str, ...]] = ("default", "none")
    gives_differences: ClassVar[bool] = True

    def needs(self, layout: Layout) -> Layout:
        require_raters(layout, 1, "this estimator")
        return layout

    def point(self, counts: Counts, names: Sequence[str]) -> Estimates:
        return from_verified_cases(counts, names, self.level, self.draws)

    def chosen_interval(self, counts: Counts, result: Estimates) -> Interval:
        """`point` has given its own already."""
        if self.interval == "none":
            return Interval.without_ends(result.se)
        return Interval.of(result)

    def local_refit(self, result: Estimates) -> Callable[[Counts, Array], Array]:
        """With few draws, since only the estimates are wanted."""

        def estimate_again(resamples: Counts, _: Array) -> Array:
            return from_verified_cases(
                resamples, result.names, self.level, _NO_INTERVAL_DRAWS
            ).estimate

        return estimate_again

    def case_probabilities(self, counts: Counts, result: Estimates, patterns: Array) -> Array:
        return verified_case_probabilities(counts, patterns)

    def nearest(self, joint: Distribution) -> Distribution:
        return joint

    def assumes(self, layout: Layout) -> str:
        return (
            "The verified truth is right, and which cases were verified depended on nothing but "
            "chance and the variables used here. Nothing is assumed of how raters err."
        )

    def notes(self, counts: Counts, result: Estimates) -> list[str]:
        fit: VerifiedFit = result.fit[0]
        verified = counts.values[0, counts.patterns[:, TRUTH] != MISSING].sum()
        if not verified:
            return ["No case is verified, so nothing is known of the truth. Name it with --truth."]

        notes = [f"{verified / counts.n[0]:.1%} of the cases are verified."]
        if fit.never_verified:
            notes.append(
                f"{fit.never_verified:.1%} are of a kind that was never verified. Each range "
                "allows them any truth; verify some of them to get estimates."
            )
        elif result.ranges is not None:
            notes.append("A range stands where the cases that matter most include none verified.")
        if fit.kinds > 1:
            notes.append("Some kinds of case were verified more often, which is allowed for.")
        if (counts.patterns[counts.values[0] > 0][:, counts.layout.raters] == MISSING).any():
            notes.append("Each rater's figures are over the cases that the rater rated.")
        return notes
