"""Judge and jury, with optional evidence ratings and groups."""

from dataclasses import replace
from functools import cached_property

import numpy as np
from pydantic import Field

from simjury.core.distributions import Distribution, Joint
from simjury.core.errors import Infeasible
from simjury.core.options import Positive, Probability
from simjury.core.tables import Array, Layout, Variable
from simjury.core.world import World
from simjury.worlds.courtroom import Courtroom
from simjury.worlds.pairs import SLACK, as_ratings
from simjury.worlds.population import Population

_STRENGTHS = ("weak", "medium", "strong")
# Log odds of each evidence rating, near those in model 3b's fit to the NCSC table.
_RESTING = np.array([-0.8, 0.7, -0.8])
_TOWARDS_TRUTH, _TOWARDS_OWN_VERDICT = 1.6, 1.8


class Trial(Courtroom, Population):
    """A judge and a jury, with set accuracy, error balance and dependence."""

    jury_accuracy: Probability = Field(description="The chance that the jury is right.")
    delta: float = Field(0.0, description="The judge's accuracy minus the jury's.")
    jury_error_gap: float = Field(0.0, description="The jury's type I minus its type II error.")
    judge_error_gap: float = Field(0.0, description="The same for the judge.")
    difficulty_share: Probability = Field(
        0.0, description="The share of that dependence which is shared difficulty, not within-case."
    )
    group_error_ratio: Positive = Field(
        1.0, description="Last group's error rates over the first's."
    )
    evidence: bool = Field(False, description="Whether each also rates the evidence.")
    evidence_strength: float = Field(1.0, ge=0, le=10, description="How well it tracks the truth.")
    hard_case_evidence: float = Field(
        1.0, ge=-1, le=1, description="In hard cases: 1 as elsewhere, 0 no guide, -1 misleading."
    )

    def _error_rates(self, error: float, option: str, strata: Array) -> Array:
        """A rater's chance of being wrong, by truth and group."""
        gap, (innocent, guilty) = getattr(self, option), strata.sum(axis=1)
        low = max(-error / guilty, (error - 1) / innocent)
        high = min((1 - error) / guilty, error / innocent)
        if not low - SLACK <= gap <= high + SLACK:
            raise Infeasible(option, gap, low, high)
        overall = np.array([[error + guilty * gap], [error - innocent * gap]])

        def by_group(ratio: float) -> Array:
            scale = ratio ** np.linspace(0, 1, strata.shape[1])
            return overall * scale * (strata.sum(axis=1) / (strata @ scale))[:, None]

        rates = by_group(self.group_error_ratio)
        if rates.max() > 1 + SLACK:
            possible = [r for r in np.geomspace(1e-3, 1e3, 2001) if by_group(r).max() <= 1 + SLACK]
            raise Infeasible("group_error_ratio", self.group_error_ratio, possible[0], possible[-1])
        return np.clip(rates, 0, 1)

    @cached_property
    def _verdicts(self) -> Array:
        """P(hard, truth, group, judge's verdict, jury's verdict)."""
        strata, jury_error = self.strata(), 1 - self.jury_accuracy
        if not -self.jury_accuracy - SLACK <= self.delta <= jury_error + SLACK:
            raise Infeasible("delta", self.delta, -self.jury_accuracy, jury_error)
        judge = 1 - self._error_rates(jury_error - self.delta, "judge_error_gap", strata)
        jury = 1 - self._error_rates(jury_error, "jury_error_gap", strata)
        right = self.being_right(strata, judge, jury)
        # Each case has a type, drawn from `right`, that says whom it tends to mislead; it is hard
        # if it misleads anyone. The outcome follows the type with this chance and is otherwise
        # drawn afresh, which makes exactly `difficulty_share` of the covariance lie between types.
        follows, easy_type = np.sqrt(self.difficulty_share), right[..., 1:, 1:]
        easy = easy_type * ((1 - follows) * right + follows * np.array([[0, 0], [0, 1]]))
        by_kind = [as_ratings(part) for part in (easy, np.maximum(right - easy, 0))]
        return np.array(by_kind) * strata[..., None, None]

    @cached_property
    def _by_difficulty(self) -> tuple[Layout, Array]:
        variables, table = [Variable("judge"), Variable("jury")], self._verdicts
        if self.evidence:
            variables += [Variable(f"{v.name}_evidence", "evidence", _STRENGTHS) for v in variables]
            hard, guilty, verdict, strength = np.indices((2, 2, 2, 3))
            pull = (
                _TOWARDS_TRUTH * self.evidence_strength * np.where(hard, self.hard_case_evidence, 1)
            )
            slope = pull * (guilty - 0.5) + _TOWARDS_OWN_VERDICT * (verdict - 0.5)
            odds = np.exp(_RESTING + (strength - 1) * slope)
            ratings = odds / odds.sum(axis=-1, keepdims=True)
            table = np.einsum("hugab,huac,hubd->hugabcd", table, ratings, ratings)
        layout = Layout((*variables, *self.group_variables()))
        return layout, np.moveaxis(table, 2, -1).reshape(2, *layout.shape)

    def joint(self) -> Joint:
        layout, table = self._by_difficulty
        return Joint(layout, table.sum(axis=0))

    def hard_cases(self, joint: Distribution) -> Array:
        return self._by_difficulty[1][1]

    def world(self) -> World:
        return replace(super().world(), difficulty_share=self.difficulty_share)
