"""How well a model fits: the deviance, and the paper's penalty measures (section V.D)."""

import math

import numpy as np

from simjury.core.errors import InputError
from simjury.core.tables import MISSING, TRUTH, Array, Counts, Layout, Variable, incidence, share
from simjury.inference.fit_test import calibrated_p_value
from simjury.inference.freedom import degrees_of_freedom
from simjury.latent.fit import Fit

MAX_SHARED_CELLS = 100_000
EXACT_FIT = 0.01
"""A smaller L² is only rounding."""
_WELL_FILLED = 5.0
"""Cochran's rule: the cases that every cell must expect."""


def _saturated_loglik(counts: Counts) -> Array:
    """The highest log-likelihood that any table could give. Missing ratings are at random."""
    if counts.has_verified_cases.any():
        # The truth is then one more variable, missing for most cases.
        layout = Layout((Variable("", levels=counts.layout.classes), *counts.layout.variables))
        counts = Counts(layout, np.insert(counts.patterns, 0, MISSING, axis=1), counts.values)
    fitted, ratings = counts.values, counts.patterns[:, 1:]
    if (ratings == MISSING).any():
        covers = incidence(ratings, counts.layout.shape[1:])
        if covers.nnz > MAX_SHARED_CELLS:
            raise InputError("too many patterns of missing ratings to fit the full table")
        fitted = (covers @ counts.table().reshape(len(counts), -1).T).T
    chances = np.where(counts.values > 0, share(fitted, counts.n[:, None]), 1.0)
    return np.einsum("tp,tp->t", counts.values, np.log(chances))


def deviance(fit: Fit) -> Array:
    """L² for each table, or NaN where missing ratings make the full table too large to fit."""
    try:
        return np.maximum(2 * (_saturated_loglik(fit.likelihood.counts) - fit.loglik), 0)
    except InputError:
        return np.full(len(fit.loglik), np.nan)


def _is_well_filled(fit: Fit) -> bool:
    """Whether χ² theory holds for the first table's L²."""
    counts = fit.likelihood.counts[:1]
    seen = counts.patterns[counts.values[0] > 0]
    is_complete = (seen[:, 1:] != MISSING).all() and (seen[:, TRUTH] == MISSING).all()
    if not (
        counts.is_simple_sample and is_complete and len(seen) == math.prod(counts.layout.shape[1:])
    ):
        return False
    chances = fit.engine.probabilities(fit.engine.patterns(seen), fit.beta[:1])
    return bool(counts.n[0] * chances.min() >= _WELL_FILLED)


def p_value(fit: Fit, df: float) -> float:
    """Of the first table's test of fit; NaN if the model would fit any table like it.

    Even with no degrees of freedom, a table can lie beyond the model's reach.
    """
    from scipy.special import chdtrc

    if df <= 0 and not deviance(fit)[0] > EXACT_FIT:
        return math.nan
    if df > 0 and _is_well_filled(fit):
        return float(chdtrc(df, deviance(fit)[0]))
    return calibrated_p_value(fit)


def fit_statistics(fit: Fit) -> dict[str, float]:
    """Of the first table. The penalties need a simple sample, and are NaN without one."""
    counts = fit.likelihood.counts
    parameters, df = degrees_of_freedom(fit)
    n, loglik = float(counts.n[0]), float(fit.loglik[0])
    ent = -loglik / n
    # Gilula and Haberman's correction is Takeuchi's: the trace of the scores' covariance over the
    # information, which is the number of parameters if the model is true.
    effective = float(counts.values[0] @ fit.likelihood.leverages(fit.beta)[0])
    penalised = {
        "aic": 2 * (parameters - loglik),
        "bic": parameters * math.log(n) - 2 * loglik,
        "aic_ent": ent + parameters / n,
        "bic_ent": ent + parameters * math.log(n) / (2 * n),
        "gh_ent": ent + effective / n,
    }
    basics = {
        "loglik": loglik,
        "deviance": float(deviance(fit)[0]),
        "df": df,
        "parameters": parameters,
        "ent": ent,
        "p_value": p_value(fit, df),
    }
    return basics | (penalised if counts.is_simple_sample else dict.fromkeys(penalised, math.nan))
