"""CSV output in which users' text stays text when a spreadsheet opens it."""

import csv
import io
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any


def inert(value: Any) -> Any:
    """A leading apostrophe stops a spreadsheet from evaluating text as a formula."""
    if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")):
        return value if re.fullmatch(r"[-+]\d+(\.\d+)?", value) else f"'{value}"
    return "" if value is None or value != value else value


def csv_line(values: Iterable[Any]) -> str:
    line = io.StringIO()
    csv.writer(line).writerow(map(inert, values))
    return line.getvalue().removesuffix("\r\n")


def write_csv(frame: Any, path: Path) -> None:
    frame = frame.rename(columns=inert)
    for place, kind in enumerate(frame.dtypes):
        if kind.kind == "O":
            frame.isetitem(place, frame.iloc[:, place].map(inert, na_action="ignore"))
    with path.open("w", encoding="utf-8", newline="") as file:
        frame.to_csv(file, index=False)
