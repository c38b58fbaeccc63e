"""What is known of one estimand, and the sentences that verdicts and claims share."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from simjury.validation.bands import Band
from simjury.validation.records import Assessment, Cause, Ends, Estimate, Estimated, Measures
from simjury.validation.tipping import has_refits, mildest_crossings

PROVISOS = {
    Cause.COPIES: "no rater is a copy",
    Cause.SKIPS: "skipped cases are like the others",
    Cause.FEW_CLUSTERS: "the verified clusters are like the others",
}
"""What the bounds take for granted, by the doubt that denies it."""


@dataclass(frozen=True)
class Evidence:
    band: Band
    estimated: Estimated
    assessment: Assessment

    @property
    def name(self) -> str:
        return self.band.name

    @property
    def found(self) -> Estimate:
        return self.estimated.estimates[self.name]

    @property
    def tolerance(self) -> float:
        return self.assessment.tolerance

    @property
    def own(self) -> Measures:
        """Its measures when the assumptions hold."""
        return self.assessment.assumed.measures[self.name]

    @property
    def bounds(self) -> Ends:
        return self.assessment.bounds(self.name)

    @property
    def limits_are_rejected(self) -> bool:
        return math.isnan(self.bounds[0])

    @property
    def is_upper_bound(self) -> bool:
        return self.estimated.upper_bound and self.name.startswith("accuracy")

    @property
    def skippers(self) -> tuple[str, ...]:
        return self.assessment.skippers.get(self.name, ())

    @property
    def open_doubts(self) -> tuple[Cause, ...]:
        """What the bounds leave out, and could take the truth outside the band."""
        assessment = self.assessment
        copied = assessment.range_if_copies.get(self.name)
        skipped = assessment.range_if_skips.get(self.name)
        is_open = {
            Cause.COPIES: copied and not self.band.holds(*copied),
            Cause.SKIPS: skipped and not self.band.holds(*skipped),
            Cause.FEW_CLUSTERS: assessment.few_clusters,
        }
        return tuple(cause for cause, found in is_open.items() if found)

    @property
    def doubt(self) -> Cause | None:
        """The first thing that could take the truth outside the band, if any could."""
        if self.band.holds(*self.bounds):
            return next(iter(self.open_doubts), None)
        if self.band.bracket(self.assessment.ladder(self.name)):
            return Cause.DEPENDENCE
        return Cause.WIDE_BOUNDS

    def rejection_in_words(self) -> str:
        return (
            "No world fits the data in which each pair of raters has an odds ratio from 1 to "
            f"{self.assessment.max_odds_ratio:.3g}."
        )

    def bounds_in_words(self) -> str:
        low, high = self.bounds
        return (
            f"At odds ratios up to {self.assessment.max_odds_ratio:.3g}, the truth may be anywhere "
            f"from {low:.3f} to {high:.3f}"
        )

    def doubt_in_words(self, holds: str, breaks: str) -> str:
        """`holds` and `breaks` are clauses for a truth that is inside the band, and outside it."""
        return " ".join([*self._on_the_bounds(holds, breaks), *self.on_open_doubts()])

    def _on_the_bounds(self, holds: str, breaks: str) -> Iterator[str]:
        provided = " and ".join(PROVISOS[cause] for cause in self.open_doubts)
        only_if = f", but only if {provided}" if provided else ""
        if self.band.holds(*self.bounds):
            low, high = self.bounds
            yield f"By the bounds, {low:.3f} to {high:.3f}, it {holds}{only_if}."
            return

        yield f"{self.bounds_in_words()}."
        ladder = self.assessment.ladder(self.name)
        if bracket := self.band.bracket(ladder):
            yield f"It {holds} up to an odds ratio of {bracket.inside:.3g}{only_if}."
            return

        least = min(ratio for ratio, (low, _) in ladder.items() if not math.isnan(low))
        yield f"The bounds are too wide even at {least:g}."
        if crossings := mildest_crossings(self.assessment, self.band):
            places = " or at ".join(crossing.in_words() for crossing in crossings)
            yield f"Among refitted models, {breaks} at {places}."
        elif has_refits(self.assessment) and not self.open_doubts:  # no refit tries those
            yield f"In every refitted model that the data leave open, it {holds}."

    def on_open_doubts(self) -> Iterator[str]:
        assessment = self.assessment
        suppositions = {
            Cause.COPIES: "some raters are copies",
            Cause.SKIPS: f"{' and '.join(self.skippers)} skipped likely errors",
        }
        supposed = [words for cause, words in suppositions.items() if cause in self.open_doubts]
        low, high = assessment.widest(self.name)
        if supposed and (low, high) != self.bounds:
            yield f"If {' and '.join(supposed)}, it may be anywhere from {low:.3f} to {high:.3f}."
        if few := assessment.few_clusters:
            yield f"Most or all verified cases lie in {few.holding} of the {few.in_all} clusters."
