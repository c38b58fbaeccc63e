"""Hung juries: a second rater who gives no verdict, more often in hard cases."""

from dataclasses import replace

import numpy as np
from pydantic import Field

from simjury.core.distributions import Joint
from simjury.core.errors import Infeasible
from simjury.core.options import Positive
from simjury.core.tables import TRUTH, Array, share
from simjury.core.world import World
from simjury.plugins.generator import Generator


class Hanging(Generator):
    hung: float = Field(0.0, ge=0, lt=1, description="The share of juries that give no verdict.")
    hung_ratio: Positive = Field(4.0, description="How many times as often hard cases hang.")

    def hard_cases(self, joint: Joint) -> Array:
        """The hard part of each cell: by default, cases that either rater would get wrong."""
        levels, (first, second) = (
            np.indices(joint.layout.shape, sparse=True),
            joint.layout.raters[:2],
        )
        return joint.probabilities * (
            (levels[first] != levels[TRUTH]) | (levels[second] != levels[TRUTH])
        )

    def world(self) -> World:
        world = super().world()
        if not self.hung:
            return world
        table = world.joint.probabilities
        weight = table + (self.hung_ratio - 1) * self.hard_cases(world.joint)
        if self.hung > (most := weight.sum() / max(self.hung_ratio, 1)):
            raise Infeasible("hung", self.hung, 0, most)
        jury = world.layout[world.layout.raters[1]].name
        return replace(world, withheld=(jury, share(weight * self.hung / weight.sum(), table)))
