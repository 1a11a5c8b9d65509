"""One self-contained, printable HTML page from sections."""

import base64
from collections.abc import Sequence

from jinja2 import Environment, PackageLoader

from cystviewer.formats.copies import encoded
from cystviewer.models.card import RESEARCH_USE
from cystviewer.models.sections import Section, cell_text
from cystviewer.reports.plots import plot_png


def _data_url(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


_TEMPLATES = Environment(loader=PackageLoader("cystviewer.reports", ""), autoescape=True, trim_blocks=True)
_TEMPLATES.filters |= {
    "cell": cell_text,
    "picture": lambda pixels: _data_url(encoded(pixels, ".jpg"), "jpeg"),
    "plot": lambda plot: _data_url(plot_png(plot), "png"),
}


def page(title: str, sections: Sequence[Section], subtitle: str = "") -> str:
    template = _TEMPLATES.get_template("page.html")
    text = template.render(title=title, subtitle=subtitle, sections=sections, notice=RESEARCH_USE)
    return text.encode(errors="replace").decode()  # a folder's name may not be UTF-8
