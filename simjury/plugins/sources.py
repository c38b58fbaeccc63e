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
import uuid
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from importlib.machinery import all_suffixes
from importlib.metadata import version
from pathlib import Path

import simjury.estimators

_LIBRARIES = ("numba", "numpy", "pandas", "scipy", "xarray")
"""What simjury computes with. Their versions stand for their source."""
_MODULE_SUFFIXES = tuple(all_suffixes())
_SEARCH_PATH = ("sys.path", "site.addsitedir")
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


def core() -> dict[str, str]:
    """What every number stands on: all of simjury's source, Python, and the libraries.

    If simjury has changed under a live process, old and new code may both run, so both count.
    """
    source = "".join(sorted(_OWN_SOURCE_AT_IMPORT | _own_source()))
    checksum = hashlib.sha256(source.encode()).hexdigest()[:24]
    return {"simjury's source": checksum, "Python": platform.python_version()} | _library_versions()


@cache
def _library_versions() -> dict[str, str]:
    return {name: version(name) for name in _LIBRARIES}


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


@dataclass
class _Imports:
    """What a file imports anywhere, inside functions too."""

    absolute: set[str] = field(default_factory=set)
    relative: set[str] = field(default_factory=set)
    has_computed_name: bool = False
    uses_search_path: bool = False


def _imports_of(file: Path) -> _Imports:
    imports = _Imports()
    try:
        tree = ast.parse(file.read_bytes())
    except (OSError, SyntaxError, ValueError):
        return imports  # it cannot run, so it imports nothing
    for node in ast.walk(tree):
        match node:
            case ast.Import(names):
                imports.absolute.update(alias.name for alias in names)
            case ast.ImportFrom(str(module), names, level=0):
                imports.absolute.add(module)
                full_names = {f"{module}.{alias.name}" for alias in names}
                imports.uses_search_path |= not full_names.isdisjoint(_SEARCH_PATH)
            case ast.ImportFrom(module, names):
                imports.relative.update([module] if module else (alias.name for alias in names))
            case ast.Call(function, arguments) if _is_import_function(function):
                match arguments:
                    case [ast.Constant(str(name)), *_]:
                        imports.absolute.add(name)
                    case _:
                        imports.has_computed_name = True
            case ast.Attribute(ast.Name(owner), attribute):
                imports.uses_search_path |= f"{owner}.{attribute}" in _SEARCH_PATH
    return imports


def _is_import_function(function: ast.expr) -> bool:
    return ast.unparse(function).endswith(_IMPORT_FUNCTIONS)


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


class _Walk:
    """Follows imports from file to file."""

    def __init__(self) -> None:
        self.checksums: dict[Path, str] = {}
        self._is_found: dict[tuple[str, Path | None], bool] = {}
        self._computing_names: list[Path] = []
        self._missing_modules: list[Path] = []
        self._uses_search_path = False

    def add_module(self, name: str, beside: Path | None) -> bool:
        """Whether it is accounted for."""
        package = name.partition(".")[0]
        if not package.isidentifier():
            return True
        if (package, beside) not in self._is_found:
            roots = list(_roots(package, beside))
            self._is_found[package, beside] = bool(roots) or is_in_core(package)
            for root in roots:
                self.add_root(root.resolve())
        return self._is_found[package, beside]

    def add_root(self, root: Path) -> None:
        if root in self.checksums or not (own_files := _module_files(root)):
            return
        self.checksums[root] = _checksum(root)
        if not is_installed(root):
            for file in own_files:
                _drop_stale_bytecode(file)
                self._follow(file, root.parent)

    def _follow(self, file: Path, beside: Path) -> None:
        imports = _imports_of(file)
        for name in imports.absolute | imports.relative:
            if not self.add_module(name, beside) and name in imports.absolute:
                self._missing_modules.append(file)
        if imports.has_computed_name:
            self._computing_names.append(file)
        self._uses_search_path |= imports.uses_search_path

    def files_with_unknown_imports(self) -> list[Path]:
        # Unless the code changes the search path, a module that is missing now stays missing.
        return self._computing_names + (self._missing_modules if self._uses_search_path else [])


@cache
def _say_once(file: Path) -> None:
    print(
        f"simjury: {file} imports a module that cannot be found without running it, so the "
        "plug-in's stored replications are never reused.",
        file=sys.stderr,
    )


def checksums(files: Iterable[Path], modules: Iterable[str]) -> list[str]:
    """Of these files and modules, and of all that they import, as they are on disk now.

    If what they import cannot be known, the answer is different each time.
    """
    importlib.invalidate_caches()  # a module may have been written since the last import
    walk = _Walk()
    for file in files:
        walk.add_root(file.resolve())
    for module in modules:
        walk.add_module(module, None)
    if unknown := walk.files_with_unknown_imports():
        _say_once(min(unknown))
        return [uuid.uuid4().hex]
    return sorted(set(walk.checksums.values()))
