"""The rules that turn a validation's figures into a verdict for each estimand."""

import math
from typing import NamedTuple

from simjury.plugins.defaults import REJECTED_BELOW
from simjury.validation.advice import NO_ADVICE, Adviser
from simjury.validation.bands import Band
from simjury.validation.evidence import Evidence
from simjury.validation.failures import NO_REASON, commonest_reasons
from simjury.validation.records import Assessment, Cause, Estimated, Trust, Verdict
from simjury.validation.tipping import Tipping, tipping_point

WITHIN = 0.9
"""The share of samples in which an estimate must come within the tolerance."""
CONDEMNED_BELOW = 0.01
"""Stricter than the usual 5%, since a rejection condemns every estimate at once."""
MOST_FAILURES = 0.05
"""With more failures, the samples that remain may no longer stand for all."""
OWN_SHORTFALL = 0.05
"""How far coverage may fall below nominal when the assumptions hold."""
_MCSES_ALLOWED = 2
"""A shortfall counts only beyond this many Monte Carlo standard errors."""


def _not_identified(evidence: Evidence) -> str | None:
    low, high = evidence.assessment.free.get(evidence.name, (0.0, 0.0))
    if not (math.isnan(evidence.found.estimate) or high - low > evidence.tolerance):
        return None
    if evidence.assessment.from_verified_cases and not evidence.limits_are_rejected:
        ranges = " ".join([f"{evidence.bounds_in_words()}.", *evidence.on_open_doubts()])
        return f"The verified cases do not identify it. {ranges}"
    if high > low:
        return (
            f"The data do not identify it: anything from {low:.2f} to {high:.2f} fits equally well."
        )
    return "The data do not identify it."


def _model_rejected(evidence: Evidence) -> str | None:
    p_value = evidence.assessment.fit_p_value
    if p_value < CONDEMNED_BELOW:
        finding = evidence.assessment.fit_finding
        return f"The data reject the model's assumptions (p = {p_value:.3f}). {finding}".strip()
    return None


def _limits_rejected(evidence: Evidence) -> str | None:
    return evidence.rejection_in_words() if evidence.limits_are_rejected else None


def _fails_often(evidence: Evidence) -> str | None:
    rate = evidence.own.failure_rate
    if rate > MOST_FAILURES:
        why = commonest_reasons(evidence.assessment.assumed.failures) or NO_REASON
        return f"The estimator fails on {rate:.0%} of samples like this one: {why}."
    return None


def _biased(evidence: Evidence) -> str | None:
    own = evidence.own
    if abs(own.bias) - _MCSES_ALLOWED * own.bias_mcse > evidence.tolerance:
        return f"It is off by {own.bias:+.2f} on average even when its own assumptions hold."
    return None


def _often_misses(evidence: Evidence) -> str | None:
    own = evidence.own
    if evidence.assessment.from_verified_cases:
        return None  # its interval says so, for this very sample
    if own.within + _MCSES_ALLOWED * own.within_mcse < WITHIN:
        return (
            f"It is too noisy: even when its assumptions hold, only {own.within:.0%} of "
            f"samples of this size come within {evidence.tolerance:g} of the truth."
        )
    return None


def _interval_too_wide(evidence: Evidence) -> str | None:
    found = evidence.found
    if evidence.assessment.fit_p_value < REJECTED_BELOW:
        return None  # a rejected model's interval measures nothing, and the bounds may replace it
    if evidence.doubt and evidence.band.excess(found.lower, found.upper) >= 0:
        return (
            f"It is too noisy: its own interval, {found.lower:.3f} to {found.upper:.3f}, reaches "
            f"further than {evidence.tolerance:g} from the estimate."
        )
    return None


def _too_sure(evidence: Evidence) -> str | None:
    own = evidence.own
    if evidence.estimated.level - own.coverage - _MCSES_ALLOWED * own.coverage_mcse > OWN_SHORTFALL:
        return (
            f"Its intervals hold the truth only {own.coverage:.0%} of the time even when "
            "its assumptions hold."
        )
    return None


_FAULTS = (
    (Cause.NOT_IDENTIFIED, _not_identified),
    (Cause.MODEL_REJECTED, _model_rejected),
    (Cause.LIMITS_REJECTED, _limits_rejected),
    (Cause.FAILURES, _fails_often),
    (Cause.BIAS, _biased),
    (Cause.NOISE, _often_misses),
    (Cause.NOISE, _interval_too_wide),
    (Cause.COVERAGE, _too_sure),
)
"""Each says why an estimate is unreliable whatever the dependence, if it is. Gravest first."""

_LEAVE_NOTHING_TO_TIP = (Cause.NOT_IDENTIFIED, Cause.MODEL_REJECTED, Cause.LIMITS_REJECTED)


class _Finding(NamedTuple):
    trust: Trust
    cause: Cause | None
    reason: str


def _condition(evidence: Evidence) -> str:
    within = f"{evidence.tolerance:g}"
    doubt = evidence.doubt_in_words(f"stays within {within}", f"its error passes {within}")
    return f"It is only an upper bound. {doubt}" if evidence.is_upper_bound else doubt


def _assurance(evidence: Evidence) -> str:
    assessment = evidence.assessment
    if assessment.from_verified_cases:
        scope = "however the raters err together, since verified cases decide it"
    else:
        scope = (
            f"in every world that fits the data with odds ratios up to "
            f"{assessment.max_odds_ratio:.3g}"
        )
    return f"It stays within {evidence.tolerance:g} of the truth, sampling error included, {scope}."


def _finding(evidence: Evidence) -> _Finding:
    for cause, rule in _FAULTS:
        if fault := rule(evidence):
            return _Finding(Trust.UNRELIABLE, cause, fault)
    if evidence.doubt:
        return _Finding(Trust.CONDITIONAL, evidence.doubt, _condition(evidence))
    return _Finding(Trust.RELIABLE, None, _assurance(evidence))


def judge_estimand(
    band: Band, estimated: Estimated, assessment: Assessment, adviser: Adviser
) -> Verdict:
    evidence = Evidence(band, estimated, assessment)
    trust, cause, reason = _finding(evidence)
    advice = adviser.for_verdict(evidence, cause) if cause else NO_ADVICE
    tipping = Tipping() if cause in _LEAVE_NOTHING_TO_TIP else tipping_point(assessment, band)
    return Verdict(
        verdict=trust,
        reason=reason,
        tipping_odds_ratio=tipping.odds_ratio,
        tipping_gamma=tipping.gamma,
        tipping_source=tipping.source,
        cause=cause,
        open_doubts=evidence.open_doubts,
        to_settle=advice.words,
        cases_to_verify=advice.cases_to_verify,
    )
