import re

import docx
import lxml.html
import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt

import cogeval as ce
from cogeval.core.result import Result
from cogeval.output import text
from cogeval.output.numbers import MINUS, TIMES
from cogeval.output.tables import build_table

NAMES = ["a_b & 50% <b>", "=1+1", r"$x^2$ \input{y} #~", "*a* | _b_ [c](d) `e` &amp; --f", "007"]


def bayes_factors(models=("GCM_opt", "Prototype"), **columns):
    frame = pd.DataFrame({"dataset": "made up", "model": models, "baseline": "GCM", "method": "bridge"})
    frame = frame.assign(**{"log_bf": 2.351321, "error": 0.0014, "status": "ok", "reason": None} | columns)
    return Result({"bayes_factors": frame}, {"seed": 7})


def html_rows(source):
    return [[cell.text_content().strip() for cell in row] for row in lxml.html.fromstring(source).iter("tr")]


def read_rows(path):
    """The table as an independent parser of its format sees it."""
    if path.suffix == ".docx":
        return [[cell.text for cell in row.cells] for row in docx.Document(path).tables[0].rows]
    source = path.read_text(encoding="utf-8")
    return html_rows(MarkdownIt().enable("table").render(source) if path.suffix == ".md" else source)


@pytest.mark.parametrize("suffix", [".html", ".docx", ".md"])
def test_every_format_prints_the_same_numbers(tmp_path, suffix):
    result = bayes_factors(log_bf=[2.351321, -812.838], error=[0.0014, 0.21], status=["ok", "unreliable"])
    power = "$10^{-353}$" if suffix == ".md" else f"10{MINUS}353"
    assert read_rows(ce.apa_table(result, tmp_path / f"table{suffix}")) == [
        ["Model", "Baseline", "log BF", "SE", "BF", "Favours"],
        ["GCM_opt", "GCM", "2.351", "0.001", "10.5", "GCM_opt"],
        ["Prototype", "GCM", f"{MINUS}812.8†", "0.2", f"1 {TIMES} {power}†", "GCM"],
    ]


@pytest.mark.parametrize("suffix", [".html", ".docx", ".md"])
def test_names_stay_text(tmp_path, suffix):
    rows = read_rows(ce.apa_table(bayes_factors([*NAMES, "two\nlines\x0b"]), tmp_path / f"table{suffix}"))
    assert [row[0].strip() for row in rows[1:]] == [*NAMES, "two lines"]


def test_names_stay_text_in_latex():
    source = ce.apa_table(bayes_factors([*NAMES, "[1]", "Größe β"]), format="latex")
    body = source.split("\\midrule\n")[1].split("\\bottomrule")[0]
    body = re.sub(r"\\parbox.*?\\raggedright |\\strut\}", "", body)
    assert [line.split(" & GCM")[0] for line in body.splitlines()] == [
        r"a\_b \& 50\% $<$b$>$",
        "=1+1",
        r"\$x{\textasciicircum}2\$ {\textbackslash}input\{y\} \#{\textasciitilde}",
        r"{*}a{*} \textbar{} \_b\_ {[}c](d) {}`e{}` \&amp; -{}-f",
        "007",
        "{[}1]",
        r"Größe $\beta$",
    ]


def test_latex_has_booktabs_rules_and_aligned_decimals():
    source = ce.apa_table(bayes_factors(log_bf=[2.351, -12.8], error=[0.001, 0.2]), format="latex")
    assert re.findall(r"\\\w+rule|\\hline|\|", source) == [r"\toprule", r"\midrule", r"\bottomrule"]
    assert r"\phantom{0$-$}2.351 &" in source
    assert r"& $-$12.8\phantom{00} &" in source


def test_word_has_only_horizontal_rules_and_aligned_decimals(tmp_path):
    path = ce.apa_table(bayes_factors(log_bf=[2.351, 12.8], error=[0.001, 0.2]), tmp_path / "table.docx")
    table = docx.Document(path).tables[0]
    assert {edge.tag.split("}")[1] for edge in table._tbl.xpath(".//w:tcBorders/*")} == {"top", "bottom"}
    layouts = [table.cell(row, 2).paragraphs[0].paragraph_format for row in (1, 2)]
    assert [(each.left_indent.pt, each.right_indent.pt) for each in layouts] == [(6, 0), (0, 12)]


def test_a_long_latex_table_runs_over_pages():
    assert r"\endhead" in ce.apa_table(bayes_factors([f"m{i}" for i in range(50)]), format="latex")


def test_the_note_gives_direction_method_error_seed_and_reasons():
    made = bayes_factors(status=["ok", "unreliable"], reason=[None, "Chains <disagree>."])
    result = Result(made.frames(), made.run | {"notes": ["A *remark*."]})
    general, specific = map(text.as_string, build_table(result).notes)
    for part in ("model over the baseline", "standard error", "bridge sampling", "Seed: 7.", "A *remark*."):
        assert part in general
    assert specific == "† Unreliable: Chains <disagree>."


def test_keys_are_shown_once_and_only_where_they_vary():
    result = bayes_factors(["A", "B", "A", "B"], condition="x", participant=["007", "007", None, None])
    rows = html_rows(ce.apa_table(result, format="html"))
    assert [row[:2] for row in rows] == [
        ["Participant", "Model"],
        ["007", "A"],
        ["", "B"],
        ["Group", "A"],
        ["", "B"],
    ]


def test_an_undeclared_table_is_shown_column_for_column():
    frame = pd.DataFrame({"my*name*": ["a"], "n": [1200000], "estimate": [0.12345], "error": [0.02]})
    rows = html_rows(Result({"mine": frame}, {})._repr_html_())
    assert rows == [["my*name*", "n", "estimate", "error"], ["a", "1200000", "0.12", "0.02"]]


def test_a_notebook_shows_the_start_of_a_long_table():
    shown = bayes_factors([f"m{i}" for i in range(6000)])._repr_html_()
    assert len(html_rows(shown)) == 41
    assert "first 40 of 6000 rows" in shown


def test_quarto_gets_the_notes_too():
    assert "Seed: 7." in bayes_factors()._repr_markdown_()


@pytest.mark.parametrize(
    ("result", "arguments", "message"),
    [
        (bayes_factors(), {"path": "table.pdf"}, r"must end in one of \.tex, \.docx"),
        (bayes_factors(), {"table": "accuracy"}, "one of bayes_factors"),
        (bayes_factors(), {"format": "word"}, "give a path"),
        (pd.DataFrame(), {}, "not a DataFrame"),
        (Result({"trials": pd.DataFrame({"score": np.ones(6000)})}, {}), {}, "6000 rows"),
    ],
)
def test_what_cannot_be_a_table_is_refused(result, arguments, message):
    with pytest.raises(ce.CogevalError, match=message):
        ce.apa_table(result, **arguments)
