"""Run a plug-in's file, and let it import the modules and packages beside it, its neighbours.

The source of them all is read once for each command, and becomes a package with a new name. In it,
`import helper` is compiled as an import from that package. So every command has new modules in
every process, two folders cannot mix, and the source can travel with a task.
"""

import ast
import hashlib
import importlib.machinery
import importlib.util
import re
import secrets
import sys
import types
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePath
from typing import Any

import cloudpickle

from simjury.core.errors import InputError
from simjury.plugins.functions import describe

_NEVER_NEIGHBOURS = sys.stdlib_module_names | {"simjury"}
_NUMBA_COMPILERS = ("jit", "vectorize", "cfunc")
"""How the names of its decorators end."""
_PACKAGE_NAME = re.compile(r"(simjury_neighbours_[0-9a-f]{16})_at_[0-9a-f]{16}")


@dataclass(frozen=True)
class Neighbours:
    package: str
    """The name that they are imported under. It digests the source, and has a random part."""
    folder: str
    plugin: str
    """The name of the plug-in's own file."""
    names: frozenset[str]
    """Of the modules and packages directly in the folder that are imported."""
    sources: dict[str, bytes] = field(compare=False)
    """By path within the folder, such as "tools/__init__.py"."""

    @property
    def plugin_module(self) -> str:
        return f"{self.package}.{_module_name(self.plugin)}"

    def compile(self, source: bytes, file: str) -> types.CodeType:
        tree = _Redirect(self).visit(ast.parse(source, file))
        return compile(ast.fix_missing_locations(tree), file, "exec", dont_inherit=True)


def _module_name(file: str) -> str:
    return file.removesuffix(".py").replace(".", "_")


def _imported_names(source: bytes, in_package: bool) -> Iterator[str]:
    """The first part of every name that is imported, at the top or inside a function."""
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):
        return  # it is reported if the module is ever run
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not (node.level and in_package):
            modules = [node.module] if node.module else [alias.name for alias in node.names]
            yield from (module.partition(".")[0] for module in modules)


def _files_of(name: str, folder: Path) -> list[Path]:
    """The source files of a neighbour, chosen as Python would; none if it is not one."""
    if (folder / name / "__init__.py").is_file():
        return sorted((folder / name).rglob("*.py"))
    if (folder / f"{name}.py").is_file():
        return [folder / f"{name}.py"]
    if (folder / name).is_dir():
        # A folder with no __init__.py gives way to an installed package.
        installed = importlib.util.find_spec(name)
        if installed is None or installed.origin is None:
            return sorted((folder / name).rglob("*.py"))
    return []


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]


def without_folders(text: str) -> str:
    """The text, with any package of neighbours named by its source alone, wherever it is kept."""
    return _PACKAGE_NAME.sub(r"\1", text)


def is_neighbour(module: str) -> bool:
    return _PACKAGE_NAME.match(module) is not None


def _is_named_after_another_module(plugin: Path) -> bool:
    """A plug-in is often named after the library that it wraps, and does not mean itself."""
    name = _module_name(plugin.name)
    if name in _NEVER_NEIGHBOURS:
        return True
    try:
        other = importlib.util.find_spec(name)
    except ValueError:
        return True  # a module made in memory
    return bool(other and other.origin and Path(other.origin).resolve() != plugin)


def _read(plugin: Path) -> Neighbours:
    """The plug-in, and what it imports from its folder, directly or not."""
    folder = plugin.parent
    source = plugin.read_bytes()
    names = set() if _is_named_after_another_module(plugin) else {_module_name(plugin.name)}
    sources = {plugin.name: source}
    seen = {plugin.stem, *_NEVER_NEIGHBOURS}
    waiting = set(_imported_names(source, in_package=False))
    while waiting := waiting - seen:
        name = waiting.pop()
        seen.add(name)
        for file in filter(Path.is_file, _files_of(name, folder)):
            content = file.read_bytes()
            names.add(name)
            sources[file.relative_to(folder).as_posix()] = content
            waiting.update(_imported_names(content, in_package=file.parent != folder))
    package = f"simjury_neighbours_{_digest(sorted(sources.items()))}_at_{secrets.token_hex(8)}"
    return Neighbours(package, str(folder), plugin.name, frozenset(names), sources)


