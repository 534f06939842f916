"""Work on the cases of several models, and the record of it."""

import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import numpy as np

from cogeval.core.seeds import derive_seed
from cogeval.evidence.problem import Settings
from cogeval.models.interface import Applied, CognitiveModel
from cogeval.run.lockstep import in_lockstep
from cogeval.run.parallel import run_tasks

Item = TypeVar("Item")
Value = TypeVar("Value")
Models = Mapping[str, tuple[CognitiveModel, Any]]
"""Each with its data or design, by name."""


@dataclass(frozen=True)
class Run:
    """The seed of one call, and where its work is done, which never changes a result."""

    seed: int
    workers: int | None = None
    executor: Any = None

    def tasks(self, function: Callable[[Item], Value], items: Iterable[Item], label: str) -> list[Value]:
        return run_tasks(function, items, label=label, workers=self.workers, executor=self.executor)

    def apply(self, models: Models, tolerance: float = Settings.tolerance) -> list[Applied]:
        return [model.apply(data, name, self.seed, tolerance) for name, (model, data) in models.items()]

    def each(
        self, function: Callable[[Item], Value], groups: Sequence[tuple[Applied, Sequence[Item]]], label: str
    ) -> list[list[Value]]:
        """`function` of each item, group by group. Those of one task merge their calls of the likelihood."""
        batches = [
            [items[k] for k in batch]
            for applied, items in groups
            for batch in np.array_split(np.arange(len(items)), -(-len(items) // applied.model.together))
        ]
        found = self.tasks(partial(_batch, function, batches), range(len(batches)), label)
        values = itertools.chain.from_iterable(found)
        return [list(itertools.islice(values, len(items))) for _, items in groups]

    def seed_for(self, labels: Mapping[str, Any], *names: object) -> int:
        """It depends on the condition and person, but not on the name of the file."""
        return derive_seed(self.seed, *names, *(label for key, label in labels.items() if key != "dataset"))

    def record(
        self, applied: Sequence[Applied], methods: Sequence[str], /, **settings: Any
    ) -> dict[str, Any]:
        """A result's `run`."""
        return {
            "seed": self.seed,
            "settings": {"models": {one.name: one.model.spec() for one in applied}, **settings},
            "inputs": {name: digest for one in applied for name, digest in one.inputs.items()},
            "notes": list(dict.fromkeys(note for one in applied for note in one.notes)),
            "software": {name: x for one in applied for name, x in one.model.software(methods).items()},
        }


def _batch(function: Callable[[Item], Value], batches: list[list[Item]], k: int) -> list[Value]:
    return in_lockstep(function, batches[k])
