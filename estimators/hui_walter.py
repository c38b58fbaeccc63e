"""Hui and Walter (1980): groups that differ in prevalence but not in error rates."""

from itertools import combinations
from typing import ClassVar

from pydantic import Field

from simjury.api import (
    InputError,
    LatentEstimator,
    Layout,
    Model,
    OddsRatio,
    Scope,
    fixed_dependence,
    independence,
    require_raters,
)


class HuiWalter(LatentEstimator):
    """Two or more raters in groups of different prevalence.

    In group g, whose prevalence is π_g, ratings r have the probability

        P(r | g) = π_g ∏_j P(r_j | U = 1) + (1 - π_g) ∏_j P(r_j | U = 0).

    Error rates are the same in every group, so two raters in two groups give six equations for
    six unknowns. `odds_ratio` adds a fixed log-linear term for each pair of raters.

    Source: Hui and Walter (1980), "Estimating the error rates of diagnostic tests".
    """

    odds_ratio: OddsRatio = Field(
        1.0, description="The assumed odds ratio of each pair, given the truth and other raters."
    )

    scope: ClassVar[Scope] = Scope.CLASSES

    def needs(self, layout: Layout) -> Layout:
        require_raters(layout, 2, "Hui-Walter")
        if not layout.groups:
            raise InputError("Hui-Walter needs two or more groups of different prevalence")
        seen = layout.select(layout.raters + layout.groups)
        if self.odds_ratio != 1 and not seen.is_binary_panel:
            raise InputError("a fixed odds_ratio takes two classes, with no abstentions or scales")
        return seen

    def specify(self, layout: Layout) -> Model:
        offsets = fixed_dependence(list(combinations(layout.raters, 2)), self.odds_ratio)
        return Model(layout, independence(layout), offsets=offsets)

    def assumes(self, layout: Layout) -> str:
        if self.odds_ratio == 1:
            dependence = "err independently"
        else:
            dependence = f"have an odds ratio of {self.odds_ratio:g}"
        return (
            f"Given the truth, the raters {dependence}. Each has the same error rates in every "
            "group, and the groups differ in prevalence."
        )
