import errno
import json

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cogeval as ce
from cogeval.core.result import Result
from cogeval.output import csv_files, export
from tests.r.environment import rscript

AWKWARD = ["007", "NA", "None", "", None, " x ", "a_b & 50% <b>", "=1+1", 'say "no",\r\nthen', "Größe", "#1"]


def result_of(seed=1, **columns):
    return Result({"values": pd.DataFrame(columns or {"estimate": [0.1]})}, {"seed": seed})


def contents(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


def assert_same(first, second):
    assert type(first) is type(second)
    assert first.tables == second.tables
    for name in first.tables:
        pd.testing.assert_frame_equal(first.tidy(name), second.tidy(name), check_exact=True)


@pytest.mark.parametrize("dtype", [object, "category", "string"])
def test_awkward_text_reads_back_as_it_was(tmp_path, dtype):
    result = result_of(model=pd.Series(AWKWARD, dtype=dtype), trial=range(len(AWKWARD)))
    assert_same(ce.read_results(ce.write_results(result, tmp_path)), result)


def test_every_type_keeps_its_missing_values(tmp_path):
    result = result_of(
        agree=pd.Series([True, None, False], dtype=object),
        flag=[True, False, True],
        draws=pd.Series([2**60 + 1, None, 3], dtype="Int64"),
        estimate=[np.inf, np.nan, -np.inf],
        whole=[1.0, 2.0, 3.0],
        single=np.array([0.1, 0.2, 0.3], dtype=np.float32),
        reason=pd.Series([None] * 3, dtype=object),
    )
    assert_same(ce.read_results(ce.write_results(result, tmp_path)), result)
    assert (tmp_path / "values.csv").read_text().splitlines()[2] == ",FALSE,,,2,0.20000000298023224,"


def test_a_table_without_rows_reads_back(tmp_path):
    result = result_of(model=pd.Series([], dtype=object), estimate=pd.Series([], dtype=float))
    assert_same(ce.read_results(ce.write_results(result, tmp_path)), result)


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.lists(st.tuples(st.none() | st.text(st.characters(codec="utf-8")), st.floats()), min_size=1))
def test_any_text_and_number_reads_back(tmp_path_factory, rows):
    texts, numbers = zip(*rows, strict=True)
    result = result_of(model=pd.Series(texts, dtype=object), estimate=numbers)
    assert_same(ce.read_results(ce.write_results(result, tmp_path_factory.mktemp("out"))), result)


@pytest.mark.parametrize("many", [10, 10_000])
def test_pandas_reads_long_tables_exactly(tmp_path, monkeypatch, many):
    monkeypatch.setattr(csv_files, "CHUNK_ROWS", 700)
    monkeypatch.setattr(csv_files, "MANY_NUMBERS", many)
    rng = np.random.default_rng(1)
    numbers = np.append(rng.normal(size=2000) * 10.0 ** rng.integers(-300, 300, 2000), np.nan)
    ce.write_results(result_of(model="=1+1", estimate=numbers), tmp_path)
    read = pd.read_csv(tmp_path / "values.csv")
    np.testing.assert_array_equal(read["estimate"], numbers)
    assert set(read["model"]) == {"=1+1"}


@pytest.mark.parametrize("many", [10, 100_000])
def test_r_reads_text_and_numbers_back(tmp_path, monkeypatch, many):
    monkeypatch.setattr(csv_files, "MANY_NUMBERS", many)
    rng = np.random.default_rng(0)
    numbers = rng.normal(size=50_000) * 10.0 ** rng.integers(-12, 6, 50_000)
    names = np.resize(
        ["007", "NA", "None", " x ", "a_b & 50% <b>", "=1+1", 'a "b", c', "Größe"], len(numbers)
    )
    ce.write_results(result_of(model=names, estimate=numbers), tmp_path)
    code = """
    base <- read.csv("values.csv", colClasses = c(model = "character"), na.strings = "", encoding = "UTF-8")
    tidy <- readr::read_csv("values.csv", col_types = list(model = "c"), na = "", trim_ws = FALSE)
    text <- readr::read_csv("values.csv", col_types = "cc")
    writeBin(c(base$estimate, as.numeric(text$estimate), tidy$estimate), "numbers")
    writeLines(c(base$model, tidy$model), "names", useBytes = TRUE)
    """
    (tmp_path / "read.R").write_text(code)
    rscript("read.R", cwd=tmp_path)
    by_read_csv, by_way_of_text, by_readr = np.fromfile(tmp_path / "numbers").reshape(3, -1)
    np.testing.assert_array_equal([by_read_csv, by_way_of_text], [numbers, numbers])
    # readr's own parser rounds the digits to a double before it scales them, which no spelling avoids.
    np.testing.assert_array_max_ulp(by_readr, numbers, 2)
    assert (tmp_path / "names").read_text(encoding="utf-8").splitlines() == [*names, *names]


