"""What a study must achieve, and the settings of the search for its size."""

from dataclasses import dataclass
from statistics import NormalDist
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from simjury.core.errors import InputError
from simjury.core.estimands import choose, family
from simjury.core.options import OddsRatio, Options, Positive, Proportion
from simjury.core.tables import Array, Layout, Mask
from simjury.estimation.claims import Claim
from simjury.estimation.verifying import MOST_CASES
from simjury.planning.records import Criterion
from simjury.plugins.estimator import Estimator

_REPLICATIONS_WITH_A_PILOT = 120
_REPLICATIONS_OF_CROWDS = 80
LEAST_SIGNAL = 0.1
"""An effect in standard errors is taken to be at least this, to keep its logarithm finite."""


class PlanSettings(Options):
    width: Positive | None = None
    rmse: Positive | None = None
    claim: str | None = None
    power: Proportion = 0.8
    estimand: str | None = None
    odds_ratio: OddsRatio = 1.0
    verify: float = Field(0.1, ge=0, le=1)
    verify_cost: float | None = Field(None, ge=0, le=1e9)
    have: int | None = Field(None, ge=1, le=MOST_CASES)
    replications: int = Field(400, ge=50, le=100_000)
    seed: int = Field(1, ge=0)

    @model_validator(mode="after")
    def _one_target(self) -> Self:
        if sum(bool(target) for target in (self.width, self.rmse, self.claim)) != 1:
            raise ValueError("give one target: --width, --rmse or --claim")
        return self

    def _by_default(self, replications: int) -> Self:
        is_stated = "replications" in self.model_fields_set
        return self if is_stated else self.but(replications=replications)

    def for_a_pilot(self) -> Self:
        """A pilot's own uncertainty dwarfs the Monte Carlo error, so fewer samples will do."""
        return self._by_default(_REPLICATIONS_WITH_A_PILOT)

    def for_crowds(self) -> Self:
        """Samples that are drawn case by case are slow."""
        return self._by_default(_REPLICATIONS_OF_CROWDS)


def _estimand(wanted: str | None, offered: list[str], rater: str) -> str:
    """The last that is wanted; by default a crowd's mean accuracy, or else a rater's."""
    if wanted:
        return choose(offered, [wanted])[-1]
    for usual in "mean_accuracy", "accuracy", "auc":
        if found := [name for name in offered if family(name) == usual]:
            return own if (own := f"{usual}[{rater}]") in found else found[-1]
    return "prevalence" if "prevalence" in offered else offered[-1]


@dataclass(frozen=True)
class Target:
    """A mean width or an RMSE for one estimand, or the power to show a claim about it."""

    criterion: Criterion
    value: float
    estimand: str
    claim: Claim | None = None

    @classmethod
    def of(
        cls, settings: PlanSettings, estimator: Estimator, layout: Layout, rater: str = ""
    ) -> "Target":
        """`rater` is the one to plan for by default, if not the last."""
        if estimator.interval == "none" and not settings.rmse:
            raise InputError("a target width or power needs an interval")
        if settings.claim:
            claim = Claim.parse(settings.claim, estimator, layout)
            return cls(Criterion.POWER, settings.power, claim.estimand, claim)
        offered = estimator.offered(layout, [settings.estimand or ""])
        estimand = _estimand(settings.estimand, offered, rater)
        if settings.width:
            return cls(Criterion.WIDTH, settings.width, estimand)
        assert settings.rmse  # the settings hold exactly one target
        return cls(Criterion.RMSE, settings.rmse, estimand)

    def is_within_reach(self, truths: Array, limits: Array) -> Mask:
        """Whether enough cases could meet it, where endless ones give estimates of `limits`."""
        if self.claim:
            return (self.claim.margin(truths) > 0) & (self.claim.margin(limits) > 0)
        # An interval that is off by half its width has the truth at its very end.
        allowed = self.value / 2 if self.criterion is Criterion.WIDTH else self.value
        return np.abs(limits - truths) < allowed

    def allowed_se(self, truths: Array, limits: Array, level: float) -> Array:
        """The standard error that would just meet it in a large sample; zero if none would."""
        normal = NormalDist()
        critical = normal.inv_cdf(0.5 + level / 2)
        if self.claim:
            signal = max(critical + normal.inv_cdf(self.value), LEAST_SIGNAL)
            return np.fmax(self.claim.margin(limits), 0) / signal
        if self.criterion is Criterion.WIDTH:
            return np.full(len(limits), self.value / (2 * critical))
        return np.sqrt(np.fmax(self.value**2 - (limits - truths) ** 2, 0))

    def in_words(self) -> str:
        if self.claim:
            return f"{self.value:.0%} power to show {self.claim.text}"
        measure = "An interval width" if self.criterion is Criterion.WIDTH else "An RMSE"
        return f"{measure} of {self.value:g} for {self.estimand}"
