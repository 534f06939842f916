"""The functions of a `Model` that is written in R. R/calls.R is the other half."""

import inspect
import itertools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from cogeval.core.errors import InputError
from cogeval.models.choice.columns import Rows, Trial, UnknownColumnError
from cogeval.models.choice.functions import Function, parts_of

ROWS = 2**15  # of a batch: fewer pay for more calls, and more leave the processor's cache
WATCHED = 200  # first calls, in which recycling is looked for
IN_R = {
    "NaN or infinity": "NA, NaN or Inf",
    ": nan": ": NA",
    "so only sum across options": "so use rowSums and pmax, not sum and max",
}
RECYCLING = (
    "gives two equal rows different results. R recycles a vector down the rows, so one with a value for each"
    " option needs sweep(x, 2, vector, `*`) or the like. Nothing may depend on chance"
)


@dataclass(frozen=True)
class Caller(Function):
    """Hands R a batch. R returns arrays of the right shape, or says what is wrong."""

    function: "RFunction"
    read: set[str] = field(default_factory=set)  # columns, which later calls take along to spare a crossing
    calls: Iterator[int] = field(default_factory=itertools.count)

    def __call__(self, rows: Rows, given: Mapping[str, Any]) -> Any:
        options, count = rows.columns.trials.options, self._padded(rows)
        taken = np.minimum(np.arange(count), rows.count - 1) if count > rows.count else slice(None)
        arguments = {
            name: given[name] if name == "rng" else _each(given[name], lambda x: x[taken])
            for name in self.arguments
            if name != "trial"
        }
        about: dict[str, Any] = {"role": self.role, "options": list(options), "rows": count}
        if "trial" in self.arguments:
            self.function.fetch = fetch = partial(self._column, rows, given["trial"], taken)
            about["columns"] = {name: fetch(name) for name in self.read}
            about["always_offered"] = rows.columns.always_offered
        if self.role == "adapt":
            about["shape"] = _each(given["state"], lambda x: x.shape[1:])
        if "rng" in given:  # spawning leaves the generator's own numbers as they are in Python
            about["seed"] = int(given["rng"].spawn(1)[0].integers(2**31 - 1))
        answer, fault = self.function.run(arguments, about)
        if fault:
            raise self.fault(rows, fault)
        if count == rows.count:
            return answer
        for last, copy, *_ in (x[rows.count - 1 :] for x in parts_of(answer).values()):
            if (last != copy).any() and not np.allclose(last, copy, equal_nan=True):
                raise self.fault(rows, RECYCLING, rows.count - 1)
        return _each(answer, lambda x: x[: rows.count])

    def fault(self, rows: Rows, cause: str, row: int = 0) -> InputError:
        for python, r in IN_R.items():
            cause = cause.replace(python, r)
        return super().fault(rows, cause, row)

    def _padded(self, rows: Rows) -> int:
        """The rows that R gets, with copies of the last.

        R drops the dimension of a single row, and with as many rows as options a vector could be either. A
        recycled vector treats a row and its copy differently, unless the rows are a multiple of its length.
        """
        width = len(rows.columns.trials.options)
        if self.role in ("predict", "adapt") and (next(self.calls) < WATCHED or rows.count in (1, width)):
            return rows.count + 1 + ((rows.count + 1) % width == 0)
        return rows.count

    def _column(self, rows: Rows, trial: Trial, taken: Any, name: str) -> Any:
        """Numbers; labels with each row's position among them, as text is slow to convert; or a refusal."""
        try:
            values = trial[name]
        except UnknownColumnError as error:
            return str(error)
        self.read.add(name)
        if values.dtype.kind != "U":
            return values[taken].astype(float, copy=False)
        if name in rows.given or (known := rows.columns.table(name))[1] is None:
            labels, codes = np.unique(values[:, 0], return_inverse=True)
        else:
            labels, codes = known[0][0], known[1][rows.at].repeat(rows.repeats)
        return labels.tolist(), (codes[taken] % len(labels) + 1).astype(np.int32)


def _each(value: Any, function: Callable[[np.ndarray], Any]) -> Any:
    return {key: function(x) for key, x in value.items()} if isinstance(value, dict) else function(value)


class RFunction:
    """`box` is an R environment that holds the function, and `same(box)` compares it with another."""

    caller, rows = Caller, ROWS
    together = 64  # people in one task, since there are no workers to share tasks with
    run: Callable[..., Any]  # set by R
    fetch: Callable[[str], Any]  # a column of the trials in the current call

    def __init__(self, box: Any, same: Any, source: str, required: list[str], optional: list[str]) -> None:
        self.box, self.same, self.source = box, same, source
        argument = partial(inspect.Parameter, kind=inspect.Parameter.POSITIONAL_ONLY)  # so it may be `lambda`
        self.__signature__ = inspect.Signature(
            [argument(name) for name in required if name != "..."]
            + [argument(name, default=None) for name in optional if name.isidentifier()]
            + [inspect.Parameter("_dots", inspect.Parameter.VAR_KEYWORD)] * ("..." in required)
        )

    def __call__(self) -> None:
        raise TypeError("Only a Model can call this R function.")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, RFunction) and self.same(other.box)

    def __hash__(self) -> int:
        return hash(self.source)

    def __reduce__(self) -> Any:
        raise TypeError("An R function cannot leave its process.")
