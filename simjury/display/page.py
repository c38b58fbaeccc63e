"""A document as one self-contained HTML page, with its tables and figures exported beside it."""

import base64
import io
import re
from collections.abc import Sequence
from pathlib import Path

import jinja2

from simjury.display.document import Document, Picture, Table

FORMATS = ("png", "pdf", "svg")
_templates = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent),
    autoescape=True,
    trim_blocks=True,
    lstrip_blocks=True,
)


def file_name(name: str) -> str:
    return re.sub(r"[^\w-]+", "_", name, flags=re.ASCII).strip("_")[:100]


def _images(document: Document, folder: Path | None, formats: Sequence[str]) -> dict[str, str]:
    """Each picture as a PNG data address; with a folder, it is saved there too."""
    from simjury.display.style import save

    images = {}
    for picture in document.parts(Picture):
        figure, png = picture.draw(), io.BytesIO()
        save(figure, png, "png")
        images[picture.name] = f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"
        for suffix in formats if folder else ():
            path = folder / f"{file_name(picture.name)}.{suffix}"  # type: ignore[operator]
            if suffix == "png":
                path.write_bytes(png.getvalue())
            else:
                save(figure, path, suffix)
    return images


def fragment(document: Document) -> str:
    """For a notebook: no page around it, and no script."""
    images = _images(document, None, ()) if document.parts(Picture) else {}
    return _templates.get_template("body.html").render(document=document, images=images)


def write(document: Document, folder: Path, formats: Sequence[str] = ("png",)) -> None:
    """Write `report.html`, `figures/` in these formats, and `tables/` as Markdown and LaTeX."""
    for name in "figures", "tables":
        (folder / name).mkdir(parents=True, exist_ok=True)
    for table in document.parts(Table):
        for suffix, text in ("md", table.markdown()), ("tex", table.latex()):
            (folder / "tables" / f"{file_name(table.name)}.{suffix}").write_text(
                text, encoding="utf-8"
            )
    images = _images(document, folder / "figures", formats)
    page = _templates.get_template("page.html").render(document=document, images=images)
    (folder / "report.html").write_text(page, encoding="utf-8")
