"""Priors and models as plain descriptions, and the numbers that users give them."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, Self

from cogeval.core.arguments import as_list, as_number
from cogeval.core.errors import InputError


@dataclass(frozen=True)
class Specification:
    """A prior or a model, which is nothing but the arguments it was made from."""

    def spec(self) -> dict[str, Any]:
        """The same as plain JSON data."""
        arguments = {field.name: _plain(getattr(self, field.name)) for field in fields(self)}
        return {"type": type(self).__name__, "arguments": arguments}

    def settings(self) -> dict[str, Any]:
        """What `sensitivity` can change, by name. A setting may have settings of its own."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def changed(self, key: str, value: Any) -> Self:
        """The same with one of its `settings` replaced."""
        return replace(self, **{key: value})

    def _set(self, **checked: Any) -> None:
        self.__dict__.update(checked)


def _plain(value: Any) -> Any:
    if isinstance(value, Specification):
        return value.spec()
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    return [_plain(item) for item in value] if isinstance(value, tuple) else value


def as_numbers(values: Any, name: str, *, signed: bool = False) -> tuple[float, ...]:
    """One or more finite numbers."""
    numbers = tuple(as_number(value, name) for value in as_list(values))
    if not numbers or (min(numbers) < 0 and not signed):
        raise InputError(f"{name} must be one or more numbers{'' if signed else ', none of them negative'}.")
    return numbers


def as_setting(value: Any, name: str, *, signed: bool = False) -> Any:
    """A prior, a word, or fixed values: a number, a tuple of them, or a dict of them by name.

    A lone number may be negative if it is `signed`.
    """
    if isinstance(value, Specification | str):
        return value
    # A data frame's column is by name only if its index holds names, not row numbers.
    index = value.index if hasattr(value, "iloc") else None
    if isinstance(value, Mapping) or (index is not None and (index.name or index.dtype.kind != "i")):
        pairs = list(value.items())
        return dict(zip([str(key) for key, _ in pairs], as_numbers([x for _, x in pairs], name), strict=True))
    numbers = as_numbers(value, name, signed=signed and len(as_list(value)) == 1)
    return numbers[0] if len(numbers) == 1 else numbers
