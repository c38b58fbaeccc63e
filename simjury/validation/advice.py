"""What would settle a verdict that is short of reliable, or a claim that is not supported."""

import math
from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

from simjury.core.tables import MISSING
from simjury.estimation.claims import Claim
from simjury.estimation.clusters import ENOUGH_CLUSTERS
from simjury.estimation.verifying import MOST_CASES
from simjury.plugins.defaults import REJECTED_BELOW
from simjury.validation.assessment import Subject
from simjury.validation.crowd_needs import CrowdNeeds
from simjury.validation.evidence import Evidence
from simjury.validation.records import Cause
from simjury.validation.settings import Settings
from simjury.validation.verified_needed import VerifiedNeeded

_OF_THE_MARGIN = 0.7
"""An interval that reaches this part of a claim's margin shows it about nine times in ten."""
_LEAST_GROWTH = 1.25
"""Fewer further cases would change an interval less than chance does."""


class Advice(NamedTuple):
    words: str
    cases_to_verify: int | None = None


NO_ADVICE = Advice("")


def _rounded_up(cases: float) -> int:
    """To two figures, which is all that the number is good for."""
    step = 10 ** max(math.floor(math.log10(cases)) - 1, 0)
    return math.ceil(cases / step) * step


def _sentences(*sentences: str) -> str:
    return " ".join(filter(None, sentences))


def _about_clusters(evidence: Evidence) -> str:
    if not (few := evidence.assessment.few_clusters):
        return ""
    wanted = f"at least {ENOUGH_CLUSTERS}" if few.in_all > ENOUGH_CLUSTERS else "all"
    return f"Verify cases in more clusters, spread evenly over {wanted} of the {few.in_all}."


def _about_skips(evidence: Evidence) -> str:
    if Cause.SKIPS not in evidence.open_doubts:
        return ""
    return (
        f"Have {' and '.join(evidence.skippers)} rate the skipped cases or, if the gaps were by "
        "design, say so with --gaps-by-design."
    )


def _about_more_cases(evidence: Evidence) -> str:
    found = evidence.found
    arm = max(found.estimate - found.lower, found.upper - found.estimate)
    rests_on_priors = "priors" in evidence.estimated.options  # more cases may then not help
    if rests_on_priors or not arm > evidence.tolerance:
        return ""
    cases = _rounded_up(_LEAST_GROWTH * evidence.estimated.n * (arm / evidence.tolerance) ** 2)
    return f"With none verified, about {cases:,} cases may cure the noise, but nothing else."


def _about_assumptions(evidence: Evidence, cause: Cause | None) -> str:
    """The other ways, which rest on what the data do not show."""
    if cause is Cause.LIMITS_REJECTED:
        return "Or raise --max-odds-ratio, unless the raters err on different cases."
    if cause is Cause.NOISE and not evidence.assessment.from_verified_cases:
        return _about_more_cases(evidence)
    and_copies = " and --not-copies" if Cause.COPIES in evidence.open_doubts else ""
    bracket = evidence.band.bracket(evidence.assessment.ladder(evidence.name))
    if cause is Cause.DEPENDENCE and bracket:
        return f"Or, if you can defend it, state --max-odds-ratio {bracket.inside:.3g}{and_copies}."
    if cause is Cause.COPIES:
        return "Or, if no rater saw or repeats another's ratings, say so with --not-copies."
    return ""


class Adviser:
    def __init__(self, subject: Subject, settings: Settings) -> None:
        self._subject = subject
        self._settings = settings
        counts = subject.viewed
        self._cases = round(counts.n[0])
        self._verified = round(counts.values[0, counts.truth != MISSING].sum())

    @cached_property
    def _needs(self) -> VerifiedNeeded | CrowdNeeds:
        counts, estimator = self._subject.viewed, self._subject.estimator
        if counts.layout.is_binary_panel:
            return VerifiedNeeded(counts, estimator, self._settings.seed)
        return CrowdNeeds(counts, estimator.level)

    @cached_property
    def _for_the_tolerance(self) -> Mapping[str, int]:
        return self._needs.for_reach(self._subject.result.names, self._settings.tolerance)

    def _needed(self, evidence: Evidence, reach: float) -> int:
        if reach == evidence.tolerance:
            needed = self._for_the_tolerance[evidence.name]
        else:
            needed = self._needs.for_reach([evidence.name], reach)[evidence.name]
        if evidence.assessment.from_verified_cases:  # those in hand were not enough
            needed = max(needed, math.ceil(_LEAST_GROWTH * self._verified))
        rounded = _rounded_up(needed)
        return min(rounded, self._cases) if needed <= self._cases else rounded

    def _about_verifying(self, evidence: Evidence, reach: float) -> Advice:
        needed = self._needed(evidence, reach)
        is_in_use = evidence.assessment.from_verified_cases
        if needed >= MOST_CASES:
            return Advice("No study of a practical size would settle it.")
        if needed <= self._verified:
            return Advice("Let the verified cases decide: name the estimator verified.", needed)
        if needed > self._cases:
            words = f"Rate and verify about {needed:,} cases, which is more than you have"
        elif self._verified:
            words = f"Verify more cases, picked at random, until about {needed:,} are"
        else:
            words = f"Verify about {needed:,} cases, picked at random"
        how = "" if is_in_use else " with --truth and the default estimator"
        if self._verified:
            caveat = "It may then ask for more."
        else:
            caveat = "That is a first round: the more errors the raters share, the more it takes."
        return Advice(f"{words}, and run again{how}. {caveat}", needed)

    def _advice(self, evidence: Evidence, cause: Cause | None, reach: float) -> Advice:
        besides = _sentences(_about_clusters(evidence), _about_skips(evidence))
        if cause in (Cause.SKIPS, Cause.FEW_CLUSTERS):  # no number of verified cases cures these
            return Advice(besides)
        verifying, needed = self._about_verifying(evidence, reach)
        return Advice(_sentences(verifying, _about_assumptions(evidence, cause), besides), needed)

    def for_verdict(self, evidence: Evidence, cause: Cause) -> Advice:
        return self._advice(evidence, cause, evidence.tolerance)

    def for_claim(self, evidence: Evidence, claim: Claim) -> Advice:
        """Enough to show it, or its opposite, if the truth is where the estimate is."""
        assessment = evidence.assessment
        is_rejected = assessment.fit_p_value < REJECTED_BELOW
        is_excluded = all(claim.margin(end) < 0 for end in assessment.widest(evidence.name))
        if is_excluded and not (is_rejected or assessment.few_clusters):
            return Advice("Nothing more is needed: the data show that it is false.")

        margin = abs(claim.margin(evidence.found.estimate))
        reach = evidence.tolerance if math.isnan(margin) or not margin else _OF_THE_MARGIN * margin
        if is_rejected:
            return self._advice(evidence, Cause.MODEL_REJECTED, reach)
        cause = Cause.LIMITS_REJECTED if evidence.limits_are_rejected else evidence.doubt
        return self._advice(evidence, cause, reach)
