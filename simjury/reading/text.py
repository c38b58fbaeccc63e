"""Delimited text: CSV, TSV and the like."""

import csv
import io
import itertools
import re
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from simjury.core.errors import InputError
from simjury.core.tables import MAX_CLASSES
from simjury.reading import headings
from simjury.reading.cells import heading_key, key_of, text_of
from simjury.reading.columns import Column, columns_of
from simjury.reading.filters import filtered_columns
from simjury.reading.header import SAMPLE_ROWS, Header, find_header
from simjury.reading.labels import is_rating
from simjury.reading.options import DataOptions

MAX_COLUMNS = 5000
_SEPARATORS = "\t;,|"
_ROWS_FOR_SEPARATOR = 200
_SPARE_BYTES = 3
_MOST_BYTES = 24


def encoding_of(content: bytes, options: DataOptions) -> str:
    if options.encoding:
        return options.encoding
    if content.isascii() and b"\0" not in content:
        return "utf-8"
    from charset_normalizer import from_bytes

    usual = ["utf_8", "utf_16", "cp1252"]
    if (best := from_bytes(content, cp_isolation=usual, threshold=1).best()) is None:
        raise InputError("this is not a text file in a usual encoding; name one with --encoding")
    return "utf-8-sig" if best.encoding == "utf_8" else best.encoding


@contextmanager
def _cells_of_any_length() -> Iterator[None]:
    before = csv.field_size_limit(2**31 - 1)
    try:
        yield
    finally:
        csv.field_size_limit(before)


@dataclass(frozen=True)
class _Text:
    content: bytes
    encoding: str
    separator: str = ","
    quoting: Any = csv.QUOTE_MINIMAL

    def lines(self) -> Iterator[str]:
        return io.TextIOWrapper(io.BytesIO(self.content), self.encoding, newline="")

    def records(self, strict: bool = False) -> Any:
        return csv.reader(
            self.lines(),
            delimiter=self.separator,
            quoting=self.quoting,
            skipinitialspace=True,
            strict=strict,
        )

    def spaced_rows(self) -> set[int]:
        """Those of the first rows in which a space follows the separator, as it does in prose."""
        records, lines = self.records(), self.lines()
        spaced, read = set(), 0
        for place, _ in enumerate(itertools.islice(records, _ROWS_FOR_SEPARATOR)):
            if f"{self.separator} " in "".join(itertools.islice(lines, records.line_num - read)):
                spaced.add(place)
            read = records.line_num
        return spaced

    def sample(self, rows: int) -> list[list[str]]:
        return list(itertools.islice(self.records(), rows))

    def lines_before(self, row: int) -> int:
        """A quoted cell may run over several."""
        records = self.records()
        list(itertools.islice(records, row))
        return int(records.line_num)

    def bytes_before(self, row: int) -> int:
        """In UTF-8, with any byte order mark."""
        lines = itertools.islice(replace(self, encoding="utf-8").lines(), self.lines_before(row))
        return len("".join(lines).encode())


def _with_separator(text: _Text) -> _Text:
    """The separator is the one that splits the most lines into the same number of cells."""

    def score(candidate: _Text) -> tuple[int, int]:
        widths = Counter(len(row) for row in candidate.sample(_ROWS_FOR_SEPARATOR) if len(row) > 1)
        return max(((times, width) for width, times in widths.items()), default=(0, 0))

    return max((replace(text, separator=separator) for separator in _SEPARATORS), key=score)


def _rating_places(rows: Sequence[list[str]], width: int) -> list[int]:
    """The columns in which most rows hold a rating."""
    whole = [row for row in rows if len(row) == width]
    places = []
    for place in range(width):
        cells = Counter(row[place] for row in whole)
        if 2 * sum(times for cell, times in cells.items() if is_rating(key_of(cell))) > len(whole):
            places.append(place)
    return places


def _are_whole_rows(lines: Sequence[str], text: _Text, width: int, ratings: list[int]) -> bool:
    """Whether the lines of one record are rows of their own, and not a cell's prose."""
    rows = [line.split(text.separator) for line in lines if line.strip()]
    whole = [row for row in rows if len(row) == width]
    if not ratings:
        return len(whole) == len(rows) > 2
    rated = [row for row in whole if all(is_rating(key_of(row[place])) for place in ratings)]
    return len(rated) > 1


def _refuse_swallowed_rows(text: _Text, header: Header) -> None:
    """A stray quote runs on to the next one, or to the end of the file."""
    sample = text.sample(SAMPLE_ROWS)
    width = len(sample[header.names])
    ratings = _rating_places(sample[header.data :], width)
    records = text.records(strict=True)
    lines = text.lines()
    while True:
        lines_before = records.line_num
        try:
            if next(records, None) is None:
                return
            is_malformed = False
        except csv.Error:
            is_malformed = True
        own = list(itertools.islice(lines, records.line_num - lines_before))
        if len(own) > 1 and (is_malformed or _are_whole_rows(own, text, width, ratings)):
            raise InputError(
                f"a quotation mark on line {lines_before + 1:,} is never closed in its row, and "
                "would swallow the rows after it; close it or remove it"
            )


