"""`list`: the estimators, generators, data sets and experiments on offer."""

import inspect
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from simjury.core import bundled
from simjury.core.errors import InputError, suggest
from simjury.display.document import Document, Shown, Table
from simjury.plugins.discovery import registered
from simjury.plugins.functions import describe


def _options(plugin: Any, skip: int) -> Iterator[list[str]]:
    if hasattr(plugin, "model_fields"):
        for name, field in plugin.model_fields.items():
            choices = f" One of {', '.join(plugin.intervals)}." if name == "interval" else ""
            default = "required" if field.is_required() else field.default
            shown = str(default) if isinstance(default, str | int | float) else ""
            yield [name, shown, (field.description or "") + choices]
    else:
        for parameter in list(inspect.signature(plugin).parameters.values())[skip:]:
            yield [
                parameter.name,
                "required" if parameter.default is parameter.empty else repr(parameter.default),
                "",
            ]


@dataclass(frozen=True, repr=False)
class Listing(Shown):
    entries: dict[str, dict[str, dict[str, Any]]]
    """By section and name: a `description`, and for a plug-in its `options`."""
    detailed: bool

    def document(self) -> Document:
        document = Document("What simjury offers")
        for section, entries in self.entries.items():
            for name, entry in entries.items() if self.detailed else ():
                table = Table(name, ["option", "default", "meaning"], entry["options"])
                document.add(f"{name} ({section})", entry["description"], table)
            points = [
                f"{name}: {entry['description']}"
                + f" Options: {', '.join(row[0] for row in entry['options'])}."
                * bool(entry["options"])
                for name, entry in entries.items()
            ]
            document.add(section.capitalize(), [] if self.detailed else points)
        document.add("", "" if self.detailed else "`simjury list NAME` explains the options.")
        return document


def list_available(name: str | None = None) -> Listing:
    """The estimators, generators, data sets and experiments; with `name`, that one in detail."""
    entries: dict[str, dict[str, dict[str, Any]]] = {"estimators": {}, "generators": {}}
    for group, skip in ("estimators", 1), ("generators", 0):
        for kind, entry in registered(group).items():
            try:
                plugin = entry.load()
                summary, options = (
                    (inspect.getdoc(plugin) or "").partition("\n")[0],
                    list(_options(plugin, skip)),
                )
            except Exception as error:  # someone else's broken package must not hide the rest
                summary, options = f"Cannot be loaded: {describe(error)}", []
            entries[group][kind] = {"description": summary, "options": options}
    titles = {
        k: tomllib.loads(path.read_text(encoding="utf-8"))["title"]
        for k, path in bundled.experiments().items()
    }
    data = {
        key: f"{entry['description']}. {entry['source']}."
        for key, entry in bundled.datasets().items()
    }
    for section, texts in ("data sets", data), ("experiments", titles):
        entries[section] = {
            key: {"description": text, "options": []} for key, text in texts.items()
        }
    if name is not None:
        if name not in (known := [key for own in entries.values() for key in own]):
            raise InputError(f"nothing is called {name!r}; {suggest(name, known)}")
        entries = {section: {name: own[name]} for section, own in entries.items() if name in own}
    return Listing(entries, name is not None)
