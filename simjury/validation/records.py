"""What a validation finds. Fields that older versions did not store have defaults."""

import math
from collections.abc import Mapping
from enum import StrEnum
from typing import Any, Self

from pydantic import ConfigDict, JsonValue

from simjury.core.records import Number, Record
from simjury.estimation.clusters import FewClusters

Ends = tuple[Number, Number]
"""The lowest and the highest value."""


class Scale(StrEnum):
    """What the size of a departure measures."""

    ODDS_RATIO = "odds ratio"
    GROUP_RATIO = "group ratio"
    DELTA = "delta"

    @property
    def origin(self) -> float:
        """The size of no departure."""
        return 0.0 if self is Scale.DELTA else 1.0

    def between(self, low: float, high: float, part: float) -> float:
        """The size that lies this part of the way from `low` to `high`."""
        if self is Scale.DELTA:
            return low + part * (high - low)
        return low * (high / low) ** part


class Trust(StrEnum):
    RELIABLE = "reliable"
    CONDITIONAL = "conditional"
    UNRELIABLE = "unreliable"


class Cause(StrEnum):
    """Why an estimate is not reliable."""

    NOT_IDENTIFIED = "not identified"
    MODEL_REJECTED = "model rejected"
    LIMITS_REJECTED = "limits rejected"
    FAILURES = "failures"
    BIAS = "bias"
    NOISE = "noise"
    COVERAGE = "coverage"
    DEPENDENCE = "dependence"
    WIDE_BOUNDS = "wide bounds"
    COPIES = "copies"
    SKIPS = "skips"
    FEW_CLUSTERS = "few clusters"


class Source(StrEnum):
    """What shows a tipping point."""

    BOUNDS = "bounds"
    """Up to it, the bounds are near enough."""
    DEPARTURES = "departures"
    """At it, one refitted model is already too far off. Nothing is shown safe below it."""


class Estimate(Record):
    """One estimand's figures on the user's data. Other columns are carried along."""

    model_config = ConfigDict(extra="allow")

    estimate: Number
    se: Number
    lower: Number
    upper: Number


class Estimated(Record):
    """What a validation reads of `estimate`'s result. The rest is carried along."""

    model_config = ConfigDict(extra="allow")

    data: str
    reading: tuple[str, ...] = ()
    """How the data were read. Version 0.1.0 has this among its notes only."""
    estimator: str
    options: dict[str, JsonValue]
    level: float
    upper_bound: bool = False
    n: int | float
    estimates: dict[str, Estimate]
    assumes: str
    notes: tuple[str, ...]


class Measures(Record):
    """How the estimator did, for one estimand, on one world's samples."""

    bias: Number
    rmse: Number
    coverage: Number
    failure_rate: Number
    bias_mcse: Number
    coverage_mcse: Number
    within: Number
    """The share of samples whose estimate is within the tolerance of the truth."""
    within_mcse: Number = math.nan


class TriedWorld(Record):
    family: str
    """The kind of departure, in words."""
    scale: Scale
    size: float
    gamma: Number
    extra_deviance: Number
    open: bool
    """Whether the data leave it open. Only each family's largest open world is sampled."""
    power: Number
    """The chance that the fit test would notice it."""
    truth: dict[str, Number]
    measures: dict[str, Measures]
    failures: dict[str, int] = {}
    """How many of its samples failed, by reason."""


class MeasuredDependence(Record):
    """A pair's odds ratio among verified cases, with 95% limits."""

    pair: str
    cases: float
    odds_ratio: Number
    lower: Number
    upper: Number


class Rung(Record):
    """The bounds at one odds ratio."""

    odds_ratio: float
    ends: dict[str, Ends]
    """NaN if the data reject that odds ratio. A rung near one tipping point has few estimands."""


