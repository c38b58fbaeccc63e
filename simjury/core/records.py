"""Typed, frozen records, and the one place where they become JSON and are read from it."""

import math
from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict

from simjury.core.strict_json import plain

Number = Annotated[float, BeforeValidator(lambda value: math.nan if value is None else value)]
"""A figure that may be missing: NaN in a record, and null in JSON."""


class Record(BaseModel):
    """A field whose JSON key is another word has that key as its alias."""

    model_config = ConfigDict(frozen=True, populate_by_name=True, defer_build=True)

    def to_json(self) -> dict[str, Any]:
        return plain(self.model_dump(mode="json", by_alias=True))

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        return cls.model_validate(stored)