class _Redirect(ast.NodeTransformer):
    """Points each import of a neighbour at its package."""

    def __init__(self, neighbours: Neighbours) -> None:
        self.package = neighbours.package
        self.names = neighbours.names

    def visit_Call(self, node: ast.Call) -> ast.AST:
        # Numba's cache misses edits to other files, and refers to an earlier command's package.
        if ast.unparse(node.func).endswith(_NUMBA_COMPILERS):
            node.keywords = [keyword for keyword in node.keywords if keyword.arg != "cache"]
        return self.generic_visit(node)

    def visit_ImportFrom(self, node: ast.ImportFrom) -> ast.ImportFrom:
        if node.level == 0 and str(node.module).partition(".")[0] in self.names:
            node.module = f"{self.package}.{node.module}"
        return node

    def visit_Import(self, node: ast.Import) -> list[ast.stmt]:
        statements = [new for alias in node.names for new in self._statements(alias)]
        return [ast.copy_location(statement, node) for statement in statements]

    def _statements(self, alias: ast.alias) -> list[ast.stmt]:
        top = alias.name.partition(".")[0]
        if top not in self.names:
            return [ast.Import([alias])]
        load = ast.Import([ast.alias(f"{self.package}.{alias.name}", alias.asname or top)])
        if alias.asname or alias.name == top:
            return [load]
        # `import tools.rates` loads the submodule, but binds the name `tools`.
        return [load, ast.Import([ast.alias(f"{self.package}.{top}", top)])]


class _Importer:
    """Finds and loads neighbours from the source that was read, never from the disk."""

    def __init__(self) -> None:
        self.packages: dict[str, Neighbours] = {}

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: Any = None
    ) -> importlib.machinery.ModuleSpec | None:
        package, *parts = name.split(".")
        if (neighbours := self.packages.get(package)) is None:
            return None
        if name == neighbours.plugin_module:
            return self._spec(name, neighbours, neighbours.plugin, None)
        place = "/".join(parts)
        on_disk = PurePath(neighbours.folder, place)
        if f"{place}/__init__.py" in neighbours.sources:
            return self._spec(name, neighbours, f"{place}/__init__.py", [str(on_disk)])
        if f"{place}.py" in neighbours.sources:
            return self._spec(name, neighbours, f"{place}.py", None)
        if not parts or any(file.startswith(f"{place}/") for file in neighbours.sources):
            return importlib.machinery.ModuleSpec(name, None, is_package=True)  # a bare folder
        return None

    @staticmethod
    def _spec(
        name: str, neighbours: Neighbours, file: str, inside: list[str] | None
    ) -> importlib.machinery.ModuleSpec | None:
        origin = str(PurePath(neighbours.folder, file))
        loader = _Loader(name, origin, neighbours, neighbours.sources[file])
        return importlib.util.spec_from_file_location(
            name, origin, loader=loader, submodule_search_locations=inside
        )


class _Loader(importlib.machinery.SourceFileLoader):
    def __init__(self, name: str, file: str, neighbours: Neighbours, source: bytes) -> None:
        super().__init__(name, file)
        self.neighbours = neighbours
        self.source = source

    def get_code(self, fullname: str | None) -> types.CodeType:
        """No .pyc is read or written: one can outlive an edit made within the same second."""
        return self.neighbours.compile(self.source, self.path)


_IMPORTER = _Importer()


def install(neighbours: Neighbours) -> None:
    """Make them ready to be imported in this process."""
    _IMPORTER.packages[neighbours.package] = neighbours
    if _IMPORTER not in sys.meta_path:
        sys.meta_path.insert(0, _IMPORTER)
    # A process that the plug-in itself starts, as with joblib, cannot import them.
    package = importlib.import_module(neighbours.package)
    cloudpickle.register_pickle_by_value(package)


def run(module: str) -> types.ModuleType:
    """An installed plug-in's module. Its file is run once in each process."""
    try:
        return importlib.import_module(module)
    except Exception as error:
        file = _IMPORTER.packages[module.partition(".")[0]].plugin
        raise InputError(f"running {file} raised {describe(error)}") from error


def run_anew(plugin: Path) -> types.ModuleType:
    neighbours = _read(plugin)
    install(neighbours)
    return run(neighbours.plugin_module)


def named_in(pickles: Sequence[bytes]) -> list[Neighbours]:
    known = list(_IMPORTER.packages.values())
    return [each for each in known if any(each.package.encode() in part for part in pickles)]
