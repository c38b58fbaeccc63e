"""Run an estimator so that whatever it does harms only its own results.

Exceptions are traced to single tables. A user's plug-in also runs in a child process, which is
replaced when it hangs or dies. Run as a module, this file is that child.
"""

import contextlib
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
import warnings
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import cloudpickle

from simjury.estimates import FIELDS, MACHINE_ERRORS, Estimates
from simjury.plugins.discovery import is_built_in
from simjury.plugins.estimator import Estimator
from simjury.plugins.functions import describe
from simjury.tables import Counts

_START_UP_SECONDS = 300


class Lost(Exception):
    """The child process gave no answer."""


def attempt(estimator: Estimator, counts: Counts, names: Sequence[str]) -> Estimates:
    """Estimates for a batch, in which a table that raises is recorded as failed."""
    try:
        result = estimator.estimate(counts, names)
        if result.values.shape != (len(FIELDS), len(counts), len(result.names)):
            raise ValueError(f"returned values in the wrong shape, {result.values.shape}")
    except (Exception, SystemExit) as error:
        if isinstance(error, MemoryError) and is_built_in(estimator):
            raise  # the machine's fault, not the table's: it must not be stored as a result
        if len(counts) == 1:
            return Estimates.failed(1, describe(error), transient=isinstance(error, MACHINE_ERRORS))
        halves = slice(len(counts) // 2), slice(len(counts) // 2, None)
        return Estimates.joined([attempt(estimator, counts[half], names) for half in halves])
    return result


def _attempt_with_warnings(estimator: Estimator, counts: Counts, names: Sequence[str]) -> Estimates:
    with warnings.catch_warnings(record=True, action="always") as caught:
        result = attempt(estimator, counts, names)
    result.fit = result.posterior = None  # they cannot leave this process
    result.warnings.update(describe(warning.message) for warning in caught or ())  # type: ignore[arg-type]
    return result


class _Child:
    def __init__(self) -> None:
        self.process = subprocess.Popen(
            [sys.executable, "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
            start_new_session=True,  # so that Ctrl-C is not mistaken for the plug-in's death
        )
        self.stop = weakref.finalize(self, self._stop, self.process)

    @staticmethod
    def _stop(process: Any) -> None:
        with contextlib.suppress(OSError), process:
            process.kill()

    def _answer(self, seconds: float) -> Any:
        timer = threading.Timer(seconds, self.process.kill)
        timer.daemon, began = True, time.monotonic()
        timer.start()
        try:
            return pickle.load(self.process.stdout)  # type: ignore[arg-type]
        except (EOFError, pickle.UnpicklingError):
            late = time.monotonic() - began >= seconds
            raise Lost(
                f"ran past the time limit of {seconds:g} s" if late else "its process died"
            ) from None
        finally:
            timer.cancel()

    def call(self, seconds: float, function: Callable[..., Any], *arguments: Any) -> Any:
        assert self.process.stdin
        try:
            with contextlib.suppress(BrokenPipeError):
                self.process.stdin.write(cloudpickle.dumps((function, arguments)))
                self.process.stdin.flush()
            self._answer(_START_UP_SECONDS)  # loading the plug-in's imports is not on its clock
            succeeded, answer = self._answer(seconds)
        except BaseException:
            self.stop()
            raise
        if not succeeded:
            raise Lost(answer)
        return answer


_local = threading.local()


def guarded(
    seconds: float, function: Callable[..., Any], estimator: Estimator, *arguments: Any
) -> Any:
    """`function(estimator, *arguments)`; for a plug-in, in the child, and `Lost` if it fails."""
    if is_built_in(estimator):
        return function(estimator, *arguments)
    if not hasattr(_local, "child") or not _local.child.stop.alive:
        _local.child = _Child()
    return _local.child.call(seconds, function, estimator, *arguments)


def estimate_safely(
    estimator: Estimator, counts: Counts, names: Sequence[str], seconds: float = 60.0
) -> Estimates:
    """Never raises for a table. `seconds` is a plug-in's time limit for one replication."""
    if is_built_in(estimator):
        return attempt(estimator, counts, names)
    try:
        return guarded(seconds, _attempt_with_warnings, estimator, counts, names)
    except Lost as lost:
        if len(counts) == 1:
            return Estimates.failed(1, str(lost), transient=True)
    singly = (estimate_safely(estimator, counts[[k]], names, seconds) for k in range(len(counts)))
    return Estimates.joined(list(singly))


def _exit_with_parent(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(1)
    os.kill(os.getpid(), signal.SIGTERM)


def _serve() -> None:
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    # A plug-in's own prints and prompts must not touch the pipes.
    os.dup2(2, 1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    threading.Thread(target=_exit_with_parent, args=[os.getppid()], daemon=True).start()

    def send(message: Any) -> None:
        answers.write(pickle.dumps(message))
        answers.flush()

    with contextlib.suppress(EOFError, BrokenPipeError):
        while True:
            function, arguments = pickle.load(requests)
            send(None)
            try:
                answer = True, function(*arguments)
            except Exception as error:
                answer = False, describe(error)
            send(answer)


if __name__ == "__main__":
    _serve()
