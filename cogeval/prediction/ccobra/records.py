"""The items and training records that CCOBRA's models are handed, made so that no model can spoil them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import pandas as pd
from ccobra import Item

from cogeval.prediction.ccobra.notation import KEYS, nested
from cogeval.prediction.trials import MULTIPLE

GROUP = "_unique_id"  # CCOBRA's column of who is who


def _initialise(
    item: Item, identifier: Any, domain: str, task: str, resp_type: str, choices: str, sequence_number: Any
) -> None:
    """What `Item.__init__` does, but remembering which words are numbers."""
    item.identifier, item.response_type, item.task_str = identifier, resp_type, task
    item.task = [premise.split(";") for premise in task.split("/") if premise]
    item.choices_str, item.choices = choices, nested(choices)
    item.domain, item.sequence_number = domain, sequence_number


@contextmanager
def quick_items() -> Iterator[None]:
    """Speed up the items that models make: CCOBRA's `Syllogism(item)` makes one, at ten times this cost."""
    original, Item.__init__ = Item.__init__, _initialise
    try:
        yield
    finally:
        Item.__init__ = original


class Row:
    """A row of data, from which items and records are made anew: many times faster than copying them."""

    def __init__(self, cells: dict[str, Any], targets: Sequence[str]) -> None:
        self.cells, self.targets = cells, targets
        self._item = (
            cells["id"],
            cells["domain"],
            str(cells["task"]),
            cells["response_type"],
            str(cells["choices"]),
            cells["sequence"],
        )
        self.aux = {name: value for name, value in cells.items() if name not in (*KEYS, *targets, GROUP)}

    def item(self) -> Item:
        item = Item.__new__(Item)
        _initialise(item, *self._item)
        return item

    def target(self, column: str) -> Any:
        value, main = self.cells[column], column == "response"
        if not isinstance(value, str):
            return value
        lists = nested(value, convert=main)
        return lists[0] if main and self.cells["response_type"] != MULTIPLE else lists

    def full(self) -> dict[str, Any]:
        return self.aux | {column: self.target(column) for column in self.targets}

    def record(self) -> dict[str, Any]:
        targets = {column: self.target(column) for column in self.targets}
        return {"item": self.item(), **targets, "aux": dict(self.aux), "full": self.full()}


def rows_of(frame: pd.DataFrame, targets: Sequence[str]) -> list[Row]:
    """The frame's rows, in order."""
    columns = [frame[name].tolist() for name in frame]
    names = frame.columns.tolist()
    return [Row(dict(zip(names, cells, strict=True)), targets) for cells in zip(*columns, strict=True)]


def by_person(frame: pd.DataFrame | None, targets: Sequence[str]) -> dict[Any, list[Row]]:
    """Each person's rows. The frame is in order already."""
    people: dict[Any, list[Row]] = {}
    for row in [] if frame is None else rows_of(frame, targets):
        people.setdefault(row.cells[GROUP], []).append(row)
    return people


class Records:
    """One person's records, handed out again and again. Comparing them is cheaper than renewing them."""

    def __init__(self, rows: Sequence[Row]) -> None:
        self._rows = rows
        self._renew()

    def get(self) -> list[dict[str, Any]]:
        """The records, renewed if a model has changed them."""
        try:
            intact = self._reference == self._live
        except ValueError:  # the model put an array there, which has no truth value
            intact = False
        if not intact:
            self._renew()
        return list(self._live)

    def _renew(self) -> None:
        self._live = [row.record() for row in self._rows]
        self._reference = [row.record() for row in self._rows]
        for reference, live in zip(self._reference, self._live, strict=True):
            reference["item"] = _Unchanged(live["item"], vars(reference["item"]))


class _Unchanged:
    """Equal to an item that still has this state. Items' own equality ignores their lists."""

    def __init__(self, item: Item, state: dict[str, Any]) -> None:
        self.item, self.state = item, state

    def __eq__(self, other: object) -> bool:
        return other is self.item and other.__dict__ == self.state
