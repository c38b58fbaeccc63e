"""Spencer's equation (2): accuracy from the agreement of two raters."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from pydantic import Field

from simjury.api import (
    MISSING,
    Array,
    Assumption,
    Counts,
    Distribution,
    Estimates,
    Estimator,
    InputError,
    Interval,
    Joint,
    Layout,
    Sensitivity,
    World,
    critical_value,
    design_effects,
    proportion_interval,
    truth,
)

_DELTAS = Assumption("delta", "δ", (-0.1, 0.0, 0.05, 0.1, 0.2))
_GAMMAS = Assumption("gamma", "γ", (-0.05, 0.0, 0.02, 0.05, 0.1))
_NEGLIGIBLE = 1e-15
"""Exact measures leave out each tail of outcomes that is less likely than this."""
_MOST_EXACT_CASES = 10**9
_ROUNDING = 1e-12


class _Agreement(NamedTuple):
    """Each is shaped (tables,)."""

    rate: Array
    pairs: Array
    """The cases that both rated."""


def _agreement(counts: Counts) -> _Agreement:
    table = counts.table()
    pairs = np.einsum("tab->t", counts.crosstab([1, 2]))
    cases = np.where(pairs > 0, np.einsum("tab->t", table), np.nan)
    return _Agreement((table[:, 0, 0] + table[:, 1, 1]) / cases, pairs)


def _effective_pairs(counts: Counts, found: _Agreement) -> Array:
    """The size of a simple sample that would measure agreement as well."""
    if counts.is_simple_sample:
        return found.pairs

    def refit(resamples: Counts, _: Array) -> Array:
        return _agreement(resamples).rate[:, None]

    simple_se = np.sqrt(found.rate * (1 - found.rate) / np.maximum(found.pairs, 1))
    return found.pairs / design_effects(counts, refit, simple_se[:, None])[:, 0]


def accuracy_from_agreement(agreement: Array | float, gamma: float = 0, delta: float = 0) -> Array:
    """The paper's f(ρ, γ, δ): the larger root of its identity (1), at most 1."""
    root = np.sqrt(np.maximum(2 * (agreement - gamma) - 1 + delta**2, 0))
    return np.minimum((1 - delta + root) / 2, 1)


class ClosedForm(Estimator):
    """The second rater's accuracy from two raters' agreement: an upper bound if δ, γ ≥ 0.

    Two raters agree when both are right or both are wrong. If the second's accuracy is p, the
    first's is p + δ, and γ is twice the covariance of their being right, they agree at the rate

        ρ = p (p + δ) + (1 - p) (1 - p - δ) + γ,  so that  p = (1 - δ + √(2 (ρ - γ) - 1 + δ²)) / 2.

    Source: Spencer (2007), "Estimating the accuracy of jury verdicts", equations (1) and (2).
    """

    delta: float = Field(0.0, gt=-1, lt=1, description="First rater's accuracy minus the second's.")
    gamma: float = Field(0.0, ge=-0.5, lt=0.5, description="Agreement due to dependence.")

    exact: bool = Field(False, description="In experiments, measure by enumerating all outcomes.")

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
        return [*self.upper_bounds(layout), "agreement"]

    def upper_bounds(self, layout: Layout) -> list[str]:
        return [f"accuracy[{layout.names[1]}]"]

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
        least = self.gamma + (1 - self.delta**2) / 2
        most = min(1 + self.delta + self.gamma, 1)
        return least, most

    def _map(self, name: str, agreement: Array) -> Array:
        if name == "agreement":
            return agreement
        return accuracy_from_agreement(agreement, self.gamma, self.delta)

    def point(self, counts: Counts, names: Sequence[str]) -> Estimates:
        found = _agreement(counts)
        result = Estimates.empty(names, len(counts))
        result.fit = found
        for column, name in enumerate(names):
            result.estimate[:, column] = self._map(name, found.rate)
        result.fail(found.pairs <= 0, "no case has both ratings")
        return result

    def default_interval(self, counts: Counts, result: Estimates) -> Interval:
        """An interval for the agreement, carried through equation (2), which never decreases."""
        found: _Agreement = result.fit
        pairs = _effective_pairs(counts, found)
        critical = critical_value(self.level, counts)
        se, lower, upper = Interval.of(result)  # filled in place: a batch can be very large
        for column, name in enumerate(result.names):
            # Agreement that δ and γ rule out is treated as the nearest that they allow; the
            # interval would otherwise shrink to a point at the kinks of equation (2).
            centre = found.rate if name == "agreement" else np.clip(found.rate, *self._possible)
            least, most = proportion_interval(centre, pairs, critical)
            lower[:, column] = self._map(name, least)
            upper[:, column] = self._map(name, most)
            se[:, column] = (upper[:, column] - lower[:, column]) / (2 * critical)
        return Interval(se, lower, upper)

    def notes(self, counts: Counts, result: Estimates) -> list[str]:
        found: _Agreement = result.fit
        least, most = self._possible
        notes = []
        if not least <= found.rate[0] <= most:
            notes.append(
                "The raters' agreement is outside what the assumed δ and γ allow, so the bound is "
                "held at its limit. If they mostly disagree, check that their labels mean the same."
            )
        if counts.has_verified_cases[0]:
            notes.append("This estimator does not use the cases of known truth; latent-class does.")
        return notes

    def sensitivity(self, counts: Counts, result: Estimates) -> Sensitivity | None:
        """The bound at other values of δ and γ, as in the paper's Table 2."""
        if result.names == ["agreement"]:
            return None
        found: _Agreement = result.fit
        bounds = [
            [accuracy_from_agreement(found.rate[0], gamma, delta) for gamma in _GAMMAS.values]
            for delta in _DELTAS.values
        ]
        caption = (
            "The accuracy if the first rater is more accurate by δ, and dependence adds γ to "
            "agreement."
        )
        return Sensitivity("accuracy", _DELTAS, _GAMMAS, np.array(bounds), caption)

    def informed(self, world: World) -> Estimator:
        facts = world.dependence()
        return self.model_copy(update={"delta": facts["delta"], "gamma": facts["gamma"]})

    def outcomes(self, world: World) -> tuple[Counts, Array] | None:
        if not self.exact:
            return None
        from scipy.stats import binom

        patterns = world.observed[0]
        if (
            world.observation.clusters
            or (patterns[:, 1:] == MISSING).any()
            or world.n > _MOST_EXACT_CASES
        ):
            raise InputError("exact measures need complete ratings, no clusters and n up to 10^9")
        rate = truth(world.joint, ["agreement"])["agreement"]
        agreements = binom(world.n, min(rate, 1))
        fewest = max(agreements.ppf(_NEGLIGIBLE), 0)
        agreeing = np.arange(fewest, agreements.isf(_NEGLIGIBLE) + 1)
        # Only the number of agreements matters, so one cell stands for each kind of case.
        cells = np.array([[MISSING, 0, 0], [MISSING, 0, 1]], np.int16)
        tables = np.column_stack([agreeing, world.n - agreeing])
        return Counts(world.layout, cells, tables), agreements.pmf(agreeing)

    def nearest(self, joint: Distribution) -> Joint | None:
        (accuracy,) = self.upper_bounds(joint.layout)
        prevalence, second = truth(joint, ["prevalence", accuracy]).values()
        first = second + self.delta
        right = np.outer([1 - first, first], [1 - second, second])
        right += self.gamma / 2 * np.array([[1, -1], [-1, 1]])
        if right.min() < -_ROUNDING:
            return None
        table = np.array([(1 - prevalence) * right[::-1, ::-1], prevalence * right])
        return Joint(joint.layout, np.maximum(table, 0))
