"""Find the table in a file: its format, its separator and its header."""

import codecs
import csv
import itertools
import warnings
import zipfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from simjury.errors import InputError, suggest
from simjury.ratings.columns import Column, heading_key, key_of, number_of, text_of
from simjury.ratings.labels import is_rating
from simjury.ratings.options import DataOptions
from simjury.ratings.roles import COUNT_HEADINGS

MAX_BYTES = 4 * 2**30
MAX_WORKBOOK_BYTES = 2**30
MAX_COLUMNS = 5000
_SAMPLE_BYTES, _SAMPLE_ROWS = 2**20, 2000


def from_frame(frame: pd.DataFrame, first_row: int = 1, labels: Any = None) -> list[Column]:
    rows = np.arange(first_row, first_row + len(frame), dtype=np.int32)
    return [
        Column(
            text_of(name) or f"column {k + 1}", frame.iloc[:, k], rows, (labels or {}).get(name, {})
        )
        for k, name in enumerate(frame.columns)
    ]


def _could_be_headings(row: list[str], below: list[list[str]]) -> bool:
    """Words that differ from each other and from everything below."""
    keys, seen = list(map(key_of, row)), {key_of(cell) for other in below for cell in other}
    is_word = (not is_rating(key) and np.isnan(number_of(key)) for key in keys)
    return all(is_word) and len(set(keys) - seen) == len(keys)


def _header_row(rows: Sequence[Sequence[Any]], options: DataOptions) -> int:
    """The first row that holds the named columns, or else the first that is full."""
    cells = [list(map(text_of, row)) for row in rows[:100]]
    named = set(map(heading_key, options.named_columns))
    for place, row in enumerate(cells):
        if named and named <= set(map(heading_key, row)):
            return place
    # A row index is often saved without a heading, so a blank first cell counts as filled.
    filled = [sum(map(bool, row)) + (any(row) and not row[0]) for row in cells]
    if not any(filled):
        raise InputError("the file holds no data")
    widths = Counter(filter(None, filled))
    usual = max(width for width, times in widths.items() if times >= min(2, max(widths.values())))
    place, *later = (place for place, width in enumerate(filled) if width >= usual)
    if all(is_rating(key_of(cell)) for cell in cells[place] if cell) and len(set(cells[place])) < 3:
        raise InputError(f"row {place + 1} holds ratings, not headings; add a row of column names")
    # A title with a separator in it can fill the width too.
    for following in later[:-2]:
        if not _could_be_headings(cells[following], cells[following + 1 :]):
            break
        place = following
    return place


def _separator(sample: str) -> str:
    """The separator that splits the most lines into the same number of cells."""

    def score(separator: str) -> tuple[int, int]:
        rows = itertools.islice(csv.reader(sample.splitlines(), delimiter=separator), 200)
        widths = Counter(len(row) for row in rows if len(row) > 1)
        return max(((times, width) for width, times in widths.items()), default=(0, 0))

    return max("\t;,|", key=score)


def _encoding(head: bytes) -> str:
    from charset_normalizer import from_bytes

    usual = ["utf_8", "utf_16", "cp1252", *["utf_16_le"] * (b"\n\0" in head)]
    match = from_bytes(head, cp_isolation=usual, threshold=1)
    if (best := match.best()) is None:
        raise InputError("this is not a text file in a usual encoding; name one with --encoding")
    return best.encoding


