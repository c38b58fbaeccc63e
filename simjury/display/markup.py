"""A document's sections as HTML, by the templates beside this file."""

import base64
from collections.abc import Mapping, Sequence
from pathlib import Path

import jinja2

_templates = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent),
    autoescape=True,
    trim_blocks=True,
    lstrip_blocks=True,
)


def render(
    template: str,
    title: str,
    sections: Sequence[tuple[str, Sequence[object]]],
    pngs: Mapping[str, bytes],
) -> str:
    """`pngs` holds each picture by its name. They are embedded, so the HTML stands alone."""
    images = {
        name: f"data:image/png;base64,{base64.b64encode(png).decode()}"
        for name, png in pngs.items()
    }
    return _templates.get_template(template).render(title=title, sections=sections, images=images)
