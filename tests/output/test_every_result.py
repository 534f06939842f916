"""One small result of every kind, with awkward names, through the contract and every kind of output."""

import base64
import inspect
import re
from functools import cache
from pathlib import Path

import lxml.etree
import lxml.html
import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest

import cogeval as ce
from cogeval.api.output import KINDS
from cogeval.core.result import Result
from cogeval.output import figures, tables, text
from cogeval.output.csv_files import column_type
from cogeval.output.findings import finding
from cogeval.output.folder import write_folder
from tests.output import groups
from tests.stan import normal_mean

VERSION_1 = Path(__file__).parent / "version_1"  # the attention study; never write it again
ODD, FORMULA = "_a & 50% <b> $x^$", "=1+1"
RUN = {"seed": 1, "workers": 1}
TEXT = {"dataset", "condition", "participant", "model", "baseline", "true_model", "method", "parameter"}
TEXT |= {"stimulus", "category", "task", "response", "prediction", "protocol", "status", "reason"}
TEXT |= {"level", "unit", "variable", "distribution", "family", "column", "scale"}
NUMBERS = {"estimate", "error", "conf_low", "conf_high", "log_ml", "log_bf", "accuracy", "p_value"}
NUMBERS |= {"true_value", "rank", "correlation", "bias", "rmse", "coverage", "observed", "elpd", "pareto_k"}
SYNONYMS = {
    "se",
    "sd",
    "std_error",
    "lower",
    "upper",
    "ci_low",
    "ci_high",
    "pvalue",
    "subject",
    "person",
    "id",
}
OF_THE_USER = {"draws", "responses", "stimuli", "maximum"}  # their columns bear the user's names


def rivals():
    return {ODD: ce.GCM(r=2, p=2), FORMULA: ce.GCM(r=2, p=2, attention=[0.5, 0.5])}


def design():
    return ce.datasets.nosofsky1989("diagonal")


def people():
    return ce.simulate(ce.GCM(c=2, attention=[0.7, 0.3]), design(), trials=20, participants=2, seed=1)


def evidence(name):
    return ce.marginal_likelihood(rivals()[name], design(), method="grid", **RUN)


def reasoners():
    return ce.datasets.simulated_reasoners(8, seed=1)


def predict(state, trial, beta, side):
    return ce.softmax(beta * state + side * np.array([1, 0]), trial.offered)  # </dd><script>$x^$ \\input{x}


def adapt(state, trial):
    return state + 0.3 * trial.chosen * (trial.outcome - state)


def learner(side=None):
    priors = {"beta": ce.priors.LogNormal(0, 1), "side": ce.priors.Normal(0, 1) if side is None else side}
    return ce.Model(priors, predict, adapt, start=0, restart="block")


