"""Which shape a table has. Each shape's own module turns it into a row for each case."""

from collections.abc import Sequence

import numpy as np

from simjury.reading.cell_columns import cell_columns
from simjury.reading.columns import GLANCE, Column, named
from simjury.reading.cross_tables import cross_table
from simjury.reading.joining import joined_files
from simjury.reading.long_columns import doubt_repeated_ids, long_columns, named_long_columns
from simjury.reading.long_format import by_case
from simjury.reading.options import DataOptions
from simjury.reading.reshaped import Reshaped
from simjury.reading.spelt_ratings import ratings_in
from simjury.reading.transposed import rows_are_raters, transposed


def _without_empty(columns: Sequence[Column]) -> list[Column]:
    """An empty column stays if it is headed as a pattern of ratings: its counts may be 0."""
    filled = {column: column.identities >= 0 for column in columns}
    rows = np.flatnonzero(np.logical_or.reduce(list(filled.values())))
    kept = [c for c in columns if filled[c].any() or len(ratings_in(c.name)) > 1]
    return [column.take(rows) for column in kept]


def _short_table(columns: list[Column], options: DataOptions) -> Reshaped | None:
    """The shapes that have few rows."""
    if len(columns[0]) > GLANCE or len(filled := _without_empty(columns)) < 3:
        return None
    if found := cell_columns(filled, options) or cross_table(columns, options):
        return found
    return transposed(filled, options) if rows_are_raters(filled) else None


def reshaped(columns: list[Column], options: DataOptions) -> Reshaped:
    """What the options say comes first, and then what is plain to see."""
    if options.long:
        return by_case(columns, named_long_columns(columns, options), options)
    if options.rows == "raters":
        return transposed(_without_empty(columns), options)
    as_it_stands = Reshaped(columns, options)
    if options.rows == "cases":
        return as_it_stands
    if joined := joined_files(columns, options):
        return joined
    if options.raters and all(named(columns, name) for name in options.raters):
        return as_it_stands
    if long := long_columns(columns, options):
        return by_case(columns, long, options)
    if short := _short_table(columns, options):
        return short
    doubt_repeated_ids(columns, options)
    return as_it_stands
