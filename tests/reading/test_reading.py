import csv
import hashlib

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from cogeval.core.errors import InputError
from cogeval.reading.files import read_table

EXPECTED = ["stimulus", "dim_*", "category", "n_*"]
CLEAN = "stimulus,dim_1,category,n_A\n007,-0.5,A,3\n08,1.234,,1200\nx,2,None,0\n"
VALUES = (["007", "08", "x"], [-0.5, 1.234, 2.0], ["A", None, "None"], [3, 1200, 0])
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")
SAVED = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "Windows line ends": CLEAN.replace("\n", "\r\n"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "tabs and decimal commas": SEMICOLONS.replace(";", "\t"),
    "semicolons and decimal commas": SEMICOLONS,
    "semicolons and points": CLEAN.replace(",", ";"),
    "Excel's hint": "sep=;\n" + SEMICOLONS,
    "title": "Experiment 1, stimulus counts; final\n\n" + CLEAN,
    "padded title": "Stimulus;;;\n;;;\n" + SEMICOLONS,
    "empty rows": CLEAN.replace("\n", "\n\n,,,\n \n"),
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "trailing commas": CLEAN.replace("\n", ",\n").replace("n_A,", "n_A"),
    "header case and spaces": CLEAN.replace("stimulus,dim_1,category,n_A", " STIMULUS ,Dim 1,Category,N A"),
    "spaces": CLEAN.replace(",", " , "),
    "minus sign": CLEAN.replace("-", "\N{MINUS SIGN}"),
    "files joined": CLEAN.replace("\nx", "\nstimulus,dim_1,category,n_A\nx"),
    "write.csv": '"","stimulus","dim_1","category","n_A"\n"1","007",-0.5,"A",3\n"2","08",1.234,NA,1200\n'
    '"3","x",2,"None",0\n',
    "write.csv2": '"";"stimulus";"dim_1";"category";"n_A"\n"1";"007";-0,5;"A";3\n"2";"08";1,234;NA;1,2e+03\n'
    '"3";"x";2;"None";0\n',
    "write.table": '"stimulus" "dim_1" "category" "n_A"\n"1" "007" -0.5 "A" 3\n"2" "08" 1.234 NA 1200\n'
    '"3" "x" 2 "None" 0\n',
}


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "mine.csv").write_bytes(text.encode() if isinstance(text, str) else text)
        return read_table(tmp_path / "mine.csv", expected=EXPECTED)

    return read


def values(table):
    columns = (
        table.text("stimulus"),
        table.numbers("dim_1"),
        table.text("category", required=False),
        table.integers("n_A", minimum=0),
    )
    return tuple(column.tolist() for column in columns)


@pytest.mark.parametrize("form", SAVED)
def test_a_file_as_people_save_it(read, form):
    assert values(read(SAVED[form])) == VALUES


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


ROWS = [["Stimulus", "dim_1", "category", "n_A"], *zip(*VALUES, strict=True)]


def test_workbook_with_notes_and_a_title(tmp_path):
    table = read_table(
        workbook(tmp_path / "a.xlsx", notes=[["Hello"]], data=[[], ["Title"], *ROWS]), expected=EXPECTED
    )
    assert values(table) == VALUES
    assert "(sheet data), row 5, column 'n_A'" in str(table.error(1, "n_A", "bad"))


def test_merged_cells_hold_for_each_row(tmp_path):
    book = openpyxl.load_workbook(workbook(tmp_path / "a.xlsx", data=ROWS))
    book["data"].merge_cells("C2:C3")
    book.save(tmp_path / "a.xlsx")
    assert read_table(tmp_path / "a.xlsx", expected=EXPECTED).text("category").tolist() == ["A", "A", "None"]


