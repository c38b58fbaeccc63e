"""The probit random-effects model of Qu, Tan and Kutner (1996)."""

from typing import Literal

from pydantic import Field

from simjury.api import (
    Counts,
    Estimates,
    LatentEstimator,
    Layout,
    Leaning,
    Model,
    fit_of,
    independence,
    nodes_needed,
    require_raters,
)


class RandomEffects(LatentEstimator):
    """Raters who are all swayed by one normal trait of each case.

    Given the truth u and a standard normal trait T, raters are independent, with

        P(r_j = 1 | u, T) = Φ(a_ju + b T).

    The loading b is shared as `loadings` says, and is at most 5 in size: a correlation of 0.96.
    T is integrated out over enough points to be accurate that far.

    Source: Qu, Tan and Kutner (1996).
    """

    loadings: Literal["all", "class", "rater"] = Field(
        "class", description="One loading for each class, or for each rater, or one for all."
    )
    nodes: int = Field(25, ge=5, le=201, description="The fewest quadrature nodes to use.")

    def needs(self, layout: Layout) -> Layout:
        require_raters(layout, 2, "the random-effects model")
        return layout.select(layout.raters + layout.groups)

    def specify(self, layout: Layout) -> Model:
        nodes = max(self.nodes, nodes_needed(len(layout.raters)))
        leaning = Leaning(nodes, shared_by=self.loadings, probit=True)
        return Model(layout, independence(layout), leaning=leaning)

    def assumes(self, layout: Layout) -> str:
        return (
            "Given the truth, raters err together only because one normally distributed trait of "
            "each case sways them all, on the probit scale, with a correlation of at most 0.96."
        )

    def notes(self, counts: Counts, result: Estimates) -> list[str]:
        notes = super().notes(counts, result)
        if result.ranges is not None:
            return notes
        loadings = fit_of(result).loadings[0]
        # The trait is symmetric, so the data do not fix the sign of a class's loadings.
        if self.loadings != "rater":
            loadings = abs(loadings)
        elif loadings.sum() <= 0:
            loadings = -loadings
        shown = [f"{value:.4f}" for value in loadings]
        if self.loadings == "class":
            shown = [f"{shown[0]} among negatives", f"{shown[1]} among positives"]
        return [*notes, f"Fitted loading: {', '.join(shown)}."]
