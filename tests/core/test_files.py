import errno

import numpy as np
import pandas as pd
import pytest

from cogeval.core.errors import SetupError
from cogeval.core.files import atomic_path, write_atomically
from cogeval.core.hashing import content_hash


def test_a_failed_write_keeps_the_old_file_and_leaves_nothing(tmp_path):
    write_atomically(tmp_path / "a.txt", "old")
    with pytest.raises(SetupError, match=r"a\.txt: No space"), atomic_path(tmp_path / "a.txt") as path:
        path.write_text("ne")
        raise OSError(errno.ENOSPC, "No space left on device")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_different_content_has_different_hashes():
    values = [
        *(1, 1.5, "1", b"1", None, [], [1], [[1]], {1}, {1: 1}, ["a", "b"], ["ab"]),
        *(np.zeros(4), np.zeros((2, 2)), np.zeros(4, dtype=int), np.array(["a", "b"]), np.array(["b", "a"])),
        *(np.array(["a", None]), np.array(["a", "None"]), pd.DataFrame({"a": [1]}), pd.DataFrame({"b": [1]})),
    ]
    assert len({content_hash(value) for value in values}) == len(values)


def test_storage_does_not_change_a_hash():
    array = np.arange(6.0).reshape(2, 3)
    assert content_hash(array) == content_hash(np.asfortranarray(array))
    frame = pd.DataFrame({"a": ["x", "y"]})
    assert content_hash(frame) == content_hash(frame.astype("category")) == content_hash(frame.astype(object))
