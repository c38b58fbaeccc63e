"""A claim about an estimand, which `validate` tests and `plan` sizes a study for."""

import re
from dataclasses import dataclass
from typing import Any

from simjury.core.errors import InputError
from simjury.core.estimands import estimands_of
from simjury.core.tables import Array, Layout
from simjury.plugins.estimator import Estimator
from simjury.plugins.latent_estimator import LatentEstimator


@dataclass(frozen=True)
class Claim:
    """That an estimand, or the difference of two, lies above or below a number."""

    text: str
    estimand: str
    side: int
    threshold: float

    @classmethod
    def parse(cls, text: str, estimator: Estimator, layout: Layout) -> "Claim":
        found = re.fullmatch(r"\s*([^\[\]<>]+(?:\[.*?\])?)\s*([<>])\s*(\S.*?)\s*", text)
        if not found:
            example = "type_i_error[jury] > type_ii_error[jury]"
            raise InputError(f"write a claim as {example!r} or as 'prevalence < 0.8', not {text!r}")
        name, sign, other = (part.strip() for part in found.groups())
        seen, is_number = estimator.sees(layout), re.fullmatch(r"-?\d*\.?\d+", other)
        for part in [name] if is_number else [name, other]:
            estimands_of(seen)[part]  # an unknown name raises, with a suggestion
        name = name if is_number else f"{name} - {other}"
        if name not in estimator.estimands(seen) and not isinstance(estimator, LatentEstimator):
            raise InputError(f"this estimator gives no interval for {name}; use a model")
        return cls(text.strip(), name, 1 if sign == ">" else -1, float(other) if is_number else 0.0)

    def margin(self, value: Any) -> Any:
        """Positive where the claim holds."""
        return self.side * (value - self.threshold)

    def shown_by(self, lower: Array, upper: Array) -> Array:
        """Whether an interval lies wholly on the claim's side."""
        return self.margin(lower if self.side > 0 else upper) > 0
