"""What a study must achieve, and the settings of the search for its size."""

from dataclasses import dataclass
from typing import Self

from pydantic import Field, model_validator

from simjury.core.errors import InputError
from simjury.core.estimands import choose, family
from simjury.core.options import OddsRatio, Options, Positive, Proportion
from simjury.core.tables import Layout
from simjury.estimation.claims import Claim
from simjury.planning.records import Criterion
from simjury.plugins.estimator import Estimator


class PlanSettings(Options):
    width: Positive | None = None
    rmse: Positive | None = None
    claim: str | None = None
    power: Proportion = 0.8
    estimand: str | None = None
    odds_ratio: OddsRatio = 1.0
    verify: float = Field(0.1, ge=0, le=1)
    replications: int = Field(400, ge=50, le=100_000)
    seed: int = Field(1, ge=0)

    @model_validator(mode="after")
    def _one_target(self) -> Self:
        if sum(bool(target) for target in (self.width, self.rmse, self.claim)) != 1:
            raise ValueError("give one target: --width, --rmse or --claim")
        return self


def _estimand(wanted: str | None, offered: list[str]) -> str:
    """The last that is wanted; by default the last rater's accuracy."""
    if wanted:
        return choose(offered, [wanted])[-1]
    accuracies = [name for name in offered if family(name) == "accuracy"]
    return (accuracies or offered)[-1]


@dataclass(frozen=True)
class Target:
    """A mean width or an RMSE for one estimand, or the power to show a claim about it."""

    criterion: Criterion
    value: float
    estimand: str
    claim: Claim | None = None

    @classmethod
    def of(cls, settings: PlanSettings, estimator: Estimator, layout: Layout) -> "Target":
        if estimator.interval == "none" and not settings.rmse:
            raise InputError("a target width or power needs an interval")
        if settings.claim:
            claim = Claim.parse(settings.claim, estimator, layout)
            return cls(Criterion.POWER, settings.power, claim.estimand, claim)
        offered = estimator.offered(layout, [settings.estimand or ""])
        estimand = _estimand(settings.estimand, offered)
        if settings.width:
            return cls(Criterion.WIDTH, settings.width, estimand)
        assert settings.rmse  # the settings hold exactly one target
        return cls(Criterion.RMSE, settings.rmse, estimand)

    def in_words(self) -> str:
        if self.claim:
            return f"{self.value:.0%} power to show {self.claim.text}"
        measure = "An interval width" if self.criterion is Criterion.WIDTH else "An RMSE"
        return f"{measure} of {self.value:g} for {self.estimand}"
