"""A crowd's rows, each with a forecast of its class, and the verified ones that stand for it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from simjury.core.crowd import Crowd
from simjury.core.tables import MISSING, Array, share
from simjury.crowds.verified_forecast import Opinions, forecast_of, log_rates_of
from simjury.crowds.verified_kinds import kinds_in
from simjury.inference.effective_cases import verified_clustering, verified_worth
from simjury.inference.verified import VerifiedFit, verification_of


@dataclass(frozen=True, eq=False)
class Filled:
    """One table's rows, each with a forecast of its class and a kind."""

    crowd: Crowd
    forecast: Array
    """(rows, classes), held out for a verified row."""
    kind: Array
    fit: VerifiedFit
    clustering: float
    """The design effect of clusters on the verified cases as a whole."""

    @classmethod
    def of(cls, crowd: Crowd, log_rates: Array | None = None) -> Filled:
        """`log_rates` saves fitting a model again to the same ratings: see `log_rates_of`."""
        opinions = Opinions(crowd, log_rates_of(crowd) if log_rates is None else log_rates)
        worth = verified_worth(crowd, opinions.category)
        kind = kinds_in(opinions, worth)
        forecast = np.ascontiguousarray(forecast_of(opinions, worth).T)
        clustering = verified_clustering(crowd, opinions.category)
        return cls(crowd, forecast, kind, verification_of(crowd, kind, worth), clustering)

    @cached_property
    def is_verified(self) -> Array:
        return self.crowd.known != MISSING

    @cached_property
    def stands_for(self) -> Array:
        """For each row: the cases of its kind, for each that is verified; zero if none is."""
        cases = self.crowd.values[0]
        verified = np.bincount(self.kind, cases * self.is_verified)
        return share(np.bincount(self.kind, cases), verified)[self.kind]

    @cached_property
    def is_blind(self) -> Array:
        """The rows of kinds that have no verified case."""
        return self.stands_for == 0

    @cached_property
    def chances(self) -> Array:
        """(rows, classes): the truth where it is known, and otherwise the forecast."""
        chances = self.forecast.copy()
        classes = np.eye(chances.shape[1])
        chances[self.is_verified] = classes[self.crowd.known[self.is_verified]]
        return chances

    @cached_property
    def errors(self) -> Array:
        """(rows, classes): the truth less the forecast; zero if it is not known."""
        return self.chances - self.forecast

    @cached_property
    def corrections(self) -> Array:
        """A verified case's errors, times the unverified cases that it stands for."""
        return (self.stands_for - 1)[:, None] * self.errors
