"""Calling a model's functions, and checking what they return."""

import inspect
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from cogeval.core.errors import InputError
from cogeval.models.choice.columns import Rows, UnknownColumnError, read_only
from cogeval.reading.table import cell_text

Arrays = dict[Any, np.ndarray]
"""Parameters by name, or the parts of a state; a state that is one array has the key None."""

DEPENDENT = (
    "gives a result for one row that depends on other rows, on earlier calls or on chance. A row is one"
    " person with one set of parameter values, so only sum across options"
)
PADDED = 1009  # rows that `start` gets at least, so that an axis of rows cannot be mistaken for another


def softmax(values: Any, offered: Any = None) -> np.ndarray:
    """Probabilities in proportion to exp(`values`) along the last axis, without overflow.

    Parameters
    ----------
    values : array
        Rows x options, such as an inverse temperature times the options' values.
    offered : array, optional
        Options with a 0 here get no probability; usually `trial.offered`.

    Examples
    --------
    >>> ce.softmax([[1000.0, 1000.0, 2000.0]], [[1, 1, 0]])
    array([[0.5, 0.5, 0. ]])
    """
    values = np.asfortranarray(values, float)
    if offered is not None and (np.shape(offered) != values.shape or not np.min(offered) > 0):
        values = np.asfortranarray(np.where(offered, values, -np.inf))
    if values.shape[1:] == (2,):  # the logistic function takes half the time
        shares = np.empty(values.shape, order="F")
        with np.errstate(over="ignore", divide="ignore"):
            np.exp(values[:, 1] - values[:, 0], out=shares[:, 0])
            np.reciprocal(shares[:, 0], out=shares[:, 1])
        shares += 1
        return np.reciprocal(shares, out=shares)
    shares = values - values.max(axis=-1, keepdims=True)
    np.exp(shares, out=shares)
    shares /= shares.sum(axis=-1, keepdims=True)
    return shares


@dataclass(frozen=True)
class Function:
    """It receives, by name, those of the available arguments that it lists."""

    role: str
    function: Callable[..., Any]
    arguments: tuple[str, ...]

    @classmethod
    def of(cls, role: str, function: Any, available: Collection[str]) -> "Function":
        if not callable(function):
            raise InputError(f"{role} must be a function, not {function!r}.")
        arguments: list[str] = []
        for name, argument in inspect.signature(function).parameters.items():
            if argument.kind is argument.VAR_KEYWORD:
                arguments += available
            elif name in available:
                arguments.append(name)
            elif argument.default is argument.empty and argument.kind is not argument.VAR_POSITIONAL:
                raise InputError(
                    f"{role} names the unknown parameter {name!r}. It can take: {', '.join(available)}."
                )
        # A function of another language names the subclass that calls it.
        return getattr(function, "caller", cls)(role, function, tuple(dict.fromkeys(arguments)))

    def __call__(self, rows: Rows, given: Mapping[str, Any]) -> Any:
        try:
            return self.function(**{name: given[name] for name in self.arguments})
        except UnknownColumnError as error:
            raise self.fault(rows, str(error)) from None
        except Exception as error:
            cause = f"fails with {type(error).__name__}: {str(error).rstrip('.')}"
            if "read-only" in str(error):
                cause += ". Only adapt may change its state in place; otherwise make a copy"
            elif "truth value" in str(error):
                cause += ". It runs on many rows at once, so choose with np.where, not with `if`"
            raise self.fault(rows, cause) from error

    def fault(self, rows: Rows, cause: str, row: int = 0) -> InputError:
        return InputError(f"On {rows.where(row)}, {self.role} {cause}.")


