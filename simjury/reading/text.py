"""Delimited text: CSV, TSV and the like."""

import csv
import io
import itertools
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from simjury.core.errors import InputError
from simjury.reading import headings
from simjury.reading.cells import heading_key, key_of, text_of
from simjury.reading.columns import Column, columns_of
from simjury.reading.header import SAMPLE_ROWS, find_header
from simjury.reading.labels import is_rating
from simjury.reading.options import DataOptions

MAX_COLUMNS = 5000
_SEPARATORS = "\t;,|"
_ROWS_FOR_SEPARATOR = 200


def encoding_of(content: bytes, options: DataOptions) -> str:
    from charset_normalizer import from_bytes

    if options.encoding:
        return options.encoding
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

    def sample(self, rows: int) -> list[list[str]]:
        return list(itertools.islice(self.records(), rows))


def _with_separator(text: _Text) -> _Text:
    """The separator is the one that splits the most lines into the same number of cells."""

    def score(candidate: _Text) -> tuple[int, int]:
        widths = Counter(len(row) for row in candidate.sample(_ROWS_FOR_SEPARATOR) if len(row) > 1)
        return max(((times, width) for width, times in widths.items()), default=(0, 0))

    return max((replace(text, separator=separator) for separator in _SEPARATORS), key=score)


def _with_quoting(text: _Text, header_row: int) -> _Text:
    """Tell quotes that enclose a cell from stray ones, which would swallow the rows between."""
    if b'"' not in text.content or not any(line.count('"') % 2 for line in text.lines()):
        return text
    body = itertools.islice(text.lines(), header_row, None)
    if len({line.count(text.separator) for line in body if line.strip()}) == 1:
        return replace(text, quoting=csv.QUOTE_NONE)  # every line is a whole row as it stands
    records, last_line = text.records(strict=True), 0
    while True:
        try:
            if next(records, None) is None:
                return text
        except csv.Error:
            if records.line_num > last_line + 1:
                raise InputError(
                    f"a quotation mark on line {last_line + 1:,} is never closed, and would "
                    "swallow the rows after it; close it or remove it"
                ) from None
        last_line = records.line_num


def _types(names: list[str], rows: list[list[str]], options: DataOptions) -> dict[int, str]:
    """Cells stay text, so that ids keep their zeros and a count of 1.000 is not one.

    Categories are faster, but pandas turns them into numbers, which only a rating can bear.
    """
    of_names = [options.group, options.cluster, options.count, *options.long[:2]]
    hints = headings.of_groups, headings.of_counts, headings.of_ids, headings.of_raters
    types = {}
    for place, name in enumerate(names):
        keys = map(key_of, {row[place] for row in rows if place < len(row)})
        is_name = heading_key(name) in map(heading_key, of_names) or any(h(name) for h in hints)
        if not is_name and all(is_rating(key) or not key for key in keys):
            types[place] = "category"
        elif len(rows) < SAMPLE_ROWS // 2 or heading_key(name) != heading_key(
            options.weight or "?"
        ):
            types[place] = "object"  # as text, millions of weights would be slow to convert
    return types


def _unquoted(cells: pd.Series) -> pd.Series:
    return cells.astype("str").str.replace(r'^"(.*)"$', r"\1", regex=True)


def read_text(content: bytes, options: DataOptions) -> list[Column]:
    with _cells_of_any_length():
        text = _with_separator(_Text(content, encoding_of(content, options)))
        if (width := max(map(len, text.sample(_ROWS_FOR_SEPARATOR)), default=0)) > MAX_COLUMNS:
            raise InputError(f"the file has {width:,} columns; the limit is {MAX_COLUMNS:,}")
        sample = text.sample(SAMPLE_ROWS)
        header = find_header(sample, options)
        names = sample[header.names]
        text = _with_quoting(text, header.names)
        rows = text.sample(SAMPLE_ROWS)[header.data :]
    for number, row in enumerate(rows, header.data + 1):
        if any(map(text_of, row[len(names) :])):
            raise InputError(
                f"row {number} has more cells than the header, in row {header.names + 1}"
            )
    names += [""] * (max(map(len, rows), default=0) - len(names))
    with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
        frame = pd.read_csv(
            io.BytesIO(content),
            sep=text.separator,
            encoding=text.encoding,
            quoting=text.quoting,
            skiprows=header.data,
            names=range(len(names)),
            dtype=_types(names, rows, options),
            keep_default_na=False,
            na_values=[""],
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    if text.quoting == csv.QUOTE_NONE:
        frame = frame.apply(_unquoted)
    return columns_of(frame.set_axis(names, axis=1), header.data + 1)
