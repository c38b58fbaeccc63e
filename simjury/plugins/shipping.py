"""Send work to another process, so that a plug-in gives there what it gives here.

The other process imports the user's modules and runs a plug-in's file for itself. It is then given
this process's value of every variable that the code reads, which a session may have set.
"""

import hashlib
import importlib
import inspect
import io
import pickle
import sys
import threading
import types
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache, reduce
from pathlib import Path
from typing import Any, NamedTuple

import cloudpickle
import psutil

from simjury.core.errors import InputError
from simjury.plugins import neighbours
from simjury.plugins.functions import describe
from simjury.plugins.reach import (
    closure_of,
    codes_in,
    globals_of,
    is_defined_by_library,
    is_found_by_its_name,
    is_users_module,
    session_modules_imported_by,
)


class Variable(NamedTuple):
    """A global of one of the user's modules, or an attribute of a class in one."""

    module: str
    path: tuple[str, ...]

    def owner(self) -> Any:
        return reduce(getattr, self.path[:-1], importlib.import_module(self.module))


Values = dict[Variable, bytes]

_NAMED: dict[int, tuple[Any, str, str]] = {}
"""By id: each thing that `take` has returned, with its module and its name there."""


def take(module: str, name: str) -> Any:
    """What a plug-in's file defines. It travels as its name, so the file is run where it goes."""
    thing = getattr(neighbours.run(module), name)
    if not (isinstance(thing, type | types.FunctionType) and is_defined_by_library(thing)):
        _NAMED[id(thing)] = thing, module, name
    return thing


class _Pickler(cloudpickle.Pickler):
    """Sends the user's modules and their definitions by name, and notes the code that it meets."""

    def __init__(self, file: io.BytesIO, met: list[Any]) -> None:
        super().__init__(file)
        self.met = met

    def reducer_override(self, thing: Any) -> Any:
        if isinstance(thing, types.ModuleType) and is_users_module(thing.__name__):
            self.met.append(thing)
            return importlib.import_module, (thing.__name__,)
        if callable(thing):
            if id(thing) in _NAMED:
                self.met.append(thing)
                return take, _NAMED[id(thing)][1:]
            if is_users_module(getattr(thing, "__module__", None)) and is_found_by_its_name(thing):
                self.met.append(thing)
                return thing.__qualname__
            if isinstance(thing, types.FunctionType) and not is_defined_by_library(thing):
                self.met.append(thing)
        return super().reducer_override(thing)


def _dumps(thing: Any, met: list[Any]) -> bytes:
    file = io.BytesIO()
    _Pickler(file, met).dump(thing)
    return file.getvalue()


@lru_cache(maxsize=64)
def _codes_in_source(source: bytes) -> set[types.CodeType]:
    try:
        return set(codes_in(compile(source, "", "exec", dont_inherit=True)))
    except SyntaxError:
        return set()


def _check_not_edited(code: types.CodeType, module: types.ModuleType) -> None:
    """Otherwise the other process would run the new code on the old code's variables."""
    file = Path(code.co_filename)
    if neighbours.is_neighbour(module.__name__) or code.co_filename != module.__file__:
        return
    is_recent = file.is_file() and file.stat().st_mtime > psutil.Process().create_time()
    if is_recent and code not in _codes_in_source(file.read_bytes()):
        raise InputError(f"{file} was edited after it was imported; reload it, or restart Python")


def _travels_with_its_globals(thing: Any) -> bool:
    """As a lambda does, whose module the other process therefore does not need."""
    is_function = isinstance(thing, types.FunctionType)
    return is_function and id(thing) not in _NAMED and not is_found_by_its_name(thing)


