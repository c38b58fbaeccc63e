"""The rules by which a claim is supported."""

import math

from simjury.estimation.claims import Claim
from simjury.plugins.defaults import REJECTED_BELOW
from simjury.validation.advice import NO_ADVICE, Adviser
from simjury.validation.bands import Band
from simjury.validation.evidence import Evidence
from simjury.validation.records import Assessment, Estimated, JudgedClaim
from simjury.validation.tipping import Tipping, tipping_point


def _figures(evidence: Evidence) -> str:
    found = evidence.found
    if math.isnan(found.estimate):
        return f"the data identify no one value of {evidence.name}"
    value = f"{'at most ' if evidence.is_upper_bound else ''}{found.estimate:.3f}"
    return f"{evidence.name} is {value}, interval {found.lower:.3f} to {found.upper:.3f}"


def _objection(claim: Claim, evidence: Evidence) -> str | None:
    """Why it is not supported, if it is not."""
    found = evidence.found
    figures = _figures(evidence)
    p_value = evidence.assessment.fit_p_value
    if p_value < REJECTED_BELOW:
        return f"It would rest on a model that the data reject (p = {p_value:.3f})."
    if evidence.limits_are_rejected:
        return evidence.rejection_in_words()
    if claim.margin(found.estimate) <= 0:
        if evidence.is_upper_bound and not claim.above:
            return f"An upper bound this high cannot show it: {figures}."
        return f"The estimate itself goes against it: {figures}."

    doubt = evidence.doubt_in_words("holds", "it is overturned") if evidence.doubt else ""
    if math.isnan(found.estimate):
        return f"It is not settled: {figures}. {doubt}" if doubt else None
    if not claim.shown_by(found.lower, found.upper):
        chance = f"The estimate agrees, but chance could explain that: {figures}."
        return chance if evidence.assessment.from_verified_cases else f"{chance} {doubt}".strip()
    if doubt:
        return f"It holds only under assumptions that the data cannot show: {figures}. {doubt}"
    return None


def _assurance(evidence: Evidence) -> str:
    if math.isnan(evidence.found.estimate):
        every_value = f"It holds for every value of {evidence.name} that the data allow"
        return f"{every_value}. {evidence.bounds_in_words()}."
    if evidence.assessment.from_verified_cases:
        scope = "Verified cases decide it, however the raters err together"
    else:
        scope = evidence.bounds_in_words()
    return f"The data support it: {_figures(evidence)}. {scope}."


def judge_claim(
    claim: Claim, estimated: Estimated, assessment: Assessment, adviser: Adviser
) -> JudgedClaim:
    evidence = Evidence(Band.claimed(claim), estimated, assessment)
    objection = _objection(claim, evidence)
    advice = adviser.for_claim(evidence, claim) if objection else NO_ADVICE
    goes_against = claim.margin(evidence.found.estimate) <= 0
    is_rejected = assessment.fit_p_value < REJECTED_BELOW or evidence.limits_are_rejected
    has_none = goes_against or is_rejected
    overturning = Tipping() if has_none else tipping_point(assessment, evidence.band)
    return JudgedClaim(
        claim=claim.text,
        supported=not objection,
        reason=objection or _assurance(evidence),
        overturning_odds_ratio=overturning.odds_ratio,
        overturning_gamma=overturning.gamma,
        overturning_source=overturning.source,
        open_doubts=evidence.open_doubts,
        to_settle=advice.words,
        cases_to_verify=advice.cases_to_verify,
    )
