"""A digest of everything that decides a plug-in's numbers, so that stale ones are not reused.

It has two parts: the objects as they are in memory, and the source files behind them as they are
on disk. Either alone can mislead. A notebook's code has no file, an import inside a function has
no object yet, and a module that was edited after it was imported is old in memory and new on disk.
"""

import dataclasses
import hashlib
import inspect
import json
import random
import types
from collections.abc import Iterator, Mapping
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import cloudpickle
import joblib
import numpy as np
from pydantic import BaseModel

from simjury.plugins import sources
from simjury.plugins.neighbours import without_folders
from simjury.plugins.reach import (
    closure_of,
    globals_of,
    imported_by,
    is_defined_by_library,
    is_library,
    session_modules_imported_by,
)

_PLAIN = (type(None), bool, int, float, complex, bytes)
_METHODS = (types.FunctionType, staticmethod, classmethod, property)
_CACHED_FUNCTION = type(cache(len))
_SHARED_RANDOM_STATES = (np.random.normal.__self__, random.seed.__self__)  # type: ignore[attr-defined]
"""They differ in every process, and SciPy's distributions, among others, refer to them."""


def digest(*parts: Any) -> str:
    text = json.dumps(parts, sort_keys=True, default=joblib.hash)
    return hashlib.sha256(text.encode()).hexdigest()[:24]


