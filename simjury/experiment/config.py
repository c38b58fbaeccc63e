"""An experiment's config: its keys, and where it is found."""

import os
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from typing import Any, Literal, Self, TypeAlias

from pydantic import Field, field_validator, model_validator

from simjury.core import bundled
from simjury.core.errors import InputError, suggest
from simjury.core.options import Names, Options, Positive

MAX_REPLICATIONS = 10**9
ConfigSource: TypeAlias = str | os.PathLike[str] | Mapping[str, Any]


class Replications(Options):
    """Each scenario runs `least`, then more until the measure is as precise as the target."""

    least: int = Field(100, ge=1, le=MAX_REPLICATIONS)
    most: int = Field(ge=1, le=MAX_REPLICATIONS)
    target_mcse: Positive | None = None
    measure: Literal["bias", "coverage", "rmse", "empirical_se", "width"] = "bias"

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.least > self.most or (self.least < self.most and self.target_mcse is None):
            raise ValueError("give a count, or target_mcse with least no more than most")
        return self


class Config(Options):
    title: str = ""
    seed: int = Field(1, ge=0, lt=2**63)
    replications: Replications = Replications(least=1000, most=1000)
    estimands: Names | None = None
    focus: Names = ()
    reference: str | None = None
    time_limit: Positive = 60.0
    samples: int | None = Field(None, ge=1)
    generator: dict[str, Any] = {}
    scenarios: list[dict[str, Any]] = []
    estimators: dict[str, dict[str, Any]] = Field(min_length=1, max_length=100)

    @field_validator("replications", mode="before")
    @classmethod
    def _count(cls, value: Any) -> Any:
        if isinstance(value, Mapping | Replications):
            return value
        is_number = isinstance(value, Real) and not isinstance(value, bool)
        if not is_number or not 1 <= value <= MAX_REPLICATIONS or value % 1:
            raise ValueError(
                f"should be a whole number from 1 to {MAX_REPLICATIONS:,}, not {value!r}"
            )
        return {"least": value, "most": value}

    @field_validator("estimators", mode="before")
    @classmethod
    def _bare_kinds(cls, tables: Any) -> Any:
        if not isinstance(tables, Mapping):
            return tables
        return {k: v if isinstance(v, Mapping) else {"kind": v} for k, v in tables.items()}


@dataclass(frozen=True)
class ConfigFile:
    name: str
    folder: Path
    """Where the files that it names are looked for."""
    table: dict[str, Any]
    text: str | None = None


def locate(source: ConfigSource) -> ConfigFile:
    """A config from a TOML file, the name of a bundled one, or a dict of the same shape."""
    if isinstance(source, Mapping):
        return ConfigFile("experiment", Path(), dict(source))
    path = Path(source)
    if not path.is_file():
        if str(source) not in (known := bundled.experiments()):
            raise InputError(f"there is no config {str(source)!r}; {suggest(str(source), known)}")
        path = known[str(source)]
    if path.stat().st_size > 2**25:
        raise InputError(f"{path.name} is larger than 32 MiB, too large for a config")
    try:
        text = path.read_text(encoding="utf-8-sig")
        return ConfigFile(path.stem, path.parent, tomllib.loads(text), text)
    except UnicodeError:
        raise InputError(f"{path.name} is not UTF-8, as TOML must be; save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path.name} is not valid TOML: {error}") from None