@dataclass(frozen=True)
class Functions:
    """With `strict`, each call is repeated on some of its rows, which must give the same."""

    predict: Function
    adapt: Function | None
    start: Any  # a Function, or the state itself

    def initial(self, rows: Rows, values: Arrays, strict: bool) -> Arrays:
        def state_for(rows: Rows, values: Arrays, _: Arrays) -> Arrays:
            start, count = self.start, -1
            if isinstance(start, Function):
                count = max(PADDED, rows.count)
                start = start(rows, _taken(values, np.arange(count) % rows.count))
            return {key: _started(x, count, rows) for key, x in parts_of(start).items()}

        return self._checked(
            self.start, state_for, rows, values, {}, strict and isinstance(self.start, Function)
        )

    def probabilities(self, rows: Rows, values: Arrays, state: Arrays, strict: bool) -> np.ndarray:
        """Rows x options, as `predict` gives them."""

        def predicted(rows: Rows, values: Arrays, state: Arrays) -> Arrays:
            shown = {key: read_only(x) for key, x in state.items()}
            given = {**values, "state": shown.get(None, shown), "trial": rows.trial(after=False)}
            return {None: self._matrix(self.predict(rows, given), rows)}

        return self._checked(self.predict, predicted, rows, values, state, strict)[None]

    def adapted(self, rows: Rows, values: Arrays, state: Arrays, strict: bool) -> Arrays:
        if (adapt := self.adapt) is None:
            return state

        def following(rows: Rows, values: Arrays, state: Arrays) -> Arrays:
            new = adapt(
                rows, {**values, "state": state.get(None, dict(state)), "trial": rows.trial(after=True)}
            )
            if new is None or (parts := parts_of(new)).keys() != state.keys():
                form = "one array" if None in state else f"the parts {', '.join(map(str, state))}"
                raise adapt.fault(rows, f"must return the new state, which like `start` has {form}")
            return {key: _like(state[key], np.asarray(parts[key]), key, adapt, rows) for key in state}

        return self._checked(adapt, following, rows, values, state, strict)

    def _checked(
        self,
        function: Function,
        call: Callable[..., Arrays],
        rows: Rows,
        values: Arrays,
        state: Arrays,
        strict: bool,
    ) -> Arrays:
        if not strict or rows.count < 2:
            return call(rows, values, state)
        # A lone row shows any summary over rows, and a subset any use of their positions.
        lone = np.random.default_rng(rows.at[0]).integers(rows.count, size=1 if self.adapt else 8)
        subsets = [np.arange(rows.count - 1, 0, -3), *np.c_[lone, lone]]
        before = [_taken(state, some) for some in subsets]  # since adapt may change it
        whole = call(rows, values, state)
        for some, own_state in zip(subsets, before, strict=True):
            for key, alone in call(rows.take(some), _taken(values, some), own_state).items():
                own = whole[key][some]
                same = (
                    np.isclose(own, alone, 1e-5, 1e-9, equal_nan=True)
                    if own.dtype.kind == "f"
                    else own == alone
                )
                if not same.all():
                    raise function.fault(rows, DEPENDENT, some[np.argwhere(~same)[0, 0]])
        return whole

    def _matrix(self, answer: Any, rows: Rows) -> np.ndarray:
        options = rows.columns.trials.options
        shape, named = (rows.count, len(options)), f"the options are {', '.join(options)}"
        if isinstance(answer, Mapping):
            matrix = np.zeros(shape, order="F")
            for option, given in answer.items():
                if (name := cell_text(option)) not in options:
                    raise self.predict.fault(rows, f"gives a probability for {option!r}, but {named}")
                if (column := self._numbers(given, rows)).shape not in (
                    (),
                    (1,),
                    (1, 1),
                    shape[:1],
                    (rows.count, 1),
                ):
                    cause = f"gives the shape {column.shape} for {name!r}, not rows x 1, {(rows.count, 1)}"
                    hint = (
                        ". A number in start stands for each option, and a state of one number starts as [x]"
                    )
                    raise self.predict.fault(rows, cause + hint * (column.shape == shape))
                matrix[:, options.index(name)] += column.reshape(-1)
            return matrix
        matrix = self._numbers(answer, rows)
        if matrix.shape not in (shape, shape[1:], (1, len(options))):
            cause = f"returns the shape {matrix.shape}, not rows x options, {shape}; {named}"
            raise self.predict.fault(rows, f"{cause}. It may also return each option's probability by name")
        return np.asfortranarray(matrix) if matrix.shape == shape else np.broadcast_to(matrix, shape)

    def _numbers(self, answer: Any, rows: Rows) -> np.ndarray:
        try:
            if (array := np.asarray(answer)).dtype.kind in "biuf":
                return array.astype(float, copy=False)
        except ValueError:  # ragged
            pass
        raise self.predict.fault(rows, f"returns no probabilities, but {repr(answer)[:60]}")


def parts_of(state: Any) -> Mapping[Any, Any]:
    return state if isinstance(state, Mapping) else {None: state}


def _taken(arrays: Arrays, rows: np.ndarray) -> Arrays:
    return {key: array[rows] for key, array in arrays.items()}


def _started(value: Any, count: int, rows: Rows) -> np.ndarray:
    """A number is one for each option, and an array gets a leading axis, unless that has `count` rows."""
    array = np.asarray(value)
    if array.dtype.kind not in "biuf":
        raise InputError(f"start must give a number, an array of numbers, or a dict of those; not {value!r}.")
    has_rows = array.shape[:1] == (count,)
    array = array[: rows.count] if has_rows else array[None]
    if array.ndim == 1 or (has_rows and array.shape[1:] == (1,)):
        array = np.broadcast_to(array.reshape(-1, 1), (len(array), len(rows.columns.trials.options)))
    # With more axes, Fortran order would make `reshape` a copy, and an update through it would be lost.
    return np.array(
        np.broadcast_to(array, (rows.count, *array.shape[1:])), float, order="F" if array.ndim == 2 else "C"
    )


def _like(old: np.ndarray, new: np.ndarray, key: Any, adapt: Function, rows: Rows) -> np.ndarray:
    if new.shape == old.shape and new.flags.writeable:
        return new
    # A number in a dict of `start` stands for all options, so what follows it may be one number too.
    if new.shape != old.shape and (key is None or new.shape not in ((), (len(old), 1)) or old.ndim != 2):
        part = "state" if key is None else f"part {key!r} of the state"
        raise adapt.fault(
            rows, f"returns the shape {new.shape} for the {part}, which had the shape {old.shape}"
        )
    return np.array(np.broadcast_to(new, old.shape), order="F" if old.ndim == 2 else "C")
