"""The answer that a user gets who names no estimator: `estimate` and `auto` both follow this."""

import math
from collections.abc import Mapping
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from simjury.bounds.limits import Limits
from simjury.bounds.search import bounds_at
from simjury.core.crowd import crowd_of_table
from simjury.core.estimands import estimands_of
from simjury.core.estimates import Estimates
from simjury.core.tables import Array, Counts, Layout
from simjury.crowds.fit import CrowdFit
from simjury.crowds.fit_test import FitCheck, check_default_fit
from simjury.inference.freedom import degrees_of_freedom
from simjury.inference.goodness import p_value as p_value_of
from simjury.inference.intervals import Interval
from simjury.inference.verified import VerifiedFit
from simjury.latent.fit import Fit
from simjury.plugins.discovery import make_estimator

REJECTED_BELOW = 0.05
_MOST_LEVELS = 30
"""Of all raters who abstain or use a scale. With more, a profile for each rate is slow."""


class Basis(IntEnum):
    """What an interval rests on. Stored as `choice`, so the numbers stay."""

    VERIFIED = 1
    MODEL = 2
    BOUNDS = 3


class Suited(NamedTuple):
    kind: str
    reason: str


def has_paper_shape(layout: Layout) -> bool:
    return len(layout.raters) == len(layout.evidence) == 2


def suited_model(layout: Layout, is_verified: bool = False, wants_classes: bool = False) -> Suited:
    """For two raters or more."""
    if layout.is_crowd:
        return Suited("dawid-skene", "the raters are many, or rate some cases more than once")
    if has_paper_shape(layout):
        reason = "two raters also rated the evidence, as the paper's model 3b needs"
        return Suited("loglinear", reason)
    if wants_classes:
        return Suited("loglinear" if layout.groups else "latent-class", "classes were asked for")
    if len(layout.classes) > 2:
        return Suited("dawid-skene", "there are more than two classes")
    if not layout.is_binary_panel and sum(layout.shape[a] for a in layout.raters) > _MOST_LEVELS:
        return Suited("dawid-skene", "the raters have many labels between them")
    if layout.groups:
        reason = "the cases fall into groups, whose prevalences can identify error rates"
        return Suited("hui-walter", reason)
    if len(layout.raters) > 2:
        return Suited("latent-class", "three or more raters can identify their own error rates")
    if is_verified:
        return Suited("latent-class", "cases of known truth can identify two raters' error rates")
    if not layout.is_binary_panel:
        return Suited("dawid-skene", "the closed form takes no abstentions or scales")
    return Suited(
        "closed-form", "two raters alone identify no error rate, only a bound on accuracy"
    )


def _only_for_models(options: Mapping[str, Any]) -> list[str]:
    verified = type(make_estimator("verified"))
    has_interval = options.get("interval", "default") in verified.intervals
    known = set(verified.model_fields) - (set() if has_interval else {"interval"})
    return [name for name in options if name not in known]


def suited(counts: Counts, options: Mapping[str, Any] = {}) -> Suited:
    """The estimator for the first table, given the options that the user has set."""
    layout = counts.layout
    if "variables" in options:
        named = make_estimator("verified", variables=options["variables"]).variables or ()
        layout = layout.select(map(layout.axis, named))
    is_verified = bool(counts.has_verified_cases[0])
    if len(layout.raters) == 1:
        return Suited("verified", "only cases of known truth can show one rater's error rates")
    if not is_verified:
        return suited_model(layout, wants_classes="classes" in options)
    if asked := _only_for_models(options):
        kind, _ = suited_model(layout, is_verified, "classes" in options)
        return Suited(kind, f"the option `{asked[0]}` asks for a model. Without it, it is verified")
    return Suited("verified", "cases of known truth need no model of how the raters err")


def check_model(counts: Counts, result: Estimates) -> FitCheck | None:
    """The test of the model behind the first table's result; None if there is no model."""
    if isinstance(result.fit, Fit):
        return FitCheck(p_value_of(result.fit, degrees_of_freedom(result.fit)[1]))
    if isinstance(result.fit, dict) and isinstance(result.fit.get(0), CrowdFit):
        crowd = crowd_of_table(counts)
        return check_default_fit(crowd)
    return None


def _widest(counts: Counts, result: Estimates, limits: Limits, level: float) -> Array:
    """The bounds; or every possible value, if the data reject the limits too: (2, estimands)."""
    (bounds,) = bounds_at(counts, result.names, [limits], level)
    if not bounds.rejected:
        return np.array([bounds.lower, bounds.upper])
    return estimands_of(counts.layout).limits(result.names)


def _settle_model(
    counts: Counts, result: Estimates, p_value: float, limits: Limits, level: float
) -> Basis:
    """Put the bounds in place of one table's intervals, if its model is rejected."""
    if not p_value < REJECTED_BELOW:
        return Basis.MODEL
    lower, upper = _widest(counts, result, limits, level)
    estimate = result.estimate[0]
    no_se = np.full_like(estimate, math.nan)
    Interval(no_se, np.fmin(lower, estimate), np.fmax(upper, estimate)).write_to(result)
    if result.ranges is not None:
        result.ranges = np.where(np.isnan(result.ranges), np.nan, result.values[2:])
    return Basis.BOUNDS


def _settle_verified(counts: Counts, result: Estimates, limits: Limits, level: float) -> Basis:
    """Narrow one table's ranges to the bounds, where some kind of case was never verified."""
    has_unverified_kind = result.ranges is not None and result.fit[0].never_verified
    if result.ranges is None or not has_unverified_kind or len(counts.layout.raters) < 2:
        return Basis.VERIFIED
    lower, upper = _widest(counts, result, limits, level)
    has_range = ~np.isnan(result.ranges[0])
    overlaps = (lower <= result.ranges[1]) & (upper >= result.ranges[0])

    def narrowed(ends: Array) -> Array:
        return np.where(has_range & overlaps, np.clip(ends, lower, upper), ends)

    result.values[2:] = narrowed(result.values[2:])
    result.ranges = narrowed(result.ranges)
    return Basis.BOUNDS


def settle(
    counts: Counts, result: Estimates, limits: Limits, level: float, p_value: float
) -> Basis:
    """Turn the suited estimator's result for one table into the default answer, in place."""
    if isinstance(result.fit, dict) and isinstance(result.fit[0], VerifiedFit):
        return _settle_verified(counts, result, limits, level)
    return _settle_model(counts, result, p_value, limits, level)
