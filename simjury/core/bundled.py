"""Data sets and experiments that ship with simjury, found by name."""

import tomllib
from importlib import resources
from pathlib import Path
from typing import Any


def _folder(package: str) -> Path:
    return Path(str(resources.files(f"simjury.{package}")))


def datasets() -> dict[str, dict[str, Any]]:
    """Each data set's `path`, `description`, `source` and data `options`."""
    folder = _folder("datasets")
    catalogue = tomllib.loads((folder / "catalogue.toml").read_text(encoding="utf-8"))
    return {name: entry | {"path": folder / f"{name}.csv"} for name, entry in catalogue.items()}


def experiments() -> dict[str, Path]:
    return {path.stem: path for path in sorted(_folder("experiments").glob("*.toml"))}


def printed_values() -> dict[str, Any]:
    """The numbers that Spencer's paper prints."""
    return tomllib.loads((_folder("datasets") / "spencer-2007.toml").read_text(encoding="utf-8"))
