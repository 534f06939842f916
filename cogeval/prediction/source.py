"""Where a user's model comes from: an object, or a file that each process loads for itself."""

import contextlib
import importlib.util
import inspect
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

from cogeval.core.errors import InputError
from cogeval.prediction.isolation import LOADED, blamed, seeded
from cogeval.run.sources import user_modules


class Source:
    """Makes the model once in each process. A file's neighbours are importable only while it is `active`.

    With `enter`, its folder is then the working directory, as CCOBRA's models expect.
    """

    def __init__(
        self, make: Callable[[], Any], path: Path | None = None, enter: bool = False, seed: int = 0
    ) -> None:
        self.make, self.path, self.enter, self.seed = make, path, enter, seed
        self._model: Any = None
        self._modules: dict[str, ModuleType] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Source, (self.make, self.path, self.enter, self.seed)

    @classmethod
    def of(cls, model: Any) -> "Source":
        """An object that exists already."""
        return cls(partial(_itself, model))

    @classmethod
    def in_file(cls, path: Path, member: str | None, seed: int) -> "Source":
        """The class, object or function `member` of a Python file, or the only model that it defines."""
        path = path.resolve()
        return cls(partial(_load, path, member), path, b"CCobraModel" in path.read_bytes(), seed)

    def model(self) -> Any:
        """The model, which callers copy before they change it."""
        if self._model is None:
            with (
                self.active(),
                seeded(self.seed, "make"),
                blamed(lambda: f"Could not load the model in {self.path}"),
            ):
                self._model = self.make()
        return self._model

    @contextlib.contextmanager
    def active(self) -> Iterator[None]:
        """Two models may each have a helper module of the same name, so theirs come and go with them."""
        if self.path is None:
            yield
            return
        folder = self.path if self.path.is_dir() else self.path.parent
        before = set(sys.modules)
        sys.modules.update({name: module for name, module in self._modules.items() if name not in before})
        sys.path.append(str(folder))
        try:
            with contextlib.chdir(folder) if self.enter else contextlib.nullcontext():
                yield
        finally:
            sys.path.remove(str(folder))
            if set(sys.modules) - before - set(self._modules):
                own = (module for module in user_modules() if module.__name__ not in before)
                self._modules |= {module.__name__: module for module in own}
            for name in set(self._modules) - before:
                sys.modules.pop(name, None)


def _itself(model: Any) -> Any:
    return model


def _load(path: Path, member: str | None) -> Any:
    spec: Any = importlib.util.spec_from_file_location(LOADED + path.stem, path)
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except SystemExit as error:
        raise InputError(
            f'{path} exits when it is loaded. Put what it runs under `if __name__ == "__main__":`.'
        ) from error
    if member is None:
        # A `Model` comes first, since its own function is usually called predict.
        found = [name for name, value in vars(module).items() if getattr(type(value), "takes_trials", False)]
        found = found or [
            name
            for name, value in vars(module).items()
            if getattr(value, "__module__", None) == spec.name
            and (name == "predict" or (inspect.isclass(value) and hasattr(value, "predict")))
        ]
        if len(found) != 1:
            defined = ", ".join(found) or "no class with a predict method"
            raise InputError(f"{path} defines {defined}. Name the model to use, as in {path.name}:MyModel.")
        member = found[0]
    if not hasattr(module, member):
        raise InputError(f"{path} defines no {member!r}.")
    model = getattr(module, member)
    return model() if inspect.isclass(model) else model
