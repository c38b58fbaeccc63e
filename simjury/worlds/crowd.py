"""Many raters, of whom each case gets a few."""

from dataclasses import replace
from typing import ClassVar, Self

import numpy as np
from pydantic import Field, model_validator

from simjury.core.assignments import ByWorkload, capped
from simjury.core.crowd import MAX_RATERS, check_crowd_size
from simjury.core.crowd_distributions import NO_BLOC, CrowdModel
from simjury.core.errors import Impossible
from simjury.core.options import OddsRatio, Probability, Proportion
from simjury.core.tables import Array, Layout, Mask, Variable
from simjury.plugins.generator import OF_PANELS
from simjury.worlds.hard_cases import USUAL_HARDNESS, USUAL_SHARE, with_hard_cases, with_odds_ratio
from simjury.worlds.population import AnyClasses
from simjury.worlds.raters import ABSTAIN

_USUAL_RATERS_PER_CASE = 5
_FURTHEST_LOGIT = 80.0
_TRAITS = ("workload", "skill", "class", "habit", "role")
"""Each has random numbers of its own, so that one option does not reshuffle the others' effects."""


class CrowdOfRaters(AnyClasses):
    """A crowd: raters of unequal skill and workload, with spammers, blocs and hard cases."""

    raters: int = Field(100, ge=2, le=MAX_RATERS, description="They are named w1, w2 and so on.")
    raters_per_case: float | None = Field(  # type: ignore[assignment]
        None, ge=1, description="On average; 5 by default. They are picked by workload."
    )
    workload_spread: float = Field(1.0, ge=0, le=5, description="The s.d. of log workloads.")
    skill: Proportion = Field(0.75, description="The share of labels that are right, spam apart.")
    skill_spread: float = Field(0.7, ge=0, le=5, description="Its s.d. over raters, as a logit.")
    class_spread: float = Field(0.4, ge=0, le=5, description="Its s.d. over a rater's classes.")
    spammers: float = Field(0.0, ge=0, lt=1, description="The share of raters who ignore the case.")
    blocs: int = Field(0, ge=0, description="Sets of raters who err together.")
    bloc_share: float = Field(0.3, gt=0, le=1, description="The share of raters in any bloc.")
    loyalty: Probability = Field(0.8, description="The chance that a member follows the bloc.")
    hard_cases: float | None = Field(
        None, ge=0, lt=1, description="The share of cases with ten times the odds of an error."
    )
    odds_ratio: OddsRatio | None = Field(
        None, description="Of two raters' being right: hard cases are made just so hard."
    )
    abstention: float = Field(0.0, ge=0, lt=1, description="The share of ratings with no class.")
    repeats: Probability = Field(0.0, description="The chance that a rater rates a case twice.")
    rater_seed: int = Field(0, ge=0, description="Fixes the raters; another gives other ones.")

    never_takes: ClassVar[tuple[str, ...]] = OF_PANELS

    def _check_options(self) -> None:
        if self.prevalence or self.groups or self.classes is not None:
            super()._check_options()

    def _shares(self) -> Array:
        is_stated = self.prevalence or self.groups or self.classes is not None
        return super()._shares() if is_stated else np.full((2, 1), 0.5)

    @model_validator(mode="after")
    def _blocs_are_asked_for(self) -> Self:
        if "blocs" not in self.model_fields_set and {"bloc_share", "loyalty"} & self.given().keys():
            raise ValueError("bloc_share and loyalty need blocs")
        return self

    def _random(self, trait: str) -> np.random.Generator:
        return np.random.default_rng([self.rater_seed, _TRAITS.index(trait)])

    def _layout(self) -> Layout:
        levels = (*self.labels, ABSTAIN) if self.abstention else self.labels
        raters = (Variable(f"w{number + 1}", levels=levels) for number in range(self.raters))
        return Layout((*raters, *self.group_variables()), self.labels, is_crowd=True)

    def _chances(self) -> Array:
        """That each rater sees a case."""
        per_case = self.raters_per_case or min(_USUAL_RATERS_PER_CASE, self.raters)
        if per_case > self.raters:
            raise Impossible(f"raters_per_case is more than the {self.raters:,} raters")
        spread = self._random("workload").normal(0, self.workload_spread, self.raters)
        return capped(np.exp(spread), per_case)

    def _roles(self) -> tuple[Mask, Array]:
        """Which raters spam, and each one's bloc."""
        rank = self._random("role").permutation(self.raters)
        spammers = min(round(self.spammers * self.raters), self.raters - 1)
        members = round(self.bloc_share * self.raters) if self.blocs else 0
        if spammers + members > self.raters:
            raise Impossible("spammers and bloc_share add up to more than 1")
        if members < 2 * self.blocs:
            raise Impossible(f"{members:,} raters cannot make {self.blocs:,} blocs of two or more")
        blocs = np.where(rank >= self.raters - members, rank % max(self.blocs, 1), NO_BLOC)
        return rank < spammers, blocs

    def _right(self, weights: Array) -> Array:
        """(raters, classes): the chance of being right, whose weighted mean is `skill`."""
        from scipy.optimize import brentq
        from scipy.special import expit

        logits = self._random("class").normal(0, self.class_spread, weights.shape)
        logits += self._random("skill").normal(0, self.skill_spread, (self.raters, 1))

        def excess(shift: float) -> float:
            return float(np.average(expit(logits + shift), weights=weights)) - self.skill

        return expit(logits + brentq(excess, -_FURTHEST_LOGIT, _FURTHEST_LOGIT, xtol=1e-13))

    def _confusions(self, right: Array, is_spammer: Mask) -> Array:
        """(raters, levels, classes). A rater's errors, or all of its spam, favour some labels."""
        habits = np.exp(self._random("habit").normal(0, self.class_spread, right.shape))
        habits /= habits.sum(axis=1, keepdims=True)
        tables = habits[:, :, None] * (1 - np.eye(len(self.labels)))
        tables *= (1 - right)[:, None] / tables.sum(axis=1, keepdims=True)
        tables += np.eye(len(self.labels)) * right[:, None]
        tables[is_spammer] = habits[is_spammer, :, None]
        if not self.abstention:
            return tables
        abstaining = np.full_like(tables[:, :1], self.abstention)
        return np.concatenate([tables * (1 - self.abstention), abstaining], axis=1)

    def joint(self) -> CrowdModel:
        check_crowd_size(self.raters, 0, len(self.labels))
        layout, strata, chances = self._layout(), self.strata(), self._chances()
        shares = strata.sum(axis=1)
        is_spammer, blocs = self._roles()

        right = self._right(np.outer(chances * ~is_spammer, shares))
        rates = [np.ones_like(shares), *self._confusions(right, is_spammer)]
        if self.groups:
            rates.append(strata.T / shares)
        assignment = ByWorkload(layout, chances, self.repeats)
        model = CrowdModel(layout, np.diag(shares), np.vstack(rates), assignment)

        others = (1, len(layout.groups))  # the axes before and after the raters'
        if self.blocs:
            by_axis = np.pad(blocs, others, constant_values=NO_BLOC)
            model = replace(model, blocs=by_axis, loyalty=self.loyalty)
        swayed = np.pad(~is_spammer, others)
        if self.odds_ratio is not None:
            hard = USUAL_SHARE if self.hard_cases is None else self.hard_cases
            return with_odds_ratio(model, swayed, hard, self.odds_ratio)
        if self.hard_cases:
            return with_hard_cases(model, swayed, self.hard_cases, USUAL_HARDNESS)
        return model
