"""Where a truth must lie for an estimate to be near enough, or for a claim to hold."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple, Self

from simjury.estimation.claims import Claim
from simjury.validation.records import Ends


class Bracket(NamedTuple):
    """The odds ratios on either side of a tipping point."""

    inside: float
    outside: float


@dataclass(frozen=True)
class Band:
    name: str
    low: float
    high: float

    @classmethod
    def around(cls, name: str, estimate: float, tolerance: float) -> Self:
        return cls(name, estimate - tolerance, estimate + tolerance)

    @classmethod
    def claimed(cls, claim: Claim) -> Self:
        if claim.above:
            return cls(claim.estimand, claim.threshold, math.inf)
        return cls(claim.estimand, -math.inf, claim.threshold)

    def excess(self, low: float, high: float) -> float:
        """How far a range reaches outside it. NaN if either is unknown."""
        below, above = self.low - low, high - self.high
        return math.nan if math.isnan(below + above) else max(below, above)

    def holds(self, low: float, high: float) -> bool:
        return self.excess(low, high) < 0

    def bracket(self, ladder: Mapping[float, Ends]) -> Bracket | None:
        """None if the bounds are inside it at the top rung, or at none."""
        outside = None
        for odds_ratio, ends in sorted(ladder.items(), reverse=True):
            if self.holds(*ends):
                return Bracket(odds_ratio, outside) if outside else None
            outside = odds_ratio
        return None
