"""Pick a log-linear model from the data, then report it as if it had been fixed beforehand."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from pydantic import Field
from simjury.estimators.loglinear import PRESETS, LogLinear

from simjury.api import (
    Array,
    Counts,
    Estimates,
    Estimator,
    InputError,
    Layout,
    Names,
    degrees_of_freedom,
    deviance,
)


class ModelChoice(Estimator):
    """The log-linear model that AIC, BIC or the L² test picks on the same data."""

    models: Names = Field(
        tuple(PRESETS), min_length=2, max_length=100, description="Presets or formulas."
    )
    criterion: Literal["aic", "bic", "test"] = Field(
        "aic", description="`test` picks the smallest model that L² does not reject at 5%."
    )

    def _candidates(self) -> list[LogLinear]:
        interval = "default" if self.interval == "default" else "none"
        return [
            LogLinear(model=model, interval=interval, level=self.level) for model in self.models
        ]

    def needs(self, layout: Layout) -> Layout:
        seen = {candidate.sees(layout) for candidate in self._candidates()}
        if len(seen) > 1:
            raise InputError("models can be compared only if they use the same variables")
        return seen.pop()

    def _penalty(self, candidate: LogLinear, counts: Counts) -> Array:
        from scipy.special import chdtrc

        fit = candidate.fit(counts)
        parameters, df = degrees_of_freedom(fit)
        if self.criterion == "test":
            p_value = chdtrc(df, deviance(fit)) if df > 0 else np.ones(len(counts))
            return np.where(p_value > 0.05, parameters, 1000) - p_value
        each = 2 if self.criterion == "aic" else np.log(np.maximum(counts.n, 1))
        return each * parameters - 2 * fit.loglik

    def point(self, counts: Counts, names: Sequence[str]) -> Estimates:
        if not counts.is_simple_sample:
            raise InputError("these criteria do not allow for weights or clusters")
        candidates, result = self._candidates(), Estimates.empty(names, len(counts))
        penalties = np.array([self._penalty(candidate, counts) for candidate in candidates])
        # Of models that are equally good, such as 3c and 4, the first listed wins.
        picked = (penalties < penalties.min(axis=0) + 1e-5).argmax(axis=0)
        for place in np.unique(picked):
            tables = np.flatnonzero(picked == place)
            result.put(tables, candidates[place].estimate(counts[tables], names))
        result.choice[:] = picked + 1
        return result

    def _default_interval(self, counts: Counts, result: Estimates) -> None:
        """`point` has given the picked model's own."""

    def assumes(self, layout: Layout) -> str:
        return (
            f"One of the models {', '.join(self.models)} is true. The default interval ignores "
            "that the data picked it; the bootstrap picks again in each resample."
        )

    def notes(self, counts: Counts, result: Estimates) -> list[str]:
        return [
            f"The criterion `{self.criterion}` picked model {self.models[result.choice[0] - 1]}."
        ]
