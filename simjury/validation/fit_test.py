"""The test of the model's fit: a parametric bootstrap of its deviance."""

import math
from dataclasses import dataclass

import numpy as np

from simjury.core.estimates import Estimates
from simjury.core.tables import Array, Counts
from simjury.inference.goodness import deviance
from simjury.latent.fit import Fit
from simjury.plugins.latent_estimator import LatentEstimator

_SIZE = 0.05
"""Power is that of a test at this level."""
# A model that fits every table exactly has deviances that differ from zero only by rounding.
_TIED_WITH_OBSERVED = 1e-3
_TIED_WITH_CRITICAL = 1e-6


def sample_statistics(modeller: LatentEstimator, samples: Counts, result: Estimates) -> Array:
    """Each sample's deviance, from the fit behind `result` if it has one."""
    if isinstance(result.fit, Fit):
        return deviance(result.fit)
    return deviance(modeller.fit(samples))


@dataclass(frozen=True, eq=False)
class FitTest:
    observed: float
    null: Array
    """The statistics of samples from the world in which the assumptions hold."""

    @classmethod
    def of(cls, fit: Fit, design_effect: float, extra_deviance: float, null: Array) -> "FitTest":
        """`extra_deviance` is the cost of what the estimator assumes beyond the model, as δ."""
        return cls(deviance(fit)[0] / design_effect + extra_deviance, null)

    @property
    def possible(self) -> bool:
        return not np.isnan([self.observed, *self.null]).any()

    @property
    def p_value(self) -> float:
        if not self.possible:
            return math.nan
        as_large = (self.null >= self.observed - _TIED_WITH_OBSERVED).sum()
        return float((1 + as_large) / (1 + len(self.null)))

    def power(self, statistics: Array) -> float:
        """The share of a world's samples, which have these statistics, that the test rejects."""
        if not self.possible:
            return math.nan
        critical = np.quantile(self.null, 1 - _SIZE)
        return float((statistics > critical + _TIED_WITH_CRITICAL).mean())
