"""What `python -m benchmarks` times, and the simulated input that it is timed on."""

import json
import runpy
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

import cogeval as ce

# Small, usual, and ten times the usual.
SIZES = ("small", "usual", "large")
AMOUNTS = {
    "reasoners": (10, 139, 1390),  # with 64 trials each
    "people": (2, 40, 400),  # who categorise 16 stimuli
    "learners": (2, 44, 440),  # with 20 blocks of 10 choices each
    "data sets": (1, 4, 40),
    "observations": (10, 500, 5000),
    "draws": (400, 4000, 40000),
    "simulations": (5, 100, 1000),
    "values": (2, 10, 100),
}


@dataclass(frozen=True)
class Feature:
    name: str
    unit: str | None  # what grows with the size
    call: str | None  # the same text in Python and in R
    command: str | None = None


RIVALS = "models(GCM = GCM(), GCM_opt = GCM(attention = OptimalAttention(10)))"
FEATURES = [
    Feature("start", None, "N", "--help"),
    Feature("read categories", "people", "read_categories('people.csv')"),
    Feature("read trials", "reasoners", "read_trials('trials.csv')"),
    Feature(
        "Stan evidence",
        "observations",
        "marginal_likelihood('model.stan', 'data.json', seed = 1)",
        "evidence model.stan --data data.json --seed 1",
    ),
    Feature(
        "validate",
        "observations",
        "validate(models(m = 'model.stan'), 'data.json', seed = 1)",
        "evidence model.stan --data data.json --validate --seed 1",
    ),
    Feature("bridge sampler", "draws", "bridge_sampler(draws('draws.csv'), density, seed = 1)"),
    Feature("GCM grid", "people", f"compare({RIVALS}, 'people.csv', method = 'grid', seed = 1)"),
    Feature("GCM bridge", "data sets", f"compare({RIVALS}, 'sets.csv', seed = 1)"),
    Feature(
        "GCM hierarchical",
        "people",
        "marginal_likelihood(GCM(people = 'hierarchical'), 'people.csv', tolerance = 0.1, seed = 1)",
    ),
    Feature("GCM posterior", "data sets", "fit(GCM(), 'sets.csv', seed = 1)"),
    Feature("GCM maximum likelihood", "people", "fit(GCM(), 'people.csv', method = 'mle', seed = 1)"),
    Feature("GCM analysis", "data sets", None, "gcm sets.csv --presentations 10 --seed 1 --out out"),
    Feature(
        "sensitivity",
        "values",
        f"sensitivity({RIVALS}, 'one.csv', 'attention.presentations', seq_len(N), seed = 1)",
    ),
    Feature(
        "simulate", "people", "simulate(GCM(), design = 'one.csv', trials = 8, participants = N, seed = 1)"
    ),
    Feature(
        "model recovery", "simulations", f"model_recovery({RIVALS}, 'one.csv', simulations = N, seed = 1)"
    ),
    Feature("Model evidence", "learners", "marginal_likelihood(learner, 'choices.csv', seed = 1)"),
    Feature("Model posterior", "learners", "fit(learner, 'choices.csv', seed = 1)"),
    Feature("Model maximum likelihood", "learners", "fit(learner, 'choices.csv', method = 'mle', seed = 1)"),
    Feature(
        "parameter recovery",
        "learners",
        "parameter_recovery(learner, 'choices.csv', simulations = 1, seed = 1)",
    ),
    Feature(
        "Model prediction",
        "learners",
        "benchmark('choices.csv', learner, seed = 1)",
        "benchmark choices.csv --models learner.py --seed 1",
    ),
    Feature(
        "built-in models", "reasoners", "benchmark('trials.csv', seed = 1)", "benchmark trials.csv --seed 1"
    ),
    Feature(
        "own model",
        "reasoners",
        "benchmark('trials.csv', first_option, seed = 1)",
        "benchmark trials.csv --models mine.py:first_option --seed 1",
    ),
    *(
        Feature(
            f"network {name}",
            "reasoners",
            f"benchmark('trials.csv', '{name}', folds = 2, seed = 1)",
            f"benchmark trials.csv --models {name} --folds 2 --seed 1",
        )
        for name in ("mlp", "rnn", "autoencoder", "bound")
    ),
    Feature("network curves", "reasoners", "training_curves('trials.csv', 'mlp', epochs = 10, seed = 1)"),
    Feature("read and write results", "reasoners", "write_results(read_results('export'), 'out')"),
    Feature("table", "reasoners", "apa_table(read_results('export'), 'out/table.docx')"),
    Feature("figure", "reasoners", "plot(read_results('export'), path = 'out/figure.pdf')"),
    Feature(
        "report",
        "reasoners",
        "write_report(read_results('export'), 'out/report.html')",
        "benchmark trials.csv --seed 1 --out out",
    ),
    Feature("reproduce attention", None, None, "reproduce attention --seed 1 --out out"),
]

