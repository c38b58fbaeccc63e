"""What a plan finds. Fields that older versions did not store have defaults."""

from enum import StrEnum
from typing import NamedTuple

from pydantic import Field

from simjury.core.records import Number, Record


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
    """The cases that a design needs, with 95% Monte Carlo limits, or else its obstacle."""

    name: str = Field(alias="design")
    detail: str
    bias: Number
    """With endless data."""
    obstacle: str
    """Why no n is enough. It is empty if one is."""
    n: int | None
    n_low: int | None
    n_high: int | None
    curve: tuple[CurvePoint, ...]
    samples: int = 0
    """How many samples the search drew, at all sizes."""
    failures: dict[str, int] = {}
    """How many of them gave no answer, by reason."""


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
    estimator: str
    odds_ratio: float
    design_effect: float = 1.0
    """Of the pilot's weights or clusters, for which every size allows."""
    replications: int
    designs: tuple[SizedDesign, ...]
    """The first is the study as it is."""
