"""Styled text that every format can render, and its approximate size on the page.

Users' text only ever becomes a plain `Span`, which each format escapes; it is never parsed for markup.
"""

import re
from typing import Literal, NamedTuple


class Span(NamedTuple):
    """A run of text in one style."""

    text: str
    style: Literal["plain", "italic", "super"] = "plain"


Text = tuple[Span, ...]

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ufffe\uffff]+")
_EMS = dict.fromkeys(" .,", 0.25) | dict.fromkeys("[]()ijlftrI-", 0.33) | dict.fromkeys("—MWm%", 0.95)
_EMS |= dict.fromkeys("<>≈\N{MINUS SIGN}\N{MULTIPLICATION SIGN}", 0.564)


def one_line(text: str) -> str:
    """`text` with a space for line breaks and control characters, which no table or SVG file can hold."""
    return _CONTROL.sub(" ", text)


def literal(text: str) -> Text:
    """`text` exactly as it is."""
    return (Span(one_line(text)),)


def marked_up(text: str) -> Text:
    """Our own headers and notes, in which `*` encloses italics."""
    return tuple(Span(part, "italic" if i % 2 else "plain") for i, part in enumerate(text.split("*")) if part)


def as_string(text: Text) -> str:
    """The characters without their styles."""
    return "".join(span.text for span in text)


def width(text: Text) -> float:
    """The width in ems when set in Times: exact for numbers, close for words."""
    return sum(
        _EMS.get(character, 0.7 if character.isupper() else 0.5) * (0.62 if span.style == "super" else 1)
        for span in text
        for character in span.text
    )
