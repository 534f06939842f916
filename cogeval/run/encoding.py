"""Results of tasks as plain JSON data, exactly. Unlike a pickle, reading it runs no code."""

import base64
import dataclasses
import functools
from importlib import import_module
from types import MappingProxyType
from typing import Any

import numpy as np
import pandas as pd

from cogeval.core.result import Result


def encode(value: Any) -> Any:
    """A number or text as it is, and anything else as a list that starts with its kind."""
    kind = type(value)
    if value is None or kind in (bool, int, float, str):
        return value
    if kind in (list, tuple):
        return [kind.__name__, *map(encode, value)]
    if kind in (dict, MappingProxyType):
        return ["dict", *map(encode, value.items())]
    if isinstance(value, np.generic):
        return ["scalar", encode(np.asarray(value))]
    if kind is np.ndarray and value.dtype == object:
        return ["objects", encode(value.shape), encode(value.ravel().tolist())]
    if kind is np.ndarray:
        return ["array", encode(value.shape), value.dtype.str, base64.b64encode(value.tobytes()).decode()]
    if kind is pd.DataFrame:
        columns = {name: _column(column) for name, column in value.items()}
        index = None if value.index.equals(pd.RangeIndex(len(value))) else _column(value.index)
        return ["frame", len(value), encode(columns), encode(index)]
    if kind.__module__.startswith("cogeval."):
        name = f"{kind.__module__}:{kind.__qualname__}"
        if isinstance(value, Result):
            return ["result", name, encode(value.frames()), encode(value.run)]
        if dataclasses.is_dataclass(value):
            fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
            return ["dataclass", name, encode(fields)]
        if isinstance(value, tuple):
            return ["namedtuple", name, encode(tuple(value))]
    raise TypeError(f"a {kind.__name__} cannot be saved")


def decode(data: Any) -> Any:
    """The value that `encode` was given."""
    if not isinstance(data, list):
        return data
    return _DECODERS[data[0]](*map(decode, data[1:]))


def _column(column: pd.Series | pd.Index) -> tuple[Any, ...]:
    if isinstance(column.dtype, pd.CategoricalDtype):
        values = pd.Categorical(column)
        return "category", values.codes, _column(values.categories), values.ordered
    if isinstance(column.dtype, np.dtype):
        return str(column.dtype), column.to_numpy()
    return str(column.dtype), column.to_numpy(dtype=object, na_value=None)


def _series(dtype: str, values: np.ndarray, categories: Any = None, ordered: bool = False) -> pd.Series:
    if dtype == "category":
        return pd.Series(pd.Categorical.from_codes(values, pd.Index(_series(*categories)), ordered))
    return pd.Series(values, dtype=dtype)


def _frame(length: int, columns: dict[Any, Any], index: Any) -> pd.DataFrame:
    frame = pd.DataFrame({name: _series(*column) for name, column in columns.items()}, pd.RangeIndex(length))
    return frame if index is None else frame.set_axis(pd.Index(_series(*index)))


def _class(name: str, base: type = object) -> Any:
    module, _, path = name.partition(":")
    if module.startswith("cogeval."):
        found: Any = functools.reduce(getattr, path.split("."), import_module(module))
        if isinstance(found, type) and issubclass(found, base) and found.__module__ == module:
            return found
    raise ValueError(f"{name} is not a class of cogeval.")


def _dataclass(name: str, fields: dict[str, Any]) -> Any:
    value = object.__new__(_class(name))
    for field in dataclasses.fields(value):
        object.__setattr__(value, field.name, fields[field.name])
    return value


_DECODERS: dict[str, Any] = {
    "list": lambda *values: list(values),
    "tuple": lambda *values: values,
    "dict": lambda *pairs: dict(pairs),
    "scalar": lambda array: array[()],
    "objects": lambda shape, values: np.fromiter(values, object, len(values)).reshape(shape),
    "array": lambda shape, dtype, text: np.frombuffer(base64.b64decode(text), dtype).reshape(shape).copy(),
    "frame": _frame,
    "result": lambda name, frames, run: _class(name, Result)(frames, run),
    "dataclass": _dataclass,
    "namedtuple": lambda name, values: _class(name, tuple)(*values),
}
