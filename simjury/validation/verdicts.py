"""The rules that turn a validation's figures into a verdict for each estimand, and for a claim."""

import math
from dataclasses import dataclass

from simjury.estimation.claims import Claim
from simjury.validation.failures import commonest_reasons
from simjury.validation.records import (
    Assessment,
    Estimated,
    JudgedClaim,
    Measures,
    TriedWorld,
    Trust,
    Verdict,
)
from simjury.validation.tipping import Crossings, mildest_crossings

WITHIN = 0.9
"""The share of samples in which an estimate must come within the tolerance."""
REJECTED_BELOW = 0.01
"""Stricter than the usual 5%, since a rejection condemns every estimate at once."""
MOST_FAILURES = 0.05
"""With more failures, the samples that remain may no longer stand for all."""
OWN_SHORTFALL = 0.05
"""How far coverage may fall below nominal when the assumptions hold."""
DEPARTED_SHORTFALL = 0.25
"""The same under a departure: more, since the largest open one is nearly rejected."""
_MCSES_ALLOWED = 2
"""A shortfall counts only beyond this many Monte Carlo standard errors."""


@dataclass(frozen=True)
class _Evidence:
    """What is known of one estimand."""

    name: str
    estimate: float
    level: float
    assessment: Assessment

    @property
    def tolerance(self) -> float:
        return self.assessment.tolerance

    @property
    def own(self) -> Measures:
        """Its measures when the assumptions hold."""
        return self.assessment.assumed.measures[self.name]

    def coverage_shortfall(self, measures: Measures) -> float:
        """Beyond what Monte Carlo error explains. An estimator with no intervals has none."""
        if math.isnan(measures.coverage):
            return -1.0
        return self.level - measures.coverage - _MCSES_ALLOWED * measures.coverage_mcse

    def excess_error(self, world: TriedWorld) -> float:
        return abs(self.estimate - world.truth[self.name]) - self.tolerance

    def excess_misses(self, world: TriedWorld) -> float:
        if not world.measures:
            return math.nan
        return WITHIN - world.measures[self.name].within

    def excess_shortfall(self, world: TriedWorld) -> float:
        if not world.measures:
            return math.nan
        return self.coverage_shortfall(world.measures[self.name]) - DEPARTED_SHORTFALL


def _not_identified(evidence: _Evidence) -> str | None:
    low, high = evidence.assessment.free.get(evidence.name, (0.0, 0.0))
    if not (math.isnan(evidence.estimate) or high - low > evidence.tolerance):
        return None
    if high > low:
        return (
            f"The data do not identify it: anything from {low:.2f} to {high:.2f} fits equally well."
        )
    return "The data do not identify it."


def _model_rejected(evidence: _Evidence) -> str | None:
    p_value = evidence.assessment.fit_p_value
    if p_value < REJECTED_BELOW:
        return f"The data reject the model's assumptions (bootstrap p = {p_value:.3f})."
    return None


def _fails_often(evidence: _Evidence) -> str | None:
    rate = evidence.own.failure_rate
    if rate > MOST_FAILURES:
        why = commonest_reasons(evidence.assessment.assumed.failures)
        return f"The estimator fails on {rate:.0%} of samples like this one: {why}."
    return None


def _biased(evidence: _Evidence) -> str | None:
    bias = evidence.own.bias
    if abs(bias) > evidence.tolerance:
        return f"It is off by {bias:+.2f} on average even when its own assumptions hold."
    return None


def _too_noisy(evidence: _Evidence) -> str | None:
    if evidence.own.within < WITHIN:
        return (
            f"It is too noisy: even when its assumptions hold, only {evidence.own.within:.0%} of "
            f"samples of this size come within {evidence.tolerance:g} of the truth."
        )
    return None


def _too_sure(evidence: _Evidence) -> str | None:
    if evidence.coverage_shortfall(evidence.own) > OWN_SHORTFALL:
        return (
            f"Its intervals hold the truth only {evidence.own.coverage:.0%} of the time even when "
            "its assumptions hold."
        )
    return None


_FAULTS = (_not_identified, _model_rejected, _fails_often, _biased, _too_noisy, _too_sure)
"""Each says why an estimate is unreliable whatever the dependence, if it is. Gravest first."""


def _fault(evidence: _Evidence) -> str | None:
    reasons = (rule(evidence) for rule in _FAULTS)
    return next(filter(None, reasons), None)


def _condition(evidence: _Evidence) -> str | None:
    """Why the estimate cannot be trusted in some open world, if it cannot."""
    tolerance = evidence.tolerance
    rules = (
        (evidence.excess_error, f"its error passes {tolerance:g}"),
        (evidence.excess_misses, f"it often misses by more than {tolerance:g}"),
        (evidence.excess_shortfall, "its intervals stop covering"),
    )
    for excess, what in rules:
        if places := mildest_crossings(evidence.assessment, excess).in_words():
            where = " or at ".join(places)
            return (
                f"It holds only below a departure that the data cannot rule out: {what} at {where}."
            )
    return None


def _trust(evidence: _Evidence) -> tuple[Trust, str]:
    if fault := _fault(evidence):
        return Trust.UNRELIABLE, fault
    if condition := _condition(evidence):
        return Trust.CONDITIONAL, condition
    return Trust.RELIABLE, (
        f"It stays within {evidence.tolerance:g} of the truth, with intervals that cover, under "
        "every departure that the data leave open, up to an odds ratio of "
        f"{evidence.assessment.max_odds_ratio:.3g}."
    )


def judge_estimand(name: str, estimated: Estimated, assessment: Assessment) -> Verdict:
    evidence = _Evidence(name, estimated.estimates[name].estimate, estimated.level, assessment)
    trust, reason = _trust(evidence)
    tipping = mildest_crossings(assessment, evidence.excess_error).dependence
    return Verdict(
        verdict=trust,
        reason=reason,
        tipping_odds_ratio=tipping.size if tipping else None,
        tipping_gamma=tipping.gamma if tipping else None,
    )


def _what_overturns(crossings: Crossings) -> str:
    if places := crossings.in_words():
        return f"It is overturned by {' or by '.join(places)}."
    return "No plausible departure overturns the estimate."


def judge_claim(claim: Claim, estimated: Estimated, assessment: Assessment) -> JudgedClaim:
    name = claim.estimand
    found = estimated.estimates[name]
    supported = bool(claim.shown_by(found.lower, found.upper))
    agrees = claim.margin(found.estimate) > 0
    crossings = mildest_crossings(assessment, lambda world: -claim.margin(world.truth[name]))

    figures = f"{name} is {found.estimate:.3f}, interval {found.lower:.3f} to {found.upper:.3f}"
    if math.isnan(found.estimate):
        outcome = "but support it throughout" if supported else "and do not settle it"
        reason = f"The data identify no one value, {outcome}."
    elif not agrees:
        reason = f"The estimate itself goes against it: {figures}."
    elif supported:
        reason = f"The data support it: {figures}. {_what_overturns(crossings)}"
    else:
        doubt = "The estimate agrees, but chance could explain that"
        reason = f"{doubt}: {figures}. {_what_overturns(crossings)}"

    overturning = crossings.dependence if agrees else None
    return JudgedClaim(
        claim=claim.text,
        supported=supported,
        reason=reason,
        overturning_odds_ratio=overturning.size if overturning else None,
        overturning_gamma=overturning.gamma if overturning else None,
    )
