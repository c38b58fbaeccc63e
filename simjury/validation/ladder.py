"""The bounds at rising odds ratios."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from simjury.bounds.limits import Limits
from simjury.bounds.search import bounds_at
from simjury.core.tables import Counts
from simjury.validation.bands import Band
from simjury.validation.records import Ends, Rung

_USUAL_RUNGS = (1.0, 2.0, 5.0, 20.0)
_NARROWING_ROUNDS = 3
_NEAR_ENOUGH = 1.05
"""A tipping point is left once the next guess is within this factor of it."""


def _rounded_down(value: float) -> float:
    """To two figures, so that the odds ratio that is printed is the one that was checked."""
    digits = 1 - math.floor(math.log10(value))
    return round(math.floor(value * 10**digits) / 10**digits, digits)


@dataclass(eq=False)
class Ladder:
    counts: Counts
    limits: Limits
    """Its odds ratio is the top rung."""
    level: float
    settled: Mapping[str, Ends]
    """Intervals from verified cases. They hold at any odds ratio, so they need no search."""
    _searched: dict[float, dict[str, Ends]] = field(default_factory=lambda: defaultdict(dict))
    _climbed: dict[float, dict[str, Ends]] = field(default_factory=lambda: defaultdict(dict))

    def take(self, found: Mapping[float, Mapping[str, Ends]]) -> None:
        """Bounds under the same limits that need no second search, by odds ratio."""
        for odds_ratio, ends in found.items():
            self._searched[odds_ratio].update(ends)

    def _ends(self, names: Sequence[str], odds_ratio: float) -> dict[str, Ends]:
        searched = self._searched[odds_ratio]
        if new := [name for name in names if name not in self.settled and name not in searched]:
            limits = replace(self.limits, odds_ratio=odds_ratio)
            (found,) = bounds_at(self.counts, new, [limits], self.level)
            # Adding zero turns -0.0 into 0.0.
            ends = zip((found.lower + 0.0).tolist(), found.upper.tolist(), strict=True)
            searched.update(zip(new, ends, strict=True))
        return {name: self.settled.get(name) or searched[name] for name in names}

    def at_the_top(self, names: Sequence[str]) -> dict[str, Ends]:
        return self._ends(names, self.limits.odds_ratio)

    def _add(self, names: Sequence[str], odds_ratio: float) -> None:
        self._climbed[odds_ratio].update(self._ends(names, odds_ratio))

    def _guess(self, band: Band) -> float | None:
        """Where the bounds seem to leave the band, unless that is known well enough."""
        ladder = {ratio: own[band.name] for ratio, own in self._climbed.items() if band.name in own}
        if not (bracket := band.bracket(ladder)):
            return None
        room, excess = -band.excess(*ladder[bracket.inside]), band.excess(*ladder[bracket.outside])
        # Bounds widen about as the square root of the odds ratio does.
        inside, outside = map(math.sqrt, bracket)
        guess = _rounded_down((inside + room / (room + excess) * (outside - inside)) ** 2)
        return guess if _NEAR_ENOUGH * bracket.inside < guess < bracket.outside else None

    def rungs(self, names: Sequence[str], bands: Sequence[Band]) -> tuple[Rung, ...]:
        """A few for every estimand, and more where one's bounds leave its band."""
        top = self.limits.odds_ratio
        for odds_ratio in [*(ratio for ratio in _USUAL_RUNGS if ratio < top), top]:
            self._add(names, odds_ratio)

        for _ in range(_NARROWING_ROUNDS):
            wanted = defaultdict(list)
            for band in bands:
                if guess := self._guess(band):
                    wanted[guess].append(band.name)
            for odds_ratio, own in wanted.items():
                self._add(own, odds_ratio)
        climbed = sorted(self._climbed.items())
        return tuple(Rung(odds_ratio=ratio, ends=ends) for ratio, ends in climbed)
