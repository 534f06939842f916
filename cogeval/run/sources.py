"""Which code is the user's own, and which files a piece of it depends on."""

import ast
import functools
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType

from cogeval.core.hashing import content_hash, file_hash
from cogeval.core.paths import shipped

_PACKAGE = Path(__file__).parents[1]
_STANDARD = f"{Path(ast.__file__).parent}{os.sep}"  # sysconfig is wrong about this under reticulate
_INCLUDE = re.compile(rb"#include\s*(?:\"([^\"\n]+)\"|'([^'\n]+)'|<([^>\n]+)>|([^\s;]+))")


def is_user_file(file: object) -> bool:
    """Whether this is Python source that belongs to no installed package, nor to Python or cogeval."""
    return (
        isinstance(file, str)
        and file.endswith(".py")
        and not file.startswith((_STANDARD, f"{_PACKAGE}{os.sep}"))
        and "site-packages" not in file
        and "dist-packages" not in file
    )


def user_modules() -> list[ModuleType]:
    """The user's own modules that have been imported."""
    # Asking a lazy module for an attribute would import it.
    spaces = [
        (name, module, object.__getattribute__(module, "__dict__"))
        for name, module in sys.modules.copy().items()
        if issubclass(type(module), ModuleType)
    ]
    return [
        module
        for name, module, space in spaces
        if space.get("__name__") == name and is_user_file(space.get("__file__"))
    ]


@functools.cache
def own_code_hash() -> str:
    """A digest of cogeval's source and Stan programs, the same wherever they are installed."""
    files = [
        *_PACKAGE.glob("*.py"),
        *_PACKAGE.glob("*/*.py"),
        *_PACKAGE.glob("*/*/*.py"),
        *_PACKAGE.glob("*/*.cpp"),
    ]
    return content_hash({file_hash(path) for path in [*files, *shipped("stan").rglob("*.stan*")]})


def is_file(path: str | Path) -> bool:
    """Unlike `Path.is_file`, this takes any text without an error."""
    return os.path.isfile(path)  # noqa: PTH113


def dependencies(path: Path) -> set[Path]:
    """The file, and at any depth what it includes (Stan), or imports or names in a string (Python)."""
    found: set[Path] = set()
    waiting = [path]
    while waiting:
        file = waiting.pop()
        if is_file(file) and (file := file.resolve()) not in found:
            found.add(file)
            if is_user_file(str(file)):
                waiting.extend(_python_dependencies(file))
            elif path.suffix.startswith(".stan") or file.suffix.startswith(".stan"):
                names = [os.fsdecode(b"".join(groups)) for groups in _INCLUDE.findall(file.read_bytes())]
                waiting.extend(folder / name for name in names for folder in (file.parent, path.parent))
    return found


def module_files(name: str, *folders: Path) -> Iterator[Path]:
    """The user's files that importing `name` might run."""
    parts = name.split(".")
    for folder in (*folders, *map(Path, sys.path)):
        if is_user_file(str(folder.absolute() / "module.py")):
            for depth in range(1, len(parts) + 1):
                stem = folder.joinpath(*parts[:depth])
                yield from filter(is_file, (Path(f"{stem}.py"), stem / "__init__.py"))


def _python_dependencies(file: Path) -> Iterator[Path]:
    try:
        tree = ast.parse(file.read_bytes())
    except (SyntaxError, ValueError):  # it cannot run, so it needs nothing
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            for alias in node.names:
                yield from module_files(alias.name, file.parent)
        elif isinstance(node, ast.ImportFrom):
            folder = file.parent.joinpath(*[".."] * (node.level - 1))
            for alias in node.names:
                yield from module_files(f"{node.module or '__init__'}.{alias.name}", folder)
                yield from module_files(alias.name, folder) if node.module is None else ()
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            yield from (file.parent / node.value, Path(node.value), file.parent / f"{node.value}.py")
