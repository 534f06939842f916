"""The Python half of the conversion between R and cogeval.

reticulate's own conversion of frames loses missing values, and its references to Python objects die with
the R process. So values cross as plain arrays, in dictionaries tagged with TAG.
"""

import inspect
import json
import random
import tempfile
import warnings
from collections.abc import Callable
from functools import partial
from operator import attrgetter
from pathlib import Path
from types import MappingProxyType
from typing import Any

import numpy as np
import pandas as pd

import cogeval
from cogeval.api.output import result_class
from cogeval.core.result import Result
from cogeval.prediction.trials import Trials

TAG = "cogeval_type"


def member(owner: Any, name: str, arguments: dict[str, Any] | None) -> Any:
    """Call `owner.name`, or read it if `arguments` is None. The default owner is the package."""
    value = attrgetter(name)(cogeval if owner is None else owner)
    return value if arguments is None else value(*arguments["positional"], **arguments["named"])


def invoke(owner: Any, name: str, arguments: dict[str, Any] | None) -> tuple[Any, list[str]]:
    """The packed `member`, and the warnings that it gave."""
    with warnings.catch_warnings(record=True) as caught:
        value = member(owner, name, arguments)
    return pack(value), list(dict.fromkeys(str(warning.message) for warning in caught))


def pack(value: Any) -> Any:
    """`value` in the form that R's `unpack` reads."""
    if isinstance(value, Result):
        return {
            TAG: "result",
            "frames": {name: _pack_frame(frame) for name, frame in value.frames().items()},
            "kind": value.kind,
            "seed": value.run["seed"],
            "run": json.dumps(value.run),
            **_describe(value),
        }
    if isinstance(value, Trials):
        frame = _pack_frame(value.tidy())
        return {TAG: "trials", "frame": frame, "name": value.name, "live": value, **_describe(value)}
    if isinstance(value, pd.DataFrame):
        return _pack_frame(value)
    if isinstance(value, dict | MappingProxyType):
        return {str(name): pack(item) for name, item in value.items()}
    if type(value) in (list, tuple):
        return [pack(item) for item in value]
    if isinstance(value, Path):
        return str(value)
    if type(value).__module__.startswith("cogeval."):
        return {TAG: "object", **_describe(value)}
    return value


def _describe(value: Any) -> dict[str, Any]:
    methods = [name for name, _ in inspect.getmembers(type(value), inspect.isfunction) if name[0] != "_"]
    return {"text": repr(value), "methods": methods}


def _pack_frame(frame: pd.DataFrame) -> dict[str, Any]:
    return {
        TAG: "frame",
        "columns": {str(name): _pack_column(column) for name, column in frame.items()},
        "dtypes": [str(dtype) for dtype in frame.dtypes],
        "rows": len(frame),
    }


def _pack_column(column: pd.Series) -> dict[str, Any]:
    """Numbers as an array; the rest as codes into distinct values, so a million rows cross in an instant."""
    if column.dtype == "category":
        codes, levels = column.cat.codes, column.cat.categories
    elif pd.api.types.is_float_dtype(column):
        return {"values": column.to_numpy(float, na_value=np.nan)}
    elif pd.api.types.is_integer_dtype(column):
        fits = not column.hasnans and column.between(1 - 2**31, 2**31 - 1).all()
        return {"values": column.to_numpy(np.int32) if fits else column.to_numpy(float, na_value=np.nan)}
    else:
        codes, levels = pd.factorize(column)
    return {"codes": np.asarray(codes, np.int32), "levels": levels.tolist()}


def factor(codes: Any, levels: list[Any]) -> pd.Categorical:
    """A column from 0-based codes, with -1 for missing."""
    return pd.Categorical.from_codes(codes, pd.Index(levels, dtype=object))


def frame(names: list[str], columns: list[Any], dtypes: dict[str, str]) -> pd.DataFrame:
    """A frame of copies of R's columns, with the given types. Repeated names are kept, to be refused."""
    series = (pd.Series(column, copy=True) for column in columns)
    typed = [column.astype(dtypes.get(name, column.dtype)) for name, column in zip(names, series, strict=True)]
    return pd.DataFrame(dict(enumerate(typed))).set_axis(names, axis="columns")


def result(kind: str, frames: dict[str, pd.DataFrame], run: str) -> Result:
    """A result that R has kept."""
    return result_class(kind)(frames, json.loads(run))


def points_function(function: Callable[..., Any]) -> Callable[[Any], np.ndarray]:
    """A vectorised log density over an R function of a matrix and its column names."""

    def log_density(points: Any) -> np.ndarray:
        names = list(points.columns) if isinstance(points, pd.DataFrame) else None
        return np.array(function(np.asarray(points, float), names), float, ndmin=1)

    return log_density


class Model:
    """A prediction model in R. `handle(hook, ...)` runs one of its functions, or copies it."""

    name = "model"

    def __init__(self, handle: Callable[..., Any], hooks: list[str], kind: str | None = None) -> None:
        self._handle, self._hooks, self._seeded, self.kind = handle, hooks, False, kind

    def __getattr__(self, hook: str) -> Callable[..., Any]:
        if hook not in self._hooks:
            raise AttributeError(hook)
        return partial(self._run, hook)

    def _run(self, hook: str, shown: Any, *rest: Any) -> Any:
        # The benchmark seeds Python's generator for each person. R's follows it.
        seed, self._seeded = None if self._seeded else random.getrandbits(31), True
        return self._handle(hook, seed, _pack_frame(shown) if hook == "fit" else vars(shown), *rest)

    def __deepcopy__(self, memo: Any) -> "Model":
        return Model(self._handle("copy"), self._hooks, self.kind)

    def __reduce__(self) -> Any:
        raise TypeError("An R function cannot leave its process.")


def pixels(result: Result, figure: str | None, width: int, height: int) -> np.ndarray:
    """The figure as rows of RGBA pixels, as large as fits in the given size."""
    from matplotlib.backends.backend_agg import FigureCanvasAgg

    drawn = cogeval.plot(result, figure=figure)
    drawn.set_dpi(min(np.array([width, height]) / drawn.get_size_inches()))
    canvas = FigureCanvasAgg(drawn)
    canvas.draw()
    return np.asarray(canvas.buffer_rgba()) / 255


def stan_parameters(code: str) -> list[str]:
    """The names that a program's parameters block declares."""
    from cogeval.stan.program import run_stanc

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "stanfit.stan")
        path.write_text(code, encoding="utf-8")
        return list(json.loads(run_stanc(path, "--info"))["parameters"])