def test_workbook_with_two_sheets_of_data_is_ambiguous(tmp_path):
    with pytest.raises(InputError, match="sheets first, second"):
        read_table(workbook(tmp_path / "a.xlsx", first=ROWS, second=ROWS), expected=EXPECTED)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace(",3", ",-3"), "mine.csv, row 2, column 'n_A': '-3' is less than 0"),
        (CLEAN.replace(",3", ",2.5"), "row 2, column 'n_A': '2.5' is not a whole number"),
        (
            "Title\n\n" + CLEAN.replace("1.234", "").replace("\n08", "\n\n08"),
            "row 6, column 'dim_1'.*missing",
        ),
        (CLEAN.replace("1.234", "inf"), "row 3.*'inf' is not a number"),
        (CLEAN.replace("1.234", "1e999"), "row 3.*too large"),
        (CLEAN.replace("1.234", "1_0"), "row 3.*not a number"),
        (CLEAN.replace("1.234", "1,234"), "row 3: there are more cells"),
        (CLEAN + "y,1,A,1\n" * 200 + "z,1,5,A,1\n", "row 205: there are more cells"),
        (CLEAN.replace("1.234", '"1,234"').replace("-0.5", "1"), "decimals or thousands"),
        (CLEAN.replace("1200", '"1,000"'), "thousands separator"),
        (SEMICOLONS.replace("1200", "1.000"), "thousands separator"),
        (SEMICOLONS.replace("1,234", "1.234"), "both decimal commas and points"),
        (CLEAN.replace("category", "dim_1"), "two columns named 'dim_1'"),
        (CLEAN.replace("stimulus", "item"), "no column 'stimulus'. It has: item, dim_1"),
        (CLEAN.replace("08", '"08'), "row 3.*quote"),
        (CLEAN.replace("x", "\xe9").encode("cp1252"), "line 4: this is not UTF-8"),
        (CLEAN.replace("08", '"08').replace("x", '"x'), "row 3.*quote"),
        ("", "is empty"),
        ("stimulus,dim_1\n", "no rows"),
    ],
)
def test_faults_name_their_place_and_cause(read, text, message):
    with pytest.raises(InputError, match=message):
        values(read(text))


def test_na_is_a_name_unless_it_cannot_be(read):
    table = read("stimulus,category\n1,NA\nNA,B\n")
    assert table.text("category").tolist() == ["NA", "B"]
    assert table.text("category", labels=["NA", "B"]).tolist() == ["NA", "B"]
    assert table.text("category", required=False, labels=["A", "B"]).tolist() == [None, "B"]
    assert table.text("stimulus", required=False).tolist() == ["1", None]
    from_r = read('"stimulus","category"\n"a,NA,b","NA"\n"c",NA\n')
    assert from_r.text("category", required=False).tolist() == ["NA", None]
    assert from_r.text("stimulus").tolist() == ["a,NA,b", "c"]


def test_numeric_labels_as_pandas_writes_them(read):
    table = read("stimulus,category\n1.0,1.0\n1.5,\n2.0,1\n")
    assert table.text("category", required=False, labels=["1", "2"]).tolist() == ["1", None, "1"]
    assert table.text("stimulus").tolist() == ["1.0", "1.5", "2.0"]


def test_frames_as_r_passes_them():
    frame = pd.DataFrame(
        {
            "stimulus": [7.0, 100000.0],
            "category": pd.Categorical(["B", None], categories=["A", "B", "unused"]),
            "n_A": np.array([1, -(2**31)], dtype=np.int32),
            "notes": [[1, 2], [3]],
        },
        index=["9", "4"],
    )
    table = read_table(frame, expected=EXPECTED)
    assert table.text("stimulus").tolist() == ["7", "100000"]
    assert [part.tolist() for part in table.factor("category", required=False)] == [[0, -1], ["B"]]
    with pytest.raises(InputError, match=r"row 2, column 'n_A'.*missing"):
        table.integers("n_A")
    assert read_table(frame.set_index("stimulus"), expected=EXPECTED).find("stimulus")


def test_columns_by_prefix_and_case(read):
    table = read("stimulus,n_A,n_a,N old rock,notes\n1,2,3,4,5\n")
    assert table.prefixed("n") == {"n_A": "A", "n_a": "a", "N old rock": "old rock"}
    assert table.integers("n_a").tolist() == [3]
    with pytest.raises(InputError, match="both 'n_A' and 'n_a'"):
        table.find("N_A")


def test_hash_is_that_of_the_file(read):
    assert read(CLEAN).hash == hashlib.sha256(CLEAN.encode()).hexdigest()


@settings(derandomize=True, max_examples=60, deadline=None, suppress_health_check=list(HealthCheck))
@given(
    rows=st.lists(
        st.tuples(
            st.text('ab07é,;\t"\n ', min_size=1).map(str.strip).filter(bool),
            st.floats(allow_nan=False, allow_infinity=False).filter(lambda number: number != -(2**31)),
        ),
        min_size=1,
    ),
    separator=st.sampled_from(",;\t"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_NONNUMERIC, csv.QUOTE_ALL]),
)
def test_what_a_csv_writer_writes_is_read_exactly(tmp_path, rows, separator, quoting):
    with (tmp_path / "a.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=separator, quoting=quoting).writerows([("stimulus", "dim_1"), *rows])
    for source in (tmp_path / "a.csv", pd.DataFrame(rows, columns=["stimulus", "dim_1"])):
        table = read_table(source, expected=EXPECTED)
        assert list(zip(table.text("stimulus"), table.numbers("dim_1"), strict=True)) == rows
