"""Find the headings among a sheet's first rows, beneath any title and above any sub-headings."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from simjury.core.errors import InputError
from simjury.reading.cells import heading_key, key_of, number_of, text_of
from simjury.reading.labels import is_rating
from simjury.reading.options import DataOptions

SAMPLE_ROWS = 2000
_SEARCHED_ROWS = 100
_LONGEST_TEXT = 200
"""Characters enough to tell a heading from a rating."""
Row = list[str]


@dataclass(frozen=True)
class Header:
    names: int
    """The place of the row that names the columns."""
    data: int
    """The place of the first row that is no heading."""


def _filled(row: Row) -> int:
    """A table's corner is often left blank, so blanks before the first cell count as filled."""
    if not any(row):
        return 0
    leading = next(place for place, cell in enumerate(row) if cell)
    return leading + sum(map(bool, row))


def _first_full_row(rows: Sequence[Row]) -> int:
    filled = list(map(_filled, rows))
    widths = Counter(filter(None, filled))
    if not widths:
        raise InputError("the file holds no data")
    # One wide row, such as a note in a margin, does not set the table's width.
    often = min(2, max(widths.values()))
    usual = max(width for width, times in widths.items() if times >= often)
    return next(place for place, width in enumerate(filled) if width >= usual)


def _recurs(row: Row, below: Sequence[Row]) -> list[bool]:
    """For each cell of a row, whether its label stands again lower in its column."""
    return [
        bool(key) and any(key_of(other[k]) == key for other in below if k < len(other))
        for k, key in enumerate(map(key_of, row))
    ]


def _is_heading(row: Row, below: Sequence[Row]) -> bool:
    """It holds only words that are no ratings and that its columns never hold again."""
    keys = [key for key in map(key_of, row) if key]
    if len(keys) < 2 or any(is_rating(key) or not np.isnan(number_of(key)) for key in keys):
        return False
    return sum(map(any, below)) >= 2 and not any(_recurs(row, below))


def _is_a_case(row: Row, below: Sequence[Row]) -> bool:
    """Whether it holds labels that its columns go on to hold. Raters may be numbered, though."""
    cells = [cell for cell in row if cell]
    numbers = [cell for cell in cells if cell.isdigit()]
    are_numbered = len(numbers) > 2 and len(set(numbers)) == len(numbers) and "2" in numbers
    are_lettered = len(set(cells)) == len(cells) > 2 and not any(map(is_rating, map(key_of, cells)))
    return sum(_recurs(row, below)) >= 2 and not are_numbered and not are_lettered


def find_header(sample: Sequence[Sequence[Any]], options: DataOptions) -> Header:
    """`sample` is the sheet's first rows."""
    rows = [[text_of(cell)[:_LONGEST_TEXT] for cell in row] for row in sample[:_SEARCHED_ROWS]]
    wanted = {heading_key(name[:_LONGEST_TEXT]) for name in options.named_columns}
    naming = (k for k, row in enumerate(rows) if wanted and wanted <= set(map(heading_key, row)))
    named = next(naming, None)
    block = [_first_full_row(rows) if named is None else named]
    for place in range(block[0] + 1, len(rows)):
        if _is_heading(rows[place], rows[place + 1 :]):
            block.append(place)
        elif any(rows[place]):
            break

    def distinct_then_short(place: int) -> tuple[int, int]:
        """Names differ from each other, and are shorter than titles and survey questions."""
        return -len(set(filter(None, rows[place]))), sum(map(len, rows[place]))

    if named is None:
        named = min(block, key=distinct_then_short)
        if _is_a_case(rows[named], rows[block[-1] + 1 :]):
            raise InputError(
                f"row {named + 1} holds ratings, not headings; add a row of column names. If those "
                "are the names, list them with --raters"
            )
    return Header(named, block[-1] + 1)
