"""From a latent class model's fit to estimates: of estimands, of resamples and of single cases."""

from collections.abc import Sequence

import numpy as np

from simjury.core.estimands import case_estimands, estimands_of
from simjury.core.estimates import Estimates
from simjury.core.tables import MISSING, TRUTH, Array, Counts
from simjury.inference import diagnostics
from simjury.inference.distinct import Distinct
from simjury.inference.identification import identified_ranges, rank
from simjury.latent.engine import Likelihood
from simjury.latent.fit import Fit

UNCONVERGED = "the best start did not converge"
_NEARBY_DAMPING = 1e-2
"""A climb that starts beside its maximum can take nearly full Newton steps at once."""


def fit_of(result: Estimates) -> Fit:
    """The maximum-likelihood fit behind a model's estimates."""
    if not isinstance(result.fit, Fit):
        raise TypeError("these estimates do not come from a latent class model's fit")
    return result.fit


def _fail_unused_labels(counts: Counts, result: Estimates) -> None:
    """Of three or more. The fit would find the label a class anyway, by splitting another."""
    layout = counts.layout
    labels = counts.patterns[:, [TRUTH, *layout.raters]]
    for level, label in enumerate(layout.classes if len(layout.classes) > 2 else ()):
        is_used = counts.values[:, (labels == level).any(axis=1)].any(axis=1)
        reason = f"no case has the label {label!r}, so nothing tells its class from the others"
        result.fail(~is_used & (counts.n > 0), reason)


def estimates_from(fit: Fit, reported: Fit, names: Sequence[str]) -> Estimates:
    """Estimates at the maximum of `reported`, with standard errors from the information.

    What is identified is judged on `fit`, which has no prior to hide a ridge.
    """
    counts = fit.likelihood.counts
    distinct = Distinct(counts.layout, names)
    se = fit.likelihood.standard_errors(distinct.expressions, fit.beta)
    ranges = identified_ranges(fit, distinct.estimands, se)
    if reported is not fit:
        se = reported.likelihood.standard_errors(distinct.expressions, reported.beta)
    values = fit.engine.values(distinct.expressions, reported.beta)
    unidentified = ~np.isnan(ranges[0])
    values[unidentified] = np.nan
    se[unidentified] = np.nan

    result = Estimates.empty(names, len(counts))
    result.estimate[:] = distinct.points(values)
    result.se[:] = distinct.spread(se)
    result.ranges = distinct.ends(ranges) if unidentified.any() else None
    result.fit = fit
    diagnostics.raise_flags(fit, result)
    result.fail(~(fit.converged & reported.converged), UNCONVERGED)
    _fail_unused_labels(counts, result)
    return result


def _values(likelihood: Likelihood, betas: Array, converged: Array, names: Sequence[str]) -> Array:
    defined = estimands_of(likelihood.counts.layout)
    values = likelihood.engine.values([defined[name].expression for name in names], betas)
    is_usable = converged & (likelihood.counts.n > 0)
    return np.where(is_usable[:, None], values, np.nan)


def values_at_maximum(fit: Fit, names: Sequence[str]) -> Array:
    """Bare estimates, NaN where there is no maximum: (tables, estimands)."""
    return _values(fit.likelihood, fit.beta, fit.converged, names)


def values_near(parent: Fit, resamples: Counts, tables: Array, names: Sequence[str]) -> Array:
    """Follow the maximum of table `tables[i]` into resample i, as the paper's jackknife does."""
    likelihood = Likelihood(parent.engine.model, resamples, parent.likelihood.pseudo_cases)
    each = np.arange(len(resamples))
    peaks = likelihood.climb(each, parent.beta[tables], damping=_NEARBY_DAMPING)
    betas = likelihood.oriented(each, peaks.beta)
    return _values(likelihood, betas, peaks.converged, names)


def case_probabilities(result: Estimates, reported: Fit, patterns: Array, true: int = 1) -> Array:
    """In the first table, each pattern's chance of being in a class; NaN if not identified."""
    fit = fit_of(result)
    engine = fit.engine

    def probability(levels: Array) -> Array:
        return engine.probabilities(engine.patterns(levels), reported.beta[:1])[:, 0]

    in_class = patterns.copy()
    in_class[:, TRUTH] = true
    chances = probability(in_class) / probability(patterns)

    may_be_unidentified = result.ranges is not None or rank(engine) < engine.parameters
    if may_be_unidentified:
        estimands = case_estimands(patterns, true)
        se = fit.likelihood.standard_errors([each.expression for each in estimands], fit.beta)
        lowest = identified_ranges(fit, estimands, se)[0, 0]
        chances[~np.isnan(lowest)] = np.nan
    return np.where(patterns[:, TRUTH] == MISSING, chances, patterns[:, TRUTH] == true)
