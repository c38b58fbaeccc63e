"""Agreement, chance agreement and kappa."""

import math
from dataclasses import dataclass

from simjury.core.tables import Counts

_ROUNDING = 1e-12


@dataclass(frozen=True)
class Agreement:
    """Both are NaN if no case has two ratings."""

    observed: float
    chance: float

    @property
    def kappa(self) -> float:
        if not self.chance < 1 - _ROUNDING:
            return math.nan
        return (self.observed - self.chance) / (1 - self.chance)


def _cohen(ratings: Counts) -> Agreement:
    table = ratings.table()[0]
    table = table / table.sum()
    chance = table.sum(axis=0) @ table.sum(axis=1)
    return Agreement(float(table.trace()), float(chance))


def agreement(counts: Counts) -> Agreement:
    """Of the first table: Cohen's for two raters, and Fleiss's for more."""
    ratings = counts[:1].select(counts.layout.select(counts.layout.raters))
    yes = (ratings.patterns[:, 1:] == 1).sum(axis=1)
    no = (ratings.patterns[:, 1:] == 0).sum(axis=1)
    paired = yes + no > 1
    if not paired.any():
        return Agreement(math.nan, math.nan)
    if len(ratings.layout.raters) == 2:
        return _cohen(ratings)

    yes = yes[paired]
    no = no[paired]
    rated = yes + no
    shares = ratings.values[0, paired] / ratings.values[0, paired].sum()
    disagreeing_pairs = 2 * yes * no / (rated * (rated - 1))
    observed = shares @ (1 - disagreeing_pairs)
    positive = shares @ (yes / rated)
    return Agreement(float(observed), float(positive**2 + (1 - positive) ** 2))
