"""The cost of a hierarchy's marginal likelihood, as squared error x CPU seconds, beside rstan's.

    python -m benchmarks.groups.peers [--rscript Rscript] [--only NAME] [--seeds 10] [--peer-seeds N]

The peer is rstan with bridgesampling, in the R of benchmarks/evidence.py. Both sides run at their defaults on
one core, and compile beforehand. COGEVAL_DATA must name the folder that holds learning/ and categories/.
"""

import argparse
import hashlib
import json
import math
import os
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import psutil
from scipy import special, stats

import cogeval as ce
from benchmarks.groups.known import LEARNER, learner_model
from benchmarks.groups.quadrature import Varying, log, two
from benchmarks.models import real_trials
from cogeval.core.paths import cache_dir
from cogeval.run.progress import say

PEER, PROGRAMS = Path(__file__).with_suffix(".R"), Path(__file__).with_name("stan")
CHAINS, ITERATIONS = 4, 2000  # rstan's defaults
FEW, REPETITIONS = 5, 10  # with fewer runs than FEW, the peer's error is from repetitions of the bridge
FINER, MAX_DRAWS = 3, 1_000_000  # a reference run aims at an error so many times below the default run's


@dataclass(frozen=True)
class Contest:
    model: Callable[[], Any]
    data: Any
    program: str
    stan_data: dict[str, Any]
    start: dict[str, Any]
    """Plausible values, around which the peer's chains start."""
    coordinates: list[float]
    """Those of the rows of `raw`, on the scale on which people vary."""
    centred: list[int]
    """The rows of `raw` that the peer samples centred."""
    reference: float | None = None
    peer_seeds: int = 10
    quadrature: Callable[[], float] | None = None
    """A check of the reference that owes nothing to either side."""


def layout(trials: pd.DataFrame) -> dict[str, Any]:
    """Where people and blocks start."""
    starts = trials[["participant", "block"]].diff().ne(0)
    first = np.r_[np.flatnonzero(starts["participant"]), len(trials)] + 1
    return {"P": len(first) - 1, "N": len(trials), "first": first, "fresh": np.r_[starts.any(axis=1), 1]}


def learner() -> Contest:
    trials = real_trials("bandit.csv")
    data = layout(trials) | {"choice": trials["response"], "outcome": trials["outcome"]}
    start = {"rate": 0.5, "beta": 0.4, "spread": [0.5, 0.5]}
    return Contest(learner_model, trials, "learner_group", data, start, [0, math.log(0.4)], [0, 0], LEARNER)


def gcm_quadrature(data: dict[str, Any]) -> float:
    c = Varying("c", stats.lognorm(1, scale=data["median_c"]), reach=5)
    w = Varying("w", stats.uniform())
    distance = np.c_[w.values(1), 1 - w.values(1)] @ data["gap"]
    a, b = (np.exp(-c.values(1)[:, None, None] * distance) @ x for x in data["exemplars"])
    yes, trials = (np.reshape(data[key].to_numpy(), (data["S"], -1)) for key in ("chose_a", "trials"))
    table = log(a / (a + b)) @ yes + log(b / (a + b)) @ (trials - yes)
    return two(np.moveaxis(table, -1, 0), c, w, 1).log_ml + np.log(special.comb(trials, yes)).sum()


def gcm() -> Contest:
    path = Path(os.environ["COGEVAL_DATA"]) / "categories" / "kruschke1993.csv"
    rows = pd.read_csv(path).sort_values(["stimulus", "participant"])
    stimuli = rows.drop_duplicates("stimulus")
    places = stimuli[["dim_1", "dim_2"]].to_numpy()
    gaps, which = np.unique(
        np.abs(places[:, None] - places).reshape(-1, 2).round(9), axis=0, return_inverse=True
    )
    apart = np.equal.outer(np.arange(len(gaps)), which.reshape(len(places), -1))
    data = {
        "P": rows["participant"].nunique(),
        "S": len(places),
        "U": len(gaps),
        "gap": gaps.T,
        "exemplars": [apart[..., stimuli["category"] == label].sum(axis=-1) for label in "AB"],
        "chose_a": rows["n_A"],
        "trials": rows["n_A"] + rows["n_B"],
        "median_c": 2 / math.sqrt(places.var(axis=0).mean()),
    }
    start = {"c": 1, "w": 0.5, "spread": [0.5, 0.5]}
    return Contest(
        lambda: ce.GCM(r=1, people="hierarchical"),
        ce.read_categories(path),
        "gcm_group",
        data,
        start,
        coordinates=[0, 0],
        centred=[0, 0],
        quadrature=lambda: gcm_quadrature(data),
    )


