"""Spencer's equation (2): accuracy from the agreement of two raters."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np
from pydantic import Field

from simjury.api import (
    MISSING,
    Array,
    Counts,
    Estimates,
    Estimator,
    InputError,
    Joint,
    Layout,
    World,
    critical_value,
    design_effects,
    proportion_interval,
    truth,
)


def accuracy_from_agreement(agreement: Array | float, gamma: float = 0, delta: float = 0) -> Array:
    """The paper's f(ρ, γ, δ): the larger root of its identity (1), at most 1."""
    root = np.sqrt(np.maximum(2 * (agreement - gamma) - 1 + delta**2, 0))
    return np.minimum((1 - delta + root) / 2, 1)


class ClosedForm(Estimator):
    """The second rater's accuracy from two raters' agreement: an upper bound if δ, γ ≥ 0."""

    delta: float = Field(0.0, gt=-1, lt=1, description="First rater's accuracy minus the second's.")
    gamma: float = Field(0.0, ge=-0.5, lt=0.5, description="Agreement due to dependence.")

    exact: bool = Field(False, description="In experiments, measure by enumerating all outcomes.")

    upper_bound: ClassVar[bool] = True

    @property
    def assumed_delta(self) -> float:
        return self.delta

    def needs(self, layout: Layout) -> Layout:
        if len(layout.raters) != 2:
            raise InputError(
                f"the closed form takes exactly 2 raters, not {len(layout.raters)}; "
                "name two with the option `variables`"
            )
        return layout.select(layout.raters)

    def estimands(self, layout: Layout) -> list[str]:
        return [f"accuracy[{layout.names[1]}]", "agreement"]

    def assumes(self, layout: Layout) -> str:
        first, second = layout.names
        return (
            f"This is an upper bound, not a point estimate: it is {second}'s accuracy if {first} "
            f"is more accurate by δ = {self.delta:g} and their dependence is γ = {self.gamma:g}. "
            f"If either is larger, as is likely, {second}'s true accuracy is lower. The interval "
            "is for the bound."
        )

    @property
    def _possible(self) -> tuple[float, float]:
        """The least and most agreement that the assumed δ and γ allow."""
        return self.gamma + (1 - self.delta**2) / 2, min(1 + self.delta + self.gamma, 1)

    def _map(self, name: str, agreement: Array) -> Array:
        if name == "agreement":
            return agreement
        return accuracy_from_agreement(agreement, self.gamma, self.delta)

    @staticmethod
    def _agreement(counts: Counts) -> tuple[Array, Array]:
        """The rate of agreement, and the number of cases that both rated."""
        table, pairs = counts.table(), np.einsum("tab->t", counts.crosstab([1, 2]))
        cases = np.where(pairs > 0, np.einsum("tab->t", table), np.nan)
        return (table[:, 0, 0] + table[:, 1, 1]) / cases, pairs

    def point(self, counts: Counts, names: Sequence[str]) -> Estimates:
        result = Estimates.empty(names, len(counts))
        agreement, pairs = result.fit = self._agreement(counts)
        for column, name in enumerate(names):
            result.estimate[:, column] = self._map(name, agreement)
        result.fail(pairs <= 0, "no case has both ratings")
        return result

    def _default_interval(self, counts: Counts, result: Estimates) -> None:
        """An interval for the agreement, carried through equation (2), which never decreases."""
        agreement, pairs = result.fit
        if not counts.is_simple_sample:
            se = np.sqrt(agreement * (1 - agreement) / np.maximum(pairs, 1))[:, None]
            effects = design_effects(counts, lambda part, _: self._agreement(part)[0][:, None], se)
            pairs = pairs / effects[:, 0]
        critical = critical_value(self.level, counts)
        # Agreement that δ and γ rule out is treated as the nearest that they allow; the interval
        # would otherwise shrink to a point at the kinks of equation (2).
        for column, name in enumerate(result.names):
            centre = agreement if name == "agreement" else np.clip(agreement, *self._possible)
            lower, upper = (
                self._map(name, e) for e in proportion_interval(centre, pairs, critical)
            )
            result.values[1:, :, column] = (upper - lower) / (2 * critical), lower, upper

    def notes(self, counts: Counts, result: Estimates) -> list[str]:
        if self._possible[0] <= result.fit[0][0] <= self._possible[1]:
            return []
        return [
            "The raters' agreement is outside what the assumed δ and γ allow, so the bound is held "
            "at its limit. If they mostly disagree, check that their labels mean the same."
        ]

    def informed(self, world: World) -> Estimator:
        facts = world.dependence()
        return self.model_copy(update={"delta": facts["delta"], "gamma": facts["gamma"]})

    def outcomes(self, world: World) -> tuple[Counts, Array] | None:
        if not self.exact:
            return None
        from scipy.stats import binom

        patterns = world.observed[0]
        if world.clusters or (patterns[:, 1:] == MISSING).any() or world.n > 10**9:
            raise InputError("exact measures need complete ratings, no clusters and n up to 10^9")
        agreements = binom(world.n, min(truth(world.joint, ["agreement"])["agreement"], 1))
        agreeing = np.arange(max(agreements.ppf(1e-15), 0), agreements.isf(1e-15) + 1)
        cells = np.array([[MISSING, 0, 0], [MISSING, 0, 1]], np.int16)
        tables = np.column_stack([agreeing, world.n - agreeing])
        return Counts(world.layout, cells, tables), agreements.pmf(agreeing)

    def nearest(self, joint: Joint) -> Joint | None:
        prevalence, second = truth(joint, ["prevalence", self.estimands(joint.layout)[0]]).values()
        first = second + self.delta
        right = np.outer([1 - first, first], [1 - second, second])
        right += self.gamma / 2 * np.array([[1, -1], [-1, 1]])
        if right.min() < -1e-12:
            return None
        table = np.array([(1 - prevalence) * right[::-1, ::-1], prevalence * right])
        return Joint(joint.layout, np.maximum(table, 0))
