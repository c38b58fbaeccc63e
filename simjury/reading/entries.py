"""A crowd's ratings, as a list with an entry for each, and never as a column for each rater."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from simjury.core.tables import MISSING, Array, Variable
from simjury.reading.columns import Column
from simjury.reading.numbering import places_among


@dataclass(frozen=True)
class ListedRatings:
    """As a long table gives them."""

    names: tuple[str, ...]
    row: Array
    """Each rating's case, as a row of the table that describes the cases."""
    rater: Array
    """Each rating's place among `names`."""
    labels: Column


@dataclass(frozen=True)
class Entries:
    """With their labels read."""

    raters: tuple[Variable, ...]
    row: Array
    rater: Array
    level: Array

    @classmethod
    def of_columns(cls, raters: Sequence[Variable], levels: Sequence[Array] | Array) -> "Entries":
        """Without the raters whose columns are empty."""
        rows = [np.flatnonzero(own != MISSING).astype(np.int32) for own in levels]
        workloads = np.array(list(map(len, rows)))
        rater = np.repeat(places_among(workloads > 0), workloads)
        level = np.concatenate([own[rated] for own, rated in zip(levels, rows, strict=True)])
        return cls(tuple(compress(raters, workloads)), np.concatenate(rows), rater, level)

    def in_rows(self, wanted: Array) -> "Entries":
        """Without the other rows, or the raters who rate only those."""
        kept = wanted[self.row]
        rater = self.rater[kept]
        is_left = np.bincount(rater, minlength=len(self.raters)) > 0
        return Entries(
            tuple(compress(self.raters, is_left)),
            places_among(wanted)[self.row[kept]],
            places_among(is_left)[rater],
            self.level[kept],
        )
