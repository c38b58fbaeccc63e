"""Find an estimator or generator: by entry point, as `file.py:name`, or given as an object."""

import hashlib
import inspect
import sys
import types
from functools import cache, lru_cache
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import Any

from simjury.core.errors import InputError, suggest
from simjury.plugins.estimator import Estimator
from simjury.plugins.functions import FunctionEstimator, FunctionGenerator, describe, split_options
from simjury.plugins.generator import Generator
from simjury.plugins.neighbours import Neighbours, read_neighbours


@cache
def registered(group: str) -> dict[str, EntryPoint]:
    """The installed `estimators` or `generators`, by kind."""
    return {entry.name: entry for entry in sorted(entry_points(group=f"simjury.{group}"))}


@lru_cache(maxsize=32)
def _run_file(path: Path, source: bytes, neighbours: Neighbours) -> types.ModuleType:
    """The module stays out of `sys.modules`, so that its code is sent to workers by value."""
    module = types.ModuleType(f"simjury_plugin_{hashlib.sha256(source).hexdigest()[:12]}")
    module.__file__ = str(path)
    module.__package__ = neighbours.package
    sys.modules[module.__name__] = module  # dataclasses look their module up as they are defined
    try:
        exec(neighbours.compile(source, str(path)), vars(module))
    except Exception as error:
        raise InputError(f"running {path.name} raised {describe(error)}") from error
    finally:
        del sys.modules[module.__name__]
    return module


def find(kind: Any, group: str, folder: Path = Path()) -> Any:
    """The class or function that `kind` names. A file is looked for in `folder`, and is run."""
    if not isinstance(kind, str):
        if not callable(kind) and not isinstance(kind, Estimator | Generator):
            raise InputError(f"kind must be a name, a function or a class, not {kind!r}")
        return kind
    file, _, name = kind.rpartition(":")
    if file.endswith(".py"):
        if not (path := folder / file).is_file():
            raise InputError(f"there is no file {str(path)!r}")
        path = path.resolve()
        source = path.read_bytes()
        names = vars(_run_file(path, source, read_neighbours(path, source)))
        known = [key for key, value in names.items() if callable(value) and key[0] != "_"]
        if name not in known:
            raise InputError(f"{file} defines no function {name!r}; {suggest(name, known)}")
        return names[name]
    if kind not in registered(group):
        raise InputError(
            f"unknown kind {kind!r}; {suggest(kind, registered(group))}, or file.py:name"
        )
    return registered(group)[kind].load()


def _make(found: Any, base: Any, adapter: Any, skip: int, options: dict[str, Any]) -> Any:
    if isinstance(found, base):
        return found.but(**options)
    if inspect.isclass(found) and issubclass(found, base):
        return found(**options)
    return adapter(**split_options(found, skip, base, options))


def make_estimator(kind: Any, /, **options: Any) -> Estimator:
    """An estimator from its kind, such as "loglinear" or a function, and its options."""
    return _make(find(kind, "estimators"), Estimator, FunctionEstimator, 1, options)


def make_generator(kind: Any, /, **options: Any) -> Generator:
    """A generator from its kind, such as "trial" or a function, and its options."""
    return _make(find(kind, "generators"), Generator, FunctionGenerator, 0, options)


def name_of(kind: Any) -> str:
    """What to call a plug-in that was given by name, or as a function, class or instance."""
    return kind if isinstance(kind, str) else getattr(kind, "__name__", type(kind).__name__)


def is_built_in(estimator: Estimator) -> bool:
    return type(estimator).__module__.startswith("simjury.estimators.")