def test_the_record_says_where_the_result_came_from(tmp_path):
    run = {"seed": 3, "settings": {"upper": np.inf}, "inputs": {"data": "ab12"}, "software": {"cmdstan": "2"}}
    ce.write_results(Result(result_of().frames(), run), tmp_path)
    record = json.loads((tmp_path / "run.json").read_text(), parse_constant=pytest.fail)
    assert (record["format_version"], record["seed"], record["inputs"]) == (1, 3, {"data": "ab12"})
    assert record["tables"]["values"]["columns"] == {"estimate": "number"}
    expected = {"cogeval": ce.__version__, "numpy": np.__version__, "cmdstan": "2"}
    assert expected.items() <= record["software"].items()


def test_formulas_get_a_workbook_in_which_they_are_text(tmp_path):
    names = ["=1+1", "{=1+1}", "007", "@SUM(1)"]
    ce.write_results(result_of(model=names, estimate=[1.5, np.nan, 2, np.inf]), tmp_path / "risky")
    sheet = openpyxl.load_workbook(tmp_path / "risky" / "values.text.xlsx").active
    assert [(cell.value, cell.data_type) for cell in sheet["A"][1:]] == [(name, "s") for name in names]
    assert sheet["B2"].value == 1.5
    ce.write_results(result_of(model=["-1", "-", "a=b"]), tmp_path / "plain")
    assert set(contents(tmp_path / "plain")) == {"values.csv", "run.json"}


@pytest.mark.parametrize("other", [result_of(seed=2), result_of(estimate=[0.2])])
def test_another_run_is_replaced_only_when_asked(tmp_path, other):
    before = contents(ce.write_results(result_of(), tmp_path))
    ce.write_results(result_of(), tmp_path)
    with pytest.raises(ce.CogevalError, match=r"another run.*overwrite=True"):
        ce.write_results(other, tmp_path)
    assert contents(tmp_path) == before
    assert_same(ce.read_results(ce.write_results(other, tmp_path, overwrite=True)), other)


def test_overwriting_removes_the_old_tables_and_nothing_else(tmp_path):
    ce.write_results(Result({"old": pd.DataFrame({"estimate": [1.0]})}, {}), tmp_path)
    (tmp_path / "mine.csv").write_text("kept")
    ce.write_results(result_of(), tmp_path, overwrite=True)
    assert set(contents(tmp_path)) == {"mine.csv", "values.csv", "run.json"}


def test_a_file_of_the_user_with_the_name_of_a_table_is_kept(tmp_path):
    (tmp_path / "values.csv").write_text("raw data")
    with pytest.raises(ce.CogevalError, match=r"values\.csv"):
        ce.write_results(result_of(), tmp_path)
    assert contents(tmp_path) == {"values.csv": b"raw data"}


def test_a_full_disk_leaves_the_previous_export_whole(tmp_path, monkeypatch):
    before = contents(ce.write_results(result_of(), tmp_path))

    def run_out_of_space(frame, path):
        path.write_text("half")
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(export, "write_frame", run_out_of_space)
    with pytest.raises(ce.CogevalError, match="No space left"):
        ce.write_results(result_of(seed=2), tmp_path, overwrite=True)
    assert contents(tmp_path) == before


def test_an_export_cut_off_before_its_record_is_finished_by_writing_again(tmp_path):
    (ce.write_results(result_of(), tmp_path) / "run.json").rename(tmp_path / ".partial-0a.json")
    with pytest.raises(ce.CogevalError, match="finished export"):
        ce.read_results(tmp_path)
    assert_same(ce.read_results(ce.write_results(result_of(), tmp_path)), result_of())
    assert set(contents(tmp_path)) == {"values.csv", "run.json"}


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("run.json", '"format_version": 1', '"format_version": 2', "Upgrade cogeval"),
        ("run.json", '"kind": "tables"', '"kind": "novel"', "unknown kind"),
        ("run.json", '"values"', '"../values"', "table named"),
        ("run.json", "{", "", "not valid JSON"),
        ("values.csv", "0.1", "7\n0.1", r"values\.csv was changed"),
        ("values.csv", "0.1", "x", r"values\.csv cannot be read"),
    ],
)
def test_a_damaged_export_is_refused(tmp_path, file, old, new, message):
    path = ce.write_results(result_of(), tmp_path) / file
    path.write_text(path.read_text().replace(old, new, 1))
    with pytest.raises(ce.CogevalError, match=message):
        ce.read_results(tmp_path)


def test_a_folder_of_exports_names_them(tmp_path):
    ce.write_results(result_of(), tmp_path / "attention")
    with pytest.raises(ce.CogevalError, match=r"inside it: .*attention"):
        ce.read_results(tmp_path)
