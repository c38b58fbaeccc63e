"""The test of the model's fit, and how often it would notice each departure."""

from dataclasses import dataclass

from simjury.core.estimates import Estimates
from simjury.core.tables import Counts
from simjury.inference.fit_test import Reference
from simjury.inference.freedom import degrees_of_freedom
from simjury.inference.goodness import EXACT_FIT, p_value
from simjury.inference.residuals import Events, Residuals
from simjury.latent.fit import Fit
from simjury.plugins.latent_estimator import LatentEstimator

_SIZE = 0.05
"""Power is that of a test at this level."""


def sample_residuals(
    events: Events, modeller: LatentEstimator, samples: Counts, result: Estimates
) -> Residuals:
    """From the fit behind `result`, if it has one."""
    fit = result.fit if isinstance(result.fit, Fit) else modeller.fit(samples)
    return events.residuals(fit.engine, fit.beta, fit.likelihood.counts)


def _p_value(fit: Fit, extra_deviance: float) -> float:
    from scipy.special import chdtrc

    if extra_deviance > EXACT_FIT:
        return float(chdtrc(1, extra_deviance))
    return p_value(fit, degrees_of_freedom(fit).df)


@dataclass(frozen=True, eq=False)
class FitTest:
    p_value: float
    """NaN if the model fits any data."""
    reference: Reference

    @classmethod
    def of(cls, fit: Fit, extra_deviance: float, null: Residuals) -> "FitTest":
        """`extra_deviance` is the cost of what the estimator assumes beyond the model, as δ.

        `null` holds samples from the world in which the assumptions hold.
        """
        return cls(_p_value(fit, extra_deviance), Reference(null))

    def power(self, residuals: Residuals) -> float:
        """The share of a world's samples, which left these residuals, that the test rejects."""
        return float((self.reference.p_values(residuals) <= _SIZE).mean())
