"""Estimates of the class shares and of every rater's rates, from a fit by EM."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from simjury.core.crowd import Crowd, crowd_of_table
from simjury.core.estimates import Estimates, Flag
from simjury.core.margins import Parts, areas_in
from simjury.core.tables import MISSING, Array, Counts
from simjury.crowds.areas import cuts_behind, of_areas
from simjury.crowds.fit import CrowdFit, default_fit, fit_crowd
from simjury.crowds.intervals import Rates, is_identified
from simjury.crowds.kernel import TRACE
from simjury.crowds.passes import by_row
from simjury.crowds.pooling import with_pools

UNSETTLED = "EM did not settle"


@dataclass(frozen=True)
class Method:
    shrink: bool
    iterations: int | None
    """None runs until it settles."""
    level: float | None
    """None gives no intervals."""

    def fit(self, crowd: Crowd) -> CrowdFit:
        if self.shrink and self.iterations is None:
            return default_fit(crowd)
        return fit_crowd(crowd, self.shrink, self.iterations)


def _of_parts(crowd: Crowd, fit: CrowdFit, parts: Parts, method: Method) -> tuple[Array, Array]:
    """(`FIELDS`, parts), and the correlation of each difference's sides."""
    wanted = parts.proportions
    fields = np.full((4, len(wanted.names)), np.nan)
    correlation = np.zeros(len(parts.second))
    is_free = np.full(len(wanted.names), not is_identified(crowd))
    if method.shrink or method.level:
        # On the boundary, where maxima often are, the likelihood's curvature says little.
        shrunk = fit if method.shrink else default_fit(crowd)
        rates = Rates(crowd, shrunk, with_pools(crowd, shrunk, method.iterations), wanted)
        fields[0], is_free = rates.estimate, rates.is_free
        if method.level and not is_free.all():
            fields = rates.fields(method.level)
            sides = np.array([parts.first[parts.is_difference], parts.second])
            are_proportions = (sides < len(wanted.names)).all(axis=0)
            correlation[are_proportions] = rates.correlation(*sides[:, are_proportions])
    if not method.shrink:
        weights = np.where(fit.layout.axis_of_code > 0, crowd.workloads[fit.layout.axis_of_code], 1)
        fields[0] = wanted.values(fit.margins_if_alike * weights[:, None])
        fields[2:] = np.minimum(fields[2], fields[0]), np.maximum(fields[3], fields[0])
    fields[:, is_free] = np.nan
    return np.hstack(
        [fields, of_areas(fit.layout, parts.further, wanted.names, fields)]
    ), correlation


def from_confusions(counts: Counts, names: Sequence[str], method: Method) -> Estimates:
    """`fit` maps each table that has cases to its `CrowdFit`. What is not identified is NaN."""
    areas = areas_in(counts.layout)
    asked = Parts(counts.layout, names, areas).further if areas else []
    cuts = [cut for area in asked for cut in cuts_behind(area, counts.layout)]
    parts = Parts(counts.layout, [*names, *cuts], areas)
    result = Estimates.empty(names, len(counts))
    result.fit = {}
    is_unsettled = np.zeros(len(counts), bool)
    for table in np.flatnonzero(counts.n > 0).tolist():
        crowd = crowd_of_table(counts, table)
        fit = result.fit[table] = method.fit(crowd)
        is_unsettled[table] = not (fit.has_converged or method.iterations) and is_identified(crowd)
        found = parts.intervals(*_of_parts(crowd, fit, parts, method))
        result.values[:, table] = found[:, : len(names)]
    result.flag(np.isnan(result.estimate).any(axis=1), Flag.NOT_IDENTIFIED)
    result.fail(is_unsettled, UNSETTLED)
    return result


def chances_by_rates(fit: CrowdFit, fitted: Crowd, cases: Crowd) -> Array:
    """(rows, classes) for `cases`. The rows that were `fitted` have theirs already."""
    if not is_identified(fitted):
        return np.full((len(cases.known), len(fit.shares)), np.nan)
    if cases is fitted:
        return fit.chances
    weights = by_row(cases, np.log(fit.rates)) + np.log(fit.shares + TRACE)
    chances = np.exp(weights - weights.max(axis=1, keepdims=True))
    verified = np.flatnonzero(cases.known != MISSING)
    chances[verified] = np.eye(len(fit.shares))[cases.known[verified]]
    return chances / chances.sum(axis=1, keepdims=True)
