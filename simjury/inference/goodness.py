"""How well a model fits: the deviance, and the paper's penalty measures (section V.D)."""

import math

import numpy as np

from simjury.core.errors import InputError
from simjury.core.tables import MISSING, TRUTH, Array, Counts, Layout, Variable, incidence, share
from simjury.inference.identification import rank
from simjury.latent.fit import Fit

MAX_SHARED_CELLS = 100_000


def _saturated_loglik(counts: Counts) -> Array:
    """The highest log-likelihood that any table could give. Missing ratings are at random."""
    if counts.has_verified_cases.any():
        # The truth is then one more variable, missing for most cases.
        layout = Layout((Variable(""), *counts.layout.variables))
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


def degrees_of_freedom(fit: Fit) -> tuple[int, int]:
    """The parameters that the data can identify, and the cells left over."""
    counts = fit.likelihood.counts
    if (counts.patterns[:, TRUTH] != MISSING).any():
        return (size := fit.engine.parameters), math.prod(counts.layout.shape) - 1 - size
    return (size := rank(fit.engine)), math.prod(counts.layout.shape[1:]) - 1 - size


def fit_statistics(fit: Fit) -> dict[str, float]:
    """Of the first table. Tests and penalties need a simple sample, and are NaN without one."""
    from scipy.special import chdtrc

    counts, (parameters, df) = fit.likelihood.counts, degrees_of_freedom(fit)
    n, loglik, misfit = float(counts.n[0]), float(fit.loglik[0]), float(deviance(fit)[0])
    ent = -loglik / n
    # Gilula and Haberman's correction is Takeuchi's: the trace of the scores' covariance over the
    # information, which is the number of parameters if the model is true.
    effective = float(counts.values[0] @ fit.likelihood.leverages(fit.beta)[0])
    tests = {
        "p_value": float(chdtrc(df, misfit)) if df > 0 else math.nan,
        "aic": 2 * (parameters - loglik),
        "bic": parameters * math.log(n) - 2 * loglik,
        "aic_ent": ent + parameters / n,
        "bic_ent": ent + parameters * math.log(n) / (2 * n),
        "gh_ent": ent + effective / n,
    }
    basics = {"loglik": loglik, "deviance": misfit, "df": df, "parameters": parameters, "ent": ent}
    return basics | (tests if counts.is_simple_sample else dict.fromkeys(tests, math.nan))
