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
    independence,
    require_raters,
)


class RandomEffects(LatentEstimator):
    """Raters who are all swayed by one normal trait of each case."""

    loadings: Literal["all", "class", "rater"] = Field(
        "all", description="One loading for all, or one for each class, or for each rater."
    )
    nodes: int = Field(25, ge=5, le=201, description="Quadrature nodes.")

    def needs(self, layout: Layout) -> Layout:
        require_raters(layout, 2, "the random-effects model")
        return layout.select(layout.raters + layout.groups)

    def specify(self, layout: Layout) -> Model:
        leaning = Leaning(self.nodes, shared_by=self.loadings, probit=True)
        return Model(layout, independence(layout), leaning=leaning)

    def assumes(self, layout: Layout) -> str:
        return (
            "Given the truth, raters err together only because one normally distributed trait of "
            "each case sways them all, on the probit scale."
        )

    def notes(self, counts: Counts, result: Estimates) -> list[str]:
        notes = super().notes(counts, result)
        if result.ranges is None:
            loadings = result.fit.beta[0, -len(result.fit.engine.parametrisation.loadings) :]
            loadings = loadings if self.loadings == "rater" else abs(loadings)
            loadings = loadings if loadings.sum() > 0 else -loadings
            notes.append(f"Fitted loading: {', '.join(f'{value:.4f}' for value in loadings)}.")
        return notes
