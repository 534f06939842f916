"""r/tables.R prints what Python prints, with neither Python nor the R package."""

import re
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest

import cogeval as ce
from cogeval.core.result import Result
from cogeval.output import tables, text
from tests.output import groups
from tests.r.environment import PACKAGE, rscript

NAMES = ["GCM_opt", "a_b & 50% <b>", "=1+1", "NA", "007", r"\input{x} $|*^~ -- ü"]
ROWS = 150


class Page(HTMLParser):
    """The visible text of a table's rows and notes."""

    def __init__(self, path):
        super().__init__()
        self.rows, self.notes, self.into = [], [], None
        self.feed(re.sub('<span class="pad">.*?</span>', "", path.read_text(encoding="utf-8")))

    def handle_starttag(self, tag, attributes):
        if tag == "tr":
            self.rows.append([])
        elif tag in ("th", "td", "p", "caption"):
            self.into = self.rows[-1] if tag in ("th", "td") else self.notes
            self.into.append("")

    def handle_endtag(self, tag):
        if tag in ("th", "td", "p", "caption"):
            self.into[-1], self.into = self.into[-1].strip(), None

    def handle_data(self, data):
        if self.into is not None:
            self.into[-1] += data


def awkward_result():
    """Every declared table, with numbers of every size, ties of rounding, and missing and infinite values."""
    rng = np.random.default_rng(1)
    edges = [0, 0.5, 1, 0.125, 0.0005, 0.9995, 0.95, 2.5, 1e5, 2.76e9, np.log(999.6), np.log(0.001), np.nan]

    def numbers(signed):
        values = 10 ** rng.uniform(-7, 4, ROWS)
        values[rng.choice(ROWS, 4 * len(edges), replace=False)] = edges * 4
        return values * rng.choice([-1, 1], ROWS) if signed else np.abs(values)

    frames = {}
    for spec in tables.declarations()["tables"]:
        frame = frames.setdefault(spec["source"], {"dataset": ["data"] * ROWS})
        frame |= {"condition": np.repeat(NAMES[:3], ROWS // 3), "in_sample": spec["name"] == "accuracy"}
        frame |= {"status": rng.choice(["ok", "unreliable", "not applicable"], ROWS)}
        frame |= {"reason": rng.choice([*NAMES, None], ROWS), "participant": rng.choice(["1", None], ROWS)}
        frame |= {"probability_status": rng.choice(["ok", "unreliable"], ROWS)}
        frame |= {"baseline": rng.choice(NAMES, ROWS)}
        for column in spec["columns"]:
            kind = column.get("format", "text")
            if kind in ("text", "contrast"):
                frame[column["column"]] = rng.choice([*NAMES, "bridge", "log_ml"], ROWS)
            elif kind == "probability":
                frame[column["column"]] = np.minimum(numbers(False), 1)
            else:
                frame[column["column"]] = numbers(kind != "error")
            if kind == "interval":
                frame["conf_high"] = frame["conf_low"] + numbers(False)
                frame["conf_low"][:10], frame["conf_high"][5:15] = -np.inf, np.inf
            if column.get("error", "interval") != "interval":
                frame[column["error"]] = np.append(numbers(False)[1:], np.inf)
        for column, value in (spec.get("only", {}) | spec.get("unless", {})).items():
            frame[column] = rng.choice([value, "other"], ROWS)
    run = {"seed": 10**6, "notes": NAMES, "settings": {"method": "mle"}}
    return Result({name: pd.DataFrame(frame) for name, frame in frames.items()}, run)


def real_results():
    data = ce.datasets.nosofsky1989("size")
    models = {NAMES[1]: ce.GCM(), NAMES[2]: ce.GCM(attention=ce.OptimalAttention(10))}
    curves = pd.DataFrame(
        {"model": "mlp", "epoch": [1, 2], "sample": "test", "metric": "loss", "estimate": 0.5}
    )
    coin = ce.Model({"bias": ce.priors.Beta(2, 2)}, lambda bias: {"yes": bias, "no": 1 - bias})
    tosses = pd.DataFrame({"options": "yes|no", "task": range(20)})
    parts = [
        Result({"densities": models[NAMES[2]].prior(data), "curves": curves}, {}),
        ce.compare(models, data, method="grid"),
        ce.validate(models, data, methods=["grid", "importance"], seed=1),
        ce.fit({"Free": ce.GCM(), "Equal": ce.GCM(attention="equal")}, data, method="mle", seed=1),
        ce.sensitivity(models, data, "attention.presentations", [1, 100]),
        ce.model_recovery(models, data, trials=2, participants=[1, 2], simulations=1, seed=1, workers=1),
        groups.comparison(NAMES[1]),
        Result({"effects": groups.fit(2, NAMES[1]).tidy("effects")}, {}),
    ]
    return {
        "attention": Result(
            {name: frame for part in parts for name, frame in part.frames().items()}, {"seed": 1}
        ),
        "recovery": ce.parameter_recovery(coin, tosses, participants=4, simulations=1, seed=1, workers=1),
        "coin": ce.fit(coin, ce.simulate(coin, tosses, participants=2, seed=1), method="mle", seed=1),
        "100% syllogisms": ce.benchmark(ce.datasets.simulated_reasoners(5), ["mfa", "phm"], seed=1),
    }


def write_tables(folder):
    return rscript(PACKAGE / "tables.R", folder, RETICULATE_PYTHON=folder / "none", LC_ALL="C")


def assert_same_tables(result, folder):
    names = list(tables.declared(result))
    assert {path.stem for path in folder.iterdir()} == set(names)
    for name in names:
        table, page = tables.build_table(result, name), Page(folder / f"{name}.html")
        columns = [[text.as_string(cell) for cell in (each.header, *each.cells)] for each in table.columns]
        assert page.rows == [list(row) for row in zip(*columns, strict=True)], name
        assert page.notes == [table.caption, *map(text.as_string, table.notes)], name


def test_a_folder_of_exports_gives_pythons_tables_and_every_figure(tmp_path):
    results = real_results()
    for name, result in results.items():
        ce.write_results(result, tmp_path / name)
    write_tables(tmp_path)
    for name, result in results.items():
        assert_same_tables(result, tmp_path / name / "r" / "tables")
    figures = re.findall(r"^  (\w+) = ", (PACKAGE / "tables" / "figures.R").read_text(), re.MULTILINE)
    for suffix in ("pdf", "png"):
        assert {path.stem for path in tmp_path.glob(f"*/r/figures/*.{suffix}")} == set(figures)
    latex = (tmp_path / "attention" / "r" / "tables" / "comparison.tex").read_text()
    assert r"a\_b \& 50\% \textless{}b\textgreater{}" in latex
    assert r"\toprule" in latex


def test_awkward_numbers_and_names_print_as_in_python(tmp_path):
    result = awkward_result()
    ce.write_results(result, tmp_path)
    parts = ", ".join(
        f"'{(PACKAGE / 'tables' / name).as_posix()}.R'" for name in ("export", "numbers", "build", "render")
    )
    code = f"""
        for (part in c({parts})) source(part)
        declared <- jsonlite::read_json("{(PACKAGE.parent / "data" / "tables.json").as_posix()}")
        export <- read_export(".", unique(vapply(declared$tables, `[[`, "", "source")))
        write_tables(export, declared, "tables")
    """
    (tmp_path / "script.R").write_text(code)
    rscript("script.R", cwd=tmp_path, LC_ALL="C.UTF-8")
    assert_same_tables(result, tmp_path / "tables")
    markdown = (tmp_path / "tables" / "bayes_factors.md").read_text(encoding="utf-8")
    power = re.compile(r"\$10\^\{-?\d+\}\$")
    assert power.findall(markdown) == power.findall(ce.apa_table(result, table="bayes_factors")) != []
    assert "sup>" not in markdown


def test_the_csv_files_alone_are_enough_but_a_changed_or_empty_folder_is_refused(tmp_path):
    with pytest.raises(RuntimeError, match="holds no results"):
        write_tables(tmp_path)
    ce.write_results(ce.marginal_likelihood(ce.GCM(), ce.datasets.nosofsky1989(), method="grid"), tmp_path)
    file = tmp_path / "evidence.csv"
    file.write_text("".join(file.read_text().splitlines(keepends=True)[:-1]))
    with pytest.raises(RuntimeError, match=r"evidence\.csv was changed"):
        write_tables(tmp_path)
    (tmp_path / "run.json").unlink()
    write_tables(tmp_path)
    assert [row[0] for row in Page(tmp_path / "r/tables/evidence.html").rows[1:]] == [
        "angle",
        "criss-cross",
        "diagonal",
    ]
