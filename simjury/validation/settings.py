"""What a user tells `validate`, beside the data and the estimator."""

from typing import Self

from pydantic import Field

from simjury.bounds.limits import Plausible
from simjury.core.crowd import crowd_of_table
from simjury.core.errors import InputError
from simjury.core.options import Proportion
from simjury.core.tables import Counts

FEWEST_REPLICATIONS = 50
FEWEST_OF_A_CROWD = 5
_SIMULATED_RATINGS = 2_000_000
"""In all of a crowd's samples together."""


class Settings(Plausible):
    tolerance: Proportion = 0.05
    max_delta: float = Field(0.2, ge=0, lt=1)
    gaps_by_design: bool = False
    not_copies: bool = False
    replications: int = Field(200, ge=FEWEST_OF_A_CROWD, le=100_000)
    seed: int = Field(1, ge=0)

    def for_data(self, counts: Counts, is_model_free: bool, has_estimates: bool) -> Self:
        """With as many replications as these data can afford, unless the user has said."""
        if not counts.layout.is_binary_panel:
            affordable = round(_SIMULATED_RATINGS / crowd_of_table(counts).workloads[1:].sum())
            # With no estimate to judge, samples decide nothing, and each fit wanders for long.
            wanted = min(affordable, FEWEST_REPLICATIONS) if has_estimates else 0
            replications = max(wanted, FEWEST_OF_A_CROWD)
            return self.by_default(replications=replications)
        if self.replications < FEWEST_REPLICATIONS:
            raise InputError(f"replications must be at least {FEWEST_REPLICATIONS} for these data")
        # The samples of `verified` are slow, and only check an interval that decides by itself.
        return self.by_default(replications=FEWEST_REPLICATIONS) if is_model_free else self

    def by_default(self, **values: float) -> Self:
        """With these values, except where the user stated another."""
        return self.but(**{k: v for k, v in values.items() if k not in self.model_fields_set})
