"""The options that say how to read a data set."""

from typing import Literal

from pydantic import Field

from simjury.core.options import Names, Options
from simjury.reading.cells import Spelling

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
    labels: Names = ()
    abstain: Names = ()
    scale: Names = ()
    repeats: Literal["all", "first"] | None = None
    bins: Names = ()
    n: int | None = Field(None, ge=1, le=10**12)
    sheet: str | None = None
    encoding: str | None = None

    @property
    def conditions(self) -> tuple[str, ...]:
        return (self.where,) if isinstance(self.where, str) else self.where

    @property
    def takes_all_labels(self) -> bool:
        return [label.casefold() for label in self.labels] == ["all"]

    @property
    def names_levels(self) -> bool:
        """Whether ratings may be other than positive and negative, abstentions aside."""
        return bool(self.labels or self.scale)

    @property
    def spelling(self) -> Spelling:
        return Spelling.keeping_apart((*self.labels, *self.scale))

    @property
    def class_words(self) -> tuple[str, ...]:
        """The labels that an option says are classes or grades."""
        listed = () if self.takes_all_labels else self.labels
        return (*self.positive, *self.negative, *listed, *self.scale)

    @property
    def no_class(self) -> tuple[str, ...]:
        """The labels that an option says are not."""
        return self.missing + self.abstain

    @property
    def single_roles(self) -> dict[str, str]:
        """The column that is named for each of `SINGLE_ROLES`, where one is."""
        return {role: name for role in SINGLE_ROLES if (name := getattr(self, role))}

    @property
    def named_columns(self) -> list[str]:
        """The columns that were given a role."""
        return [*(self.long or self.raters), *self.evidence, *self.single_roles.values()]

    @property
    def case_parts(self) -> list[str]:
        """The columns that `--long` joins with `+` to name the cases."""
        return [part.strip() for name in self.long[:1] if "+" in name for part in name.split("+")]
