"""The test of the model's fit, and how often it would notice each departure."""

import math

from simjury.core.estimates import Estimates
from simjury.core.tables import Counts
from simjury.inference.fit_test import Reference
from simjury.inference.freedom import degrees_of_freedom
from simjury.inference.goodness import EXACT_FIT, p_value
from simjury.inference.residuals import Events, Residuals
from simjury.latent.fit import Fit
from simjury.plugins.defaults import REJECTED_BELOW
from simjury.plugins.latent_estimator import LatentEstimator


def sample_residuals(
    events: Events, modeller: LatentEstimator, samples: Counts, result: Estimates
) -> Residuals:
    """From the fit behind `result`, if it has one."""
    fit = result.fit if isinstance(result.fit, Fit) else modeller.fit(samples)
    return events.residuals(fit.engine, fit.beta, fit.likelihood.counts)


def borrowed_p_value(fit: Fit, extra_deviance: float) -> float:
    """For an estimator with no model: the usual one's, or that of the δ that it assumes."""
    from scipy.special import chdtrc

    if extra_deviance > EXACT_FIT:
        return float(chdtrc(1, extra_deviance))
    return p_value(fit, degrees_of_freedom(fit).df)


def power(assumed: Residuals | None, departed: Residuals | None) -> float:
    """The share of a departure's samples that the test rejects; NaN if there are none."""
    if assumed is None or departed is None:
        return math.nan
    return float((Reference(assumed).p_values(departed) <= REJECTED_BELOW).mean())