def _with_quoting(text: _Text, header: Header) -> _Text:
    """Tell quotes that enclose a cell from stray ones, which would swallow the rows between."""
    if b'"' not in text.content or not any(line.count('"') % 2 for line in text.lines()):
        return text
    title_lines = text.lines_before(header.names)

    def body() -> Iterator[str]:
        return itertools.islice(text.lines(), title_lines, None)

    has_odd_quotes = any(line.count('"') % 2 for line in body())
    if has_odd_quotes and len({line.count(text.separator) for line in body() if line.strip()}) == 1:
        # Every line is a whole row as it stands. A title's rows are blanked, to keep their count.
        content = "\n" * header.names + "".join(body())
        return _Text(content.encode(), "utf-8", text.separator, csv.QUOTE_NONE)
    _refuse_swallowed_rows(text, header)
    return text


def _holds_names(heading: str, options: DataOptions) -> bool:
    """Whether an option or its heading shows that a column must be kept as typed."""
    stated = [options.group, options.cluster, options.count, *options.long[:2], *options.case_parts]
    stated += filtered_columns(options.conditions)
    hints = headings.of_groups, headings.of_counts, headings.of_ids, headings.of_raters
    return heading_key(heading) in map(heading_key, stated) or any(hint(heading) for hint in hints)


def _text_type(width: int) -> str:
    """That holds so many bytes."""
    return f"S{-(-width // 8) * 8}" if width <= _MOST_BYTES else "object"


def _is_padded(cell: str) -> bool:
    """Whether, as a number, it or its like could lose what sets it apart: `01`, or `1.10`."""
    return bool(re.fullmatch(r"[-+]?(0\d+|\d*\.(?!0$)\d+)|\+\d+|\d+[eE]\d+", cell.strip()))


def _types(names: list[str], rows: list[list[str]], options: DataOptions) -> dict[int, str]:
    """Cells stay text, so that ids keep their zeros and a count of 1.000 is not one.

    Categories are faster, but pandas turns them into numbers, which only a rating can bear. Other
    short cells are read as bytes, with room for longer ones further down.
    """
    is_long = len(rows) >= SAMPLE_ROWS // 2
    if not is_long:
        return dict.fromkeys(range(len(names)), "object")
    types = {}
    for place, name in enumerate(names):
        cells = {row[place] for row in rows if place < len(row)}
        if options.names_levels:
            can_be_numbers = not options.spelling.exact and not any(map(_is_padded, cells))
            are_labels = len(cells) <= MAX_CLASSES and can_be_numbers
        else:
            are_labels = all(is_rating(key) or not key for key in map(key_of, cells))
        is_weight = options.weight and heading_key(name) == heading_key(options.weight)
        if not _holds_names(name, options) and are_labels:
            types[place] = "category"
        elif not is_weight:  # as text, millions of weights would be slow to convert
            width = max((len(cell.encode()) for cell in cells), default=0) + _SPARE_BYTES
            types[place] = _text_type(width)
    return types


def _may_be_cut_short(cells: pd.Series) -> bool:
    if cells.dtype.kind != "S":
        return True  # pandas made something else of them
    last_bytes = np.ascontiguousarray(cells).view((np.uint8, (cells.dtype.itemsize,)))[:, -1]
    return bool(last_bytes.any())


def _parsed(text: _Text, header: Header, width: int, types: dict[int, str]) -> pd.DataFrame:
    # pandas is nearly twice as fast if it has neither rows nor spaces to skip.
    body = io.BytesIO(text.content)
    can_seek = text.encoding.startswith("utf-8")
    if can_seek:
        body.seek(text.bytes_before(header.data))
    with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
        frame = pd.read_csv(
            body,
            sep=text.separator,
            encoding=text.encoding,
            quoting=text.quoting,
            skiprows=None if can_seek else header.data,
            names=range(width),
            dtype=types,
            keep_default_na=False,
            na_values=[""],
            skip_blank_lines=False,
            skipinitialspace=b" " in text.content,
        )
    as_bytes = [place for place, kind in types.items() if kind.startswith("S")]
    cut_short = [place for place in as_bytes if _may_be_cut_short(frame[place])]
    wider = {place: _text_type(2 * int(types[place][1:])) for place in cut_short}
    return _parsed(text, header, width, types | wider) if wider else frame


def _unquoted(cells: pd.Series) -> pd.Series:
    if cells.dtype.kind == "S":
        cells = pd.Series(np.strings.decode(cells.to_numpy(), "utf-8")).replace("", None)
    return cells.astype("str").str.replace(r'^"(.*)"$', r"\1", regex=True)


def read_text(content: bytes, options: DataOptions) -> list[Column]:
    with _cells_of_any_length():
        text = _with_separator(_Text(content, encoding_of(content, options)))
        if (width := max(map(len, text.sample(_ROWS_FOR_SEPARATOR)), default=0)) > MAX_COLUMNS:
            raise InputError(f"the file has {width:,} columns; the limit is {MAX_COLUMNS:,}")
        sample = text.sample(SAMPLE_ROWS)
        header = find_header(sample, options, text.spaced_rows())
        names = sample[header.names]
        text = _with_quoting(text, header)
        rows = text.sample(SAMPLE_ROWS)[header.data :]
    for number, row in enumerate(rows, header.data + 1):
        if any(map(text_of, row[len(names) :])):
            raise InputError(
                f"row {number} has more cells than the header, in row {header.names + 1}"
            )
    names += [""] * (max(map(len, rows), default=0) - len(names))
    frame = _parsed(text, header, len(names), _types(names, rows, options))
    if text.quoting == csv.QUOTE_NONE:
        frame = frame.apply(_unquoted)
    return columns_of(frame.set_axis(names, axis=1), header.data + 1, origin=header.origin)
