"""`list`: the estimators, generators, data sets and experiments on offer."""

import inspect
import tomllib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib.metadata import EntryPoint
from typing import Any, NamedTuple

from simjury.core import bundled
from simjury.core.errors import InputError, suggest
from simjury.core.options import Options
from simjury.display.document import Document, Shown, Table
from simjury.plugins.discovery import registered
from simjury.plugins.estimator import Estimator
from simjury.plugins.functions import describe
from simjury.plugins.generator import Generator


class Option(NamedTuple):
    name: str
    default: str
    meaning: str = ""


@dataclass(frozen=True)
class Entry:
    description: str
    options: tuple[Option, ...] = ()


def _options_of_class(plugin: type[Options]) -> Iterator[Option]:
    for name, field in plugin.model_fields.items():
        if issubclass(plugin, Generator) and name in plugin.never_takes:
            continue
        meaning = field.description or ""
        if name == "interval" and issubclass(plugin, Estimator):
            meaning += f" One of {', '.join(plugin.intervals)}."
        default = "required" if field.is_required() else field.default
        is_plain = isinstance(default, str | int | float)
        yield Option(name, str(default) if is_plain else "", meaning)


def _options_of_function(plugin: Callable[..., Any], data_parameters: int) -> Iterator[Option]:
    parameters = list(inspect.signature(plugin).parameters.values())
    for parameter in parameters[data_parameters:]:
        is_required = parameter.default is parameter.empty
        yield Option(parameter.name, "required" if is_required else repr(parameter.default))


def _plugin_entry(entry_point: EntryPoint, data_parameters: int) -> Entry:
    try:
        plugin = entry_point.load()
        if inspect.isclass(plugin) and issubclass(plugin, Options):
            options = _options_of_class(plugin)
        else:
            options = _options_of_function(plugin, data_parameters)
        summary = (inspect.getdoc(plugin) or "").partition("\n")[0]
        return Entry(summary, tuple(options))
    except Exception as error:  # someone else's broken package must not hide the rest
        return Entry(f"Cannot be loaded: {describe(error)}")


def _everything() -> dict[str, dict[str, Entry]]:
    return {
        "estimators": {
            kind: _plugin_entry(entry_point, data_parameters=1)
            for kind, entry_point in registered("estimators").items()
        },
        "generators": {
            kind: _plugin_entry(entry_point, data_parameters=0)
            for kind, entry_point in registered("generators").items()
        },
        "data sets": {
            name: Entry(f"{about['description']}. {about['source']}.")
            for name, about in bundled.datasets().items()
        },
        "experiments": {
            name: Entry(tomllib.loads(path.read_text(encoding="utf-8"))["title"])
            for name, path in bundled.experiments().items()
        },
    }


def _in_one_line(name: str, entry: Entry) -> str:
    line = f"{name}: {entry.description}"
    if entry.options:
        line += f" Options: {', '.join(option.name for option in entry.options)}."
    return line


@dataclass(frozen=True, repr=False)
class Listing(Shown):
    entries: dict[str, dict[str, Entry]]
    """By section and name."""
    detailed: bool

    def document(self) -> Document:
        document = Document("What simjury offers")
        if self.detailed:
            for section, entries in self.entries.items():
                for name, entry in entries.items():
                    rows = [list(option) for option in entry.options]
                    table = Table(name, ["option", "default", "meaning"], rows)
                    document.add(f"{name} ({section})", entry.description, table)
            return document
        for section, entries in self.entries.items():
            lines = [_in_one_line(name, entry) for name, entry in entries.items()]
            document.add(section.capitalize(), lines)
        document.add("", "`simjury list NAME` explains the options.")
        return document


def list_available(name: str | None = None) -> Listing:
    """The estimators, generators, data sets and experiments on offer.

    Args:
        name: One of them, to show it alone with the meaning of each option.

    Returns:
        A `Listing`, which prints as the command does.
    """
    sections = _everything()
    if name is None:
        return Listing(sections, detailed=False)
    found = {section: {name: own[name]} for section, own in sections.items() if name in own}
    if not found:
        known = [key for own in sections.values() for key in own]
        raise InputError(f"nothing is called {name!r}; {suggest(name, known)}")
    return Listing(found, detailed=True)
