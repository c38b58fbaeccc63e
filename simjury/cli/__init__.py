"""The command line: a thin layer over the Python functions of the same names."""

import os
import sys
from collections.abc import Sequence

from simjury.cli import commands
from simjury.cli.arguments import parser
from simjury.errors import InputError


def main(argv: Sequence[str] | None = None) -> int:
    """Exits with 2 for bad input, 1 for a failed check or a fault of the system, 130 on Ctrl-C."""
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="backslashreplace")  # δ and γ, on a console that lacks them
    options = vars(parser().parse_args(argv))
    command = options.pop("command")
    try:
        return getattr(commands, f"{command}_command")(**options) or 0
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (InputError, OSError) as error:
        of_input = isinstance(
            error,
            InputError
            | FileNotFoundError
            | NotADirectoryError
            | IsADirectoryError
            | PermissionError,
        )
        resume = "\nFinished work is kept; the same command resumes it." * (
            command == "run" and not of_input
        )
        print(f"simjury: {error}{resume}", file=sys.stderr)
        return 2 if of_input else 1
    except KeyboardInterrupt:
        print(
            "simjury: interrupted." + " The same command resumes the run." * (command == "run"),
            file=sys.stderr,
        )
        return 130
