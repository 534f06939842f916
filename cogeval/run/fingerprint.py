"""A digest of a piece of work: its data, its settings, its code and the files that it names."""

import copyreg
import dis
import functools
import inspect
import sys
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle
import pandas as pd

from cogeval.core.hashing import Hasher, content_hash, file_hash
from cogeval.run.sources import dependencies, is_file, is_user_file, module_files, own_code_hash

LIBRARIES = ("numpy", "scipy", "pandas", "keras", "tensorflow", "cmdstanpy", "emcee", "dynesty", "ccobra")
_BOOKKEEPING = {"__dict__", "__weakref__", "__slotnames__", "_abc_impl", "__dataclass_fields__"}
_CONTAINERS = (list, tuple, dict, set, frozenset, range)


def software() -> list[Any]:
    """What changes when cogeval, Python or a numerical library does."""
    return [own_code_hash(), sys.version, *map(_installation, LIBRARIES)]


class Fingerprinter(Hasher):
    """Hashes whatever can be pickled, and raises for the rest.

    The bytes of a pickle would not do: they differ between processes, and name code instead of holding it.
    """

    def __init__(self) -> None:
        self._seen: dict[int, tuple[str, Any]] = {}  # holding the value keeps its id from being reused
        self._files = functools.cache(self._file_digest)

    def digest(self, value: Any) -> str:
        if isinstance(value, str) and "." in value and is_file(value):
            return content_hash(value, self._files(Path(value)))
        if value is None or type(value) in (bool, int, float, str):
            return super().digest(value)
        if id(value) not in self._seen:
            self._seen[id(value)] = f"cycle {len(self._seen)}", value
            self._seen[id(value)] = super().digest(value), value
        return self._seen[id(value)][0]

    def parts(self, value: Any) -> list[Any]:
        if isinstance(value, Path):
            return ["path", value.name, self._files(value)] if is_file(value) else self._folder(value)
        if isinstance(value, ModuleType | type | FunctionType):
            return self._code(value)
        if isinstance(value, CodeType):
            return ["code", value.co_code, value.co_consts, value.co_names, *self._imports(value)]
        if isinstance(value, pd.DataFrame | pd.Series):
            return [str(value.dtypes), value.index, *super().parts(value)]
        if type(value) in _CONTAINERS or type(value).__module__.startswith("pandas") or _is_array(value):
            try:
                return [type(value).__name__, *super().parts(value)]
            except TypeError:
                if type(value) in _CONTAINERS:
                    raise
        if isinstance(value, functools.cached_property):
            return [value.func]
        if isinstance(value, type(functools.cache(len))):
            return [value.__wrapped__]
        return self._reduced(value)

    def _reduced(self, value: Any) -> list[Any]:
        reducer = cloudpickle.Pickler.dispatch_table.get(type(value)) or copyreg.dispatch_table.get(
            type(value)
        )
        reduced = reducer(value) if reducer else value.__reduce_ex__(4)
        if isinstance(reduced, str):
            return [type(value), reduced]
        return [type(value), *(list(part) if isinstance(part, Iterator) else part for part in reduced)]

    def _code(self, value: ModuleType | type | FunctionType) -> list[Any]:
        """Installed code goes by its name, and the user's own by all that it holds and refers to."""
        home = value.__name__ if isinstance(value, ModuleType) else value.__module__ or ""
        name = getattr(value, "__qualname__", home)
        module = value if isinstance(value, ModuleType) else sys.modules.get(home)
        file = getattr(module, "__file__", None)
        installed = module is not None and home != "__main__" and not is_user_file(file)
        installed = installed and (file is not None or home.partition(".")[0] in sys.stdlib_module_names)
        if installed and "<" not in name and (not isinstance(value, FunctionType) or not value.__closure__):
            return [home, name, _installation(home.partition(".")[0])]
        if isinstance(value, FunctionType):
            return self._function(value, installed)
        if installed and "<" not in name:
            return [home, name]
        members = {key: member for key, member in vars(value).items() if key not in _BOOKKEEPING}
        if isinstance(value, ModuleType):
            members = {key: member for key, member in members.items() if not key.startswith("__")}
        return [
            name,
            getattr(value, "__bases__", ()),
            members,
            Path(str(file)) if is_user_file(file) else None,
        ]

    def _function(self, function: FunctionType, installed: bool) -> list[Any]:
        code, space = function.__code__, function.__globals__
        names = () if installed else sorted(set(_global_names(code)) & set(space))
        return [
            code,
            function.__defaults__,
            function.__kwdefaults__,
            function.__closure__,
            vars(function),
            {name: space[name] for name in names},
            Path(code.co_filename)
            if is_user_file(code.co_filename) and "ipykernel" not in code.co_filename
            else None,
        ]

    def _imports(self, code: CodeType) -> list[Path]:
        """What a function imports as it runs, for code without a file, such as a notebook's."""
        names = [step.argval for step in dis.get_instructions(code) if step.opname == "IMPORT_NAME"]
        return [path for name in names if name for path in module_files(name)]

    def _folder(self, path: Path) -> list[Any]:
        return ["folder", str(path), *sorted(path.glob("*.py"))]

    def _file_digest(self, path: Path) -> str:
        return content_hash(file_hash(path), {(file.name, file_hash(file)) for file in dependencies(path)})


def _is_array(value: Any) -> bool:
    return type(value).__name__ == "ndarray"


def _global_names(code: CodeType) -> Iterator[str]:
    yield from (
        step.argval for step in dis.get_instructions(code) if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")
    )
    for constant in filter(inspect.iscode, code.co_consts):
        yield from _global_names(constant)


@functools.cache
def _installation(package: str) -> int | None:
    """When a package was installed: a new version may keep the old one's number."""
    if package == "cogeval" or package in sys.stdlib_module_names:
        return None
    module = sys.modules.get(package)
    file = getattr(module, "__file__", None) if module else getattr(find_spec(package), "origin", None)
    return Path(file).stat().st_mtime_ns if file and is_file(file) else None