def _read_text(path: Path, options: DataOptions) -> list[Column]:
    with path.open("rb") as file:
        head = file.read(_SAMPLE_BYTES)
    if len(head) == _SAMPLE_BYTES:  # end on a whole character, in UTF-16 too
        head = head[: head.rfind(b"\n") // 2 * 2]
    encoding = options.encoding or _encoding(head)
    sample = codecs.decode(head, encoding, "replace").removeprefix("\ufeff")
    separator = _separator(sample)
    reader = csv.reader(
        sample.splitlines(keepends=True), delimiter=separator, skipinitialspace=True
    )
    rows = list(itertools.islice(reader, _SAMPLE_ROWS))
    header = _header_row(rows, options)
    width = max(map(len, rows[header:]))
    if width > MAX_COLUMNS:
        raise InputError(f"the file has {width:,} columns; the limit is {MAX_COLUMNS:,}")
    for number, row in enumerate(rows[header:], header + 1):
        if any(map(text_of, row[len(rows[header]) :])):
            raise InputError(f"row {number} has more cells than the header, in row {header + 1}")
    # Identifiers and weights are left as numbers: as categories, millions of them would be slow.
    distinct = [len(set(cells)) for cells in itertools.zip_longest(*rows[header:])]
    types = {k: "category" for k in range(width) if distinct[k] < _SAMPLE_ROWS // 2}
    # Counts stay text, or pandas would read 1.000 as one.
    counts = {heading_key(options.count), *COUNT_HEADINGS}
    types |= {
        k: "str" for k, name in enumerate(rows[header]) if name and heading_key(name) in counts
    }
    with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
        frame = pd.read_csv(
            path,
            sep=separator,
            encoding=encoding,
            skiprows=header + 1,
            names=range(width),
            dtype=types,
            keep_default_na=False,
            na_values=[""],
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    frame.columns = rows[header] + [""] * (width - len(rows[header]))
    return from_frame(frame, header + 2)


def _read_workbook(path: Path, options: DataOptions) -> list[Column]:
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_WORKBOOK_BYTES:
            raise InputError("the workbook unpacks to more than 1 GiB; save the sheet as CSV")
    with pd.ExcelFile(path, engine="openpyxl") as book:
        names = list(map(str, book.sheet_names))
        if options.sheet is not None and options.sheet not in names:
            raise InputError(
                f"there is no sheet {options.sheet!r}; {suggest(options.sheet, names)}"
            )
        if options.sheet is None and len(names) > 1:
            names = [
                name for name in names if pd.read_excel(book, name, nrows=50).shape[1] > 1
            ] or names[:1]
            if len(names) > 1:
                raise InputError(f"several sheets hold tables; pick one of {names} with --sheet")
        sheet = pd.read_excel(
            book, options.sheet or names[0], header=None, dtype=object, na_filter=False
        )
    header = _header_row(sheet.head(100).to_numpy().tolist(), options)
    return from_frame(sheet.iloc[header + 1 :].set_axis(sheet.iloc[header], axis=1), header + 2)


def _read_labelled(path: Path, options: DataOptions) -> list[Column]:
    import pyreadstat

    readers: dict[str, Any] = {".dta": pyreadstat.read_dta, ".por": pyreadstat.read_por}
    try:
        frame, meta = readers.get(path.suffix.lower(), pyreadstat.read_sav)(path)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
        raise InputError(f"cannot read {path.name}: {error}") from None
    return from_frame(frame, labels=meta.variable_value_labels)


def read_file(path: Path, options: DataOptions) -> list[Column]:
    suffix = path.suffix.lower()
    if suffix in (".xls", ".ods", ".numbers", ".json", ".parquet", ".rds", ".gz", ".zip"):
        raise InputError(f"cannot read {suffix} files; save the table as CSV or xlsx")
    readers: dict[str, Any] = dict.fromkeys((".sav", ".zsav", ".por", ".dta"), _read_labelled)
    readers |= dict.fromkeys((".xlsx", ".xlsm"), _read_workbook)
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path.name} is larger than 4 GiB; give counts of patterns instead")
    try:
        return readers.get(suffix, _read_text)(path, options)
    except (UnicodeError, LookupError) as error:
        raise InputError(f"cannot read {path.name}: {error}; try another --encoding") from None
    except (csv.Error, pd.errors.ParserError, zipfile.BadZipFile) as error:
        raise InputError(f"cannot read {path.name}: {str(error).strip()}") from None
