"""From what the user gave (paths, a bundled name or a DataFrame) to one table's columns."""

from __future__ import annotations

import glob
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from simjury.core import bundled
from simjury.core.errors import InputError, suggest
from simjury.reading.cells import heading_key, text_of
from simjury.reading.columns import Column, Origin
from simjury.reading.files import from_frame, read_file, unpacked_name
from simjury.reading.options import DataOptions

RATING = "rating"
"""What `--long` calls the one column that each of several files heads in its own way."""


@dataclass(frozen=True)
class Loaded:
    name: str
    columns: list[Column]
    options: DataOptions
    """The user's, over any that a bundled data set brings."""
    paths: list[Path]


def _paths(name: str | os.PathLike[str]) -> list[Path]:
    """Windows shells leave a pattern such as `*.csv` for the program to expand."""
    if Path(name).is_file():
        return [Path(name)]
    matches = sorted(glob.glob(os.fspath(name)))  # noqa: PTH207, as the pattern may be absolute
    if found := [Path(match) for match in matches if Path(match).is_file()]:
        return found
    advice = suggest(str(name), bundled.datasets())
    raise InputError(f"there is no file or data set {str(name)!r}; {advice}")


def _file_names(paths: Sequence[Path]) -> list[str]:
    """The shortest names that tell the files apart."""
    stems = [unpacked_name(path).stem for path in paths]
    folders = [path.resolve().parent.name for path in paths]
    for names in stems, folders, [str(path.resolve()) for path in paths]:
        if len(set(map(str.casefold, names))) == len(paths):
            return names
    raise InputError("the same file is given twice")


def _as_text(column: Column) -> pd.Series:
    """With value labels applied and 7.0 as 7, since two files may store one thing differently."""
    cells = column.cells.astype(object).reset_index(drop=True).replace(dict(column.value_labels))
    return cells.map(lambda cell: cell if isinstance(cell, str) else text_of(cell) or None)


def _as_frame(columns: Sequence[Column], path: Path) -> pd.DataFrame:
    cells: dict[str, pd.Series] = {}
    for column in columns:
        if heading_key(column.name) in cells:
            raise InputError(
                f"{path.name} cannot join other files: rename its column {column.name!r}"
            )
        cells[heading_key(column.name)] = _as_text(column)
    return pd.DataFrame(cells)


def _one_of_several(path: Path, options: DataOptions) -> list[Column]:
    try:
        columns = read_file(path, options)
    except InputError as error:
        raise InputError(f"in {path.name}: {error}") from None
    if not columns or not len(columns[0]):
        raise InputError(f"{path.name} has no rows")
    return columns


def _with_one_rating_column(frames: list[pd.DataFrame]) -> list[pd.DataFrame]:
    shared = set.intersection(*(set(frame) for frame in frames))
    if RATING in shared or any(len(set(frame) - shared) != 1 for frame in frames):
        return frames
    return [frame.rename(columns=lambda key: key if key in shared else RATING) for frame in frames]


def _stacked(paths: Sequence[Path], options: DataOptions) -> list[Column]:
    """One file beneath another, with a column that names the file."""
    tables = [_one_of_several(path, options) for path in paths]
    frames = list(map(_as_frame, tables, paths))
    if RATING in options.long[2:]:
        frames = _with_one_rating_column(frames)
    file_column = "file"
    while any(file_column in frame for frame in frames):
        file_column = f"source {file_column}"
    stack = pd.concat(frames, keys=_file_names(paths), names=[file_column])
    stack = stack.reset_index(file_column)

    firsts = [columns[0] for columns in tables]
    offsets = np.cumsum([0, *(first.rows[-1] for first in firsts[:-1])]).tolist()
    placed = list(zip(firsts, offsets, strict=True))
    rows = np.concatenate([first.rows + offset for first, offset in placed])
    origin = Origin(
        files=tuple(map(str, paths)),
        offsets=tuple(offsets),
        file_column=file_column,
        skipped=tuple(row + offset for first, offset in placed for row in first.origin.skipped),
    )
    spelling = {heading_key(c.name): c.name for columns in reversed(tables) for c in columns}
    return [Column(spelling.get(key, key), stack[key], rows, origin=origin) for key in stack]


def load(source: Any, given: dict[str, Any]) -> Loaded:
    """`given` holds the data options."""
    if isinstance(source, pd.DataFrame):
        return Loaded("data", from_frame(source), DataOptions(**given), [])
    names = list(source) if isinstance(source, list | tuple) else [source]
    if not names or not all(isinstance(name, str | os.PathLike) for name in names):
        raise InputError(f"data must be paths, a bundled name or a DataFrame, not {type(source)}")
    known = bundled.datasets().get(str(names[0]))
    if known and len(names) == 1 and not Path(names[0]).is_file():
        names, given = [known["path"]], known["options"] | given
    paths = [path for name in names for path in _paths(name)]
    options = DataOptions(**given)
    if len(paths) > 1:
        return Loaded(f"{len(paths)} files", _stacked(paths, options), options, paths)
    return Loaded(unpacked_name(paths[0]).stem, read_file(paths[0], options), options, paths)
