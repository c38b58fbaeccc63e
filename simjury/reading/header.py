"""Find the headings among a sheet's first rows, beneath any title and above any sub-headings."""

import re
from collections import Counter
from collections.abc import Container, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from simjury.core.errors import InputError
from simjury.reading import headings
from simjury.reading.cells import heading_key, key_of, number_of, text_of
from simjury.reading.columns import Origin
from simjury.reading.cross_layout import locate
from simjury.reading.labels import is_rating
from simjury.reading.options import DataOptions

SAMPLE_ROWS = 2000
_SEARCHED_ROWS = 100
_LONGEST_TEXT = 200
"""Characters enough to tell a heading from a rating."""
_UNHEADED_COLUMNS = 2
"""Of notes in the margin, by which the table may be wider than its header."""
_WORDS_IN_A_NAME = 2
_EXPLANATION = re.compile(r"[({\[].*|.*[?=].*")
"""A survey's question, a tool's own record, a unit or a key to the codes."""
Row = list[str]


@dataclass(frozen=True)
class Header:
    names: int
    """The place of the row that names the columns."""
    data: int
    """The place of the first row that is no heading."""
    origin: Origin


def _filled(row: Row) -> int:
    """A table's corner is often left blank, so blanks before the first cell count as filled."""
    if not any(row):
        return 0
    leading = next(place for place, cell in enumerate(row) if cell)
    return leading + sum(map(bool, row))


def _usual_width(rows: Sequence[Row]) -> int:
    widths = Counter(filter(None, map(_filled, rows)))
    if not widths:
        raise InputError("the file holds no data")
    # One wide row, such as a note in a margin, does not set the table's width.
    often = min(2, max(widths.values()))
    return max(width for width, times in widths.items() if times >= often)


def _recurs(row: Row, below: Sequence[Row]) -> list[bool]:
    """For each cell of a row, whether its label stands again lower in its column."""
    return [
        bool(key) and any(key_of(other[k]) == key for other in below if k < len(other))
        for k, key in enumerate(map(key_of, row))
    ]


def _is_a_case(row: Row, below: Sequence[Row]) -> bool:
    """Whether it holds labels that its columns go on to hold. Raters may be numbered, though."""
    cells = [cell for cell in row if cell]
    numbers = [cell for cell in cells if cell.isdigit()]
    are_numbered = len(numbers) > 2 and len(set(numbers)) == len(numbers) and "2" in numbers
    are_lettered = len(set(cells)) == len(cells) > 2 and not any(map(is_rating, map(key_of, cells)))
    return not are_numbered and not are_lettered and sum(_recurs(row, below)) >= 2


def _holds_only_words(row: Row, options: DataOptions) -> bool:
    """Two or more, none of which is a number, a rating or a label that an option names."""
    stated = set(map(key_of, [*options.class_words, *options.no_class]))
    keys = [key for key in map(key_of, row) if key]
    is_data = (is_rating(key) or key in stated or not np.isnan(number_of(key)) for key in keys)
    return len(keys) >= 2 and not any(is_data)


def _first_full_row(rows: Sequence[Row], width: int, options: DataOptions) -> int:
    """Or, if that holds data, the row of words above it that leaves the margin unheaded."""
    full = next(place for place, row in enumerate(rows) if _filled(row) >= width)
    if _holds_only_words(rows[full], options):
        return full
    for place in reversed(range(full)):
        is_wide_enough = _filled(rows[place]) >= width - _UNHEADED_COLUMNS
        if is_wide_enough and _holds_only_words(rows[place], options):
            return place if _is_a_case(rows[full], rows[full + 1 :]) else full
    return full


def _usual_names(row: Row) -> int:
    """How many of its cells are what columns are often called, or are numbered alike."""
    short = [cell for cell in row if cell and len(cell.split()) <= _WORDS_IN_A_NAME]
    series = Counter(map(headings.series_of, short))
    hints = headings.of_the_judge, headings.of_the_jury, headings.of_ids, headings.of_counts

    def is_usual(cell: str) -> bool:
        own = headings.series_of(cell)
        return (own is not None and series[own] > 1) or any(hint(cell) for hint in hints)

    return sum(map(is_usual, short))


