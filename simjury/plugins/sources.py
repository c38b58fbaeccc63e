"""The source files that code stands on, found by reading its imports and never by running them.

A module counts together with the whole package that it is in. The imports of local code, which
people edit, are followed to the end. Those of an installed package are not.
"""

import ast
import hashlib
import importlib.util
import os
import platform
import site
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from importlib.machinery import all_suffixes
from importlib.metadata import version
from pathlib import Path

import simjury.estimators

_LIBRARIES = ("numba", "numpy", "pandas", "scipy", "xarray")
"""What simjury computes with. Their versions stand for their source."""
_MODULE_SUFFIXES = tuple(all_suffixes())
_IMPORT_FUNCTIONS = ("import_module", "__import__")


def _module_files(root: Path) -> list[Path]:
    """The file of a lone module, or every module of a package."""
    if root.is_file():
        return [root]
    return sorted(
        Path(folder, name)
        for folder, _, names in os.walk(root)
        for name in names
        if name.endswith(_MODULE_SUFFIXES) and Path(folder).name != "__pycache__"
    )


def _checksum(root: Path) -> str:
    """Of the modules' names and contents, but not of where they are kept."""
    checksum = hashlib.sha256()
    for file in _module_files(root):
        checksum.update(file.relative_to(root).as_posix().encode())
        # An editor's lock file can look like a module. What cannot be read cannot be imported.
        with suppress(OSError), file.open("rb") as content:
            checksum.update(hashlib.file_digest(content, "sha256").digest())
    return checksum.hexdigest()


def _own_source() -> frozenset[str]:
    packages = simjury, simjury.estimators
    return frozenset(_checksum(Path(package.__path__[0])) for package in packages)


_OWN_SOURCE_AT_IMPORT = _own_source()


def core() -> list[str]:
    """What every number stands on: all of simjury's source, Python, and the libraries.

    If simjury has changed under a live process, old and new code may both run, so both count.
    """
    source = sorted(_OWN_SOURCE_AT_IMPORT | _own_source())
    return [*source, platform.python_version(), *_library_versions()]


@cache
def _library_versions() -> list[str]:
    return [version(name) for name in _LIBRARIES]


@cache
def _installation_folders() -> list[Path]:
    # On Windows, `site` also lists the environment's root, which may be the user's project.
    sites = [folder for folder in site.getsitepackages() if folder.endswith("-packages")]
    folders = [sysconfig.get_path("stdlib"), *sites, site.getusersitepackages()]
    return [Path(folder).resolve() for folder in folders]


@cache
def is_installed(path: str | Path) -> bool:
    """Whether it came with Python or from an installer, and so is not edited in place."""
    return any(map(Path(path).resolve().is_relative_to, _installation_folders()))


def is_in_core(module: str) -> bool:
    """Whether `core` already accounts for a module."""
    package = module.partition(".")[0]
    return package in sys.stdlib_module_names or package in (*_LIBRARIES, "simjury")


def _imported_by(file: Path) -> Iterator[str]:
    """The modules that a file names anywhere, inside functions too."""
    try:
        tree = ast.parse(file.read_bytes())
    except (OSError, SyntaxError, ValueError):
        return  # it cannot run, so it imports nothing
    for node in ast.walk(tree):
        match node:
            case ast.ImportFrom(module=str(module)):
                yield module
            case ast.Import(names) | ast.ImportFrom(names=names):
                yield from (alias.name for alias in names)
            case ast.Call(function, [ast.Constant(str(name)), *_]):
                if ast.unparse(function).endswith(_IMPORT_FUNCTIONS):
                    yield name


def _drop_stale_bytecode(file: Path) -> None:
    """Python misses an edit that keeps a file's length and falls in the same second as the last."""
    bytecode = Path(importlib.util.cache_from_source(str(file)))
    with suppress(OSError):
        if bytecode.stat().st_mtime_ns <= file.stat().st_mtime_ns:
            bytecode.unlink()


def _roots(package: str, beside: Path | None) -> Iterator[Path]:
    """Each file or folder that importing a top-level name could mean."""
    if beside is not None:
        candidates = [beside / f"{package}{suffix}" for suffix in ("", *_MODULE_SUFFIXES)]
        yield from filter(Path.exists, candidates)
    if is_in_core(package):
        return
    try:
        spec = importlib.util.find_spec(package)
    except ValueError:
        return  # a module made in memory has no source
    if spec and spec.submodule_search_locations:
        yield from map(Path, spec.submodule_search_locations)
    elif spec and spec.has_location and spec.origin:
        yield Path(spec.origin)


def checksums(files: Iterable[Path], modules: Iterable[str]) -> list[str]:
    """Of these files and modules, and of all that they import, as they are on disk now."""
    found: dict[Path, str] = {}
    followed: set[tuple[str, Path | None]] = set()

    def add_module(name: str, beside: Path | None) -> None:
        package = name.partition(".")[0]
        if package.isidentifier() and (package, beside) not in followed:
            followed.add((package, beside))
            for root in _roots(package, beside):
                add_root(root.resolve())

    def add_root(root: Path) -> None:
        if root in found or not (own_files := _module_files(root)):
            return
        found[root] = _checksum(root)
        if not is_installed(root):
            for file in own_files:
                _drop_stale_bytecode(file)
                for name in _imported_by(file):
                    add_module(name, root.parent)

    importlib.invalidate_caches()  # a module may have been written since the last import
    for file in files:
        add_root(file.resolve())
    for module in modules:
        add_module(module, None)
    return sorted(set(found.values()))
