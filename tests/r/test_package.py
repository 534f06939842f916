"""The R package: R CMD check, which runs the examples and testthat, and what needs a process of its own."""

import re
import shutil
import signal
import sys
import venv

import numpy as np
import pytest

import cogeval as ce
from tests.r.environment import PACKAGE, rscript, run, start

PROGRAMS = PACKAGE.parent / "tests" / "stan" / "programs"


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    """The package as the documented command installs it."""
    folder = tmp_path_factory.mktemp("library")
    rscript(PACKAGE / "install.R", R_LIBS=folder)
    return folder


@pytest.fixture
def session(library, tmp_path):
    def output(code, **variables):
        (tmp_path / "script.R").write_text(f"library(cogeval)\n{code}\n", encoding="utf-8")
        return rscript("script.R", cwd=tmp_path, R_LIBS=library, **variables)

    return output


def test_r_cmd_check_finds_nothing(tmp_path):
    run("R", "CMD", "build", PACKAGE, cwd=tmp_path)
    (archive,) = tmp_path.glob("cogeval_*.tar.gz")
    (tmp_path / "offline.R").write_text("options(repos = character())\n")
    # Building has knitted the vignette, so the check need not do it again.
    check = ("CMD", "check", "--no-manual", "--no-vignettes", archive)
    log = run("R", *check, cwd=tmp_path, R_PROFILE_USER=tmp_path / "offline.R")
    assert re.search(r"^Status: (OK|\d NOTEs?)$", log, re.MULTILINE), log
    assert "FAIL 0 | WARN 0 | SKIP 0" in (tmp_path / "cogeval.Rcheck/tests/testthat.Rout").read_text()
    assert archive.name == f"cogeval_{ce.__version__}.tar.gz"


def test_the_vignette_ends_in_a_knitted_table(library):
    page = (library / "cogeval" / "doc" / "cogeval.html").read_text(encoding="utf-8")
    assert re.search(r"<table>.*<td[^>]*>Equal</td>.*</table>", page, re.DOTALL)
    assert "## Error" not in page


def test_the_learning_vignette_gives_the_numbers_that_it_quotes(library, session, tmp_path, data_dir):
    assert "parameter_recovery" in (library / "cogeval/doc/learning.html").read_text(encoding="utf-8")
    shutil.copy(data_dir / "learning" / "bandit.csv", tmp_path)
    shutil.copy(PACKAGE / "vignettes" / "learning.Rmd", tmp_path)
    output = session("""
        invisible(knitr::knit("learning.Rmd", quiet = TRUE))
        own <- subset(tidy(evidence), model == "Average")
        cat(own$log_ml[1:3], sum(own$log_ml), sum(own$log_bf), sum(own$log_bf < -log(10)), "\\n")
        cat(recovery$correlation, "\\n", scores$accuracy[1:2], scores$log_loss[1:2])
    """)
    evidence, recovery, scores = (list(map(float, line.split())) for line in output.splitlines())
    assert evidence[:3] == pytest.approx([-96.3199, -58.8091, -66.4953], abs=0.03)
    assert evidence[3:] == pytest.approx([-3377.0616, 128.9, 7], abs=0.1)
    assert recovery == pytest.approx([0.85, 0.9], abs=0.1)
    assert scores == pytest.approx([0.83, 0.83, 0.39, 0.38], abs=0.008)
    assert (tmp_path / "figure" / "recovery-1.png").exists()


def test_a_stan_model_takes_data_for_each_person(session):
    output = session(f"""
        program <- "{(PROGRAMS / "person.stan").as_posix()}"
        constants <- c(prior_scale = 1, least = -Inf, likelihood = 1)
        people <- list(ann = list(N = 2, y = c(a = 1, b = 2)), bob = list(N = 1, y = 0.5))
        model <- unserialize(serialize(StanModel(program, constants = constants), NULL))
        one <- c(people$ann, constants)
        fitted <- fit(program, one, draws = 500, chains = 2, inits = list(mu = array(1)), seed = 1)
        simulated <- simulate(program, replace(one, "N", 400), parameters = c(mu = 5), seed = 1)
        cat(
          marginal_likelihood(model, people, seed = 1)$log_ml[2],
          marginal_likelihood(model, unname(people), seed = 1)$log_ml[2],
          fitted$estimate[1], fit(model, simulated, method = "mle", seed = 1)$estimate[1],
          tryCatch(fit(model, people, adapt_delta = 2), error = \\(e) +grepl("below 1", conditionMessage(e)))
        )
    """)
    named, unnamed, mean, found, refused = map(float, output.split())
    assert [named, unnamed] == pytest.approx([-np.log(4 * np.pi) / 2 - 0.5**2 / 4] * 2, abs=0.01)
    assert [mean, found, refused] == pytest.approx([1, 5, 1], abs=0.25)


