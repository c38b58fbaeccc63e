"""A cross-table as people type it: who its two raters are, and whether its totals hold."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from simjury.core.errors import InputError
from simjury.core.tables import Array
from simjury.reading import headings
from simjury.reading.cells import adds_up, text_of
from simjury.reading.columns import Column, is_unheaded
from simjury.reading.cross_layout import CrossLayout, locate, most_rows
from simjury.reading.options import DataOptions
from simjury.reading.reshaped import Reshaped
from simjury.reading.spelt_ratings import split_labels

CROSS_TABLE = "a cross-table"
_BETWEEN_NAMES = re.compile(r"\s*[\\/×*]\s*|\s+(?:vs?\.?|versus|x|by)\s+", re.IGNORECASE)
_DOWN = re.compile(r"\(?\b(?:in )?(?:rows?|down)\b\)?:?|↓", re.IGNORECASE)
_ACROSS = re.compile(r"\(?\b(?:in )?(?:columns?|cols?|across)\b\)?:?|→", re.IGNORECASE)
_PIVOT_WORDS = re.compile(r"(row|column) labels|(count|sum)( of .*)?", re.IGNORECASE)
_COMMA_THOUSANDS = re.compile(r"[1-9]\d{0,2}(,\d{3})+")


@dataclass(frozen=True)
class _Names:
    """The raters' names. One is blank where the table does not give it."""

    down: str = ""
    across: str = ""


def _as_name(text: str) -> str:
    """Nothing for a pivot table's own words, or for words about both raters."""
    is_of_both = headings.of_both_sides(text)
    return "" if is_of_both or _PIVOT_WORDS.fullmatch(text) else text


def _names_in_corner(corner: str, known: _Names) -> _Names:
    """Of two names the first is the rows', unless the table says otherwise."""
    if _PIVOT_WORDS.fullmatch(corner):
        return _Names()
    parts = _BETWEEN_NAMES.split(corner)
    if len(parts) != 2:
        is_across = bool(known.down or _ACROSS.search(corner))
        return _Names(across=_as_name(corner)) if is_across else _Names(down=_as_name(corner))
    first, second = (text_of(_DOWN.sub("", _ACROSS.sub("", part))) for part in parts)
    says_turned = _ACROSS.search(parts[0]) or _DOWN.search(parts[1])
    shows_turned = first.casefold() == known.across.casefold()
    shows_turned |= second.casefold() == known.down.casefold()
    return _Names(second, first) if says_turned or shows_turned else _Names(first, second)


def _only(cells: Sequence[str]) -> str:
    written = set(filter(None, cells))
    return written.pop() if len(written) == 1 else ""


def _names(layout: CrossLayout) -> _Names:
    """From the labels themselves, then from the headings beside them, then from the corner."""
    grid, side = layout.grid, layout.side
    above = grid[layout.top - 1] if layout.top else [""] * len(grid[0])
    above_labels = _only([above[column] for column in layout.columns])
    beside_labels = _only([cell for row in layout.rows for cell in grid[row][:side]])
    known = _Names(
        split_labels(layout.side_labels).rater or _as_name(beside_labels),
        split_labels(layout.top_labels).rater or _as_name(above_labels),
    )
    corner = _only(grid[layout.top][: side + 1])
    if above_labels and not corner:
        corner = _only(above[: side + 1])
    in_corner = _names_in_corner(corner, known)
    down = known.down or in_corner.down
    across = known.across or in_corner.across
    return _Names() if down.casefold() == across.casefold() else _Names(down, across)


def _count_texts(layout: CrossLayout) -> Array:
    """The counts, with the totals after them. `1,033` is a count, unless all add up to 100."""
    rows = [*layout.rows, *layout.total_rows]
    columns = [*layout.columns, *layout.total_columns]
    texts = np.array([[layout.grid[row][column] for column in columns] for row in rows], object)
    body = texts[: len(layout.rows), : len(layout.columns)].ravel()
    if not all(map(_COMMA_THOUSANDS.fullmatch, body)):
        return texts
    as_decimals = sum(int(text.replace(",", "")) for text in body) / 1000
    if abs(as_decimals - 100) < 0.01:
        return texts
    return np.char.replace(texts.astype(str), ",", "").astype(object)


