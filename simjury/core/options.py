"""Checked options, for estimators, generators, configs and data files."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    field_validator,
)

from simjury.core.errors import InputError, suggest
from simjury.core.names import names_in


def _split(value: Any) -> Any:
    if isinstance(value, str):
        return names_in(value)
    value = value.tolist() if hasattr(value, "tolist") else value
    return list(map(str, value)) if isinstance(value, list | tuple | range) else [str(value)]


Probability = Annotated[float, Field(ge=0, le=1)]
Proportion = Annotated[float, Field(gt=0, lt=1)]
Positive = Annotated[float, Field(gt=0)]
OddsRatio = Annotated[float, Field(ge=1e-6, le=1e6)]
Names = Annotated[tuple[str, ...], BeforeValidator(_split)]
"""A list of names, or one string of them with commas between."""


class Options(BaseModel):
    """Frozen options. Faults are raised all at once, and unknown names get a suggestion."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        defer_build=True,
    )

    def __init__(self, /, **options: Any) -> None:
        try:
            super().__init__(**options)
        except ValidationError as error:
            faults = (self._describe(fault) for fault in error.errors())
            raise InputError("\n".join(dict.fromkeys(faults))) from None

    @field_validator("*", mode="before")
    @classmethod
    def _true_is_not_one(cls, value: Any, info: ValidationInfo) -> Any:
        kind = str(cls.model_fields[info.field_name or ""].annotation)
        if isinstance(value, bool) and ("int" in kind or "float" in kind):
            raise ValueError(f"should be a number, not {str(value).lower()}")
        return value

    @classmethod
    def _describe(cls, fault: Mapping[str, Any]) -> str:
        where = ".".join(str(part) for part in fault["loc"] if "[" not in str(part))
        if fault["type"] == "extra_forbidden":
            return f"unknown option {where!r}; {suggest(where, cls.model_fields)}"
        if fault["type"] == "missing":
            return f"{where} is required"
        if fault["type"] == "value_error":
            lines = str(fault["ctx"]["error"]).splitlines()
            return "\n".join(f"{where}: {line}" if where else line for line in lines)
        return f"{where} = {fault['input']!r}: {fault['msg'].replace('Input should', 'should')}"

    @classmethod
    def take_from(cls, options: dict[str, Any]) -> Self:
        """Remove this class's options from a mixed set, and check them."""
        return cls(**{key: options.pop(key) for key in list(options) if key in cls.model_fields})

    def given(self) -> dict[str, Any]:
        """The options that differ from their defaults, as JSON values."""
        return self.model_dump(mode="json", exclude_defaults=True, fallback=repr)

    def but(self, **changes: Any) -> Self:
        """A copy with some options changed, checked again."""
        kept = {name: getattr(self, name) for name in self.model_fields_set}
        return type(self)(**kept | changes)
