"""Category data: stimuli, what they were labelled in training, and people's responses."""

import math
import textwrap
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import gammaln

from cogeval.core.arguments import as_list
from cogeval.core.errors import InputError
from cogeval.core.hashing import content_hash
from cogeval.core.result import Result
from cogeval.evidence.observations import Observations
from cogeval.reading.table import cell_text


@dataclass(frozen=True, eq=False)
class Design:
    """The stimuli of one condition. `memory` is their strength in each category; 0 for transfer items."""

    stimuli: tuple[str, ...]
    dimensions: tuple[str, ...]
    categories: tuple[str, ...]
    coordinates: np.ndarray
    memory: np.ndarray

    @cached_property
    def trained(self) -> np.ndarray:
        """Which stimuli are exemplars."""
        return self.memory.sum(axis=1) > 0

    @cached_property
    def spread(self) -> float:
        """The exemplars' standard deviation, pooled over dimensions: the unit of the default priors on c."""
        return math.sqrt(self.coordinates[self.trained].var(axis=0).mean())

    def references(self, prototype: bool) -> tuple[np.ndarray, np.ndarray]:
        """The points that a stimulus is compared with, and their strength in each category."""
        if prototype:
            return (self.memory / self.memory.sum(axis=0)).T @ self.coordinates, np.eye(len(self.categories))
        return self.coordinates[self.trained], self.memory[self.trained] / self.memory.max()


@dataclass(frozen=True, eq=False)
class Sample:
    """The responses of one or more people to one design."""

    labels: Mapping[str, str]  # dataset, and condition and participant where they apply
    design: Design
    participants: tuple[str, ...]  # one empty name if the data name none
    counts: np.ndarray  # people x stimuli x categories
    log_coefficients: np.ndarray  # each person's multinomial coefficients, from the rows as read

    def people(self) -> list["Sample"]:
        """A sample for each person."""
        if self.participants == ("",):
            return [self]
        return [
            replace(
                self,
                labels={**self.labels, "participant": name},
                participants=(name,),
                counts=self.counts[[i]],
                log_coefficients=self.log_coefficients[[i]],
            )
            for i, name in enumerate(self.participants)
        ]

    @property
    def observations(self) -> Observations:
        people, design = [], self.design
        for name, counts, constant in zip(self.participants, self.counts, self.log_coefficients, strict=True):
            cells = [(design.stimuli[i], design.categories[k], counts[i, k]) for i, k in np.argwhere(counts)]
            text = repr(sorted((stimulus, category, int(n)) for stimulus, category, n in cells))
            people.append(Observations(content_hash(name, text, f"{constant:.5f}")[:16]))
        return Observations.total(people)


def log_coefficient(counts: np.ndarray) -> np.ndarray:
    """The multinomial coefficient of the counts along the last axis."""
    return gammaln(counts.sum(axis=-1) + 1) - gammaln(counts + 1).sum(axis=-1)


class CategoryData(Result):
    """A categorization experiment, from `read_categories`, `simulate` or `datasets.nosofsky1989`.

    `tidy()` gives it in the layout of a file, and `tidy("stimuli")` has one row for each stimulus.
    """

    kind = "categories"

    @classmethod
    def of(
        cls, rows: pd.DataFrame, name: str, digest: str | None = None, notes: Sequence[str] = ()
    ) -> "CategoryData":
        """From checked rows in the standard layout. `notes` say what reading them had to assume."""
        keys = [column for column in ("condition", "stimulus") if column in rows]
        stimuli = rows.drop_duplicates(keys)[[*keys, "category", *_prefixed(rows, "dim_").values()]]
        stimuli.insert(0, "dataset", name)
        run = {"settings": {"dataset": name}, "inputs": {name: digest or content_hash(rows.astype(str))}}
        return cls({"responses": rows, "stimuli": stimuli}, {**run, "notes": list(notes)})

    @property
    def name(self) -> str:
        """The `dataset` of every result."""
        return self.run["settings"]["dataset"]

    @cached_property
    def samples(self) -> tuple[Sample, ...]:
        """One for each condition."""
        rows, labels = self.tidy(), {"dataset": self.name}
        if "condition" not in rows:
            return (_sample(rows, labels),)
        groups = rows.groupby("condition", sort=False)
        return tuple(_sample(part, {**labels, "condition": str(name)}) for name, part in groups)

    def select(self, condition: Any = None, participant: Any = None) -> "CategoryData":
        """The data of the named conditions and people. The stimuli of a condition all stay."""
        rows = self.tidy()
        if condition is not None:
            rows = rows[_among(rows, "condition", condition)]
        if participant is not None:
            rows = with_all_stimuli(rows[_among(rows, "participant", participant)], rows)
        return CategoryData.of(rows, self.name, notes=self.run.get("notes", ()))

    def containing(self, stimuli: Collection[str]) -> "CategoryData":
        """The one condition that has all these stimuli."""
        if len(self.samples) == 1:
            return self
        found = [s.labels["condition"] for s in self.samples if set(stimuli) <= set(s.design.stimuli)]
        if len(found) != 1:
            raise InputError(
                f"{self.name} has several conditions, and {len(found)} of them have all the stimuli of the"
                " trials. Give the stimuli of one condition."
            )
        return self.select(found[0])

    def summary(self) -> str:
        lines = []
        for sample in self.samples:
            design = sample.design
            people = "" if sample.participants == ("",) else f" from {len(sample.participants)} people"
            lines.append(
                f"{', '.join(sample.labels.values())}: {sample.counts.sum()} responses{people} to"
                f" {len(design.stimuli)} stimuli ({design.trained.sum()} trained); dimensions"
                f" {', '.join(design.dimensions)}; categories {', '.join(design.categories)}"
            )
        return "\n".join([*lines, *(textwrap.fill(note, 110) for note in self.run.get("notes", ()))])


