"""Pick a log-linear model from the data, then report it as if it had been fixed beforehand."""

from collections.abc import Sequence
from typing import ClassVar, Literal, Self

import numpy as np
from pydantic import Field
from simjury.estimators.loglinear import PRESETS, LogLinear

from simjury.api import (
    MISSING,
    Array,
    Counts,
    Estimates,
    Estimator,
    InputError,
    Interval,
    Layout,
    Names,
    Scope,
    degrees_of_freedom,
    deviance,
)

_TEST_SIZE = 0.05
_REJECTED = 1000
"""A rejected model counts as having this many parameters, so it wins only if all are rejected."""
_TIE = 1e-5
"""Penalties this close are equal: the models differ only in their parametrisation."""


class ModelChoice(Estimator):
    """The log-linear model that AIC, BIC or the L² test picks on the same data.

    With k identified parameters, n cases and the log-likelihood l, it minimises AIC = 2k - 2l or
    BIC = k log n - 2l. The test takes the least k among models whose L² is not significant on χ².

    Sources: Akaike (1974); Schwarz (1978); their use here is Spencer's (2007, section V.D).
    """

    models: Names = Field(
        tuple(PRESETS), min_length=2, max_length=100, description="Presets or formulas."
    )
    criterion: Literal["aic", "bic", "test"] = Field(
        "aic", description="`test` picks the smallest model that L² does not reject at 5%."
    )
    groups: bool = Field(
        False,
        description="Add U*group to every model. Real data switch it on if one is a preset.",
    )

    gives_differences: ClassVar[bool] = True
    scope: ClassVar[Scope] = Scope.CLASSES

    def _candidates(self) -> list[LogLinear]:
        interval = "default" if self.interval == "default" else "none"
        options = {"groups": self.groups} if "groups" in self.model_fields_set else {}
        return [
            LogLinear(model=model, interval=interval, level=self.level, **options)
            for model in self.models
        ]

    def with_groups(self, layout: Layout) -> Self:
        if any(candidate.with_groups(layout).groups for candidate in self._candidates()):
            return self.but(groups=True)
        return self

    def needs(self, layout: Layout) -> Layout:
        seen = {candidate.sees(layout) for candidate in self._candidates()}
        if len(seen) > 1:
            raise InputError("models can be compared only if they use the same variables")
        return seen.pop()

    def _penalty(self, candidate: LogLinear, counts: Counts) -> Array:
        from scipy.special import chdtrc

        fit = candidate.fit(counts)
        # Each table has a design of its own, unless all are complete.
        is_complete = (
            counts.patterns[:, 1:] != MISSING
        ).all() and not counts.has_verified_cases.any()
        tables = range(1 if is_complete else len(counts))
        parameters, df = np.transpose([degrees_of_freedom(fit, table) for table in tables])
        if self.criterion == "test":
            p_value = np.where(df > 0, chdtrc(df, deviance(fit)), 1.0)
            return np.where(p_value > _TEST_SIZE, parameters, _REJECTED) - p_value
        per_parameter = 2 if self.criterion == "aic" else np.log(np.maximum(counts.n, 1))
        return per_parameter * parameters - 2 * fit.loglik

    def point(self, counts: Counts, names: Sequence[str]) -> Estimates:
        if not counts.is_simple_sample:
            raise InputError("these criteria do not allow for weights or clusters")
        candidates = self._candidates()
        penalties = np.array([self._penalty(candidate, counts) for candidate in candidates])
        # Of models that are equally good, such as 3c and 4, the first listed wins.
        picked = (penalties < penalties.min(axis=0) + _TIE).argmax(axis=0)
        result = Estimates.empty(names, len(counts))
        for place in np.unique(picked):
            tables = np.flatnonzero(picked == place)
            result.put(tables, candidates[place].estimate(counts[tables], names))
        result.choice[:] = picked + 1
        result.fail(np.isnan(penalties).any(axis=0), "the criterion cannot be computed")
        return result

    def default_interval(self, counts: Counts, result: Estimates) -> Interval:
        """`point` has given the picked model's own."""
        return Interval.of(result)

    def assumes(self, layout: Layout) -> str:
        by_group = ""
        if self.groups and layout.groups:
            by_group = f", with a prevalence that differs by {layout[layout.groups[0]].name}"
        return (
            f"One of the models {', '.join(self.models)} is true{by_group}. The default interval "
            "ignores that the data picked it; the bootstrap picks again in each resample."
        )

    def notes(self, counts: Counts, result: Estimates) -> list[str]:
        picked = self.models[result.choice[0] - 1]
        return [f"The criterion `{self.criterion}` picked model {picked}."]
