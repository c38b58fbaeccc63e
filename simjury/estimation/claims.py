"""A claim about an estimand, which `validate` tests and `plan` sizes a study for."""

import re
from dataclasses import dataclass
from typing import TypeVar

from simjury.core.errors import InputError
from simjury.core.estimands import estimands_of
from simjury.core.tables import Array, Layout, Mask
from simjury.plugins.estimator import Estimator

# A rater's name, in brackets, may itself hold < or >.
_COMPARISON = re.compile(r"\s*([^\[\]<>]+(?:\[.*?\])?)\s*([<>])\s*(\S.*?)\s*")
_NUMBER = re.compile(r"-?\d*\.?\d+")
Values = TypeVar("Values", float, Array)


@dataclass(frozen=True)
class Claim:
    """That an estimand, or the difference of two, lies above or below a number."""

    text: str
    estimand: str
    above: bool
    threshold: float

    @classmethod
    def parse(cls, text: str, estimator: Estimator, layout: Layout) -> "Claim":
        found = _COMPARISON.fullmatch(text)
        if not found:
            example = "type_i_error[jury] > type_ii_error[jury]"
            raise InputError(f"write a claim as {example!r} or as 'prevalence < 0.8', not {text!r}")
        left, sign, right = (part.strip() for part in found.groups())

        seen = estimator.sees(layout)
        defined = estimands_of(seen)  # an unknown name raises, with a suggestion
        name = defined[left].name
        if _NUMBER.fullmatch(right):
            threshold = float(right)
        else:
            name = f"{name} - {defined[right].name}"
            threshold = 0.0

        if name not in estimator.offered(layout, [name]):
            raise InputError(f"this estimator gives no interval for {name}; use a model")
        return cls(text.strip(), name, above=sign == ">", threshold=threshold)

    def margin(self, value: Values) -> Values:
        """Positive where the claim holds."""
        return value - self.threshold if self.above else self.threshold - value

    def shown_by(self, lower: Values, upper: Values) -> bool | Mask:
        """Whether an interval lies wholly on the claim's side."""
        return self.margin(lower if self.above else upper) > 0
