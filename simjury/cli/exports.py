"""Write `--csv` and `--cases` so that no file is lost."""

import csv
import filecmp
import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd

from simjury.core.errors import InputError
from simjury.core.estimates import FIELDS
from simjury.core.spreadsheets import write_csv
from simjury.store.folders import replacing

_LONGEST_HEADER = 2**16


def _is_an_export(path: Path) -> bool:
    """By its headings, whichever data and model it came from."""
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        names = next(csv.reader([file.readline(_LONGEST_HEADER)])) or [""]
    of_cases = names[0].rstrip("_") in ("row", "column") and names[-1].rstrip("_") == "probability"
    return of_cases or {"estimand", *FIELDS} <= set(names) or not path.stat().st_size


def _free_name(path: Path) -> Path:
    names = (path.with_stem(f"{path.stem}.previous-{number}") for number in itertools.count(1))
    return next(name for name in names if not name.exists())


def export(tables: Sequence[tuple[Path, pd.DataFrame]], inputs: Sequence[Path]) -> Iterator[str]:
    """Write each table, and say where any different export that it displaces was kept."""
    targets = [path.resolve() for path, _ in tables]
    is_input = any(path.exists() and path.samefile(data) for path in targets for data in inputs)
    if is_input or len(set(targets)) < len(targets):
        raise InputError("the data, --csv and --cases must be different files")
    for path, _ in tables:
        if not path.resolve().parent.is_dir():
            raise InputError(f"No such file or directory: {path.parent}")
        if path.is_file() and not _is_an_export(path):
            raise InputError(f"{path} exists, and simjury did not write it; choose another name")

    for path, table in tables:
        if not path.is_file():  # a new file, or a stream such as /dev/stdout
            write_csv(table, path)
            continue
        with replacing(path) as new:
            write_csv(table, new)
            if path.stat().st_size and not filecmp.cmp(new, path, shallow=False):
                yield f"the earlier {path} is kept as {path.rename(_free_name(path))}"
