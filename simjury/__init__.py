"""Can an estimate of rater accuracy made without a gold standard be trusted?

Names are imported on first use, so that the command line starts at once.
"""

import importlib
from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from simjury.commands.check import check
    from simjury.commands.estimate import estimate
    from simjury.commands.listing import list_available
    from simjury.commands.plan import plan
    from simjury.commands.report import report
    from simjury.commands.reproduce import reproduce
    from simjury.commands.results import Results
    from simjury.commands.run import replay, run
    from simjury.commands.starter import init
    from simjury.commands.validate import validate
    from simjury.core.errors import InputError
    from simjury.core.estimands import truth
    from simjury.display import plots
    from simjury.plugins.discovery import make_estimator, make_generator
    from simjury.reading.reader import read

    list = list_available
    __version__: str

_HOMES = {
    "run": "commands.run:run",
    "replay": "commands.run:replay",
    "estimate": "commands.estimate:estimate",
    "validate": "commands.validate:validate",
    "plan": "commands.plan:plan",
    "reproduce": "commands.reproduce:reproduce",
    "check": "commands.check:check",
    "report": "commands.report:report",
    "list": "commands.listing:list_available",
    "init": "commands.starter:init",
    "Results": "commands.results:Results",
    "read": "reading.reader:read",
    "make_estimator": "plugins.discovery:make_estimator",
    "make_generator": "plugins.discovery:make_generator",
    "truth": "core.estimands:truth",
    "InputError": "core.errors:InputError",
    "plots": "display.plots:",
}
# `list` is left out, so that `from simjury import *` does not hide Python's own.
__all__ = [
    "InputError",
    "Results",
    "check",
    "estimate",
    "init",
    "make_estimator",
    "make_generator",
    "plan",
    "plots",
    "read",
    "replay",
    "report",
    "reproduce",
    "run",
    "truth",
    "validate",
]


def _load(name: str) -> object:
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version(__name__)
    if name not in _HOMES:
        raise AttributeError(f"module 'simjury' has no attribute {name!r}")
    home, _, attribute = _HOMES[name].partition(":")
    module = importlib.import_module(f"simjury.{home}")
    return getattr(module, attribute) if attribute else module


def __dir__() -> Iterable[str]:
    return sorted(_HOMES)


# Type checkers read the imports above. If they saw `__getattr__`, they would accept any name.
if not TYPE_CHECKING:
    __getattr__ = _load
