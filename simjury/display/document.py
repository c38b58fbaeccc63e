"""A neutral form for everything simjury shows, which text, HTML, Markdown and LaTeX all render."""

from __future__ import annotations

import re
import shutil
import textwrap
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from rich.cells import cell_len

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_NUMERIC = re.compile(r"[-+<>]? ?[\d.,]+.{0,24}|")
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")  # all but the line break


def number(value: float | None, digits: int = 3, signed: bool = False) -> str:
    """Blank for a missing value, and never `-0.000`."""
    if value is None or value != value:
        return ""
    return f"{round(value, digits) + 0.0:{'+' if signed else ''}.{digits}f}"


def percent(value: float | None) -> str:
    return "" if value is None or value != value else f"{value:.1%}"


def span(low: float | None, high: float | None, digits: int = 3) -> str:
    return f"{number(low, digits)} to {number(high, digits)}" if number(low) else ""


def listed(names: Sequence[str], most: int = 6) -> str:
    shown = [*names[:most], *[f"{len(names) - most} more"] * (len(names) > most)]
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def _one_line(cell: str) -> str:
    return _CONTROL.sub(" ", cell).replace("\n", " ")


def _padded(cell: str, width: int, to_right: bool) -> str:
    """Widths count a terminal's columns: two for a Chinese character, none for an accent."""
    padding = " " * (width - cell_len(cell))
    return padding + cell if to_right else cell + padding


def _underlined(heading: str, rule: str) -> str:
    return f"{heading}\n{rule * cell_len(heading)}"


@dataclass(frozen=True)
class Table:
    name: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    caption: str = ""

    def without_blank_columns(self) -> Table:
        kept = [k for k in range(len(self.columns)) if any(row[k] for row in self.rows)]
        rows = [[row[k] for k in kept] for row in self.rows]
        return Table(self.name, [self.columns[k] for k in kept], rows, self.caption)

    @property
    def numeric(self) -> list[bool]:
        """Which columns align to the right."""
        return [
            all(_NUMERIC.fullmatch(row[k]) for row in self.rows) for k in range(len(self.columns))
        ]

    def _lines(self) -> list[list[str]]:
        """The heading and the rows, with no line break or control character in any cell."""
        return [list(map(_one_line, cells)) for cells in [self.columns, *self.rows]]

    def text(self) -> str:
        heading, *rows = self._lines()
        widths = [max(map(cell_len, cells)) for cells in zip(heading, *rows, strict=True)]
        rule = ["-" * width for width in widths]
        numeric = self.numeric
        lines = (
            "  ".join(map(_padded, cells, widths, numeric)) for cells in [heading, rule, *rows]
        )
        return "\n".join(line.rstrip() for line in lines)

    def markdown(self) -> str:
        def line(cells: Sequence[str]) -> str:
            escaped = (
                re.sub(r"([\\`*_\[\]|$~!])", r"\\\1", " ".join(cell.split())) for cell in cells
            )
            return (
                "| "
                + " | ".join(c.replace("&", "&amp;").replace("<", "&lt;") for c in escaped)
                + " |"
            )

        rule = "|" + "|".join("--:" if right else ":--" for right in self.numeric) + "|"
        return "\n".join([line(self.columns), rule, *map(line, self.rows)]) + "\n"

    def latex(self) -> str:
        from simjury.display.latex import tabular

        heading, *rows = self._lines()
        alignment = "".join("r" if right else "l" for right in self.numeric)
        return tabular(heading, rows, alignment)


@dataclass(frozen=True)
class Picture:
    name: str
    caption: str
    draw: Callable[[], Figure]

    def png(self) -> bytes:
        from simjury.display.style import encoded

        return encoded(self.draw(), "png")


@dataclass(frozen=True)
class Code:
    text: str


Part = str | list[str] | Table | Picture | Code
"""A string is a paragraph, and a list of them is bullet points."""


@dataclass
class Document:
    title: str
    sections: list[tuple[str, list[Part]]] = field(default_factory=list)

    def add(self, heading: str, *parts: Part | None) -> None:
        if kept := [part for part in parts if part and getattr(part, "rows", True)]:
            self.sections.append((heading, kept))

    def parts(self, kind: type) -> list[Any]:
        return [part for _, parts in self.sections for part in parts if isinstance(part, kind)]

    def _paragraphs(self, width: int) -> Iterator[str]:
        def fill(text: str, lead: str = "") -> str:
            indents = {"initial_indent": lead, "subsequent_indent": " " * len(lead)}
            return textwrap.fill(text, width, break_on_hyphens=False, **indents)  # type: ignore[arg-type]

        yield _underlined(self.title, "=")
        for heading, parts in self.sections:
            if heading and not all(isinstance(part, Picture) for part in parts):
                yield _underlined(heading, "-")
            for part in parts:
                if isinstance(part, str):
                    yield fill(part)
                elif isinstance(part, list):
                    yield "\n".join(fill(point, "* ") for point in part)
                elif isinstance(part, Table):
                    yield from filter(None, [fill(part.caption), part.text()])
                elif isinstance(part, Code):
                    yield textwrap.indent(part.text, "    ")

    def text(self) -> str:
        text = "\n\n".join(self._paragraphs(min(shutil.get_terminal_size((100, 0)).columns, 100)))
        return _CONTROL.sub(" ", text)  # no terminal escapes from data


class Shown:
    """A result that prints as text and displays in a notebook."""

    def document(self) -> Document:
        raise NotImplementedError

    def __repr__(self) -> str:
        return self.document().text()

    def _repr_html_(self) -> str:
        from simjury.display.markup import render

        document = self.document()
        pngs = {picture.name: picture.png() for picture in document.parts(Picture)}
        return render("body.html", document.title, document.sections, pngs)
