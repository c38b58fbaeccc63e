"""The options that say how to read a data set."""

from typing import Literal

from pydantic import Field

from simjury.core.options import Names, Options

SINGLE_ROLES = ("group", "count", "weight", "cluster", "truth")
"""The roles that at most one column plays."""


class DataOptions(Options):
    raters: Names = ()
    evidence: Names = ()
    group: str | None = None
    count: str | None = None
    weight: str | None = None
    cluster: str | None = None
    truth: str | None = None
    long: Names = ()
    rows: Literal["cases", "raters"] | None = None
    blanks: Literal["missing", "repeat", "negative"] | None = None
    ignore: Names = ()
    where: str | tuple[str, ...] = ()
    positive: Names = ()
    negative: Names = ()
    missing: Names = ()
    bins: Names = ()
    n: int | None = Field(None, ge=1, le=10**12)
    sheet: str | None = None
    encoding: str | None = None

    @property
    def conditions(self) -> tuple[str, ...]:
        return (self.where,) if isinstance(self.where, str) else self.where

    @property
    def single_roles(self) -> dict[str, str]:
        """The column that is named for each of `SINGLE_ROLES`, where one is."""
        return {role: name for role in SINGLE_ROLES if (name := getattr(self, role))}

    @property
    def named_columns(self) -> list[str]:
        """The columns that were given a role."""
        return [*(self.long or self.raters), *self.evidence, *self.single_roles.values()]
