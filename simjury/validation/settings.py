"""What a user tells `validate`, beside the data and the estimator."""

from typing import Self

from pydantic import Field

from simjury.bounds.limits import Plausible
from simjury.core.crowd import crowd_of_table
from simjury.core.errors import InputError
from simjury.core.options import Proportion
from simjury.core.tables import Counts

USUAL_REPLICATIONS = 200
FEWEST_REPLICATIONS = 50
FEWEST_OF_A_CROWD = 5
_SIMULATED_RATINGS = 600_000
"""In all of a crowd's samples together."""


class Settings(Plausible):
    tolerance: Proportion = 0.05
    max_delta: float = Field(0.2, ge=0, lt=1)
    gaps_by_design: bool = False
    not_copies: bool = False
    replications: int = Field(USUAL_REPLICATIONS, ge=FEWEST_OF_A_CROWD, le=100_000)
    seed: int = Field(1, ge=0)

    def for_data(self, counts: Counts, is_model_free: bool) -> Self:
        """With as many replications as these data can afford, unless the user has said."""
        # The samples of `verified` are slow, and only check an interval that decides by itself.
        most = FEWEST_REPLICATIONS if is_model_free else USUAL_REPLICATIONS
        if not counts.layout.is_binary_panel:
            ratings = crowd_of_table(counts).workloads[1:].sum()
            most = min(most, max(round(_SIMULATED_RATINGS / ratings), FEWEST_OF_A_CROWD))
        elif self.replications < FEWEST_REPLICATIONS:
            raise InputError(f"replications must be at least {FEWEST_REPLICATIONS} for a panel")
        return self.by_default(replications=most)

    def by_default(self, **values: float) -> Self:
        """With these values, except where the user stated another."""
        return self.but(**{k: v for k, v in values.items() if k not in self.model_fields_set})
