"""A child process that makes calls under a time limit.

The parent sends a call. The child answers with any number of `Deadline`s, then one `Outcome`. The
parent kills it when the latest deadline passes.
"""

import contextlib
import importlib._bootstrap
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any, NamedTuple

import psutil

from simjury.plugins.functions import describe
from simjury.plugins.shipping import pack, state_of_imports, unpack
from simjury.simulation.parent_watch import exit_with

_LOADING_SECONDS = 300
"""For starting up and for each import, which can take minutes on a cluster's shared disk."""


class Lost(Exception):
    """The child process gave no answer."""


class Deadline(NamedTuple):
    seconds: float
    """From now."""
    reason: str
    """What to say if it passes."""


class Outcome(NamedTuple):
    value: Any = None
    error: str | None = None


_LOADING = Deadline(_LOADING_SECONDS, f"its imports took more than {_LOADING_SECONDS} s")


def _out_of_reach_of_ctrl_c() -> dict[str, Any]:
    """Options for `Popen`, so that Ctrl-C is not mistaken for the plug-in's death."""
    if sys.platform == "win32":
        return {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}
    return {"start_new_session": True}


def _kill_tree(process: subprocess.Popen[bytes]) -> None:
    """With the processes that the plug-in started, which would hold its pipe open."""
    if process.returncode is not None:
        return  # its id may be another's by now
    family = []
    with contextlib.suppress(psutil.Error):
        child = psutil.Process(process.pid)
        family = [child, *child.children(recursive=True)]
    for member in family:
        with contextlib.suppress(psutil.Error):
            member.kill()
    if sys.platform != "win32":
        with contextlib.suppress(OSError):
            os.killpg(process.pid, signal.SIGKILL)  # those whose parent has already died


def _stop(process: subprocess.Popen[bytes]) -> None:
    with contextlib.suppress(OSError), process:
        _kill_tree(process)


class Child:
    """The parent's side. Once stopped, it cannot be used again."""

    def __init__(self) -> None:
        # Imported by name, so that both sides agree on where the messages' classes live.
        program = f"from {__name__} import serve; serve({os.getpid()})"
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-c", program],  # -P: no file here may shadow a library
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
            **_out_of_reach_of_ctrl_c(),
        )
        self.stop = weakref.finalize(self, _stop, self.process)
        self._imports = state_of_imports()

    @property
    def is_usable(self) -> bool:
        return self.stop.alive and self._imports == state_of_imports()

    def call(self, seconds: float, function: Callable[..., Any], *arguments: Any) -> Any:
        """`function(*arguments)`. Raises `Lost` if that raises, dies or takes over `seconds`."""
        request = pack((seconds, function, arguments))
        try:
            self._send(request)
            message: Deadline | Outcome = _LOADING
            while isinstance(message, Deadline):
                message = self._receive(message)
        except BaseException:
            self.stop()
            raise
        if message.error is not None:
            raise Lost(message.error)
        return message.value

    def _send(self, request: bytes) -> None:
        assert self.process.stdin
        # A dead pipe gives EPIPE, or EINVAL on Windows. `_receive` then reports the death.
        with contextlib.suppress(OSError):
            self.process.stdin.write(pickle.dumps((Path.cwd(), request)))
            self.process.stdin.flush()

    def _receive(self, deadline: Deadline) -> Deadline | Outcome:
        assert self.process.stdout
        passed = threading.Event()

        def kill() -> None:
            passed.set()
            _kill_tree(self.process)

        timer = threading.Timer(min(deadline.seconds, threading.TIMEOUT_MAX), kill)
        timer.daemon = True
        timer.start()
        try:
            return pickle.load(self.process.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            raise Lost(deadline.reason if passed.is_set() else "its process died") from None
        finally:
            timer.cancel()


class _Clock:
    """The child's side of the time limit. It stands still while a module is being imported."""

    def __init__(self, send: Callable[[Deadline], None]) -> None:
        self._send = send
        self._owner = os.getpid(), threading.get_ident()
        self._running = False
        self._ends = 0.0
        self._reason = ""

    @contextlib.contextmanager
    def limit(self, seconds: float) -> Iterator[None]:
        self._reason = f"ran past the time limit of {seconds:g} s"
        self._start(seconds)
        try:
            yield
        finally:
            self._running = False

    def _start(self, seconds: float) -> None:
        self._ends = time.monotonic() + seconds
        self._running = True
        self._send(Deadline(seconds, self._reason))

    def standing_still_in(self, load: Callable[..., Any]) -> Callable[..., Any]:
        def untimed_load(*arguments: Any) -> Any:
            # The plug-in's own threads and forks must not write to the pipe.
            if not self._running or (os.getpid(), threading.get_ident()) != self._owner:
                return load(*arguments)
            left = self._ends - time.monotonic()
            if left <= 0:
                return load(*arguments)
            self._running = False
            self._send(_LOADING)
            try:
                return load(*arguments)
            finally:
                self._start(left)

        return untimed_load


def _take_pipes() -> tuple[IO[bytes], IO[bytes]]:
    """Standard input and output, kept from the plug-in's own prompts and prints."""
    requests = os.fdopen(os.dup(0), "rb")
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    return requests, answers


def _outcome(folder: Path, request: bytes, clock: _Clock) -> Outcome:
    try:
        os.chdir(folder)  # the parent may have moved since this process began
        seconds, function, arguments = unpack(request)
        with clock.limit(seconds):
            return Outcome(function(*arguments))
    except Exception as error:
        return Outcome(error=describe(error))


def serve(parent_id: int) -> None:
    requests, answers = _take_pipes()
    exit_with(parent_id)

    def send(message: Deadline | Outcome) -> None:
        answers.write(pickle.dumps(message))
        answers.flush()

    # Python has no public hook for the end of an import. Every way of importing comes through here.
    clock = _Clock(send)
    machinery: Any = importlib._bootstrap
    machinery._find_and_load = clock.standing_still_in(machinery._find_and_load)

    with contextlib.suppress(EOFError, OSError):  # the parent has gone
        while True:
            folder, request = pickle.load(requests)
            send(_outcome(folder, request, clock))
