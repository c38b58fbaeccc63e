"""Estimates of the class shares and of every rater's rates, from a fit by EM."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import numpy as np

from simjury.core.crowd import Crowd, crowd_of_table
from simjury.core.estimates import FIELDS, Estimates, Flag
from simjury.core.margins import Parts, areas_in
from simjury.core.tables import Array, Counts
from simjury.crowds.areas import of_areas
from simjury.crowds.cuts import cuts_behind, tighten
from simjury.crowds.fit import CrowdFit, fit_crowd
from simjury.crowds.intervals import Rates, is_identified
from simjury.crowds.mixes import with_mixes
from simjury.crowds.passes import chances_at
from simjury.crowds.pooling import Pooled
from simjury.crowds.shrunk import shared_fit, shrunk_fit

UNSETTLED = (
    "EM did not settle, so the ratings say very little; verify some cases, or set `iterations`"
)


@dataclass(frozen=True)
class Method:
    shrink: bool
    iterations: int | None
    """None runs until it settles."""
    level: float | None
    """None gives no intervals."""


class _Answer(NamedTuple):
    fit: CrowdFit
    fields: Array
    """(`FIELDS`, proportions)"""
    correlation: Array
    """Of each difference's sides."""


def _shrunk(crowd: Crowd, parts: Parts, level: float | None, iterations: int | None) -> _Answer:
    stratified = with_mixes(crowd)
    fit, pooled = shrunk_fit(stratified, iterations) if iterations else shared_fit(stratified)
    unpooled = Pooled(stratified, fit, np.arange(len(fit.layout.shape)))
    rates = Rates(stratified, fit, pooled or unpooled, parts.proportions)
    is_free = rates.reads_truth & (rates.is_only_the_prior | (not is_identified(crowd)))

    fields = np.full((len(FIELDS), len(is_free)), np.nan)
    fields[0] = rates.estimate
    correlation = np.zeros(len(parts.second))
    if level and not is_free.all():
        fields = rates.fields(level)
        sides = np.array([parts.first[parts.is_difference], parts.second])
        are_proportions = (sides < len(is_free)).all(axis=0)
        correlation[are_proportions] = rates.correlation(*sides[:, are_proportions])
    fields[:, is_free] = np.nan
    return _Answer(fit.on(crowd.layout), fields, correlation)


def _likeliest(crowd: Crowd, parts: Parts, method: Method) -> _Answer:
    """With the shrunk fit's intervals: at a maximum on the boundary, curvature says little."""
    fit = fit_crowd(crowd, shrink=False, iterations=method.iterations)
    by_workload = crowd.workloads[crowd.layout.axis_of_code, None]
    estimate = parts.proportions.values(fit.rates * fit.shares * by_workload)
    if method.level or not is_identified(crowd):
        _, fields, correlation = _shrunk(crowd, parts, method.level, None)
        estimate[np.isnan(fields[0])] = np.nan
    else:
        fields = np.full((len(FIELDS), len(estimate)), np.nan)
        correlation = np.zeros(len(parts.second))
    fields[0] = estimate
    fields[2:] = np.minimum(fields[2], estimate), np.maximum(fields[3], estimate)
    return _Answer(fit, fields, correlation)


def _answer(crowd: Crowd, parts: Parts, method: Method) -> _Answer:
    if method.shrink:
        return _shrunk(crowd, parts, method.level, method.iterations)
    return _likeliest(crowd, parts, method)


def from_confusions(counts: Counts, names: Sequence[str], method: Method) -> Estimates:
    """`fit` maps each table that has cases to its `CrowdFit`. What is not identified is NaN."""
    scales = cuts_behind(names, counts.layout)
    parts = Parts(counts.layout, [*names, *chain(*scales)], areas_in(counts.layout))
    result = Estimates.empty(names, len(counts))
    result.fit = {}
    is_unsettled = np.zeros(len(counts), bool)
    for table in np.flatnonzero(counts.n > 0).tolist():
        crowd = crowd_of_table(counts, table)
        fit, fields, correlation = _answer(crowd, parts, method)
        tighten(scales, parts.proportions.names, fields)
        result.fit[table] = fit
        is_unsettled[table] = not (fit.has_converged or method.iterations) and is_identified(crowd)
        further = of_areas(counts.layout, parts.further, parts.proportions.names, fields)
        found = parts.intervals(np.hstack([fields, further]), correlation)
        result.values[:, table] = found[:, : len(names)]
    result.flag(np.isnan(result.estimate).any(axis=1), Flag.NOT_IDENTIFIED)
    result.fail(is_unsettled, UNSETTLED)
    return result


def chances_by_rates(fit: CrowdFit, fitted: Crowd, cases: Crowd) -> Array:
    """(rows, classes) for `cases`. The rows that were `fitted` have theirs already."""
    if not is_identified(fitted):
        return np.full((len(cases.known), len(fit.shares)), np.nan)
    return fit.chances if cases is fitted else chances_at(cases, fit.shares, fit.rates)
