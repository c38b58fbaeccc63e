"""The answer that a user gets who names no estimator: `estimate` and `auto` both follow this."""

import math
from collections.abc import Mapping
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from simjury.bounds.limits import Limits
from simjury.bounds.search import bounds_at
from simjury.core.estimands import estimands_of
from simjury.core.estimates import Estimates
from simjury.core.tables import Array, Counts, Layout
from simjury.inference.intervals import Interval
from simjury.plugins.discovery import make_estimator

REJECTED_BELOW = 0.05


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
    if has_paper_shape(layout):
        reason = "two raters also rated the evidence, as the paper's model 3b needs"
        return Suited("loglinear", reason)
    if wants_classes:
        return Suited("loglinear" if layout.groups else "latent-class", "classes were asked for")
    if layout.groups:
        reason = "the cases fall into groups, whose prevalences can identify error rates"
        return Suited("hui-walter", reason)
    if len(layout.raters) > 2:
        return Suited("latent-class", "three or more raters can identify their own error rates")
    if is_verified:
        return Suited("latent-class", "cases of known truth can identify two raters' error rates")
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


def _widest(counts: Counts, result: Estimates, limits: Limits, level: float) -> Array:
    """The bounds; or every possible value, if the data reject the limits too: (2, estimands)."""
    (bounds,) = bounds_at(counts, result.names, [limits], level)
    if not bounds.rejected:
        return np.array([bounds.lower, bounds.upper])
    defined = map(estimands_of(counts.layout).__getitem__, result.names)
    return np.transpose([(each.low, each.high) for each in defined])


def settle_model(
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


def settle_verified(counts: Counts, result: Estimates, limits: Limits, level: float) -> Basis:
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
