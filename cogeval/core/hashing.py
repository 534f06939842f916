"""SHA-256 digests of files and of data, the same in every process."""

import hashlib
import os
from collections.abc import Mapping, Set
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd


def file_hash(path: str | os.PathLike[str]) -> str:
    """What `sha256sum` prints for the file."""
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def content_hash(*values: Any) -> str:
    """A digest of numbers, text, arrays and frames, also within lists, sets and dictionaries."""
    return Hasher().digest(values)


class Hasher:
    """Walks a value. Subclasses take on other types in `parts`."""

    def digest(self, value: Any) -> str:
        if isinstance(value, np.generic):
            value = value.item()
        if value is None or isinstance(value, bool | int | float | complex | str):
            content: Any = repr(value).encode()
        elif isinstance(value, bytes):
            content = b"bytes" + value
        elif isinstance(value, np.ndarray) and value.dtype.kind in "biufc":
            flat = np.ascontiguousarray(value).reshape(-1).view(np.uint8)
            content = f"{value.dtype}{value.shape}".encode() + hashlib.sha256(flat.data).digest()
        else:
            content = f"[{','.join(map(self.digest, self.parts(value)))}]".encode()
        return hashlib.sha256(content).hexdigest()

    def parts(self, value: Any) -> list[Any]:
        """What a compound value consists of."""
        if isinstance(value, list | tuple | range):
            return ["list", *value]
        if isinstance(value, Mapping):
            return ["mapping", *value.items()]
        if isinstance(value, Set):
            return ["set", *sorted(map(self.digest, value))]
        if isinstance(value, pd.DataFrame):
            return ["frame", *value.items()]
        if isinstance(value, pd.Series | pd.Index | pd.api.extensions.ExtensionArray):
            return ["column", np.asarray(value)]
        if isinstance(value, np.ndarray):
            if pd.api.types.infer_dtype(value.ravel()) != "string":
                return ["array", value.shape, *value.ravel().tolist()]
            codes, labels = pd.factorize(value.ravel())
            return ["text", value.shape, codes, repr(labels.tolist())]
        raise TypeError(f"A {type(value).__name__} has no content hash.")
