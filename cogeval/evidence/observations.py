"""What a model's likelihood describes. Rivals that differ in it have no Bayes factor."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

from cogeval.core.hashing import content_hash


@dataclass(frozen=True)
class Observations:
    """Each part is a digest. One that could not be told is None, or has no entry, and is not compared."""

    values: str  # of all that is described, however it is named, split or ordered
    named: Mapping[str, str] = field(default_factory=dict)  # each variable's values, and numbers of trials
    elements: Mapping[str, str] = field(default_factory=dict)  # the positions described, by variable's digest
    continuous: str | None = None  # the values that have a density; the others have a probability
    jacobian: str | None = None  # the log Jacobian that is missing from the density of the values as given
    with_choice: bool | None = None  # whether response times come with the choice, as in a diffusion model
    source: str | None = None  # "trials" for those; a digest of them says nothing about other kinds of data

    def __str__(self) -> str:
        """The `data_hash` column."""
        choice = None if self.with_choice is None else int(self.with_choice)
        forms = {
            ".continuous": self.continuous,
            ".jacobian": self.jacobian,
            ".choice": choice,
            ".source": self.source,
        }
        entries = {**self.named, **{f"@{key}": value for key, value in self.elements.items()}, **forms}
        return " ".join([self.values, *(f"{k}={v}" for k, v in entries.items() if v is not None)])

    @classmethod
    def parse(cls, text: str) -> Self:
        values, *rest = text.split()
        entries = dict(entry.split("=") for entry in rest)
        # Results stored by 0.1.0 name each variable's transform and first modelled element instead.
        if scales := {value for key, value in entries.items() if key.endswith(".scale")}:
            entries[".jacobian"] = "+".join(sorted(scales - {"own"})) or "0"
        values += "".join(f"/{v}" for key, v in entries.items() if key.endswith(".first") and v != "1")
        return cls(
            values,
            {key: value for key, value in entries.items() if key[0] not in ".@"},
            {key[1:]: value for key, value in entries.items() if key[0] == "@"},
            entries.get(".continuous"),
            entries.get(".jacobian"),
            entries[".choice"] == "1" if ".choice" in entries else None,
            entries.get(".source"),
        )

    @classmethod
    def total(cls, people: Sequence[Self]) -> Self:
        """Of several people together, in any order. A part that one of them lacks cannot be told."""
        if len(people) == 1:
            return people[0]

        def by_key(parts: list[Mapping[str, str]]) -> dict[str, str]:
            return {k: _added(x[k] for x in parts) for k in parts[0] if all(k in x for x in parts)}

        def whole(parts: list[str | None]) -> str | None:
            return None if None in parts else _added(map(str, parts))

        choices = {one.with_choice for one in people}
        return cls(
            _added(one.values for one in people),
            by_key([one.named for one in people]),
            {},
            whole([one.continuous for one in people]),
            whole([one.jacobian for one in people]),
            choices.pop() if len(choices) == 1 else None,
            people[0].source,
        )

    def difference(self, other: "Observations") -> str | None:
        """How the two differ, with the remedy."""
        if self.source != other.source:
            return "one has trials and the other data of another kind, which cannot be set side by side"
        if _differ(self.elements, other.elements):
            return "they model different elements of one variable. Give both the same observations"
        if self.values != other.values or _differ(self.named, other.named):
            return "the observed values differ. Give both the same observations, grouped into the same counts"
        differences = {
            "continuous": "one gives a density where the other gives a probability. Give both the "
            "probability of each response, such as a difference of distribution functions",
            "jacobian": "they are on different scales. Add the log Jacobian of each transform of the "
            "observations to `target`",
            "with_choice": "one describes response times with the choices, and the other the times alone. "
            "Model the choices in both",
        }
        for part, sentence in differences.items():
            if len({getattr(self, part), getattr(other, part)} - {None}) > 1:
                return sentence
        return None


def _differ(first: Mapping[str, str], second: Mapping[str, str]) -> bool:
    return any(first[key] != second[key] for key in first.keys() & second.keys())


def _added(digests: Iterable[str]) -> str:
    """Digests of 16 hexadecimal digits add up, so that a group's is the sum of its people's."""
    total = sum(int(x if re.fullmatch("[0-9a-f]{16}", x) else content_hash(x)[:16], 16) for x in digests)
    return f"{total % 2**64:016x}"
