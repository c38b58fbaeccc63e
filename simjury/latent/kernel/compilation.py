"""How kernel functions are compiled and cached."""

import contextlib
import sys
from collections.abc import Callable
from typing import Any, TypeVar

from numba import njit
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])

# Kernels allocate nothing, so they go without Numba's reference counting.
_OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def compiled(function: Function) -> Function:
    """A function that only other kernel functions call."""
    return njit(no_cpython_wrapper=True, **_OPTIONS)(function)


def entry_point(function: Function) -> Function:
    """A function that Python calls, cached on disk wherever some folder can be written."""
    dispatcher = njit(nogil=True, **_OPTIONS)(function)
    with contextlib.suppress(RuntimeError):
        dispatcher.enable_caching()
    return dispatcher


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