def _has_a_phrase(row: Row) -> bool:
    return any(len(cell.split()) > _WORDS_IN_A_NAME for cell in row)


def _is_title_of(upper: Row, lower: Row, width: int, is_punctuated: bool) -> bool:
    """A title with separators in it can fill a row, but is less like names than the header."""
    names = [cell for cell in lower if cell]
    if len(set(names)) < len(names) or _filled(lower) < width:
        return False
    if _filled(upper) > width or _usual_names(upper) < _usual_names(lower):
        return True
    if _usual_names(upper) >= 2:
        return False
    return is_punctuated or (_has_a_phrase(upper) and not _has_a_phrase(lower))


def _explains(lower: Row, upper: Row, below: Sequence[Row]) -> bool:
    """Whether a row of words shows itself to be a further heading. If not, it is data."""
    after_any_id = lower[1:] if len(lower) > 2 else lower
    if all(lower) and len(set(after_any_id)) == 1:
        return False  # such as a trial that hung for both
    if any(_EXPLANATION.fullmatch(cell) and len(cell) > 1 for cell in lower):
        return True
    pairs = [(name, cell) for name, cell in zip(upper, lower, strict=False) if name]
    if any(headings.words_of(name) == headings.words_of(cell) for name, cell in pairs):
        return True
    first_case = next(row for row in below if any(row))
    leaves_a_blank = any(own and not cell for cell, own in zip(lower, first_case, strict=False))
    if leaves_a_blank and not lower[0]:
        return True  # it heads the questions, and not the id before them
    last_words = {cell.rpartition(" ")[2] for cell in lower}
    end_alike = len(last_words) == 1 and len(set(lower)) == len(lower)  # first scan, second scan
    are_phrases = all(_has_a_phrase([cell]) for cell in lower)
    return end_alike or are_phrases or _usual_names(lower) >= 2


def _named_row(rows: Sequence[Row], options: DataOptions) -> int | None:
    """The first that holds every column that the options name."""
    wanted = {heading_key(name[:_LONGEST_TEXT]) for name in options.named_columns}
    naming = (k for k, row in enumerate(rows) if wanted and wanted <= set(map(heading_key, row)))
    return next(naming, None)


def _heading_rows(
    rows: Sequence[Row], options: DataOptions, spaced: Container[int]
) -> tuple[int, int]:
    """The places of the row of names and of the last heading row."""
    if not options.rows and (cross_table := locate(rows, options)):
        return cross_table.top, cross_table.top
    width = _usual_width(rows)
    named = _named_row(rows, options)
    names = _first_full_row(rows, width, options) if named is None else named
    last = names
    for place in range(names + 1, len(rows)):
        row, below = rows[place], rows[place + 1 :]
        if not any(row):
            continue
        if not _holds_only_words(row, options) or sum(map(any, below)) < 2:
            break
        if any(_recurs(row, below)):
            break
        may_be_title = named is None and last == names
        is_punctuated = names in spaced and place not in spaced
        if may_be_title and _is_title_of(rows[names], row, width, is_punctuated):
            names = place
        elif not _explains(row, rows[names], below):
            break
        last = place
    if named is None and _is_a_case(rows[names], rows[last + 1 :]):
        raise InputError(
            f"row {names + 1} holds ratings, not headings; add a row of column names. If those "
            "are the names, list them with --raters"
        )
    return names, last


def find_header(
    sample: Sequence[Sequence[Any]], options: DataOptions, spaced: Container[int] = ()
) -> Header:
    """`sample` is the sheet's first rows. In the `spaced` ones, a space follows a separator."""
    rows = [[text_of(cell)[:_LONGEST_TEXT] for cell in row] for row in sample[:_SEARCHED_ROWS]]
    names, last = _heading_rows(rows, options, spaced)
    skipped = [place + 1 for place in range(last + 1) if place != names and any(rows[place])]
    origin = Origin(above=tuple(map(tuple, rows[:names])), skipped=tuple(skipped))
    return Header(names, last + 1, origin)
