"""Where a cross-table's labels, counts and totals are among a sheet's cells."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from simjury.core.tables import MAX_CLASSES
from simjury.reading import headings
from simjury.reading.cells import key_of
from simjury.reading.labels import is_rating
from simjury.reading.options import DataOptions
from simjury.reading.spelt_ratings import split_labels

_MOST_LABELS = 12
"""Unless the options ask for classes or grades."""
_OTHER_ROWS = 28
"""Of a sheet that holds a cross-table: its headings, totals, title and notes."""
_UNSHARED_LABELS = 2
"""That one rater may use and the other not, where no option lists them."""
_SIDE_COLUMNS = 3
"""The labels may follow a margin and the rater's name."""
_AMOUNT = re.compile(r"\d[\d.,' ]*%?|\.\d+")
Grid = Sequence[Sequence[str]]


@dataclass(frozen=True)
class CrossLayout:
    grid: Grid
    top: int
    """The row of one rater's labels."""
    side: int
    """The column of the other's."""
    rows: list[int]
    columns: list[int]
    """Those that hold counts."""
    total_rows: list[int]
    total_columns: list[int]

    @property
    def side_labels(self) -> list[str]:
        return [self.grid[row][self.side] for row in self.rows]

    @property
    def top_labels(self) -> list[str]:
        return [self.grid[self.top][column] for column in self.columns]


def _says_total(cells: Sequence[str]) -> bool:
    return any(headings.of_a_total(cell) or cell == "N" for cell in cells)


def _layout_at(grid: Grid, top: int, side: int) -> CrossLayout:
    """What the rows and columns would be, were the corner there."""
    columns: list[int] = []
    total_columns = []
    for column in range(side + 1, len(grid[top])):
        heading = grid[top][column]
        is_beyond_labels = len(columns) >= 2  # or `N` may be the label for no
        written = heading or (grid[top - 1][column] if top else "")  # SPSS puts `Total` higher
        if is_beyond_labels and (headings.of_a_total(written) or headings.of_sizes(written)):
            total_columns.append(column)
        elif heading:
            columns.append(column)

    rows: list[int] = []
    total_rows = []
    for row in range(top + 1, len(grid)):
        has_amounts = any(_AMOUNT.fullmatch(cell) for cell in grid[row][side + 1 :])
        is_a_note = len(rows) >= 2 and not has_amounts
        if not any(grid[row]) or (is_a_note and not is_rating(key_of(grid[row][side]))):
            continue
        if len(rows) >= 2 and _says_total(grid[row][: side + 1]):
            total_rows.append(row)
        else:
            rows.append(row)
    return CrossLayout(grid, top, side, rows, columns, total_rows, total_columns)


def _most_labels(options: DataOptions) -> int:
    return MAX_CLASSES + len(options.no_class) if options.names_levels else _MOST_LABELS


def most_rows(options: DataOptions) -> int:
    return _most_labels(options) + _OTHER_ROWS


def _are_classes(down: set[str], across: set[str], options: DataOptions) -> bool:
    """For sides that differ, as when one rater abstains or never names some class."""
    no_class = set(map(key_of, options.no_class))
    down, across = down - no_class, across - no_class
    if options.takes_all_labels:
        return len(down & across) >= 2 and len(down ^ across) <= _UNSHARED_LABELS
    stated = set(map(options.spelling.key, options.class_words))
    is_binary = [bool(options.scale) and _are_ratings(list(own)) for own in (down, across)]
    is_listed = [own <= stated for own in (down, across)]
    return down == across or (any(is_listed) and all(map(max, is_listed, is_binary)))


def _is_a_cross_table(layout: CrossLayout, options: DataOptions) -> bool:
    if not all(2 <= len(own) <= _most_labels(options) for own in (layout.rows, layout.columns)):
        return False
    cells = [layout.grid[row][column] for row in layout.rows for column in layout.columns]
    if not any(cells) or not all(_AMOUNT.fullmatch(cell) for cell in cells if cell):
        return False
    if not all(layout.side_labels):
        return False
    down = list(map(options.spelling.key, split_labels(layout.side_labels).ratings))
    across = list(map(options.spelling.key, split_labels(layout.top_labels).ratings))
    if len(set(down)) < len(down) or len(set(across)) < len(across):
        return False
    are_binary = _are_ratings(down) and _are_ratings(across)
    return are_binary or _are_classes(set(down), set(across), options)


def _are_ratings(keys: Sequence[str]) -> bool:
    """Two ratings, and perhaps words for none, such as `hung`. Not a run of numbered cases."""
    others = [key for key in keys if not is_rating(key)]
    return len(keys) - len(others) == 2 and not any(key.isdigit() for key in others)


def _holds_data(cells: Sequence[str]) -> bool:
    return any(is_rating(key_of(cell)) for cell in cells)


def locate(rows: Grid, options: DataOptions) -> CrossLayout | None:
    """One rater's labels down the side, the other's across the top, and counts between."""
    if not rows or any(map(any, rows[most_rows(options) :])):
        return None
    width = max(map(len, rows))
    grid = [[*row, *[""] * (width - len(row))] for row in rows[: most_rows(options)]]
    for top, cells in enumerate(grid):
        for side in range(min(_SIDE_COLUMNS, width)):
            if _holds_data(cells[: side + 1]):
                break
            if _is_a_cross_table(layout := _layout_at(grid, top, side), options):
                return layout
        if _holds_data(cells):
            break
    return None
