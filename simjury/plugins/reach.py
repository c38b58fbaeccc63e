"""Whose code an object in memory is, and what that code can reach."""

import dis
import inspect
import sys
import types
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any, TypeGuard

from simjury.plugins import sources


def is_library(module_name: str | None) -> bool:
    """Whether a module is simjury's, Python's or installed, and not code that the user edits."""
    module = sys.modules.get(module_name or "")
    if module is None or module_name == "__main__":
        return False
    if module.__name__.partition(".")[0] == "simjury":
        return True
    if file := getattr(module, "__file__", None):
        return sources.is_installed(file)
    return sources.is_in_core(module.__name__)


def is_users_module(name: object) -> TypeGuard[str]:
    """Whether it names a module of the user's that another process can import."""
    if not isinstance(name, str) or name == "__main__" or is_library(name):
        return False
    return getattr(sys.modules.get(name), "__spec__", None) is not None


def is_found_by_its_name(thing: Any) -> bool:
    found = sys.modules.get(thing.__module__)
    for name in getattr(thing, "__qualname__", "").split("."):
        found = inspect.getattr_static(found, name, None)
    return found is thing


def is_defined_by_library(thing: type | types.FunctionType) -> bool:
    """As opposed to made by one for the user, as decorators and factories do."""
    return is_library(thing.__module__) and is_found_by_its_name(thing)


def closure_of(function: types.FunctionType) -> Iterator[Any]:
    for cell in function.__closure__ or ():
        contents = None
        with suppress(ValueError):  # a variable that is not yet assigned
            contents = cell.cell_contents
        yield contents


def codes_in(code: types.CodeType) -> Iterator[types.CodeType]:
    """Itself, and that of the functions and classes inside it."""
    yield code
    for part in code.co_consts:
        if isinstance(part, types.CodeType):
            yield from codes_in(part)


@lru_cache(maxsize=4096)
def _operands(code: types.CodeType, *operations: str) -> frozenset[str]:
    steps = dis.get_instructions(code)
    return frozenset(step.argval for step in steps if step.opname in operations)


def globals_of(code: types.CodeType) -> set[str]:
    """The global names that code reads, with those of the functions and classes inside it."""
    reads = "LOAD_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS"
    return {name for inner in codes_in(code) for name in _operands(inner, *reads)}


def imported_by(code: types.CodeType) -> frozenset[str]:
    return _operands(code, "IMPORT_NAME")


def session_modules_imported_by(code: types.CodeType) -> list[types.ModuleType]:
    """The user's modules that code imports as it runs, and that this process already holds."""
    return [sys.modules[name] for name in sorted(imported_by(code)) if is_users_module(name)]
