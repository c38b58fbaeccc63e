"""A digest of everything that decides an estimator's numbers, so that stale ones are not reused."""

import hashlib
import inspect
import json
import sys
import types
import uuid
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import joblib
import numpy as np

from simjury.plugins.estimator import Estimator

_CORE = "tables.py estimands.py estimates.py world.py latent inference plugins scoring"


def digest(*parts: Any) -> str:
    text = json.dumps(parts, sort_keys=True, default=joblib.hash)
    return hashlib.sha256(text.encode()).hexdigest()[:24]


@cache
def _core() -> str:
    """Of the code that every estimator stands on, and of NumPy, whose draws can change."""
    roots = [Path(__file__).parents[1] / name for name in _CORE.split()]
    files = [file for root in roots for file in sorted(root.rglob("*.py")) or [root]]
    return digest(np.__version__, [file.read_text(encoding="utf-8") for file in files])


def _of_module(name: str) -> Iterator[Any]:
    module, package = sys.modules.get(name), sys.modules.get(name.partition(".")[0])
    yield name, str(getattr(package, "__version__", ""))
    if (file := getattr(module, "__file__", None)) and file.endswith(".py"):
        yield Path(file).read_text(encoding="utf-8", errors="replace")


def _of_code(code: types.CodeType, names: dict[str, Any], seen: dict[int, Any]) -> Iterator[Any]:
    yield code.co_code.hex(), code.co_names, code.co_varnames
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _of_code(constant, names, seen)
        else:
            yield sorted(map(repr, constant)) if isinstance(constant, frozenset) else repr(constant)
    for name in code.co_names:
        if name in names:
            yield from _of(names[name], seen)


def _of(thing: Any, seen: dict[int, Any]) -> Iterator[Any]:
    """A user's function is followed through what it uses, so its neighbours can change freely."""
    if id(thing) in seen:
        return
    home = getattr(thing, "__module__", None) or ""
    is_code = inspect.isfunction(thing) or inspect.isclass(thing)
    if is_code:
        seen[id(thing)] = thing
    if inspect.ismodule(thing):
        yield from _of_module(thing.__name__)
    elif is_code and home in sys.modules and home != "__main__" and "<" not in thing.__qualname__:
        yield thing.__qualname__, list(_of_module(home))
        for base in getattr(thing, "__bases__", ()):
            yield from _of(base, seen)
    elif inspect.isfunction(thing):
        yield from _of_code(thing.__code__, thing.__globals__, seen)
        closure = [cell.cell_contents for cell in thing.__closure__ or ()]
        yield from _of([thing.__defaults__, thing.__kwdefaults__, *closure], seen)
    elif inspect.isclass(thing):
        own = [
            value for key, value in vars(thing).items() if key[:2] != "__" and key != "_abc_impl"
        ]
        yield from _of([*thing.__bases__, *own], seen)
    elif isinstance(thing, dict | list | tuple):
        for part in thing.items() if isinstance(thing, dict) else thing:
            yield from _of(part, seen)
    elif inner := next(filter(None, (getattr(thing, a, None) for a in _WRAPPED)), None):
        yield from _of([inner, getattr(thing, "args", ()), getattr(thing, "keywords", {})], seen)
    else:
        try:
            yield joblib.hash(thing)
        except Exception:  # what cannot be compared is never taken as unchanged
            yield uuid.uuid4().hex


_WRAPPED = ("__wrapped__", "func", "fget", "py_func")


def fingerprint(estimator: Estimator) -> str:
    return digest(_core(), list(_of([type(estimator), dict(estimator)], {})))
