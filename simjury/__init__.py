"""Can an estimate of rater accuracy made without a gold standard be trusted?

Names are imported on first use, so that the command line starts at once.
"""

import importlib
from typing import Any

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
__all__ = [name for name in _HOMES if name != "list"]


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version(__name__)
    if name not in _HOMES:
        raise AttributeError(f"module 'simjury' has no attribute {name!r}")
    home, _, attribute = _HOMES[name].partition(":")
    module = importlib.import_module(f"simjury.{home}")
    return getattr(module, attribute) if attribute else module


def __dir__() -> Any:
    return sorted(_HOMES)
