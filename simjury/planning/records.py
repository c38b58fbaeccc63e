"""What a plan finds. Fields that older versions did not store have defaults."""

import math
from enum import StrEnum
from typing import NamedTuple

from pydantic import Field

from simjury.core.records import Number, Record

MOST_SIMULATED_RATINGS = 40_000
"""In a sample that is drawn case by case."""


class Criterion(StrEnum):
    """The measure that a target is set for."""

    WIDTH = "width"
    RMSE = "rmse"
    POWER = "power"


class CurvePoint(NamedTuple):
    n: int
    value: Number
    mcse: Number


class SizedDesign(Record):
    """The cases that a design needs, or else its obstacle.

    The 95% range allows for Monte Carlo error and for the pilot's uncertainty. A design with an
    obstacle has one too, if some of the worlds that the pilot allows do not share the obstacle.
    """

    name: str = Field(alias="design")
    detail: str
    bias: Number
    """With endless data."""
    obstacle: str
    """Why no n is enough. It is empty if one is."""
    n: int | None
    n_low: int | None
    n_high: int | None
    open_ended: bool = False
    """Whether the range reaches worlds that no n serves. `n_high` is then ten million."""
    unserved: float = 0.0
    """The share of the pilot's worlds that no n serves."""
    curve: tuple[CurvePoint, ...]
    samples: int = 0
    """How many samples the search drew, at all sizes."""
    failures: dict[str, int] = {}
    """How many of them gave no answer, by reason."""
    extrapolated: bool = False
    """Whether `n` is too large to simulate, so that it was found from smaller samples."""
    ratings: int | None = None
    """In `n` cases. A binary panel has this and the next only if verifying has a price."""
    verified_cases: int | None = None
    cost: int | None = None
    """Of both, in ratings, if verifying has a price."""


class Basis(StrEnum):
    """What says how the truth goes with the ratings."""

    STATED = "stated rates"
    VERIFIED = "verified cases"
    MODEL = "model"
    WORST_CASE = "worst case"


class Verification(SizedDesign):
    """Its sizes are numbers of verified cases, counting those that are verified already.

    One above `cases` is the size of a study in which every case is verified.
    """

    cases: int
    """That the user has."""
    verified: int
    """Of those, already."""
    enough: bool
    """Whether the cases in hand will do, in the central world."""
    basis: Basis


class PlanRecord(Record):
    title: str = Field(alias="goal")
    """The target, in words."""
    data: str | None = None
    """The name of the pilot data, if there are any."""
    reading: tuple[str, ...] = ()
    criterion: Criterion = Field(alias="measure")
    target: float
    estimand: str
    truth: Number
    """In the central world. It is missing if the pilot gives none."""
    truth_low: Number = math.nan
    truth_high: Number = math.nan
    worlds: int = 0
    """How many were drawn from the pilot, for the ranges."""
    fit_p_value: Number = math.nan
    rejected: bool = False
    """Whether the pilot rejects the model, so that no design is sized."""
    estimator: str
    odds_ratio: float
    design_effect: float = 1.0
    """Of the pilot's weights or clusters, for which every size allows."""
    replications: int
    verify_cost: float | None = None
    """The price of verifying a case, in ratings."""
    designs: tuple[SizedDesign, ...]
    """The first is the study as it is."""
    to_verify: Verification | None = None
    """Missing where the estimand does not depend on the truth, or `verify` is 0."""
