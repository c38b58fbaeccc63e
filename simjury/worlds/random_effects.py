"""A panel whose raters are all swayed by one normal trait of each case."""

from dataclasses import replace

import numpy as np
from pydantic import Field

from simjury.core.distributions import Factor
from simjury.core.tables import Array, Layout
from simjury.core.world import World
from simjury.worlds.by_class import Loading, Loadings, check_classes, in_class
from simjury.worlds.panel import Raters
from simjury.worlds.traits import swayed


class RandomEffectsPanel(Raters):
    """A panel whose dependence comes from a probit random effect."""

    loading: Loading | Loadings = Field(
        description="The trait's effect on the probits; or a `negative` and a `positive` one."
    )

    def within_class(self, truth: int, rates: Array, layout: Layout) -> tuple[Array, list[Factor]]:
        check_classes([self.loading], layout)
        return swayed(rates, np.full(len(rates), in_class(self.loading, truth)))

    def world(self) -> World:
        return replace(super().world(), difficulty_share=1.0)
