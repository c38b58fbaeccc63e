"""How kernel functions are compiled and cached."""

import contextlib
import sys
import zlib
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any, TypeVar, cast

from numba import njit, typeof
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])

# Kernels allocate nothing, so they go without Numba's reference counting.
_OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))


def compiled(function: Function) -> Function:
    """A function that only other kernel functions call."""
    return njit(no_cpython_wrapper=True, **_OPTIONS)(function)


def entry_point(function: Function) -> Function:
    """A function that Python calls, cached on disk wherever some folder can be written.

    Every call must pass the same types as the first: working them out again would cost more than a
    small fit does.
    """
    # Numba checks only an entry point's own file. Naming its cache after all the kernel's sources
    # keeps it from outliving a change to what it calls.
    function.__qualname__ += f"_{zlib.crc32(_SOURCES):08x}"
    dispatcher = njit(nogil=True, **_OPTIONS)(function)
    with contextlib.suppress(RuntimeError):
        dispatcher.enable_caching()
    machine_code: list[Any] = []

    @wraps(function)
    def call(*arguments: Any) -> Any:
        if not machine_code:
            machine_code.append(dispatcher.compile(tuple(map(typeof, arguments))))
        return machine_code[0](*arguments)

    return cast(Function, call)


class _FirstCompileNotice(event.Listener):
    given = False

    def on_start(self, compile_event: Any) -> None:
        module = compile_event.data["dispatcher"].py_func.__module__ or ""
        if not self.given and module.startswith(__package__):
            self.given = True
            print("simjury: compiling the engine; this happens once.", file=sys.stderr)

    def on_end(self, compile_event: Any) -> None:
        pass


event.register("numba:compile", _FirstCompileNotice())
