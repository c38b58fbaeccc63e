"""What is known of one estimand, and the sentences that verdicts and claims share."""

import math
from dataclasses import dataclass

from simjury.validation.bands import Band
from simjury.validation.records import Assessment, Cause, Ends, Estimate, Estimated, Measures
from simjury.validation.tipping import mildest_crossings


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
    def doubt(self) -> Cause | None:
        """What takes the bounds outside the band, if they go there."""
        if self.band.holds(*self.bounds):
            return None
        if self.band.holds(*self.assessment.bounds_if_rated[self.name]):
            return Cause.SKIPS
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
        sentences = [f"{self.bounds_in_words()}{self._allowing()}."]
        ladder = self.assessment.ladder(self.name)
        if bracket := self.band.bracket(ladder):
            sentences.append(f"It {holds} up to an odds ratio of {bracket.inside:.3g}.")
            return " ".join(sentences)

        least = min(ratio for ratio, (low, _) in ladder.items() if not math.isnan(low))
        sentences.append(f"The bounds are too wide even at {least:g}.")
        if crossings := mildest_crossings(self.assessment, self.band):
            places = " or at ".join(crossing.in_words() for crossing in crossings)
            sentences.append(f"Among refitted models, {breaks} at {places}.")
        elif self.assessment.families and not self._allowing():  # no refit tries copies or skips
            sentences.append(f"In every refitted model that the data leave open, it {holds}.")
        return " ".join(sentences)

    def _allowing(self) -> str:
        doubts = ["some raters may be copies"] if self.assessment.possible_copies else []
        if self.skippers:
            doubts.append(f"{' and '.join(self.skippers)} may have skipped likely errors")
        return f", given that {' and '.join(doubts)}" if doubts else ""
