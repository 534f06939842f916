"""Data drawn from a program: parameters from its prior, and observations from its `<observed>_rep`."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from cogeval.core.arguments import as_int
from cogeval.core.errors import InputError
from cogeval.core.frames import Tables, labelled
from cogeval.core.hashing import content_hash
from cogeval.core.seeds import derive_seed
from cogeval.models.interface import Bounds, Experiment, Group, Schedule
from cogeval.models.stan.columns import columns_of, elements, free_columns, variable
from cogeval.models.stan.data import Data, Replicate, StanData, by_person, from_long, to_long
from cogeval.reading.stan_data import naming, read_stan_data
from cogeval.stan.audit.parsing import read_tree
from cogeval.stan.audit.replicates import check_fresh, with_placeholders
from cogeval.stan.audit.sentences import listing
from cogeval.stan.audit.syntax import UnreadableError
from cogeval.stan.density import UNASSIGNED, Operation, serve, serve_all
from cogeval.stan.factors import Source
from cogeval.stan.people import serve_people
from cogeval.stan.program import Program

MAX_PEOPLE = 100_000


class StanExperiment(Experiment):
    def __init__(
        self,
        program: Program,
        source_of: Callable[[str, Data], Source],
        design: Any,
        schedule: Schedule,
        *,
        constants: Data,
        is_pooled: bool,
    ) -> None:
        if schedule.trials is not None or schedule.environment is not None:
            raise InputError("A Stan program takes its trials and their outcomes from the design's data.")
        name, given = by_person(design, program)
        self.name, self.path = f"simulated {name.removeprefix('simulated ')}", program.path
        self.simulated = [x for x in program.inputs if f"{x}_rep" in program.outputs]
        self.designs: list[Data] = []  # with what only rivals read
        self.sources: list[Source] = []
        try:
            for person, own in given.items():
                with naming(person):
                    self.designs.append(values := read_stan_data(own, optional=self.simulated))
                    data = with_placeholders(
                        read_tree(self.path), values | dict(constants), set(self.simulated)
                    )
                self.sources.append(source_of(person, data).lenient())
                check_fresh(read_tree(self.path), data, self.sources[-1].audit, self.simulated)
            with serve_all(self.path, {x.person: x.data for x in self.sources}, 0) as servers:
                self.columns, self.free = columns_of(servers[0].parameters), free_columns(servers[0])
                if any(server.parameters != servers[0].parameters for server in servers):
                    raise UnreadableError("its parameters differ in size between people. Simulate each alone")
                self.anywhere = servers[0].call(Operation.PARAMETERS, np.ones((1, servers[0].dimension)))
        except UnreadableError as error:
            raise InputError(f"{self.path.name} cannot simulate data, as {error}.") from error
        if is_pooled and len(self.sources) > 1:
            with serve_people(self.sources):
                pass
        people = tuple(given)
        if schedule.participants is not None:
            people = tuple(
                str(k + 1) for k in range(as_int(schedule.participants, "participants", maximum=MAX_PEOPLE))
            )
        self.turns = np.arange(len(people)) % len(given)  # each person's design
        sizes = [sum(np.size(source.data[x]) for x in self.simulated) for source in self.sources]
        self.groups = [Group({}, people, int(np.take(sizes, self.turns).sum()))]
        self.inputs = {"program": program.hash, "design": content_hash(self.designs)}

    def variables(self, group: int) -> Mapping[str, Sequence[str]]:
        """A matrix's elements are given row by row."""
        names = dict.fromkeys(map(variable, self.columns))
        return {name: [self.columns[k] for k in elements(self.columns, name).ravel()] for name in names}

    def bounds(self, group: int) -> Bounds:
        return self._bounds

    @cached_property
    def _bounds(self) -> Bounds:
        priors = [x.audit.prior for x in self.sources if x.audit.prior]
        ranges = np.array([prior.ranges() for prior in priors] or [[(-np.inf, np.inf)] * len(self.columns)])
        return {self.columns[k]: (ranges[:, k, 0].min(), ranges[:, k, 1].max()) for k in self.free}

    def check(self, group: int, given: Mapping[str, np.ndarray]) -> None:
        if not (drawn := {k for k in self.free if self.columns[k] not in given}):
            return
        for source in self.sources:
            if not (prior := source.audit.prior) or not source.marginal(drawn):
                raise InputError(
                    f"The prior on {listing(variable(self.columns[k]) for k in sorted(drawn))} is at least in"
                    " part improper or not understood, so it has no draws. Give true values in `parameters`."
                )
            for tie in (set(tie).intersection(self.free) for tie in prior.ties()):
                if tie & drawn and tie - drawn:
                    names = ", ".join(self.columns[k] for k in sorted(tie)[:8])
                    raise InputError(f"Give all of {names} or none, as the prior ties them together.")

    def draw(self, group: int, count: int, rng: np.random.Generator) -> pd.DataFrame:
        """What has no draws keeps any valid value, since `check` has seen to it that this is replaced."""
        values = np.repeat(self.anywhere, count, axis=0)
        for k, source in enumerate(self.sources[:count]):
            proper = (
                self.free if source.marginal(self.free) else [x for x in self.free if source.marginal([x])]
            )
            if proper and (prior := source.marginal(proper)):
                rows = np.flatnonzero(self.turns[:count] == k)
                values[rows[:, None], proper] = prior.draws(len(rows), rng)
        return pd.DataFrame(values, columns=self.columns)

    def respond(self, group: int, values: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
        people, truth = self.groups[0].people, values[self.columns].to_numpy(float)
        data: list[Data] = [{}] * len(people)
        seed = int(rng.integers(2**31))
        with serve_all(self.path, {x.person: x.data for x in self.sources}, seed) as servers:
            for k, server in enumerate(servers):
                rows, columns = np.flatnonzero(self.turns == k), columns_of(server.names)
                drawn = server.call(Operation.GENERATED, server.call(Operation.UNCONSTRAIN, truth[rows]))
                if (failed := np.isnan(drawn).all(axis=1)).any():
                    drawn[failed] = self._again(k, truth[rows[failed]], derive_seed(seed, k))
                for row in rows:
                    data[row] = dict(self.designs[k])
                for name in self.simulated:
                    own = drawn[:, elements(columns, f"{name}_rep")]
                    shape = np.shape(self.sources[k].data[name])
                    if own.shape[1:] != shape and 0 not in shape:
                        raise InputError(f"`{name}_rep` must have the shape of `{name}`.")
                    if not np.isfinite(own).all() or (own == UNASSIGNED).any():
                        raise InputError(
                            f"{self.path.name} does not give every element of `{name}_rep` a value for these"
                            f" true parameters. {server.first_error()}".strip()
                        )
                    for row, value in zip(rows, own, strict=True):
                        data[row] = {**data[row], name: value}
        return labelled(to_long(dict(zip(people, data, strict=True)), self.simulated), {"dataset": self.name})

    def _again(self, design: int, truth: np.ndarray, seed: int) -> np.ndarray | float:
        """With other placeholders: `log_lik` fails on a time below the true shift, and takes all with it."""
        data = with_placeholders(
            read_tree(self.path), self.sources[design].data, set(self.simulated), safe=True
        )
        try:
            with serve(self.path, data, seed) as server:
                return server.call(Operation.GENERATED, server.call(Operation.UNCONSTRAIN, truth))
        except InputError:  # the first failure is the one to report
            return np.nan

    def result(self, tables: Tables, run: Mapping[str, Any]) -> StanData:
        real = [own for own in self.designs if own.keys() & self.simulated]
        copied = {name for own in real for name, x in own.items() if np.size(x) > 1} - set(self.simulated)
        note = (
            f"The design's responses were replaced, and its {listing(sorted(copied))} copied. The new data"
            " are wrong if any of that followed from the responses, as the chosen option's reward does."
        )
        return StanData(tables, {**run, "inputs": self.inputs, "notes": [note] * bool(copied)})

    def data(self, responses: pd.DataFrame) -> Replicate:
        """A rival keeps its own design, which may hold the settings of its prior."""
        people = from_long(responses[responses["simulated"]])
        if odd := {name for own in people.values() for name in own} ^ set(self.simulated):
            raise InputError(
                f"Rivals must simulate the same variables, and only some have {listing(sorted(odd))}."
            )
        if tuple(people) != self.groups[0].people:
            raise InputError("The rivals' designs must have the same people.")
        return Replicate(
            {x: {**self.designs[k], **people[x]} for x, k in zip(people, self.turns, strict=True)}
        )
