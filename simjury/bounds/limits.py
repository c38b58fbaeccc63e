"""What is assumed of the raters, and the bounds that follow."""

from dataclasses import dataclass

import numpy as np
from pydantic import Field

from simjury.core.options import Options
from simjury.core.tables import Array, Layout

Copies = tuple[tuple[str, str], ...]
PLAUSIBLE_ODDS_RATIO = 20.0
"""Real raters come near this: the median between LLM judges has been measured at 5 to 12."""
PLAUSIBLE_GROUP_RATIO = 20.0
"""As far apart as error rates of 5% and 50%."""


@dataclass(frozen=True)
class Limits:
    """The raters also beat chance on average, unless verified cases speak against it."""

    odds_ratio: float = PLAUSIBLE_ODDS_RATIO
    """Of any pair, given the truth and the group. The least is 1."""
    group_ratio: float = PLAUSIBLE_GROUP_RATIO
    """Of any rater's odds of error in one group to those in another."""
    copies: Copies = ()
    """Pairs of raters whose odds ratio has no upper limit."""

    def of_pair(self, first: str, second: str) -> float:
        is_free = (first, second) in self.copies or (second, first) in self.copies
        return np.inf if is_free else self.odds_ratio

    def in_words(self, layout: Layout) -> str:
        if not layout.is_binary_panel:
            misled = ""
            if len(layout.classes) > 2:
                misled = " At most half of any class's cases mislead them all."
            return (
                "The bounds assume that the raters beat chance on average in each class, and that "
                "a rater and the typical good rater of the same cases err together at an odds "
                f"ratio from 1 to {self.odds_ratio:g}.{misled}"
            )
        groups = ""
        if layout.groups:
            groups = f" A rater's odds of error differ at most {self.group_ratio:g}-fold by group."
        return (
            "The bounds assume that the raters beat chance on average, and that any two err "
            f"together at an odds ratio from 1 to {self.odds_ratio:g}.{groups}"
        )


class Plausible(Options):
    """The limits, as a user states them."""

    max_odds_ratio: float = Field(
        PLAUSIBLE_ODDS_RATIO, ge=1, le=1000, description="The most that two raters err together."
    )
    max_group_ratio: float = Field(
        PLAUSIBLE_GROUP_RATIO, ge=1, le=1000, description="Of a rater's odds of error, by group."
    )

    def limits(self, odds_ratio: float | None = None) -> Limits:
        return Limits(odds_ratio or self.max_odds_ratio, self.max_group_ratio)


@dataclass(frozen=True, eq=False)
class Bounds:
    """The lowest and highest value of each estimand; all NaN if the data reject the limits."""

    lower: Array
    upper: Array

    @property
    def rejected(self) -> bool:
        return bool(np.isnan(self.lower).any())
