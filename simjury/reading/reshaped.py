"""The one shape that every table is brought to: a row for each case or pattern."""

from dataclasses import dataclass, replace

import numpy as np

from simjury.core.tables import Array
from simjury.reading.columns import Column
from simjury.reading.entries import ListedRatings
from simjury.reading.options import DataOptions


@dataclass(frozen=True)
class Reshaped:
    """A table with a column for each rater, and the options that read it."""

    columns: list[Column]
    options: DataOptions
    shape: str = ""
    """How the file was laid out, in words, if it had another shape."""
    unit: str = "rows"
    raters: tuple[Column, ...] = ()
    """The raters that the shape itself shows. Unlike named ones, they may still be doubted."""
    listed: ListedRatings | None = None
    """A long table's crowd. The columns then only describe the cases."""
    ids: tuple[Column, ...] = ()
    dropped: tuple[str, ...] = ()
    """Columns that have no place in the new shape."""
    remarks: tuple[str, ...] = ()
    fewest_raters: int = 2
    """That will do without a column of truth."""

    def keep(self, wanted: Array) -> "Reshaped":
        kept = {column: column.take(np.flatnonzero(wanted)) for column in self.columns}
        raters = tuple(kept[column] for column in self.raters)
        ids = tuple(kept[column] for column in self.ids)
        return replace(self, columns=list(kept.values()), raters=raters, ids=ids)