def test_what_an_earlier_version_saved_still_opens(session, data_dir):
    output = session(f"""
        saved <- readRDS("{(data_dir / "format-1" / "saved.rds").as_posix()}")
        for (x in Filter(\\(x) inherits(x, "cogeval_result"), saved)[-1]) print(apa_table(x))
        cat(compare(saved[[2]], saved[[1]], method = "grid")$log_bf[2])
    """)
    assert float(output.split()[-1]) == pytest.approx(np.log(2), abs=0.01)


def test_stan_tensorflow_and_workers_give_pythons_numbers(session):
    output = session(f"""
        program <- "{(PROGRAMS / "cases.stan").as_posix()}"
        data <- list(task = 1, k = factor("b", c("a", "b")), shift = c(lone = 0), likelihood = TRUE)
        models <- list(Mine = program, Shifted = list(program, modifyList(data, list(shift = 1))))
        cat(sprintf("%.17g", c(
          marginal_likelihood(program, data, chains = 4, seed = 1)$log_ml,
          compare(models, data, workers = 2, seed = 1)$log_bf[2],
          benchmark(simulated_reasoners(4, trials = 8), "mlp", folds = 2, workers = 1, seed = 1)$log_loss
        )))
    """)
    log_ml, log_bf, log_loss = map(float, output.split())
    data = {"task": 1, "k": 2, "shift": [0], "likelihood": 1}
    assert log_ml == ce.marginal_likelihood(PROGRAMS / "cases.stan", data, seed=1).log_ml
    assert log_ml == pytest.approx(-np.log(11), abs=0.01)
    assert log_bf == pytest.approx(1, abs=0.01)
    trials = ce.datasets.simulated_reasoners(4, trials=8)
    assert log_loss == ce.benchmark(trials, "mlp", folds=2, workers=1, seed=1).tidy()["log_loss"][0]


def test_work_reaches_other_processes(session):
    output = session("""
        result <- marginal_likelihood(GCM(), nosofsky1989(), method = "grid", workers = 2)
        cat(length(reticulate::import("psutil")$Process()$children()))  # a worker waits a while for more
    """)
    assert output == "1"


@pytest.mark.parametrize(
    "work",
    [
        "model_recovery(list(A = GCM(), B = GCM(r = 1)), data, simulations = 1e5, workers = 1)",
        "benchmark(simulated_reasoners(3), function(trial) { message('working'); Sys.sleep(600) })",
        # The checks of several people's fits call R from within coroutines.
        "fit(Model(list(p = prior_beta(1, 1)), function(p) { if (reticulate::py_eval("
        "'bool(__import__(\"greenlet\").getcurrent().parent)')) { message('working'); Sys.sleep(600) };"
        " list(a = p, b = 1 - p) }),"
        " data.frame(participant = 1:2, task = 1, response = c('a', 'b'), count = 5))",
    ],
    ids=["in Python", "in an R model", "in a Model"],
)
def test_an_interrupt_stops_the_work_and_spares_the_session(library, work):
    code = f"""
        library(cogeval)
        data <- nosofsky1989("size")
        tryCatch({work}, interrupt = function(condition) cat("stopped", nrow(tidy(nosofsky1989("size")))))
    """
    with start("Rscript", "-e", " ".join(code.strip().replace("\n", ";").split()), R_LIBS=library) as process:
        try:
            said = ""
            while not re.search("Simulations|working", said):
                said += (character := process.stderr.read(1))
                assert character, said
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=120)[0] == "stopped 16"
        finally:
            process.kill()


def test_a_cached_chunk_is_knitted_again_without_python(session, tmp_path):
    chunks = [
        "{r cache = TRUE}\nresult <- benchmark(simulated_reasoners(4), c('mfa', 'random'), seed = 1)\nresult",
        "{r}\nresult$accuracy[2]",
    ]
    (tmp_path / "paper.Rmd").write_text("".join(f"```{chunk}\n```\n\n" for chunk in chunks))
    knit = "cat(readLines(knitr::knit('paper.Rmd', quiet = TRUE)))"
    first = session(knit)
    assert "| random" in first
    assert "0.1111111" in first
    assert session(knit, RETICULATE_PYTHON=tmp_path / "none") == first


def test_a_python_without_cogeval_is_named_with_the_remedy(session, tmp_path):
    venv.create(tmp_path / "bare", symlinks=sys.platform != "win32")
    output = session(
        "cat(tryCatch(GCM(), cogeval_error = conditionMessage))",
        RETICULATE_PYTHON=tmp_path / "bare/bin/python",
    )
    assert re.search("bare.* cannot load cogeval.*install.R.*RETICULATE_PYTHON", output)


def test_the_manuals_examples_run(session):
    page = (PACKAGE.parent / "docs" / "r.md").read_text(encoding="utf-8")
    blocks = re.findall(r"^```r\n(.*?)^```", page, re.DOTALL | re.MULTILINE)
    assert blocks
    assert "Model comparison" in session("\n".join(blocks))
