import struct

import numpy as np
import pandas as pd
import pytest

from cogeval.core.errors import InputError
from cogeval.reading.stan_data import read_stan_data

R_NA = struct.unpack("<d", struct.pack("<Q", 0x7FF00000000007A2))[0]


@pytest.fixture
def read(tmp_path):
    def read(source):
        if isinstance(source, str):
            (tmp_path / "data.json").write_text(source, encoding="utf-8")
            source = tmp_path / "data.json"
        return read_stan_data(source)

    return read


def test_json_with_a_byte_order_mark_and_special_numbers(read):
    data = read(
        '\ufeff{"N": 2, "m": [[1, 2.5], [3, 4]], "b": ["-Inf", Infinity, "NaN", 1], "e": [], "f": true}'
    )
    assert (data["N"].shape, data["N"].dtype, data["N"], data["f"]) == ((), np.int64, 2, 1)
    assert data["m"].tolist() == [[1, 2.5], [3, 4]]
    np.testing.assert_array_equal(data["b"], [-np.inf, np.inf, np.nan, 1])
    assert data["e"].size == 0


def test_tuples_frames_and_no_data(read):
    assert read('{"t": [{"1": 1, "2": [2.5]}]}')["t"][0]["2"].tolist() == [2.5]
    assert read({"x": pd.DataFrame({"a": [1, 2], "b": [3.5, 4]})})["x"].tolist() == [[1, 3.5], [2, 4]]
    assert read(None) == read([]) == {}


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ('{"N": 1, "y": 2, "N": 2}', "gives N twice"),
        ('{"N": 1,\n "y": [1, 2,]}', "data.json, line 2, column .*not JSON"),
        ("N <- 10", "not JSON"),
        ("[1, 2]", "each variable by name"),
        ('{"y": [[1, 2], [3]]}', "y is not rectangular"),
        ('{"y": [1, null]}', r"y\[2\] is missing"),
        ('{"y": [[1, "NA"]]}', r"y\[1, 2\] is missing"),
        ('{"y": [1, "0,5"]}', r"y\[2\] is '0,5'"),
        ({"y": [1, -(2**31)]}, r"y\[2\] is missing"),
        ({"y": [1.0, R_NA]}, r"y\[2\] is missing"),
        ({"y": R_NA}, "y is missing"),
        ({"y": pd.Series([1, None], dtype="Int64")}, r"y\[2\] is missing"),
    ],
)
def test_faults_name_the_variable(read, source, message):
    with pytest.raises(InputError, match=message):
        read(source)
