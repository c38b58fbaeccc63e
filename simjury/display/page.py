"""A document as one self-contained HTML page, with its tables and figures exported beside it."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from simjury.display.document import Document, Part, Picture, Table
from simjury.display.file_names import distinct_file_names, file_name
from simjury.display.markup import render

__all__ = ["FORMATS", "file_name", "write"]

FORMATS = ("png", "pdf", "svg")


def _named_as_files(document: Document) -> Document:
    """The same document, with each table and picture named as its own file will be."""
    names = {
        kind: iter(distinct_file_names(part.name for part in document.parts(kind)))
        for kind in (Table, Picture)
    }

    def renamed(part: Part) -> Part:
        if isinstance(part, Table | Picture):
            return replace(part, name=next(names[type(part)]))
        return part

    sections = [(heading, list(map(renamed, parts))) for heading, parts in document.sections]
    return replace(document, sections=sections)


def _export_table(table: Table, folder: Path) -> None:
    (folder / f"{table.name}.md").write_text(table.markdown(), encoding="utf-8")
    (folder / f"{table.name}.tex").write_text(table.latex(), encoding="utf-8")


def _export_picture(picture: Picture, folder: Path, formats: Sequence[str]) -> bytes:
    """Returns the PNG, which the page needs whether or not it is among the formats."""
    from simjury.display.style import encoded

    figure = picture.draw()
    png = encoded(figure, "png")
    for suffix in formats:
        content = png if suffix == "png" else encoded(figure, suffix)
        (folder / f"{picture.name}.{suffix}").write_bytes(content)
    return png


def _images(document: Document, folder: Path, formats: Sequence[str]) -> dict[str, bytes]:
    """Export every picture, and return their PNGs by name."""
    pictures = document.parts(Picture)
    return {picture.name: _export_picture(picture, folder, formats) for picture in pictures}


def write(document: Document, folder: Path, formats: Sequence[str] = ("png",)) -> None:
    """Write `report.html`, `figures/` in these formats, and `tables/` as Markdown and LaTeX."""
    document = _named_as_files(document)
    for name in "figures", "tables":
        (folder / name).mkdir(parents=True, exist_ok=True)
    for table in document.parts(Table):
        _export_table(table, folder / "tables")
    pngs = _images(document, folder / "figures", formats)
    page = render("page.html", document.title, document.sections, pngs)
    (folder / "report.html").write_text(page, encoding="utf-8")
