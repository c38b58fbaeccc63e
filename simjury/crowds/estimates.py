"""Estimates of the class shares and of every rater's rates, from a fit by EM."""

from collections.abc import Sequence

import numpy as np

from simjury.core.crowd import crowd_of_table
from simjury.core.estimates import Estimates
from simjury.core.margins import Parts
from simjury.core.tables import Counts
from simjury.crowds.fit import MOST_ITERATIONS, default_fit, fit_crowd


def from_confusions(
    counts: Counts, names: Sequence[str], level: float | None, shrink: bool, iterations: int | None
) -> Estimates:
    """`fit` maps each table that has cases to its `CrowdFit`. With no `level`, no intervals."""
    parts = Parts(counts.layout, names)
    result = Estimates.empty(names, len(counts))
    result.fit = {}
    for table in np.flatnonzero(counts.n > 0).tolist():
        crowd = crowd_of_table(counts, table)
        is_default = shrink and iterations is None
        fit = (
            default_fit(crowd)
            if is_default
            else fit_crowd(crowd, shrink, iterations or MOST_ITERATIONS)
        )
        result.fit[table] = fit
        margins = fit.rates * fit.shares
        result.estimate[table] = parts.values(parts.proportions.values(margins))
    return result
