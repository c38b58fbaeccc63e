"""The columns by which results for single cases join back to the input."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from simjury.core.tables import Array
from simjury.reading.columns import Column
from simjury.reading.roles import Roles


@dataclass(frozen=True, eq=False)
class CaseKeys:
    roles: Roles
    used: Array
    """Which of the table's rows were used."""

    def _id_columns(self) -> list[Column]:
        """Those headed as ids and, if none of them tells all rows apart, the first that does."""
        ids = [column for column in self.roles.ids if column.identities.max() >= 0]
        if any(column.is_unique for column in ids):
            return ids
        others = (
            c for c in self.roles.unused if c.is_unique and (c.identities >= 0)[self.used].all()
        )
        return ids + [column for column in [next(others, None)] if column]

    def columns(self) -> list[pd.Series]:
        """Each case's number in its file, then its ids as they were typed."""
        first = (self.roles.ids or self.roles.raters)[0]
        numbers, origin = first.rows[self.used], first.origin
        place = [pd.Series(numbers, name=origin.unit)]
        if origin.files:
            file = np.searchsorted(origin.offsets, numbers - 1, side="right") - 1
            within = numbers - np.take(origin.offsets, file)
            place = [
                pd.Series(within, name="row"),
                pd.Series(np.take(origin.files, file), name="file"),
            ]
        ids = [c.cells[self.used].reset_index(drop=True).rename(c.name) for c in self._id_columns()]
        return place + ids
