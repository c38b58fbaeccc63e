"""A table with a row for each population, and a column of counts for each pattern of ratings."""

import shlex
from collections.abc import Sequence
from string import ascii_uppercase

import numpy as np
import pandas as pd

from simjury.core.errors import InputError
from simjury.core.tables import Array
from simjury.reading import headings
from simjury.reading.cells import adds_up, key_of
from simjury.reading.columns import Column, all_named, find
from simjury.reading.options import DataOptions
from simjury.reading.reshaped import Reshaped
from simjury.reading.spelt_ratings import Spelt, ratings_in

Cells = dict[Column, list[Spelt]]
"""Each column of counts, with the ratings that its heading spells."""


def _holds_amounts(column: Column) -> bool:
    return bool((column.numbers(whole=True)[column.identities >= 0] >= 0).all())


def _cells(columns: Sequence[Column]) -> Cells:
    """Nothing, unless there is just one for every pattern."""
    cells = {column: own for column in columns if len(own := ratings_in(column.name)) > 1}
    sizes = set(map(len, cells.values()))
    patterns = {tuple(key_of(part.rating) for part in own) for own in cells.values()}
    if len(sizes) != 1 or not len(patterns) == len(cells) == 2 ** sizes.pop():
        return {}
    return cells if all(map(_holds_amounts, cells)) else {}


def _rater_names(cells: Cells) -> list[str]:
    orders = {tuple(part.rater for part in own) for own in cells.values()}
    if len(orders) > 1:
        names = [column.name for column in cells]
        raise InputError(f"the headings {names} name the raters in different orders")
    given = orders.pop()
    letters = list(ascii_uppercase[: len(given)])
    names = [name or letter for name, letter in zip(given, letters, strict=True)]
    return names if len(set(names)) == len(names) else letters


def _numbers(cells: Cells) -> Array:
    """(rows, cells)"""
    return np.nan_to_num([column.numbers(whole=True) for column in cells]).T


def _refuse_doubtful_counts(cells: Cells, sizes: Sequence[Column]) -> None:
    """A row's size must be the sum of its cells, and only that shows an empty cell to be 0."""
    parts = _numbers(cells)
    is_confirmed = np.zeros(len(parts), bool)
    for size in sizes:
        totals = size.numbers(whole=True)
        is_sum = np.array(list(map(adds_up, parts, totals)))
        if (wrong := ~is_sum & ~np.isnan(totals)).any():
            name = shlex.quote(size.name)
            raise InputError(
                f"{size.at(wrong)} is not the sum of its row's cells. If they are percentages of "
                f"that many cases, pass --count {name}; if they are counts, --ignore {name}"
            )
        is_confirmed |= is_sum
    for column in cells:
        if (empty := (column.identities < 0) & ~is_confirmed).any():
            raise InputError(f"{column.at(empty)} is no count; if there were no such cases, type 0")


def _shared_out(cells: Cells, size: Column) -> Array:
    """Each row's cases, in proportion to its cells."""
    totals = size.numbers(whole=True)
    if (wrong := ~(totals > 0)).any():
        raise InputError(f"{size.at(wrong)} is not a number of cases")
    shares = _numbers(cells)
    return (shares.T * totals / shares.sum(axis=1).clip(1e-300)).ravel()


def _with_group(free: Sequence[Column], options: DataOptions) -> DataOptions:
    if len(free) != 1:
        raise InputError(
            "each row is a population; name the column that tells them apart with --group"
        )
    return options.but(group=free[0].name)


def cell_columns(columns: list[Column], options: DataOptions) -> Reshaped | None:
    """A row for each cell, if the columns have this shape."""
    if not (cells := _cells(columns)):
        return None
    ignored = all_named(columns, options.ignore)
    size = [find(columns, options.count)] if options.count else []
    others = [column for column in columns if column not in cells and column not in size]
    amounts = [column for column in others if headings.of_amounts(column.name)]
    beside = [column for column in others if column not in amounts or column in ignored]
    if size:
        counts = _shared_out(cells, size[0])
        options = options.but(n=round(counts.sum()))
    else:
        sizes = [c for c in amounts if headings.of_sizes(c.name) and c not in ignored]
        _refuse_doubtful_counts(cells, sizes)
        counts = np.array([cell.texts[code] or "0" for cell in cells for code in cell.codes])
    populations = len(columns[0])
    if populations > 1 and not options.group:
        options = _with_group([column for column in beside if column not in ignored], options)

    sources = np.tile(np.arange(populations), len(cells))

    def column(name: str, values: Array) -> Column:
        first = columns[0]
        return Column(name, pd.Series(values.tolist()), first.rows[sources], origin=first.origin)

    patterns = [[part.rating for part in own] for own in cells.values()]
    ratings = np.repeat(patterns, populations, axis=0).T
    raters = list(map(column, _rater_names(cells), ratings))
    return Reshaped(
        [*(other.take(sources) for other in beside), *raters, column("count", counts)],
        options.but(count="count"),
        shape="a column for each pattern of ratings",
        unit="cells",
        raters=tuple(raters),
    )
