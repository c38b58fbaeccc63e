"""What worlds of a judge and a jury share: their dependence, and juries that give no verdict."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
from pydantic import Field

from simjury.core.distributions import Distribution
from simjury.core.errors import Impossible, Infeasible, InputError
from simjury.core.options import OddsRatio, Positive
from simjury.core.tables import TRUTH, Array, share
from simjury.core.world import World
from simjury.plugins.generator import Generator
from simjury.worlds.by_class import OddsRatios, in_class
from simjury.worlds.pairs import association_for, pair_table, yules_q


class Courtroom(Generator):
    gamma: float | None = Field(None, description="The first two raters' γ: excess agreement.")
    odds_ratio: OddsRatio | OddsRatios | None = Field(
        None,
        description="Or their odds ratio given the truth; or a `negative` and a `positive` one.",
    )
    hung: float = Field(0.0, ge=0, lt=1, description="The share of juries that give no verdict.")
    hung_ratio: Positive = Field(4.0, description="How many times as often hard cases hang.")

    @property
    def sets_dependence(self) -> bool:
        return self.gamma is not None or self.odds_ratio is not None

    def being_right(self, strata: Array, first: Array, second: Array) -> Array:
        """The two raters' chances of being right, joined with the dependence that is asked for.

        The arguments are shaped (truth, ...), and the result (truth, ..., 2, 2).
        """
        if self.gamma is None:
            ratios = [in_class(self.odds_ratio or 1.0, truth) for truth in (0, 1)]
            return np.array([pair_table(first[k], second[k], yules_q(ratios[k])) for k in (0, 1)])
        if self.odds_ratio is not None:
            raise InputError("give gamma or odds_ratio, not both")
        return pair_table(first, second, association_for(self.gamma, strata, first, second))

    def hard_cases(self, joint: Distribution) -> Array:
        """The hard part of each cell: by default, cases that either rater would get wrong."""
        levels = np.indices(joint.layout.shape, sparse=True)
        first, second = (levels[rater] != levels[TRUTH] for rater in joint.layout.raters[:2])
        return joint.probabilities * (first | second)

    def _with_hung_juries(self, world: World) -> World:
        table = world.joint.probabilities
        weight = table + (self.hung_ratio - 1) * self.hard_cases(world.joint)
        if self.hung > (most := weight.sum() / max(self.hung_ratio, 1)):
            raise Infeasible("hung", self.hung, 0, most)
        jury = world.layout[world.layout.raters[1]].name
        if jury in self.observe or self.raters_per_case:
            raise InputError(f"hung cannot be combined with a rule for observing {jury}")
        return replace(world, withheld=(jury, share(weight * self.hung / weight.sum(), table)))

    def world(self) -> World:
        world = super().world()
        if world.layout.is_crowd:
            return world
        if self.hung:
            world = self._with_hung_juries(world)
        # Dependence also decides which cases are hard, and so moves the evidence and who hangs.
        is_more_than_a_pair = bool(
            self.hung or len(world.layout.raters + world.layout.evidence) > 2
        )
        if self.sets_dependence and self.odds_ratio != 1 and is_more_than_a_pair:
            with suppress(Impossible):
                world = replace(world, independent=self.but(gamma=None, odds_ratio=1.0).world())
        return world
