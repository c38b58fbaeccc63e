"""Intervals that suit any estimator. Each function takes tables and their point estimates."""

from typing import NamedTuple

import numpy as np

from simjury.core.estimands import estimands_of
from simjury.core.estimates import Estimates, Given
from simjury.core.tables import Array, Counts, Layout
from simjury.inference.proportions import critical_value
from simjury.inference.resampling import Refit, Resampler, bootstrap, jackknife


class Interval(NamedTuple):
    """Each is shaped (tables, estimands), and is NaN where there is none."""

    se: Array
    lower: Array
    upper: Array

    @classmethod
    def of(cls, result: Estimates) -> "Interval":
        """What a result holds already."""
        return cls(result.se, result.lower, result.upper)

    @classmethod
    def without_ends(cls, se: Array) -> "Interval":
        nothing = np.broadcast_to(np.nan, se.shape)
        return cls(se, nothing, nothing)

    def write_to(self, result: Estimates) -> None:
        result.se[:] = self.se
        result.lower[:] = self.lower
        result.upper[:] = self.upper


def bounded(layout: Layout, result: Estimates, interval: Interval) -> Interval:
    """Ends inside each estimand's limits, and around its identified range if it has one."""
    se, lower, upper = interval
    if result.ranges is not None:
        lower = np.fmin(lower, result.ranges[0])
        upper = np.fmax(upper, result.ranges[1])
    least, greatest = estimands_of(layout).limits(result.names)
    return Interval(
        se=np.where(np.isnan(result.estimate), np.nan, se),
        lower=np.clip(lower, least, greatest),
        upper=np.clip(upper, least, greatest),
    )


def wald_interval(counts: Counts, result: Estimates, level: float, se: Array) -> Interval:
    """The estimate, give or take so many standard errors."""
    half = critical_value(level, counts) * se
    symmetric = Interval(se, result.estimate - half, result.estimate + half)
    return bounded(counts.layout, result, symmetric)


def jackknife_interval(counts: Counts, result: Estimates, level: float, refit: Refit) -> Interval:
    return wald_interval(counts, result, level, jackknife(counts, refit))


def bootstrap_interval(
    counts: Counts, result: Estimates, level: float, refit: Refit, resampler: Resampler, size: int
) -> Interval:
    """Percentiles of the estimates on `size` resamples of each table that did not fail."""
    tables = np.setdiff1d(np.arange(len(counts)), list(result.failures))
    found = np.full((len(Interval._fields), *result.estimate.shape), np.nan)
    found[:, tables] = bootstrap(counts, tables, refit, resampler, size, level)
    return bounded(counts.layout, result, Interval(*found))


def own_interval(counts: Counts, result: Estimates, level: float, fallback_se: Array) -> Interval:
    """For each estimand: a plug-in's own ends, else ends from its own s.e., else the fallback's.

    An infinite s.e. is missing, and an open end is the estimand's limit.
    """
    given = np.array([result.given.get(name, Given.NOTHING) for name in result.names])
    own_se = np.where(result.se == np.inf, np.nan, result.se)
    se = np.where(given == Given.NOTHING, fallback_se, own_se)
    from_se = wald_interval(counts, result, level, se)

    least, greatest = estimands_of(counts.layout).limits(result.names)
    own_lower = np.where(result.lower == -np.inf, least, result.lower)
    own_upper = np.where(result.upper == np.inf, greatest, result.upper)
    has_ends = given == Given.INTERVAL
    return Interval(
        se=from_se.se,
        lower=np.where(has_ends, own_lower, from_se.lower),
        upper=np.where(has_ends, own_upper, from_se.upper),
    )
