"""What a folder records about its experiment, and how that is written and read in each format.

An arm is one estimator in one world. `Manifest` is `manifest.json`, which is enough to summarise
the blocks without running any code. `About` is the `experiment` attribute of `results.nc`.
"""

import json
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Self, TypeAlias

from pydantic import TypeAdapter

from simjury.core.errors import InputError
from simjury.core.estimates import FLAG_NAMES
from simjury.store.folders import read_record, write_record

Level: TypeAlias = int | float | str
Factors: TypeAlias = dict[str, Level]
"""A scenario's level of each thing that varies."""


@dataclass(frozen=True)
class ReplicationRule:
    least: int
    most: int
    target_mcse: float | None
    measure: str


@dataclass(frozen=True)
class EstimatorRecord:
    kind: str
    options: dict[str, Any]
    """As the user gave them."""
    level: float
    assumes: str


@dataclass(frozen=True)
class Description:
    """What the manifest and the results both say."""

    name: str
    title: str
    seed: int
    config: dict[str, Any]
    """As the user gave it."""
    config_text: str | None
    versions: dict[str, str]
    core: str
    """Names the simjury, Python and libraries that computed it. Empty if that was not recorded."""
    finished: bool
    replications: ReplicationRule
    reference: str
    focus: list[str]
    notes: list[str]
    dims: dict[str, list[Level]]
    estimators: dict[str, EstimatorRecord]
    estimands: list[str]


@dataclass(frozen=True)
class ScenarioRecord:
    factors: Factors
    world: str
    """Names the world. Empty if the scenario is impossible, for the reason in `skipped`."""
    skipped: str
    arms: dict[str, str] = field(default_factory=dict)
    """The key of each estimator's blocks, by its label."""
    replications: int = 0
    truth: dict[str, float] = field(default_factory=dict)
    dependence: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Manifest(Description):
    scenarios: list[ScenarioRecord]

    @property
    def arm_keys(self) -> set[str]:
        return {key for scenario in self.scenarios for key in scenario.arms.values()}

    @property
    def factors(self) -> list[str]:
        return list(self.scenarios[0].factors)

    def write(self, path: Path) -> None:
        write_record(path, vars(self))

    @classmethod
    def read(cls, path: Path) -> Self:
        stored = read_record(path)
        try:
            if stored["format_version"] == 1:
                stored = _manifest_from_format_1(stored)
            return TypeAdapter(cls).validate_python(stored)
        except (KeyError, TypeError, ValueError):
            raise InputError(f"{path} is damaged, or is not simjury's") from None


@dataclass
class Totals:
    """One estimator's computing time and counts of replications, over all scenarios."""

    seconds: float = 0.0
    planned: int = 0
    run: int = 0
    failed: int = 0
    flagged: dict[str, int] = field(default_factory=dict)
    """By the flag's name. Empty if no flag was ever raised."""

    def flat(self) -> dict[str, float]:
        """As it is stored and shown, with each flag beside the other counts."""
        counts = {"planned": self.planned, "run": self.run, "failed": self.failed}
        return {"seconds": self.seconds, **counts, **self.flagged}


@dataclass
class Message:
    """A failure or warning, counted together with those that differ only in their numbers."""

    estimator: str
    kind: str
    """`failure` or `warning`."""
    message: str
    count: int
    scenario: Factors
    """Where it was first seen."""
    replicate: int | None
    """The first with this failure. Warnings belong to no single replication."""


@dataclass(frozen=True)
class About(Description):
    """The description of a `results.nc`, with what happened in its run."""

    factors: list[str]
    totals: dict[str, Totals]
    messages: list[Message]
    """The commonest first."""
    skipped: list[tuple[Factors, str]]
    """Impossible scenarios, with the reason."""
    worlds: list[str]
    """Each scenario's `world`. Empty if they were not recorded."""

    @classmethod
    def of(cls, manifest: Manifest, totals: dict[str, Totals], messages: list[Message]) -> Self:
        shared = {part.name: getattr(manifest, part.name) for part in fields(Description)}
        return cls(
            **shared,
            factors=manifest.factors,
            totals=totals,
            messages=sorted(messages, key=lambda message: -message.count),
            skipped=[(each.factors, each.skipped) for each in manifest.scenarios if each.skipped],
            worlds=[each.world for each in manifest.scenarios],
        )

    def to_json(self) -> str:
        totals = {label: own.flat() for label, own in self.totals.items()}
        return json.dumps(vars(self) | {"totals": totals}, default=vars)

    @classmethod
    def from_json(cls, text: str, format_version: int) -> Self:
        stored = json.loads(text)
        if format_version == 1:
            stored = _about_from_format_1(stored)
        for own in stored["totals"].values():
            own["flagged"] = {name: own[name] for name in FLAG_NAMES if name in own}
        return TypeAdapter(cls).validate_python(stored)


def _manifest_from_format_1(stored: dict[str, Any]) -> dict[str, Any]:
    for scenario in stored["scenarios"]:
        scenario["arms"] = scenario.pop("cells")
    # One that does not say is finished if its blocks are whole, which `summarise` checks.
    return {"core": "", "finished": True} | stored


def _about_from_format_1(stored: dict[str, Any]) -> dict[str, Any]:
    all_run = all(own.get("run") == own.get("planned") for own in stored["totals"].values())
    return {"core": "", "finished": all_run, "worlds": []} | stored