def diffusion() -> Contest:
    trials, labels = real_trials("pairs.csv"), "BFKT"
    chosen = np.array([labels.index(x) for x in trials["response"]])
    other = np.array([sum(map(labels.index, task)) for task in trials["task"]]) - chosen
    paid, rows = (trials[[f"outcome_{x}" for x in labels]].to_numpy() - 45) / 10, np.arange(len(trials))
    columns = pd.DataFrame(
        {"chosen": chosen + 1, "other": other + 1, "paid": paid[rows, chosen], "forgone": paid[rows, other]}
    ).assign(rt=trials["rt"])
    people = {
        str(person): {"N": len(own), **own.to_dict("list")}
        for person, own in columns.assign(block=trials["block"]).groupby(trials["participant"])
    }
    start = {"rate": 0.1, "scaling": 1, "boundary": 2, "modulation": -0.05, "delay": 0.6}
    start |= {"spread": [0.5, 0.5, 0.2, 0.1, 0.2], "delays": 0.8 * trials.groupby("participant")["rt"].min()}
    return Contest(
        lambda: ce.StanModel(PROGRAMS / "diffusion.stan", people="hierarchical"),
        people,
        "diffusion_group",
        layout(trials) | columns.to_dict("list"),
        start,
        coordinates=[special.logit(0.1), 0, math.log(2), -0.05],
        centred=[0, 1, 1, 1],  # the data pin down all but the rate
        peer_seeds=1,
    )


CONTESTS = {"learner": learner, "gcm": gcm, "diffusion": diffusion}


def initial_values(contest: Contest, rng: np.random.Generator) -> dict[str, Any]:
    values = {name: np.multiply(x, rng.uniform(0.9, 1.1, np.shape(x))) for name, x in contest.start.items()}
    z = rng.normal(0, 0.3, (len(contest.centred), contest.stan_data["P"]))
    people = np.c_[contest.coordinates] + values["spread"][: len(z), None] * z
    return values | {"raw": np.where(np.c_[contest.centred], people, z)}


def peer_run(
    contest: Contest, rscript: str, seed: int, repetitions: int = 0, iterations: int = ITERATIONS
) -> dict[str, Any]:
    program, rng = PROGRAMS / f"{contest.program}.stan", np.random.default_rng(seed)
    digest = hashlib.sha256(program.read_bytes() + (PROGRAMS / "people.stan").read_bytes()).hexdigest()
    compiled = cache_dir() / "rstan" / f"{digest[:16]}.rds"
    compiled.parent.mkdir(parents=True, exist_ok=True)
    given = {
        "data": contest.stan_data | {"centred": contest.centred},
        "inits": [initial_values(contest, rng) for _ in range(CHAINS)],
        "seed": seed,
        "iterations": iterations,
        "repetitions": repetitions,
    }
    with tempfile.TemporaryDirectory() as folder:
        source, out = Path(folder, "input.json"), Path(folder, "out.json")
        source.write_text(json.dumps(given, default=lambda x: x.tolist()))
        arguments = map(str, [PEER, program, compiled, source, out])
        subprocess.run([rscript, *arguments], check=True, stdout=subprocess.DEVNULL)
        found = json.loads(out.read_text())
    say(f"rstan, seed {seed}: {found}")
    return found


def peer_error(runs: pd.DataFrame, reference: float, reference_error: float) -> float:
    """The RMS miss, less the reference's own error. For a few runs, a lower bound.

    Repetitions keep the posterior draws, so their variance leaves out both the draws' part and any bias.
    The bound is the lower end of its one-sided 95% interval.
    """
    if len(runs) >= FEW:
        return math.sqrt(max(((runs["log_ml"] - reference) ** 2).mean() - reference_error**2, 0))
    squares = sum(len(x) * np.var(x) for x in runs["repeated"])
    return math.sqrt(squares / stats.chi2.ppf(0.95, sum(len(x) - 1 for x in runs["repeated"])))


