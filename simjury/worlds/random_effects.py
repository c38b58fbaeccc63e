"""Raters swayed by one normal trait of each case, as in Qu, Tan and Kutner (1996)."""

from dataclasses import replace

import numpy as np
from pydantic import Field

from simjury.core.tables import Array, Layout
from simjury.core.world import World
from simjury.latent.model import Leaning
from simjury.worlds.panel import Raters, independent


class RandomEffectsPanel(Raters):
    """A panel whose dependence comes from a probit random effect."""

    loading: float = Field(ge=0, le=5, description="The trait's effect on each rater's probit.")

    def within_class(self, rates: Array, layout: Layout) -> Array:
        from scipy.special import ndtr, ndtri

        # This scaling keeps each rater's overall rate, whatever the loading.
        intercepts = ndtri(rates) * np.hypot(1, self.loading)
        traits, weights = Leaning(201).quadrature
        tables = (independent(ndtr(intercepts + self.loading * trait)) for trait in traits)
        return np.asarray(
            sum(weight * table for weight, table in zip(weights, tables, strict=True))
        )

    def world(self) -> World:
        return replace(super().world(), difficulty_share=1.0)