class Assessment(Record):
    """The figures that verdicts rest on, after the settings that they were made with."""

    tolerance: float
    max_odds_ratio: float
    max_group_ratio: float
    max_delta: float
    gaps_by_design: bool = False
    not_copies: bool = False
    replications: int
    seed: int
    measured_dependence: tuple[MeasuredDependence, ...]
    design_effect: Number
    fit_p_value: Number
    free: dict[str, Ends]
    """The range of equally good values of each estimand that the data do not identify."""
    worlds: tuple[TriedWorld, ...]
    from_verified_cases: bool = False
    """Whether the estimator rests on them alone, so that its intervals stand for the bounds."""
    possible_copies: tuple[tuple[str, str], ...] = ()
    skipped: dict[str, float] = {}
    """The share of the cases that each rater may have skipped."""
    skippers: dict[str, tuple[str, ...]] = {}
    """Those of them whose ratings each estimand reads."""
    range_if_copies: dict[str, Ends] = {}
    """At `max_odds_ratio`, for the estimands that the possible copies bear on."""
    range_if_skips: dict[str, Ends] = {}
    """The same for skips. It allows for any copies too."""
    few_clusters: FewClusters | None = None
    is_binary_panel: bool = True
    fit_finding: str = ""
    """What the test of a crowd's fit found wrong."""
    featured: tuple[str, ...] = ()
    """The estimands that stand for all in a summary, where there are too many to show."""
    rungs: tuple[Rung, ...] = ()
    """From the lowest odds ratio to `max_odds_ratio`."""

    def ladder(self, name: str) -> dict[float, Ends]:
        """One estimand's bounds, by rising odds ratio."""
        return {rung.odds_ratio: rung.ends[name] for rung in self.rungs if name in rung.ends}

    def bounds(self, name: str) -> Ends:
        """At `max_odds_ratio`. Version 0.1.0 has none."""
        return self.ladder(name).get(self.max_odds_ratio, (math.nan, math.nan))

    def widest(self, name: str) -> Ends:
        """The bounds, widened for any copies and skips."""
        return self.range_if_skips.get(name) or self.range_if_copies.get(name) or self.bounds(name)

    @property
    def assumed(self) -> TriedWorld:
        """No departure. Its truth is the fit's; its measures span the plausible worlds."""
        return self.worlds[0]

    @property
    def families(self) -> dict[str, list[TriedWorld]]:
        """The other worlds by family, each from its mildest to its largest."""
        families: dict[str, list[TriedWorld]] = {}
        for world in self.worlds[1:]:
            families.setdefault(world.family, []).append(world)
        return families


class Verdict(Record):
    verdict: Trust
    reason: str
    tipping_odds_ratio: float | None
    tipping_gamma: float | None
    tipping_source: Source | None = None
    cause: Cause | None = None
    open_doubts: tuple[Cause, ...] = ()
    """What the bounds and the tipping point leave out. They hold only if these are ruled out."""
    to_settle: str = ""
    cases_to_verify: int | None = None
    """In all. It may exceed the cases at hand."""


class JudgedClaim(Record):
    claim: str
    supported: bool
    reason: str
    overturning_odds_ratio: float | None
    overturning_gamma: float | None
    overturning_source: Source | None = None
    open_doubts: tuple[Cause, ...] = ()
    to_settle: str = ""
    cases_to_verify: int | None = None


class ValidationRecord(Record):
    """In JSON, the keys of `estimated` and of `assessment` stand at the top level."""

    estimated: Estimated
    assessment: Assessment
    verdicts: dict[str, Verdict]
    claims: tuple[JudgedClaim, ...]
    versions: dict[str, str]

    def to_json(self) -> dict[str, Any]:
        nested = super().to_json()
        return nested.pop("estimated") | nested.pop("assessment") | nested

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        taken = {*cls.model_fields, *Assessment.model_fields}
        estimated = {key: value for key, value in stored.items() if key not in taken}
        return super().from_json({**stored, "estimated": estimated, "assessment": stored})
