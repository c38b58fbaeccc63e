"""How far the strata that have no verified case can move an estimand."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from simjury.core.tables import Array
from simjury.inference.level_formulas import Valuer
from simjury.inference.strata import Strata, Sums

_SHARES = (1 - np.cos(np.linspace(0, np.pi, 65))) / 2
"""Of positives, to try. A difference of ratios can have its extreme between none and all."""
_SWEEPS = 5
"""The best share of one stratum can depend on the others'."""
_TRACE = 1e-3
"""Of a case, in every class of every stratum, so that a rate of zero still shows a direction."""


@dataclass(frozen=True, eq=False)
class Extreme:
    value: float
    blind: Array
    positive: Array
    """The share of each blind stratum's cases that gives the value."""

    @classmethod
    def of(cls, strata: Strata, value: Valuer, sign: int) -> Self:
        """The lowest value, for a sign of -1, or the highest."""
        blind = np.flatnonzero(strata.blind)
        table = strata.sums.filled()
        chosen = np.full(len(blind), -1)
        for _ in range(_SWEEPS if len(blind) > 1 else 1):
            before = chosen.copy()
            for place, stratum in enumerate(blind):
                splits = strata.sums.unverified[stratum] * np.array([1 - _SHARES, _SHARES])
                trials = np.repeat(table, len(_SHARES), axis=2)
                trials[:, stratum] = splits
                chosen[place] = (sign * value(trials + _TRACE)).round(12).argmax()
                table[:, stratum, 0] = splits[:, chosen[place]]
            if (chosen == before).all():
                break
        return cls(float(value(table)[0]), blind, _SHARES[chosen])

    def filled(self, drawn: Sums) -> Array:
        """The tables of some draws, with the blind strata at this extreme."""
        chance = drawn.corrected()
        chance[self.blind] = self.positive[:, None, None]
        return drawn.filled(chance)
