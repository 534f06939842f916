"""A table as a web page of its own, or as a fragment for the report and for notebooks."""

from functools import cache

import jinja2
from markupsafe import Markup

from cogeval.core.paths import shipped
from cogeval.output.layout import Table
from cogeval.output.text import Text, width

_STYLES = {"plain": Markup("%s"), "italic": Markup("<i>%s</i>"), "super": Markup("<sup>%s</sup>")}


def _html(text: Text) -> Markup:
    return Markup().join(_STYLES[span.style] % span.text for span in text)


@cache
def templates() -> jinja2.Environment:
    """The templates in data/templates, which escape whatever they are given."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(shipped("data") / "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"styled": _html, "ems": lambda text: f"{width(text):.3g}em"}
    return environment


def fragment(table: Table, number: int | None = None) -> Markup:
    """The table with its own styles, to stand inside another page."""
    return Markup(templates().get_template("table.html").render(table=table, number=number))


def render(table: Table) -> str:
    """A page that holds only the table."""
    return templates().get_template("page.html").render(title=table.caption, body=fragment(table, 1))
