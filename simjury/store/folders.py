"""Results folders: choosing one that loses nothing, locking it, and writing whole files."""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from platform import python_version
from typing import Any

from simjury.core.errors import InputError

FORMAT_VERSION = 2
RESULTS = "results.nc"
SUMMARY = "summary.csv"
MANIFEST = "manifest.json"
RERUN = "rerun.json"
"""The manifest of a run that has yet to replace the results that are in its folder."""
REPORT = ("report.html", "figures", "tables")
OUTPUTS = (MANIFEST, RESULTS, SUMMARY, *REPORT)


def versions() -> dict[str, str]:
    packages = "simjury", "numpy", "numba", "scipy", "xarray", "joblib"
    return {"python": python_version()} | {name: version(name) for name in packages}


def check_version(found: int, where: Path) -> None:
    if found > FORMAT_VERSION:
        raise InputError(f"{where} has format version {found}; upgrade simjury to open it")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A temporary path that takes the place of `path` only if all goes well."""
    temporary = path.with_name(f".{path.name}.part")
    try:
        yield temporary
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def read_record(path: Path) -> dict[str, Any]:
    try:
        record = json.loads(path.read_text(encoding="utf-8"))
        found = record["format_version"]
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{path} is damaged, or is not simjury's") from None
    check_version(found, path)
    return record


def write_record(path: Path, record: dict[str, Any]) -> None:
    """As JSON, in which a dataclass is an object."""
    with replacing(path) as temporary, temporary.open("w", encoding="utf-8") as file:
        file.write(json.dumps({"format_version": FORMAT_VERSION} | record, default=vars))
        file.flush()
        os.fsync(file.fileno())


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """The system releases the lock when its holder dies, so it is never left stale."""
    from filelock import FileLock, Timeout

    folder.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(folder / ".lock", timeout=0):
            yield
    except Timeout:
        raise InputError(f"another simjury process is writing to {folder}") from None


def occupied(folder: Path) -> str | None:
    """Why new results cannot go here, if they cannot."""
    if folder.is_file():
        return "it is a file"
    return next((f"it already holds {name}" for name in OUTPUTS if (folder / name).exists()), None)


def choose_folder(
    out: str | Path | None, name: str, conflict: Callable[[Path], str | None]
) -> Path:
    """`out` if it can be used; by default the first that can of results/NAME, results/NAME-2..."""
    if out is not None:
        if reason := conflict(Path(out)):
            raise InputError(f"will not write to {out}: {reason}. Choose another folder with --out")
        return Path(out)
    folder = Path("results") / name
    number = 1
    while conflict(folder):
        number += 1
        folder = folder.with_name(f"{name}-{number}")
    return folder
