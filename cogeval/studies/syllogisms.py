"""The syllogism study of Riesterer, Brand and Ragni (2019): theories against the bound that networks set."""

from typing import Any

import pandas as pd

import cogeval as ce
from cogeval.core.paths import shipped
from cogeval.core.result import Result

NOTES = (
    "Reproduces Riesterer, Brand and Ragni (2019). The seven theories share one printed range.",
    "A theory that allows several conclusions, and a tie, get their expected score instead of a random draw.",
    "The paper states no training settings, so the networks' figures are close to its own but not the same.",
)


def run(seed: int | None = None, workers: int | None = None, executor: Any = None) -> Result:
    """The benchmark (Figure 1) beside the paper's figures, and the training curves (Figure 2)."""
    trials = ce.datasets.ragni2016()
    printed = pd.read_csv(shipped("data") / "syllogism_printed.csv")
    scored = ce.benchmark(trials, list(printed["model"]), seed=seed, workers=workers, executor=executor)
    record = scored.run
    curves = ce.training_curves(trials, seed=record["seed"], workers=workers, executor=executor)
    columns = ["model", "kind", "paper", "accuracy", "error", "conf_low", "conf_high", "status", "reason"]
    published = printed.merge(scored.tidy())[columns]
    record["settings"]["curves"] = curves.run["settings"]
    record["title"] = "Syllogism study"
    record["notes"] = [*NOTES, *record["notes"], *curves.run.get("notes", ())]
    return type(scored)({**scored.frames(), "published_accuracy": published, **curves.frames()}, record)
