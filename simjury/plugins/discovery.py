"""Find an estimator or generator: by entry point, as `file.py:name`, or given as an object."""

import inspect
import types
from collections.abc import Callable
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import Any, TypeVar

from simjury.core.errors import InputError, suggest
from simjury.plugins.estimator import Estimator
from simjury.plugins.functions import (
    FunctionEstimator,
    FunctionGenerator,
    first_parameter,
    split_options,
)
from simjury.plugins.generator import Generator
from simjury.plugins.long_ratings import RatingsEstimator
from simjury.plugins.neighbours import run_anew
from simjury.plugins.shipping import take

EstimatorKind = str | Estimator | Callable[..., object]
"""A registered name, `file.py:name`, a function, or an `Estimator` or its class."""
GeneratorKind = str | Generator | Callable[..., object]
"""The same for a `Generator`."""
FileRunner = Callable[[Path], types.ModuleType]
_Plugin = TypeVar("_Plugin", Estimator, Generator)


@cache
def registered(group: str) -> dict[str, EntryPoint]:
    """The installed `estimators` or `generators`, by kind."""
    return {entry.name: entry for entry in sorted(entry_points(group=f"simjury.{group}"))}


def _find_in_file(folder: Path, file: str, name: str, run_file: FileRunner) -> Any:
    path = folder / file
    if not path.is_file():
        raise InputError(f"there is no file {str(path)!r}")
    module = run_file(path.resolve())
    defined = vars(module)
    known = [key for key, value in defined.items() if callable(value) and not key.startswith("_")]
    if name not in known:
        raise InputError(f"{file} defines no function {name!r}; {suggest(name, known)}")
    return take(module.__name__, name)


def find(kind: Any, group: str, folder: Path = Path(), run_file: FileRunner = run_anew) -> Any:
    """The class or function that `kind` names. A file is looked for in `folder`, and is run."""
    if not isinstance(kind, str):
        if not callable(kind) and not isinstance(kind, Estimator | Generator):
            raise InputError(f"kind must be a name, a function or a class, not {kind!r}")
        return kind
    file, _, name = kind.rpartition(":")
    if file.endswith(".py"):
        return _find_in_file(folder, file, name, run_file)
    if kind not in registered(group):
        raise InputError(
            f"unknown kind {kind!r}; {suggest(kind, registered(group))}, or file.py:name"
        )
    return registered(group)[kind].load()


def _make(
    found: Any,
    base: type[_Plugin],
    adapter: type[_Plugin],
    data_parameters: int,
    options: dict[str, Any],
) -> _Plugin:
    """From an instance of `base`, a subclass of it, or a function for `adapter` to wrap."""
    if isinstance(found, base):
        return found.but(**options)
    if inspect.isclass(found) and issubclass(found, base):
        return found(**options)
    return adapter(**split_options(found, data_parameters, base, options))


def make_estimator(kind: EstimatorKind, /, **options: Any) -> Estimator:
    """An estimator, ready for `.estimate(counts)`.

    Args:
        kind: A name that `simjury.list()` shows, such as "loglinear"; `file.py:name`; a function;
            or an `Estimator` or its class.
        **options: Its options, which `simjury.list(kind)` explains. A function's keyword
            parameters are options too.

    Raises:
        InputError: If there is no such kind, or an option is unknown or out of range.
    """
    found = find(kind, "estimators")
    is_function = callable(found) and not inspect.isclass(found)
    takes_ratings = is_function and first_parameter(found) == "rating_rows"
    adapter = RatingsEstimator if takes_ratings else FunctionEstimator
    return _make(found, Estimator, adapter, data_parameters=1, options=options)


def make_generator(kind: GeneratorKind, /, **options: Any) -> Generator:
    """A generator, whose `.world()` knows the truth and draws cases.

    Args:
        kind: A name that `simjury.list()` shows, such as "trial"; `file.py:name`; a function; or
            a `Generator` or its class.
        **options: Its options, which `simjury.list(kind)` explains. A function's keyword
            parameters are options too.

    Raises:
        InputError: If there is no such kind, or an option is unknown or out of range.
    """
    found = find(kind, "generators")
    return _make(found, Generator, FunctionGenerator, data_parameters=0, options=options)


def name_of(kind: object) -> str:
    """What to call a plug-in that was given by name, or as a function, class or instance."""
    return kind if isinstance(kind, str) else getattr(kind, "__name__", type(kind).__name__)


def is_built_in(estimator: Estimator) -> bool:
    return type(estimator).__module__.startswith("simjury.estimators.")
