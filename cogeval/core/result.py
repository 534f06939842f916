"""The form of every result: named tidy frames and a record of the run.

A result holds nothing else, so one mechanism exports it, reads it back and carries it to R and back.
Subclasses add accessors and no state.
"""

import json
import math
import textwrap
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any, ClassVar

import pandas as pd

from cogeval.core import display
from cogeval.core.arguments import as_choice


def printed(frame: pd.DataFrame, columns: Sequence[str] = ()) -> str:
    """Those of the columns, by default of all, that hold anything."""
    shown = frame[[name for name in columns or frame if name in frame and frame[name].notna().any()]]
    return shown.where(shown.notna(), math.nan).to_string(index=False, max_rows=24, na_rep="")


class Result:
    """Immutable tidy frames, named as their CSV files are. The first is the main one.

    `run` is plain JSON data with the keys `seed`, `settings` and `inputs` (name to hash).
    """

    kind: ClassVar[str] = "tables"
    title: ClassVar[str] = "Results"
    shown: ClassVar[tuple[str, ...]] = ()  # the columns that printing shows; all of them if empty

    _frames: dict[str, pd.DataFrame]
    _run: str

    def __init__(self, frames: Mapping[str, pd.DataFrame], run: Mapping[str, Any]) -> None:
        self.__dict__["_frames"] = {name: frame.reset_index(drop=True) for name, frame in frames.items()}
        self.__dict__["_run"] = json.dumps({"seed": None, "settings": {}, "inputs": {}, **run})

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError("Results are immutable.")

    @property
    def run(self) -> dict[str, Any]:
        """The seed, settings and input hashes that gave this result."""
        return json.loads(self._run)

    @property
    def tables(self) -> tuple[str, ...]:
        """The names that `tidy` takes."""
        return tuple(self._frames)

    def frames(self) -> Mapping[str, pd.DataFrame]:
        """Every table as it is stored, where large ones keep their text as categoricals."""
        return MappingProxyType({name: frame.copy(deep=False) for name, frame in self._frames.items()})

    def tidy(self, table: str | None = None) -> pd.DataFrame:
        """The main table, or the named one, as a flat frame of its own with a default index."""
        frame = self._frames[self.tables[0] if table is None else as_choice(table, "table", self.tables)]
        # reticulate corrupts Arrow-backed strings, so text leaves as object columns.
        text = [name for name in frame if not pd.api.types.is_numeric_dtype(frame[name])]
        plain = frame.astype(dict.fromkeys(text, object)).copy()
        for name in text:
            if frame[name].hasnans:  # NaN among strings would reach R as a list column
                plain[name] = plain[name].where(frame[name].notna(), None)
        return plain

    def summary(self) -> str:
        """A few readable lines."""
        run = self.run
        notes = [textwrap.fill(note, 110) for note in run.get("notes", ())]
        return "\n".join([run.get("title", self.title), *self._printed(), *notes])

    def _printed(self) -> list[str]:
        """What stands between the title and the notes."""
        return [printed(self.tidy(), self.shown)]

    def __repr__(self) -> str:
        return self.summary()

    def _repr_markdown_(self) -> str:
        return display.render(self, "markdown")

    def _repr_html_(self) -> str:
        return display.render(self, "html")