class _Survey:
    """Describes objects as plain data, and notes the files and modules that they come from."""

    def __init__(self) -> None:
        self.files: set[Path] = set()
        self.modules: set[str] = set()
        self._local_modules: list[types.ModuleType] = []
        self._names_in_code: set[str] = set()
        self._seen: dict[int, tuple[int, Any]] = {}
        """Each object's number, and the object, so that its id is not given to another."""

    def describe(self, thing: Any) -> Any:
        if type(thing) is str:
            return repr(without_folders(thing))
        if type(thing) in _PLAIN:
            return repr(thing)
        if type(thing) is tuple:
            return [self.describe(part) for part in thing]
        if type(thing) in (set, frozenset):
            # A set's order varies between processes.
            return [self.describe(part) for part in sorted(thing, key=_sorting_key)]
        if any(thing is state for state in _SHARED_RANDOM_STATES):
            return "shared random state"
        if id(thing) in self._seen:
            return self._seen[id(thing)][0]
        self._seen[id(thing)] = len(self._seen), thing
        return self.describe(self._parts(thing))

    def describe_module_attributes(self) -> list[Any]:
        """Whatever the code could reach as `module.name`, in the user's own modules."""
        described: dict[tuple[int, str], Any] = {}
        while waiting := [
            (number, name)
            for number, module in enumerate(self._local_modules)
            for name in sorted(self._names_in_code & vars(module).keys())
            if (number, name) not in described
        ]:
            for number, name in waiting:
                described[number, name] = self.describe(vars(self._local_modules[number])[name])
        return list(described.values())

    def _parts(self, thing: Any) -> tuple[Any, ...]:
        """What a thing is made of."""
        match thing:
            case types.ModuleType():
                return self._of_module(thing)
            case types.FunctionType():
                return self._of_function(thing)
            case types.CodeType():
                return self._of_code(thing)
            case type():
                return self._of_class(thing)
            case types.MethodType():
                return thing.__func__, thing.__self__
            case staticmethod() | classmethod():
                return (thing.__func__,)
            case property():
                return thing.fget, thing.fset
            case cached_property():
                return (thing.func,)
            case types.MappingProxyType():
                return tuple(thing.items())
            case BaseModel():
                return (
                    type(thing),
                    vars(thing),
                    thing.__pydantic_extra__,
                    thing.__pydantic_private__,
                )
        if type(thing) is list:
            return "list", *thing
        if type(thing) is dict:
            return "dict", *thing.items()
        if type(thing) is np.ndarray and not thing.dtype.hasobject:
            return "array", joblib.hash(thing)
        return type(thing), self._state(thing)

    def _of_module(self, module: types.ModuleType) -> tuple[Any, ...]:
        self.modules.add(module.__name__)
        if not is_library(module.__name__):
            self._local_modules.append(module)
            self._note_file(vars(module))
        return "module", module.__name__

    def _note_file(self, namespace: Mapping[str, Any]) -> None:
        # A script is left out: it also holds the config, which may grow.
        if namespace.get("__name__") != "__main__" and namespace.get("__file__"):
            self.files.add(Path(namespace["__file__"]))

    def _of_function(self, function: types.FunctionType) -> tuple[Any, ...]:
        if is_defined_by_library(function):
            self.modules.add(function.__module__)
            return function.__module__, function.__qualname__
        code, namespace = function.__code__, function.__globals__
        home = namespace.get("__name__", "")
        self.modules.add(home)
        closure = list(closure_of(function))
        state = closure, function.__defaults__, function.__kwdefaults__, vars(function)
        if is_library(home):
            return home, code.co_qualname, state
        self._note_file(namespace)
        used = {name: namespace[name] for name in sorted(globals_of(code)) if name in namespace}
        return code, state, used

    def _of_code(self, code: types.CodeType) -> tuple[Any, ...]:
        self._names_in_code.update(code.co_names)
        self.modules.update(imported_by(code))
        signature = code.co_argcount, code.co_kwonlyargcount, code.co_varnames
        steps = code.co_code, code.co_exceptiontable, code.co_names, code.co_consts
        return steps, signature, session_modules_imported_by(code)

    def _of_class(self, kind: type) -> tuple[Any, ...]:
        self.modules.add(kind.__module__)
        if is_defined_by_library(kind):
            return kind.__module__, kind.__qualname__
        # Python's and pydantic's bookkeeping differs between processes, and decides nothing.
        members = {
            name: member
            for name, member in vars(kind).items()
            if isinstance(member, _METHODS) or not name.startswith(("__", "_abc_"))
        }
        fields = kind.model_fields if issubclass(kind, BaseModel) else {}
        defaults = {name: (field.default, field.default_factory) for name, field in fields.items()}
        return kind.__qualname__, kind.__bases__, members, defaults

    def _state(self, thing: Any) -> Any:
        """Of any other object: what pickling would send to a worker."""
        wrapped = inspect.getattr_static(thing, "__wrapped__", None)
        # A cache's or a compiler's own state changes as it is used.
        if type(thing) is _CACHED_FUNCTION:
            return wrapped
        if wrapped and type(thing).__module__.startswith("numba."):
            return wrapped, getattr(thing, "targetoptions", None)
        if is_library(type(thing).__module__) and dataclasses.is_dataclass(thing):
            # Without what it has cached.
            return [getattr(thing, field.name) for field in dataclasses.fields(thing)], wrapped
        try:
            reducer = cloudpickle.Pickler.dispatch_table.get(type(thing))
            recipe = reducer(thing) if reducer else thing.__reduce_ex__(4)
        except Exception:
            return wrapped  # it cannot be sent, so each worker makes it anew from the source
        if isinstance(recipe, str):
            self.modules.add(getattr(thing, "__module__", None) or "")
            return recipe
        # A container's recipe gives its items as an iterator.
        return [tuple(part) if isinstance(part, Iterator) else part for part in recipe]


def _sorting_key(thing: Any) -> str:
    return getattr(thing, "__qualname__", None) or repr(thing)


def fingerprint(thing: Any) -> str:
    """Of an object, the code that it uses, and that code's source. `sources.core` has the rest."""
    survey = _Survey()
    in_memory = survey.describe(thing), survey.describe_module_attributes()
    modules = {name for name in survey.modules - {"__main__"} if not sources.is_in_core(name)}
    on_disk = sources.checksums(survey.files, modules) if survey.files or modules else []
    return digest(in_memory, on_disk)