PYTHON = """
import cogeval
from mine import first_option
{names}
models = dict
seq_len = lambda count: list(range(1, count + 1))
draws = lambda path: __import__("numpy").loadtxt(path, delimiter=",")
density = lambda point: -0.5 * (point @ point)
"""
R = """
library(cogeval)
first_option <- function(trial) trial$options[[1]]
delayedAssign("learner", Model(
  list(rate = prior_beta(2, 2), beta = prior_lognormal(-1, 1)), start = 0, restart = "block",
  predict = function(state, trial, beta) softmax(beta * state, trial$offered),
  adapt = function(state, trial, rate) state + rate * trial$chosen * (trial$outcome - state)
))
models <- list
draws <- function(path) unname(as.matrix(read.csv(path, header = FALSE)))
density <- function(point) -0.5 * sum(point^2)
"""
LEARNER = """
import cogeval as ce
learner = ce.Model(
    {"rate": ce.priors.Beta(2, 2), "beta": ce.priors.LogNormal(-1, 1)}, start=0, restart="block",
    predict=lambda state, trial, beta: ce.softmax(beta * state, trial.offered),
    adapt=lambda state, trial, rate: state + rate * trial.chosen * (trial.outcome - state),
)
"""
REGRESSION = """
data { int N; vector[N] x; vector[N] y; }
parameters { real a; real b; real<lower=0> sigma; }
model { a ~ normal(0, 5); b ~ normal(0, 5); sigma ~ cauchy(0, 1); y ~ normal(a + b * x, sigma); }
"""


def amount(unit: str, size: str) -> int:
    return AMOUNTS[unit][SIZES.index(size)]


def write_input(folder: Path, size: str) -> None:
    random = np.random.default_rng(1)
    (folder / "mine.py").write_text("def first_option(trial):\n    return trial.options[0]\n")
    (folder / "learner.py").write_text(LEARNER)
    (folder / "model.stan").write_text(REGRESSION)
    x, noise = random.normal(size=(2, amount("observations", size)))
    (folder / "data.json").write_text(json.dumps({"N": len(x), "x": list(x), "y": list(1 + x + noise)}))
    np.savetxt(folder / "draws.csv", random.normal(size=(amount("draws", size), 5)), delimiter=",")
    design = ce.datasets.nosofsky1989("size")
    for name, people in {
        "one": 1,
        "sets": amount("data sets", size),
        "people": amount("people", size),
    }.items():
        model = ce.GCM(people="hierarchical" if name == "people" else "separate")
        data = ce.simulate(model, design, trials=8, participants=people, seed=1)
        data.tidy().to_csv(folder / f"{name}.csv", index=False)
    paid = random.normal(0, 8, (20, 2)).repeat(10, axis=0) + random.normal(0, 3, (200, 2))
    bandit = pd.DataFrame({"block": np.arange(200) // 10, "outcome_a": paid[:, 0], "outcome_b": paid[:, 1]})
    learner = runpy.run_path(str(folder / "learner.py"))["learner"]
    choices = ce.simulate(learner, bandit, participants=amount("learners", size), seed=1)
    choices.tidy().to_csv(folder / "choices.csv", index=False)
    trials = ce.datasets.simulated_reasoners(amount("reasoners", size))
    trials.tidy().to_csv(folder / "trials.csv", index=False)
    ce.write_results(ce.benchmark(trials, seed=1), folder / "export")
