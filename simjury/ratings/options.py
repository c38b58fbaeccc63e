"""The options that say how to read a data set."""

from pydantic import Field

from simjury.options import Names, Options


class DataOptions(Options):
    raters: Names = ()
    evidence: Names = ()
    group: str | None = None
    count: str | None = None
    weight: str | None = None
    cluster: str | None = None
    truth: str | None = None
    long: Names = ()
    ignore: Names = ()
    where: str | None = None
    positive: Names = ()
    negative: Names = ()
    missing: Names = ()
    bins: Names = ()
    n: int | None = Field(None, ge=1, le=10**12)
    sheet: str | None = None
    encoding: str | None = None

    @property
    def named_columns(self) -> list[str]:
        """The columns that the header must hold."""
        single = self.group, self.count, self.weight, self.cluster, self.truth
        return [*(self.long or self.raters), *self.evidence, *filter(None, single)]
