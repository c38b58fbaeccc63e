"""The columns by which results for single cases join back to the input."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from simjury.core.tables import Array
from simjury.reading.columns import Column
from simjury.reading.roles import Roles


def _is_a_measurement(column: Column) -> bool:
    numbers = column.glance.numbers()[column.glance.identities >= 0]
    return not np.isnan(numbers).any() and bool((numbers % 1).any())


@dataclass(frozen=True, eq=False)
class CaseKeys:
    roles: Roles
    used: Array
    """Which of the table's rows were used."""

    def _tells_cases_apart(self, column: Column) -> bool:
        return column.is_unique and bool((column.identities >= 0)[self.used].all())

    def _id_columns(self) -> list[Column]:
        """Those headed as ids, and all other text or whole numbers that tell the cases apart."""
        ids = [column for column in self.roles.ids if column.identities.max() >= 0]
        unique = list(filter(self._tells_cases_apart, self.roles.unused))
        ids += [column for column in unique if not _is_a_measurement(column)]
        if any(column.is_unique for column in ids):
            return ids
        return ids + unique[:1]  # for want of better: ids such as 12.10 look like measurements

    def _places(self) -> list[pd.Series]:
        """Each case's number in its file, and the file if there are several."""
        first = [*self.roles.ids, *self.roles.raters][0]
        numbers = first.rows[self.used]
        origin = first.origin
        if not origin.files:
            return [pd.Series(numbers, name=origin.unit)]
        file = np.searchsorted(origin.offsets, numbers - 1, side="right") - 1
        return [
            pd.Series(numbers - np.take(origin.offsets, file), name="row"),
            pd.Series(np.take(origin.files, file), name=origin.file_column),
        ]

    def columns(self) -> list[pd.Series]:
        """Each case's place, then its ids as they were typed."""
        ids = [c.cells[self.used].reset_index(drop=True).rename(c.name) for c in self._id_columns()]
        return self._places() + ids
