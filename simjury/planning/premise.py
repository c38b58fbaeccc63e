"""What a plan takes to be true."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from simjury.core.distributions import Distribution
from simjury.core.errors import InputError
from simjury.core.world import World
from simjury.estimation.choice import Choice
from simjury.estimation.verifying import CasesInHand
from simjury.planning.records import Basis
from simjury.validation.departures import MOST_LINKED_RATERS

FEWEST_WORLDS = 39
"""The fewest whose lowest and highest make a 95% range."""
NOTHING_VERIFIED = "no case is verified, and this estimator learns only from those that are"


@dataclass(frozen=True)
class Truths:
    """What verifying cases might find."""

    basis: Basis
    centre: Distribution | None
    others: list[Distribution] = field(default_factory=list)
    unknown: list[Distribution] = field(default_factory=list)
    """Worlds that assume nothing of the truth, if a pilot has no verified case."""


@dataclass(frozen=True)
class Premise:
    choice: Choice
    options: Mapping[str, Any]
    """The estimator's, as the user gave them."""
    in_hand: CasesInHand
    truths: Truths
    world: World | None = None
    """The one that is simulated. There is none if a pilot gives no ground for it."""
    no_world: str = ""
    """Why not."""
    others: list[Distribution] = field(default_factory=list)
    """Those that a pilot allows."""
    design_effect: float = 1.0
    """How many of the pilot's weighted or clustered cases are worth one of a simple sample."""
    focus: float = 1.0
    """How many of the study's cases one of a world's stands for. See `Excerpt`."""
    ratings_per_case: float = math.nan
    """Of the study. A binary panel's world tells it."""
    is_independent: bool = True
    """Whether a crowd's raters are, if its worlds follow a model."""
    fit_p_value: float = math.nan
    data: str | None = None
    reading: tuple[str, ...] = ()

    @property
    def cases_for_one(self) -> float:
        """How many of the study's cases are worth one that is simulated."""
        return self.design_effect * self.focus


def check_dependence(raters: int, odds_ratio: float) -> None:
    """Shared difficulty, which stands for dependence among many raters, is never negative."""
    if raters > MOST_LINKED_RATERS and odds_ratio < 1:
        raise InputError(f"beyond {MOST_LINKED_RATERS} raters, odds_ratio must be at least 1")
    if raters == 1 and odds_ratio != 1:
        raise InputError("an odds ratio is between raters, and there is only one")
