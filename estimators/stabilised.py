"""The posterior mode under a weak prior, which keeps small samples off the boundary."""

from pydantic import Field
from simjury.estimators.loglinear import LogLinear

from simjury.api import Fit, Layout, Positive


class Stabilised(LogLinear):
    """A log-linear model with a few evenly spread pseudo-cases: less noise, for a fading bias.

    It maximises the log-likelihood plus k ∑_c mean_x log P(c, x), where k is `pseudo_cases`, c a
    class and x a cell of the complete table. That is the posterior mode under a Dirichlet prior.

    Source: Galindo Garre and Vermunt (2006), on avoiding boundary estimates by a posterior mode.
    """

    pseudo_cases: Positive = Field(1.5, description="Pseudo-cases added to each class.")

    def reported_fit(self, fit: Fit) -> Fit:
        return self.fit(fit.likelihood.counts, self.pseudo_cases)

    def assumes(self, layout: Layout) -> str:
        return (
            f"{super().assumes(layout)} {self.pseudo_cases:g} pseudo-cases in each class pull the "
            "estimates slightly towards one half; the default interval does not use them."
        )
