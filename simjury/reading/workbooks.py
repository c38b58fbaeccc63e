"""Spreadsheets: xlsx, xls and ods."""

import io
import zipfile
from typing import Any

import pandas as pd
from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetTypeEnum

from simjury.core.errors import InputError, suggest
from simjury.reading.columns import Column, columns_of
from simjury.reading.header import SAMPLE_ROWS, find_header
from simjury.reading.options import DataOptions

MAX_UNPACKED_BYTES = 2**30
Grid = list[list[Any]]


def _parts(content: bytes) -> list[zipfile.ZipInfo]:
    """What an xlsx or ods file packs. An xls file is no archive."""
    if not zipfile.is_zipfile(io.BytesIO(content)):
        return []
    return zipfile.ZipFile(io.BytesIO(content)).infolist()


def _sheet_name(book: CalamineWorkbook, wanted: str | None) -> str:
    names = [each.name for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
    if wanted is not None:
        if wanted not in names:
            raise InputError(f"there is no sheet {wanted!r}; {suggest(wanted, names)}")
        return wanted
    if len(names) == 1:
        return names[0]
    tables = [n for n in names if book.get_sheet_by_name(n, load_merged_cells=False).width > 1]
    if len(tables) > 1:
        raise InputError(f"several sheets hold tables; pick one of {tables} with --sheet")
    return (tables or names)[0]


def _plain(cell: Any) -> Any:
    """An error stays in sight, as `#DIV/0!`, and a whole number loses its `.0`."""
    if isinstance(cell, CellError):
        return cell.value
    return int(cell) if isinstance(cell, float) and cell.is_integer() else cell


def _show_uncomputed(grid: Grid, content: bytes, sheet: str) -> None:
    """A program that writes formulas stores no values for them, so that they look like blanks."""
    import openpyxl

    book = openpyxl.load_workbook(io.BytesIO(content), read_only=True)
    for row in book[sheet].iter_rows(max_row=SAMPLE_ROWS):
        for cell in row:
            if cell.data_type == "f" and cell.row <= len(grid):
                values = grid[cell.row - 1]
                values += [None] * (cell.column - len(values))
                if values[cell.column - 1] is None:
                    values[cell.column - 1] = str(getattr(cell.value, "text", cell.value))
    book.close()


def read_workbook(content: bytes, options: DataOptions) -> list[Column]:
    parts = _parts(content)
    if sum(part.file_size for part in parts) > MAX_UNPACKED_BYTES:
        raise InputError("the workbook unpacks to more than 1 GiB; save the sheet as CSV")
    packed = {part.filename for part in parts}
    has_merges = "content.xml" not in packed  # the library cannot see those of an ods file
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        name = _sheet_name(book, options.sheet)
        sheet = book.get_sheet_by_name(name, load_merged_cells=has_merges)
        cells = sheet.to_python(skip_empty_area=False, preserve_errors=True, empty_as_none=True)
    except CalamineError as error:
        raise ValueError(str(error)) from None
    grid = [list(map(_plain, row)) for row in cells]
    if "xl/workbook.xml" in packed and any(None in row for row in grid[:SAMPLE_ROWS]):
        _show_uncomputed(grid, content, name)
    for (top, left), (bottom, _) in sheet.merged_cell_ranges if has_merges else ():
        for row in grid[top + 1 : bottom + 1]:
            if left < len(row):
                row[left] = grid[top][left]  # a cell merged downwards speaks for each of its rows

    header = find_header(grid[:SAMPLE_ROWS], options)
    frame = pd.DataFrame(grid, dtype=object)
    table = frame.iloc[header.data :].set_axis(frame.iloc[header.names], axis=1)
    return columns_of(table, header.data + 1, origin=header.origin)