class _Reads:
    """Follows the user's code to every variable that it can read."""

    def __init__(self, met: list[Any]) -> None:
        self.values: Values = {}
        self._met = met
        self._tried: set[Variable] = set()
        self._modules: list[types.ModuleType] = []
        self._names_in_code: set[str] = set()
        self._sent_whole = [thing for thing in met if _travels_with_its_globals(thing)]
        followed: dict[int, Any] = {}
        while met:
            thing = met.pop()
            if id(thing) not in followed:
                followed[id(thing)] = thing
                self._follow(thing)
            if not met:
                for module in self._modules:
                    self._note_globals(module, self._names_in_code)

    def _pickled(self, value: Any) -> bytes | None:
        """None for such as an open database, of which the other process makes its own."""
        with suppress(Exception):
            return _dumps(value, self._met)
        return None

    def _note(self, variable: Variable, value: Any) -> None:
        if variable not in self._tried:
            self._tried.add(variable)
            if pickled := self._pickled(value):
                self.values[variable] = pickled

    def _note_globals(self, module: types.ModuleType, names: Iterable[str]) -> None:
        for name in sorted(vars(module).keys() & names):
            if not name.startswith("__"):
                self._note(Variable(module.__name__, (name,)), vars(module)[name])

    def _follow(self, thing: Any) -> None:
        if isinstance(thing, types.ModuleType):
            self._modules.append(thing)
        elif isinstance(thing, types.FunctionType):
            self._follow_function(thing)
        elif isinstance(thing, type):
            self._follow_class(thing)
        else:  # a cache, a partial or a callable instance
            self._pickled(type(thing))
            self._pickled(inspect.getattr_static(thing, "__wrapped__", None))
            with suppress(Exception):
                self._pickled(thing.__reduce_ex__(pickle.HIGHEST_PROTOCOL))

    def _follow_function(self, function: types.FunctionType) -> None:
        code = function.__code__
        for part in *closure_of(function), function.__defaults__, function.__kwdefaults__:
            self._pickled(part)
        for inner in codes_in(code):
            self._names_in_code.update(inner.co_names)
            self._met += session_modules_imported_by(inner)
        home = function.__globals__.get("__name__")
        if is_users_module(home) and function not in self._sent_whole:
            _check_not_edited(code, sys.modules[home])
            self._note_globals(sys.modules[home], globals_of(code))

    def _follow_class(self, kind: type) -> None:
        self._pickled(kind.__bases__)
        for name, member in list(vars(kind).items()):  # pickling can add to them
            is_setting = not name.startswith("_") and not hasattr(member, "__get__")
            if is_setting and is_found_by_its_name(kind):
                path = *kind.__qualname__.split("."), name
                self._note(Variable(kind.__module__, path), member)
            elif hasattr(member, "__get__"):
                self._pickled(member)


class _Received(threading.local):
    values: Values | None = None
    """Those of a worker's task. They are passed on as they came, to the plug-in's own process."""


_received = _Received()
_given: dict[Variable, bytes] = {}
"""A digest of what each was last given, so that a cache in one is not emptied by every task."""


def _assign(variable: Variable, pickled: bytes) -> None:
    checksum = hashlib.sha256(pickled).digest()
    if _given.get(variable) == checksum:
        return
    owner = variable.owner()
    name = variable.path[-1]
    own = None
    with suppress(Exception):
        own = _dumps(vars(owner)[name], [])
    if own != pickled:  # an equal value stays, since other things may refer to that very object
        setattr(owner, name, pickle.loads(pickled))
    _given[variable] = checksum


_never_stale: set[str] = set()
"""Libraries, and the modules of a plug-in's file, which get new names. Remembered for speed."""


def state_of_imports() -> int:
    """Changes when a process that was started earlier might hold other modules than a new one."""
    edited = []
    for name in sorted(set(sys.modules) - _never_stale):
        if neighbours.is_neighbour(name) or not is_users_module(name):
            _never_stale.add(name)
        elif (file := getattr(sys.modules[name], "__file__", None)) and Path(file).is_file():
            edited.append(Path(file).stat().st_mtime_ns)
    return hash((*sys.path, *edited))


def pack(work: Any) -> bytes:
    """Anything, with the source of any plug-in's file in it and the variables that it reads."""
    met: list[Any] = []
    try:
        pickled = _dumps(work, met)
    except (pickle.PicklingError, TypeError) as error:
        raise InputError(
            f"the plug-in uses something that cannot be sent to another process ({error}); "
            "put it in a file, and name it as file.py:name"
        ) from error
    values = _Reads(met).values if _received.values is None else _received.values
    needed = neighbours.named_in([pickled, *values.values(), repr(list(values)).encode()])
    return pickle.dumps((needed, pickled, values))


def unpack(packed: bytes) -> Any:
    needed, pickled, values = pickle.loads(packed)
    try:
        for each in needed:
            neighbours.install(each)
            neighbours.run(each.plugin_module)
        work = pickle.loads(pickled)
        for variable, value in values.items():
            _assign(variable, value)
    except Exception as error:
        raise InputError(f"another process could not load it: {describe(error)}") from error
    return work


def perform(packed: bytes) -> Any:
    """Call a packed function with its arguments, as a worker does."""
    function, arguments = unpack(packed)
    *_, _received.values = pickle.loads(packed)
    try:
        return function(*arguments)
    finally:
        _received.values = None