def _refuse_wrong_totals(layout: CrossLayout, texts: Array) -> None:
    cells = Column("count", pd.Series(texts.ravel()), np.arange(texts.size))
    numbers = cells.numbers(whole=True).reshape(texts.shape)
    height, width = len(layout.rows), len(layout.columns)
    body = np.nan_to_num(numbers[:height, :width])
    rows = [*layout.rows, *layout.total_rows]
    for (row, column), total in np.ndenumerate(numbers):
        if np.isnan(total) or (row < height and column < width):
            continue
        own_rows = body[[row]] if row < height else body
        parts = own_rows[:, [column]] if column < width else own_rows
        if not adds_up(parts.ravel(), total):
            raise InputError(
                f"the cross-table gives a total of {texts[row, column]} in row {rows[row] + 1}, "
                f"but its cells add up to {parts.sum():g}. Correct the cells, which must be "
                "counts, or the total"
            )


def _refuse_empty_cells(layout: CrossLayout, texts: Array) -> None:
    """An empty cell is 0 in a pivot table, and where a total confirms it."""
    heading_cells = (cell for row in layout.grid[: layout.top + 1] for cell in row)
    if any(_PIVOT_WORDS.fullmatch(cell) and " " in cell for cell in heading_cells):
        return
    height, width = len(layout.rows), len(layout.columns)
    for row, column in np.argwhere(texts[:height, :width] == ""):
        if not any(texts[row, width:]) and not any(texts[height:, column]):
            raise InputError(
                f"the cross-table has no count for {layout.side_labels[row]!r} with "
                f"{layout.top_labels[column]!r}; if there were no such cases, type 0"
            )


def _sheet(columns: Sequence[Column]) -> list[list[str]]:
    """The cells as they stood, from the first row of the sheet."""
    names = ["" if is_unheaded(column) else column.name for column in columns]
    cells = [[column.texts[code] for code in column.codes] for column in columns]
    return [*map(list, columns[0].origin.above), names, *map(list, zip(*cells, strict=True))]


def _remarks(names: _Names, first: Column, second: Column) -> tuple[str, ...]:
    sides = names.down, names.across
    tells_roles = any(headings.of_the_judge(name) or headings.of_the_jury(name) for name in sides)
    if tells_roles or all(sides):
        return ()
    return (
        f"The cross-table does not name both raters, so {first.name} plays the judge and "
        f"{second.name} the jury. To turn them round, list both in --raters.",
    )


def cross_table(columns: list[Column], options: DataOptions) -> Reshaped | None:
    """A row for each cell, if the columns hold a cross-table."""
    if len(columns[0]) > most_rows(options) or not (layout := locate(_sheet(columns), options)):
        return None
    texts = _count_texts(layout)
    _refuse_wrong_totals(layout, texts)
    _refuse_empty_cells(layout, texts)

    height, width = len(layout.rows), len(layout.columns)
    row_numbers = np.repeat(layout.rows, width) + 1

    def column(name: str, cells: Array) -> Column:
        return Column(name, pd.Series(cells, dtype=object), row_numbers, spelling=options.spelling)

    names = _names(layout)
    down = np.repeat(split_labels(layout.side_labels).ratings, width)
    across = np.tile(split_labels(layout.top_labels).ratings, height)
    raters = [column(names.down or "rows", down), column(names.across or "columns", across)]
    raters.sort(key=lambda rater: not headings.of_the_judge(rater.name))
    body = texts[:height, :width].ravel()
    counts = column("count", np.where(body == "", "0", body))
    return Reshaped(
        [*raters, counts],
        options.but(count="count"),
        shape=CROSS_TABLE,
        unit="cells",
        raters=tuple(raters),
        remarks=() if options.raters else _remarks(names, *raters),
    )