def bandit():
    paid = {"outcome_left": np.sin(np.arange(24)), "outcome_right": np.cos(np.arange(24))}
    return pd.DataFrame({"options": "left|right", "block": np.arange(24) // 6, **paid})


@cache
def choices():
    return ce.simulate(learner(), bandit(), participants=3, seed=1)


def learners():
    return {ODD: learner(), FORMULA: learner(side=0)}


# By the kind of result, and after a colon whatever tells several of one kind apart.
MAKERS = {
    "tables": lambda: ce.read_results(VERSION_1),
    "categories": people,
    "evidence": lambda: evidence(ODD),
    "bayes_factor": lambda: ce.bayes_factor(evidence(ODD), evidence(FORMULA)),
    "comparison": lambda: ce.compare(rivals(), people(), method="grid", families={ODD: [ODD]}, **RUN),
    "validation": lambda: ce.validate(rivals(), design(), methods=["grid", "importance"], **RUN),
    "fit": lambda: ce.fit(rivals(), people(), draws=100, chains=2, **RUN),
    "mle": lambda: ce.fit(rivals(), design(), method="mle", starts=2, **RUN),
    "simulated_trials": choices,
    "fit:Model": lambda: ce.fit(learners(), choices(), draws=100, chains=2, **RUN),
    "mle:Model": lambda: ce.fit(learners(), choices(), method="mle", starts=2, **RUN),
    "stan_data": lambda: ce.simulate(normal_mean.PERSON, normal_mean.people(), seed=1),
    "fit:Stan": lambda: ce.fit(
        dict.fromkeys([ODD, FORMULA], ce.StanModel(normal_mean.PERSON)),
        normal_mean.people(),
        draws=100,
        **RUN,
    ),
    "mle:Stan": lambda: ce.fit(normal_mean.PERSON, normal_mean.one([0.3, 1.1]), method="mle", **RUN),
    "sensitivity": lambda: ce.sensitivity(rivals(), design(), "gamma", [0.1, 1, 3], **RUN),
    "recovery": lambda: ce.model_recovery(rivals(), design(), trials=5, simulations=4, **RUN),
    "recovery:sizes": lambda: ce.model_recovery(
        rivals(), design(), trials=5, participants=[1, 2], parameters={"c": 1}, simulations=1, **RUN
    ),
    "tables:effects": lambda: groups.fit(2, ODD),
    "parameter_recovery": lambda: ce.parameter_recovery(
        {ODD: learner()}, bandit(), participants=4, simulations=1, **RUN
    ),
    "benchmark": lambda: ce.benchmark(reasoners(), {ODD: "mfa", FORMULA: "phm"}, protocol="coverage", **RUN),
    "curves": lambda: ce.training_curves(reasoners(), ["mlp"], epochs=2, **RUN),
}
every_kind = pytest.mark.parametrize("kind", dict.fromkeys([*KINDS, *MAKERS]))


@cache
def made(kind):
    return MAKERS[kind]()


def read_report(result, folder):
    return lxml.html.parse(ce.write_report(result, folder / "report.html")).getroot()


def words(figure):
    return " ".join(each.get_text().replace("\n", " ") for each in figure.findobj(mpl.text.Text))


@every_kind
def test_all_results_share_one_vocabulary(kind):
    result = made(kind)
    assert result.kind == kind.partition(":")[0]
    for name in result.tables:
        frame = result.tidy(name)
        assert frame.index.equals(pd.RangeIndex(len(frame))), name
        assert all(re.fullmatch(r"[a-z][a-z0-9_]*", column) for column in frame) or name in OF_THE_USER, name
        assert SYNONYMS.isdisjoint(frame), name
        for column in frame:
            assert frame[column].map(pd.api.types.is_scalar).all(), (name, column)
            if column in TEXT:
                assert all(value is None or isinstance(value, str) for value in frame[column]), (name, column)
            if column in NUMBERS:
                assert column_type(frame[column]) == "number", (name, column)
            if column.endswith("_error"):
                assert column.removesuffix("_error") in frame, (name, column)
            if column.endswith("error"):
                assert not (frame[column] < 0).any(), (name, column)
        if {"estimate", "log_ml", "log_bf"}.intersection(frame):
            assert {"error", "conf_low"}.intersection(frame), name
        if "conf_low" in frame:
            assert not (frame["conf_low"] > frame["conf_high"]).any(), name
        if "status" in frame:
            assert set(frame["status"]) <= {"ok", "unreliable", "not applicable"}, name
            assert frame.loc[frame["status"] != "ok", "reason"].notna().all(), name


@every_kind
def test_an_export_reads_back_as_the_same_result(kind, tmp_path):
    result = made(kind)
    read = ce.read_results(ce.write_results(result, tmp_path))
    assert (type(read), read.tables, repr(read)) == (type(result), result.tables, repr(result))
    assert read.run | {"software": None} == result.run | {"software": None}
    for name in result.tables:
        pd.testing.assert_frame_equal(read.tidy(name), result.tidy(name), check_exact=True)
    assert read._repr_html_() == result._repr_html_()


@every_kind
@pytest.mark.filterwarnings("error::UserWarning:cogeval.output")
def test_the_report_is_complete_and_self_contained(kind, tmp_path):
    result = made(kind)
    page = read_report(result, tmp_path)
    assert page.find_class("finding")[0].text_content().endswith(".")
    assert len(page.findall(".//table")) == max(1, len(tables.declared(result)))
    assert len(page.findall(".//img")) == len(figures.available(result)) > 0
    assert all(link.startswith(("data:", "#")) for _, _, link, _ in page.iterlinks())
    assert not page.findall(".//script")
    assert not any("$x^$" in bold.text_content() for bold in page.iter("b"))
    for image in page.iter("img"):
        svg = lxml.etree.fromstring(base64.b64decode(image.get("src").partition(",")[2]))
        assert all(link.startswith(("#", "data:")) for link in svg.xpath("//@*[local-name() = 'href']"))
    assert bool(page.find_class("reference")) == (
        kind not in ("categories", "simulated_trials", "stan_data", "curves", "tables:effects")
    )


def test_every_figure_and_nearly_every_table_is_tested_here():
    assert {name for kind in MAKERS for name in figures.available(made(kind))} == set(figures.FIGURES)
    shown = {name for kind in MAKERS for name in tables.declared(made(kind))}
    assert {spec["name"] for spec in tables.declarations()["tables"]} - shown == {"syllogisms", "targets"}


def test_declared_columns_exist():
    """A column that a result renames would otherwise just vanish from its table."""
    for kind in MAKERS:
        for spec in tables.declared(made(kind)).values():
            named = {
                column[key] for column in spec["columns"] for key in ("column", "error") if key in column
            }
            optional = {"interval", "level"} | ({"participants"} if kind == "recovery" else set())
            assert named - optional <= set(made(kind).tidy(spec["source"])), (kind, spec["name"])


@every_kind
def test_a_table_marks_every_row_that_is_unreliable(kind):
    frames = {
        name: frame.assign(status="unreliable", reason="Doubt.") if "status" in frame else frame
        for name, frame in made(kind).frames().items()
    }
    result = Result(frames, {})
    for name, spec in tables.declared(result).items():
        if "status" in frames[spec["source"]]:
            rows = zip(*(column.cells for column in tables.build_table(result, name).columns), strict=True)
            assert all("†" in "".join(map(text.as_string, row)) for row in rows), name


def test_a_report_names_only_what_ran_and_shows_source_as_text(tmp_path):
    for kind in ("fit:Model", "mle:Model", "parameter_recovery"):
        page = read_report(made(kind), tmp_path)
        record = page.find(".//dl")
        assert inspect.getsource(predict).strip() in record.text_content()
        record.drop_tree()
        said = page.text_content()
        assert not re.search("GCM|context model|Wald|Stan|[Bb]ridge", said), kind
        assert ("profile-likelihood" in said) == (kind == "mle:Model")
    said = read_report(made("fit:Stan"), tmp_path).text_content()
    assert "CmdStan" in said
    assert not re.search("GCM|context model|Wald|[Bb]ridge", said)


def test_intervals_of_an_older_export_are_still_wald_intervals(tmp_path):
    run = made("mle").run
    del run["settings"]["intervals"]
    said = read_report(Result(made("mle").frames(), run), tmp_path).text_content()
    assert said.count("Wald") == 2  # the table and the methods
    assert "profile" not in said


def test_the_version_1_export_gives_the_published_table():
    rows = [re.split(r"\s*\|\s*", line)[1:-1] for line in ce.apa_table(made("tables")).splitlines()]
    assert ["", "log BF", "GCM_opt over GCM", "2.2"] in [row[:4] for row in rows]
    assert "k = 64 is a fitted value" in ce.apa_table(made("tables"))
    grid = made("tables").tidy("evidence").query("method == 'grid' and dataset == 'angle'")
    assert list(grid["log_ml"]) == pytest.approx([-70.359984, -68.008663], abs=1e-5)


def test_findings_state_the_result():
    def said(kind):
        return text.as_string(finding(made(kind)))

    assert said("tables") == (
        "The Bayes factors favour GCM_opt for angle and size, and GCM for criss-cross and diagonal."
    )
    best = made("benchmark").tidy().set_index("model")["accuracy"].idxmax()
    assert re.match(f"In-sample, the highest accuracy .* {re.escape(best)}, with", said("benchmark"))
    simulations = made("recovery").tidy("simulations")
    winners = simulations.loc[simulations.groupby(["true_model", "simulation"])["log_ml"].idxmax()]
    assert f"in {(winners['model'] == winners['true_model']).sum()} of 8 simulated" in said("recovery")


def test_a_finding_names_the_direction_of_the_bayes_factor():
    frame = pd.DataFrame({"model": ["A"], "baseline": "B", "log_bf": -np.log(20), "error": 0.02})
    assert text.as_string(finding(Result({"bayes_factors": frame}, {}))) == (
        "The data favour B: the Bayes factor of B over A is 20.0, with natural logarithm 3.00 (SE 0.02)."
    )


def test_a_figure_shows_the_numbers_of_its_table():
    frame = made("benchmark").tidy()
    figure = ce.plot(made("benchmark"))
    drawn = np.concatenate([line.get_xdata() for line in figure.axes[0].lines])
    assert set(frame[["accuracy", "conf_low", "conf_high"]].to_numpy().ravel()) <= set(drawn)
    for expected in (ODD, FORMULA, "In-sample", "Simulated"):
        assert expected in words(figure)
    assert figure.get_figwidth() == 3.4


def test_an_unreliable_value_is_marked_in_the_figure_and_the_report(tmp_path):
    result = made("bayes_factor")
    doubted = result.tidy().assign(status="unreliable", reason="The chains <disagree>.")
    result = type(result)({"bayes_factors": doubted}, result.run)
    assert "† Unreliable" in words(ce.plot(result))
    page = read_report(result, tmp_path)
    assert page.find_class("warning")
    assert [item.text for item in page.iter("li")] == ["The chains <disagree>."]


@pytest.mark.parametrize(("suffix", "start"), [(".pdf", b"%PDF"), (".svg", b"<?xml"), (".PNG", b"\x89PNG")])
def test_figures_are_saved_alike_every_time_and_change_no_settings(tmp_path, suffix, start):
    before = repr(mpl.rcParams)
    for name in "ab":
        ce.plot(made("evidence"), tmp_path / f"{name}{suffix}")
    content = (tmp_path / f"a{suffix}").read_bytes()
    assert content.startswith(start)
    assert content == (tmp_path / f"b{suffix}").read_bytes()
    assert b"/Type3" not in content
    assert repr(mpl.rcParams) == before


def test_a_figure_that_a_result_lacks_is_refused():
    with pytest.raises(ce.CogevalError, match="figure must be one of evidence; not 'by_task'"):
        ce.plot(made("evidence"), figure="by_task")


def test_a_folder_never_mixes_two_runs(tmp_path):
    def listing():
        return {path.relative_to(tmp_path).as_posix() for path in tmp_path.rglob("*.*")}

    write_folder(made("sensitivity"), tmp_path, quick=True)
    assert {"report.html", "figures/sensitivity.svg", "tables/sensitivity.tex"} <= listing()
    with pytest.raises(ce.CogevalError, match="another run"):
        write_folder(made("evidence"), tmp_path)
    write_folder(made("evidence"), tmp_path, overwrite=True)
    assert listing() == {
        *("run.json", "evidence.csv", "report.html"),
        *(f"tables/evidence.{suffix}" for suffix in ("tex", "docx", "html", "md")),
        *(f"figures/evidence.{suffix}" for suffix in ("svg", "pdf", "png")),
    }


def test_a_report_of_the_user_is_not_replaced(tmp_path):
    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(ce.CogevalError, match=r"report\.html"):
        write_folder(made("evidence"), tmp_path)
    ce.write_results(made("evidence"), tmp_path)
    assert (tmp_path / "report.html").read_text() == "mine"
