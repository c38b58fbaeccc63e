"""Standard output and error, made to behave alike on every system."""

import errno
import io
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


def keep_every_character() -> None:
    """Write UTF-8 to files and pipes, where Windows would use a code page that lacks δ and γ.

    A terminal keeps its own encoding, and shows an escape for what that lacks.
    """
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            encoding = stream.encoding if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace")


@contextmanager
def plain_warnings() -> Iterator[None]:
    """Show simjury's own warnings once each, as messages without Python's source line."""
    show_as_python_does = warnings.showwarning
    shown: set[str] = set()

    def show(message: Warning | str, category: type[Warning], *where: Any, **named: Any) -> None:
        if not category.__module__.startswith("simjury."):
            show_as_python_does(message, category, *where, **named)
        elif str(message) not in shown:
            shown.add(str(message))
            print(f"simjury: warning: {message}", file=sys.stderr)

    with warnings.catch_warnings():
        warnings.showwarning = show
        yield


def is_closed_output(error: Exception) -> bool:
    """Whether this error came of the output's reader having gone, as `head` does."""
    # Windows reports a closed pipe as EINVAL.
    if not isinstance(error, OSError) or error.errno not in (errno.EPIPE, errno.EINVAL):
        return False
    # Other files and pipes raise the same errors, and those must be shown. So try the output.
    try:
        print(flush=True)
    except OSError:
        return True
    return False


def discard_output() -> None:
    """Otherwise Python would try the closed pipe again as it exits, and complain."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
