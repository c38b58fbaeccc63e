"""What a user tells `validate`, beside the data and the estimator."""

from typing import Self

from pydantic import Field

from simjury.bounds.limits import Plausible
from simjury.core.options import Proportion

FEWEST_REPLICATIONS = 50


class Settings(Plausible):
    tolerance: Proportion = 0.05
    max_delta: float = Field(0.2, ge=0, lt=1)
    gaps_by_design: bool = False
    not_copies: bool = False
    replications: int = Field(200, ge=FEWEST_REPLICATIONS, le=100_000)
    seed: int = Field(1, ge=0)

    def by_default(self, **values: float) -> Self:
        """With these values, except where the user stated another."""
        return self.but(**{k: v for k, v in values.items() if k not in self.model_fields_set})
