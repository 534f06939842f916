"""How a notebook shows a result. The package's `__init__` supplies the renderer, so core knows no tables."""

from collections.abc import Callable
from typing import Any, Literal

Format = Literal["html", "markdown"]

render: Callable[[Any, Format], str]
