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
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from operator import attrgetter
from pathlib import Path
from types import MappingProxyType
from typing import Any

import numpy as np
import pandas as pd
from cogeval_functions import RFunction

import cogeval
from cogeval.api.output import result_class
from cogeval.core.result import Result
from cogeval.prediction.trials import Trials
from cogeval.run.cores import available_cores

TAG = "cogeval_type"
LONG = 100_000  # rows, from which threads repay their start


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
        about = {name: getattr(value, name) for name in ("name", "listed", "counted", "header", "notes")}
        frame = _pack_frame(value.frame())
        return {TAG: "trials", "frame": frame, "about": json.dumps(about), "live": value, **_describe(value)}
    if isinstance(value, pd.DataFrame):
        return _pack_frame(value)
    if isinstance(value, dict | MappingProxyType):
        return {str(name): pack(item) for name, item in value.items()}
    if type(value) in (list, tuple):
        return [pack(item) for item in value]
    if isinstance(value, RFunction):
        return {TAG: "function", "box": value.box}
    if isinstance(value, Path):
        return str(value)
    if type(value).__module__.startswith("cogeval."):
        return {TAG: "object", **_describe(value)}
    return value


def _describe(value: Any) -> dict[str, Any]:
    methods = [name for name, _ in inspect.getmembers(type(value), inspect.isfunction) if name[0] != "_"]
    return {"text": repr(value), "methods": methods}


def _pack_frame(frame: pd.DataFrame) -> dict[str, Any]:
    with ThreadPoolExecutor(available_cores()) as pool:
        spread = pool.map if len(frame) > LONG else map
        columns = spread(_pack_column, [column for _, column in frame.items()])
    return {TAG: "frame", "columns": dict(zip(map(str, frame), columns, strict=True))}


def _pack_column(column: pd.Series) -> dict[str, Any]:
    """Distinct values, and the bytes of the narrowest codes into them. R is slow to allocate full columns."""
    if column.dtype == "category":
        codes, levels = column.cat.codes.to_numpy(), column.cat.categories
    elif column.dtype == bool:
        codes, levels = column.to_numpy().view(np.int8), pd.Index([False, True])
    else:
        codes, levels = pd.factorize(column)
    codes = codes.astype(np.min_scalar_type(-len(levels) - 1).newbyteorder("<"), copy=False)
    if pd.api.types.is_integer_dtype(levels) and np.all(np.abs(levels) < 2**31):
        values = levels.to_numpy(np.int32)
    elif pd.api.types.is_any_real_numeric_dtype(levels):
        values = levels.to_numpy(float)
    else:
        values = levels.tolist()
    return {"codes": bytearray(codes), "size": codes.itemsize, "levels": values, "dtype": str(column.dtype)}


def column(codes: bytearray, size: int, levels: Any, dtype: str) -> pd.Series:
    """The inverse of `_pack_column`."""
    positions = np.frombuffer(codes, f"<i{size}")
    if dtype == "object":
        return pd.Series(np.array([*levels, None], object)[positions], dtype=object)
    return pd.Series(pd.Categorical.from_codes(positions, levels)).astype(dtype)


def frame(names: list[str], columns: list[Any]) -> pd.DataFrame:
    """A frame of copies of R's columns. Repeated names are kept, for the readers to refuse."""
    return pd.DataFrame(dict(enumerate(columns))).set_axis(names, axis="columns")


def result(kind: str, frames: dict[str, pd.DataFrame], run: str) -> Result:
    """A result that R has kept."""
    return result_class(kind, frames)(frames, json.loads(run))


def trials(frame: pd.DataFrame, about: str) -> Trials:
    """Trials that R has kept."""
    kept = {name: tuple(one) if isinstance(one, list) else one for name, one in json.loads(about).items()}
    return replace(cogeval.read_trials(frame), **kept)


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
