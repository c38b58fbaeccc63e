"""The command line: a thin layer over the Python functions of the same names."""

import errno
import sys
from collections.abc import Sequence

from simjury.cli import commands, streams
from simjury.cli.arguments import parser, with_values_attached
from simjury.core.errors import InputError

_FAULT = 1
_BAD_INPUT = 2
_INTERRUPTED = 130


def _is_bad_input(error: Exception) -> bool:
    bad_paths = FileNotFoundError | NotADirectoryError | IsADirectoryError | PermissionError
    if isinstance(error, InputError | bad_paths):
        return True
    # How Windows refuses a file name that holds a character such as ? or *.
    return isinstance(error, OSError) and error.errno == errno.EINVAL and bool(error.filename)


def _complain(message: str) -> None:
    print(f"simjury: {message}", file=sys.stderr)


def main(argv: Sequence[str] | None = None) -> int:
    """Exits with 2 for bad input, 1 for a failed check or a fault of the system, 130 on Ctrl-C."""
    streams.keep_every_character()
    words = with_values_attached(sys.argv[1:] if argv is None else argv)
    options = vars(parser().parse_args(words))
    command = options.pop("command")
    # A second --force would throw away what the first has finished.
    again = "same command without --force" if options.get("force") else "same command"
    try:
        with streams.plain_warnings():
            status = getattr(commands, f"{command}_command")(**options) or 0
        print(end="", flush=True)  # so that a closed pipe is met here, and not as Python exits
        return status
    except (InputError, OSError) as error:
        if _is_bad_input(error):
            _complain(str(error))
            return _BAD_INPUT
        if streams.is_closed_output(error):
            streams.discard_output()
        elif command == "run":
            _complain(f"{error}\nFinished work is kept; the {again} resumes it.")
        else:
            _complain(str(error))
        return _FAULT
    except KeyboardInterrupt:
        if command == "run":
            _complain(f"interrupted. The {again} resumes the run.")
        else:
            _complain("interrupted.")
        return _INTERRUPTED
