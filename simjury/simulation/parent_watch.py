"""End a helper process when the process that started it is gone, however that happened."""

import contextlib
import os
import threading
import time

import psutil

_POLL_SECONDS = 0.5


def exit_with(parent_id: int) -> None:
    """Watch in the background. Without this, the helpers of a run that was killed would linger."""
    threading.Thread(target=_exit_after, args=[parent_id], daemon=True).start()


def _exit_after(parent_id: int) -> None:
    # Not `os.getppid()`, which on Windows goes on giving a dead parent's id.
    with contextlib.suppress(psutil.NoSuchProcess):
        parent = psutil.Process(parent_id)
        while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
            time.sleep(_POLL_SECONDS)
    os._exit(1)