def with_all_stimuli(rows: pd.DataFrame, stimuli: pd.DataFrame) -> pd.DataFrame:
    """`rows` by condition, person and stimulus; a condition's first person gets a row for every stimulus.

    That keeps the stimuli's order, and the exemplars that nobody was tested on.
    """
    parts = []
    for name, part in rows.groupby("condition", sort=False) if "condition" in rows else [(None, rows)]:
        own = stimuli[stimuli["condition"] == name] if name and "condition" in stimuli else stimuli
        own = own.drop_duplicates("stimulus")
        first = part.iloc[0]
        seen = part[part["participant"] == first["participant"]] if "participant" in part else part
        constant = {key: first[key] for key in ("condition", "participant", "block") if key in part}
        untested = own[~own["stimulus"].isin(seen["stimulus"])]
        if len(untested):
            untested = untested.assign(**constant, **dict.fromkeys(_prefixed(part, "n_").values(), 0))
            part = pd.concat([part, untested[[column for column in part if column in untested]]])
        person = pd.factorize(part["participant"])[0] if "participant" in part else np.zeros(len(part))
        parts.append(part.iloc[np.lexsort((pd.Index(own["stimulus"]).get_indexer(part["stimulus"]), person))])
    rows = pd.concat(parts, ignore_index=True).drop(columns="repetition", errors="ignore")
    keys = [key for key in ("condition", "participant", "stimulus") if key in rows]
    if "block" not in rows and rows.duplicated(keys).any():  # else they would not be read back
        rows.insert(len(keys), "repetition", rows.groupby(keys).cumcount() + 1)
    return rows


def _among(rows: pd.DataFrame, column: str, wanted: Any) -> pd.Series:
    names = [cell_text(name) for name in as_list(wanted)]
    known = list(rows[column].unique()) if column in rows else []
    if not names or not set(names) <= set(known):
        raise InputError(f"There is no {column} {wanted!r}. The data have: {', '.join(known) or 'none'}.")
    return rows[column].isin(names)


def _prefixed(rows: pd.DataFrame, prefix: str) -> dict[str, str]:
    return {column.removeprefix(prefix): column for column in rows if column.startswith(prefix)}


def _sample(rows: pd.DataFrame, labels: Mapping[str, str]) -> Sample:
    dimensions, columns = _prefixed(rows, "dim_"), _prefixed(rows, "n_")
    first = rows.drop_duplicates("stimulus")
    if feedback := list(_prefixed(rows, "feedback_").values()):
        memory = first[feedback].to_numpy(float)
    else:
        memory = (first["category"].to_numpy(object)[:, None] == np.array(list(columns), object)).astype(
            float
        )
    if "frequency" in rows:
        memory = memory * first[["frequency"]].to_numpy(float)
    used = memory.any(axis=0)  # other conditions may have categories of their own
    design = Design(
        stimuli=tuple(first["stimulus"]),
        dimensions=tuple(dimensions),
        categories=tuple(name for name, kept in zip(columns, used, strict=True) if kept),
        coordinates=first[list(dimensions.values())].to_numpy(float),
        memory=memory[:, used],
    )
    person, names = pd.factorize(rows["participant"] if "participant" in rows else np.full(len(rows), ""))
    responses = rows[list(columns.values())].to_numpy(np.int64)[:, used]
    counts = np.zeros((len(names), *design.memory.shape), np.int64)
    np.add.at(counts, (person, pd.factorize(rows["stimulus"])[0]), responses)
    constants = np.bincount(person, log_coefficient(responses))
    return Sample(labels, design, tuple(map(str, names)), counts, constants)
