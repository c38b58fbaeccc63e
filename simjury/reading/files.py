"""From a file of any format to its columns."""

import csv
import gzip
import io
import json
import re
import struct
import zipfile
import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from simjury.core.errors import InputError
from simjury.reading.cells import heading_key, text_of
from simjury.reading.columns import Column, Origin, columns_of
from simjury.reading.options import DataOptions
from simjury.reading.text import encoding_of, read_text

MAX_BYTES = 4 * 2**30
_CHUNK_BYTES = 2**24
_UNREADABLE = (".numbers", ".rds", ".rdata", ".rda", ".sas7bdat", ".zip", ".pdf", ".docx")


def from_frame(frame: pd.DataFrame) -> list[Column]:
    """An index that says more than a row's number becomes the first columns."""
    above = (("", text_of(frame.columns.name)),) if frame.columns.name else ()  # pandas.crosstab
    if any(frame.index.names) or not pd.api.types.is_integer_dtype(frame.index):
        repeated = set(frame.index.names) <= set(frame.columns)
        frame = frame.reset_index(drop=repeated, allow_duplicates=True)
    return columns_of(frame, origin=Origin(above=above))


def _read_workbook(content: bytes, options: DataOptions) -> list[Column]:
    from simjury.reading.workbooks import read_workbook

    return read_workbook(content, options)


def _read_parquet(content: bytes, options: DataOptions) -> list[Column]:
    try:
        return from_frame(pd.read_parquet(io.BytesIO(content), dtype_backend="numpy_nullable"))
    except ImportError:
        raise InputError(
            "Parquet needs pyarrow: install simjury with its `parquet` extra"
        ) from None


def _single(cell: Any) -> Any:
    """Labelling tools write one choice as a list of one."""
    if not isinstance(cell, list):
        return cell
    return ", ".join(map(str, cell)) or None


def _read_json(content: bytes, options: DataOptions, by_line: bool) -> list[Column]:
    """Records, or a column a key. Numbers stay as they were typed."""
    parse = partial(json.loads, parse_int=str, parse_float=str)
    lines = io.TextIOWrapper(io.BytesIO(content), encoding_of(content, options))
    document = [parse(line) for line in lines if line.strip()] if by_line else parse(lines.read())
    if isinstance(document, dict):
        lists = [part for part in document.values() if isinstance(part, list) and part]
        tables = [part for part in lists if isinstance(part[0], dict)]
        document = tables[0] if len(tables) == 1 else pd.DataFrame(document).to_dict("records")
    if not isinstance(document, list) or not all(isinstance(part, dict) for part in document):
        raise ValueError("it is not a list of records")
    return columns_of(pd.json_normalize(document).astype(object).map(_single))


def _saved_weight(content: bytes, meta: Any) -> str | None:
    """The variable that an SPSS file is weighted by, which pyreadstat does not report."""
    if not content.startswith((b"$FL2", b"$FL3")):
        # A portable file names it after the number of variables and the precision.
        head = re.sub(rb"[\r\n]", b"", content[:2000])
        found = re.search(rb"4[0-9A-T]+/(?:5[0-9A-T]+/)?6([1-8])/(.{8})", head)
        return found[2][: int(found[1])].decode("ascii", "replace") if found else None
    order = "<" if content[64] else ">"  # the layout code, 2 or 3, gives the byte order
    (weight_slot,) = struct.unpack_from(f"{order}i", content, 76)
    slot = 1
    for name in meta.column_names:
        if slot == weight_slot:
            return name
        slot += -(-meta.variable_storage_width[name] // 8)
    return "one of its variables" if weight_slot else None


def _read_labelled(content: bytes, options: DataOptions, kind: str) -> list[Column]:
    import pyreadstat

    try:
        frame, meta = getattr(pyreadstat, f"read_{kind}")(
            io.BytesIO(content), **({} if kind == "por" else {"encoding": options.encoding})
        )
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
        raise ValueError(f"{error}. If its text is in another encoding, pass --encoding") from None
    weight = None if kind == "dta" else _saved_weight(content, meta)
    is_ignored = heading_key(weight) in map(heading_key, options.ignore)
    settled = options.count or options.weight or is_ignored
    if weight and not settled:
        raise InputError(
            f"this file is weighted by {weight}. Pass --count {weight} if that is a number of "
            f"cases, --weight {weight} if it is a survey weight, or --ignore {weight}"
        )
    return columns_of(frame, labels=meta.variable_value_labels)


_READERS: dict[str, Callable[[bytes, DataOptions], list[Column]]] = {
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), _read_workbook),
    **dict.fromkeys((".sav", ".zsav"), partial(_read_labelled, kind="sav")),
    ".por": partial(_read_labelled, kind="por"),
    ".dta": partial(_read_labelled, kind="dta"),
    ".json": partial(_read_json, by_line=False),
    **dict.fromkeys((".jsonl", ".ndjson"), partial(_read_json, by_line=True)),
    **dict.fromkeys((".parquet", ".pq"), _read_parquet),
}


def _is_packed(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def unpacked_name(path: Path) -> Path:
    return path.with_suffix("") if _is_packed(path) else path


def _content(path: Path) -> bytes:
    too_large = InputError(f"{path.name} holds more than 4 GiB; give counts of patterns instead")
    if path.stat().st_size > MAX_BYTES:
        raise too_large
    if not _is_packed(path):
        return path.read_bytes()
    content = io.BytesIO()
    with gzip.open(path) as file:
        while content.write(file.read(_CHUNK_BYTES)):
            if content.tell() > MAX_BYTES:
                raise too_large
    return content.getvalue()


def read_file(path: Path, options: DataOptions) -> list[Column]:
    suffix = unpacked_name(path).suffix.lower()
    if suffix in _UNREADABLE:
        raise InputError(f"cannot read {suffix} files; save the table as CSV or xlsx")
    try:
        return _READERS.get(suffix, read_text)(_content(path), options)
    except InputError:
        raise
    except (UnicodeError, LookupError) as error:
        raise InputError(f"cannot read {path.name}: {error}; try another --encoding") from None
    except (
        ValueError,
        EOFError,
        csv.Error,
        zipfile.BadZipFile,
        gzip.BadGzipFile,
        zlib.error,
    ) as error:
        raise InputError(f"cannot read {path.name}: {str(error).strip()}") from None