def cpu_seconds() -> float:
    """With those of child processes, whether they have ended or not."""
    own = psutil.Process()
    children = sum(sum(child.cpu_times()[:4]) for child in own.children(recursive=True))
    return time.process_time() + sum(own.cpu_times()[2:4]) + children


def our_run(model: Any, data: Any, seed: int, **settings: Any) -> dict[str, Any]:
    start = cpu_seconds()
    (row,) = ce.marginal_likelihood(model, data, seed=seed, workers=1, **settings).tidy().to_dict("records")
    found = {key: row[key] for key in ("log_ml", "error", "method", "status")}
    found["seconds"] = cpu_seconds() - start
    say(f"cogeval, seed {seed}: {found}")
    return found


def measure(contest: Contest, options: argparse.Namespace) -> dict[str, str]:
    model = contest.model()
    our_run(model, contest.data, 0, tolerance=0.5)  # compiling and imports
    ours = pd.DataFrame(our_run(model, contest.data, k + 1) for k in range(options.seeds))
    if contest.reference is None:
        tolerance = ours["error"].median() / FINER
        long = our_run(model, contest.data, options.seeds + 1, tolerance=tolerance, max_draws=MAX_DRAWS)
        reference, reference_error, status = long["log_ml"], long["error"], long["status"]
    else:
        reference, reference_error, status = contest.reference, 0, "known"
    count = options.peer_seeds or contest.peer_seeds
    repetitions = REPETITIONS * (count < FEW)
    peer = pd.DataFrame(
        peer_run(contest, options.rscript, k + 1, repetitions, options.peer_iterations) for k in range(count)
    )
    our_error = math.sqrt(((ours["log_ml"] - reference) ** 2).mean() + reference_error**2)
    their_error = peer_error(peer, reference, reference_error)
    our_time, their_time = ours["seconds"].mean(), (peer["sampling"] + peer["bridge"]).mean()
    gap, bound = peer["log_ml"].mean() - reference, "at least " * (count < FEW)
    gap_error = math.hypot(their_error / math.sqrt(count) if bound else peer["log_ml"].sem(), reference_error)
    return {
        "reference": f"{reference:.4f} (error {reference_error:.2g}, {status})",
        **({"by quadrature": f"{contest.quadrature():.4f}"} if contest.quadrature else {}),
        "the peer's mean less the reference": f"{gap:.4f} (error {bound}{gap_error:.2g})",
        "cogeval: runs ok": f"{(ours['status'] == 'ok').sum()} of {len(ours)}",
        "cogeval: stated error": f"{ours['error'].median():.2g}",
        "cogeval: error": f"{our_error:.2g}",
        "cogeval: CPU seconds": f"{our_time:.2f}",
        "peer: runs": f"{count} of {options.peer_iterations} iterations, centred {contest.centred}",
        "peer: largest R-hat, divergences": f"{peer['rhat'].max():.3f}, {peer['divergences'].sum()}",
        "peer: error": f"{bound}{their_error:.2g}",
        "peer: CPU seconds": f"{their_time:.1f}",
        "peer's cost over ours": f"{bound}{their_error**2 * their_time / (our_error**2 * our_time):,.0f}",
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rscript", default="Rscript")
    parser.add_argument("--only", nargs="+", choices=CONTESTS, default=list(CONTESTS))
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--peer-seeds", type=int, help="by default 10, and 1 for the diffusion")
    parser.add_argument("--peer-iterations", type=int, default=ITERATIONS, help="fewer for a trial run")
    parser.add_argument("--centred", action="store_true", help="the peer's centred form, throughout")
    options = parser.parse_args()
    for name in options.only:
        contest = CONTESTS[name]()
        if options.centred:
            contest = replace(contest, centred=[1] * len(contest.centred))
        found = pd.Series(measure(contest, options), name=name)
        print(found.to_markdown(disable_numparse=True), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
