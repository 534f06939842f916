"""Stan data for one person or for each of several, and their long table."""

import os
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cogeval.core.errors import InputError
from cogeval.core.result import Result
from cogeval.reading.stan_data import naming, read_json, read_stan_data
from cogeval.reading.table import cell_text
from cogeval.stan.program import Program

Data = Mapping[str, Any]


class StanData(Result):
    """Data from `simulate`: every variable of the design, with a row for each element."""

    kind = "stan_data"

    def summary(self) -> str:
        table = self.tidy()
        drawn = table[table["simulated"]]
        people = f" from {table['participant'].nunique()} people" if "participant" in table else ""
        what = f"{len(drawn)} values of {', '.join(drawn['variable'].unique())}{people}"
        return "\n".join([f"{table['dataset'][0]}: {what}", *self.run.get("notes", ())])


class Replicate(dict[str, Data]):
    """One of many simulated experiments, by person."""


def by_person(source: Any, program: Program) -> tuple[str, dict[str, Any]]:
    """The name of the data, and each person's as they were given. One data set has an empty name."""
    if isinstance(source, Replicate):
        return "data", dict(source)
    if isinstance(source, StanData):
        return source.tidy()["dataset"][0], from_long(source.tidy())
    name, folder, whole = "data", Path(), source
    if isinstance(source, str | os.PathLike):
        path = Path(source).expanduser()
        name, folder, source = path.stem, path.parent, read_json(path)
    if isinstance(source, list | tuple) and source and all(map(_is_data_set, source)):
        source = dict(enumerate(source, 1))
    elif not _holds_people(source, program):
        return name, {"": whole}
    people = {}
    for key, own in source.items():
        if not (person := cell_text(key)) or person in people:
            raise InputError(f"Each person needs a name of their own, and {key!r} is empty or taken.")
        if not _is_data_set(own):
            raise InputError(
                f"`{key}` is no data variable of {program.path.name}, nor one person's data (a dictionary or"
                " the path of a JSON file)."
            )
        people[person] = folder / Path(own).expanduser() if isinstance(own, str | os.PathLike) else own
    return name, people


def _is_data_set(value: Any) -> bool:
    return isinstance(value, Mapping | pd.DataFrame | str | os.PathLike)


def _holds_people(source: Any, program: Program) -> bool:
    """No entry is a value of one of the program's variables, and some are data sets."""
    if not isinstance(source, Mapping):
        return False
    for name in source.keys() & program.inputs.keys():
        value, is_tuple = source[name], not isinstance(program.inputs[name]["type"], str)
        if is_tuple or not (isinstance(value, Mapping | os.PathLike) or str(value).endswith(".json")):
            return False
    return bool(program.inputs or all(map(_is_data_set, source.values()))) and any(
        map(_is_data_set, source.values())
    )


def read_people(source: Any, program: Program) -> tuple[str, dict[str, Data]]:
    name, people = by_person(source, program)
    for person, own in people.items():
        with naming(person):
            people[person] = read_stan_data(own)
    return name, people


def to_long(people: Mapping[str, Data], simulated: Collection[str]) -> pd.DataFrame:
    """`index_1`, `index_2`, ... give an element's place, from 1."""
    arrays = [
        (person, name, np.asarray(x, float)) for person, own in people.items() for name, x in own.items()
    ]
    sizes, rank = [x.size for *_, x in arrays], max(x.ndim for *_, x in arrays)
    places = np.full((rank, sum(sizes)), np.nan)
    for (*_, x), end in zip(arrays, np.cumsum(sizes), strict=True):
        places[: x.ndim, end - x.size : end] = np.indices(x.shape).reshape(x.ndim, x.size) + 1
    persons, names, values = zip(*arrays, strict=True)
    columns = {"participant": np.repeat(np.array(persons, object), sizes)} if any(people) else {}
    columns["variable"] = np.repeat(np.array(names, object), sizes)
    columns |= {f"index_{k}": place for k, place in enumerate(places, 1)}
    columns["value"] = np.concatenate([x.ravel() for x in values])
    return pd.DataFrame(columns | {"simulated": np.repeat([name in simulated for name in names], sizes)})


def from_long(table: pd.DataFrame) -> dict[str, Any]:
    places, values = table.filter(regex=r"^index_\d+$").to_numpy(float), table["value"].to_numpy(float)
    persons = table["participant"] if "participant" in table else np.full(len(table), "")
    people: dict[str, Any] = {person: {} for person in persons}
    for (person, name), rows in table.groupby([persons, table["variable"]], sort=False).indices.items():
        index = places[rows][:, ~np.isnan(places[rows[0]])].astype(int)
        people[person][name] = array = np.full(index.max(axis=0), np.nan)
        array[tuple(index.T - 1)] = values[rows] if array.ndim else values[rows[0]]
    return people
