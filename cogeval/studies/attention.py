"""The attention study of Vanpaemel and Lee (2012): the GCM with and without an optimal prior."""

from collections.abc import Iterable
from typing import Any

import pandas as pd

import cogeval as ce
from cogeval.core.arguments import as_seed
from cogeval.core.paths import shipped
from cogeval.core.result import Result
from cogeval.core.seeds import derive_seed
from cogeval.run.parallel import run_tasks

TOLERANCE = 0.001
MAX_DRAWS = 400_000
PRESENTATIONS = (1, 2, 5, 10, 16, 25, 40, 64, 100, 140, 200)
NOTES = (
    "Reproduces Vanpaemel and Lee (2012) on the data of Nosofsky (1989). The paper does not state r, p or the"
    " number of presentations k; r = p = 2 are Nosofsky's values for these stimuli.",
    "k = 64 is a fitted value, chosen because it brings all four log Bayes factors within 0.2 of the printed"
    " ones. Their directions agree with the paper's for k from 5 to 200, but their sizes depend on k.",
    "The ideal learner's c = 3 is read as the c of exp(-c d^2). If it is read as the inverse distance scale"
    " (c = 9), no k that was tried matches all four Bayes factors.",
    "The GCM's marginal likelihoods match the printed ones for criss-cross and size. For angle and diagonal,"
    " both models are about 6 and 3.5 log units above them. No cause was found, and nothing was tuned to this"
    " offset, which cancels in the Bayes factors.",
)


def models() -> dict[str, Any]:
    """The study's two models, which differ only in the prior on attention."""
    vague = ce.priors.Gamma(0.001, 0.001)
    optimal = ce.OptimalAttention(presentations=64, c=3)
    return {"GCM": ce.GCM(r=2, p=2, c=vague), "GCM_opt": ce.GCM(r=2, p=2, c=vague, attention=optimal)}


def run(seed: int | None = None, workers: int | None = None, executor: Any = None) -> Result:
    """Table 1 beside ours, the categories (Figure 1), the optimal priors (Figure 2), and the curve over k."""
    seed = as_seed(seed)
    printed = pd.read_csv(shipped("data") / "attention_printed.csv", index_col="condition")
    tasks = [(name, derive_seed(seed, name)) for name in printed.index]
    found = run_tasks(_condition, tasks, label="Conditions", workers=workers, executor=executor)
    tables = {name: _stacked(result.tidy(name) for result in found) for name in found[0].tables}
    record = found[0].run | {"seed": seed, "title": "Attention study", "notes": NOTES}
    record["inputs"] = {name: digest for result in found for name, digest in result.run["inputs"].items()}
    return Result({"published": _beside(printed, tables), **tables}, record)


def _condition(task: tuple[str, int]) -> Result:
    name, seed = task
    data, rivals = ce.datasets.nosofsky1989(name), models()
    bridge = ce.compare(rivals, data, tolerance=TOLERANCE, max_draws=MAX_DRAWS, seed=seed)
    grid = ce.compare(rivals, data, method="grid", seed=seed)
    tables = {
        table: _stacked([bridge.tidy(table), grid.tidy(table)]) for table in ("bayes_factors", "evidence")
    }
    tables["stimuli"] = data.tidy("stimuli").rename(columns={"dim_1": "dim_angle", "dim_2": "dim_size"})
    tables["densities"] = (
        rivals["GCM_opt"].prior(data).query("parameter == 'w_1'").assign(parameter="w_angle")
    )
    tables["sensitivity"] = ce.sensitivity(
        rivals, data, "attention.presentations", PRESENTATIONS, seed=seed
    ).tidy()
    return Result(tables, bridge.run)


def _stacked(frames: Iterable[pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(frames, ignore_index=True)


def _beside(printed: pd.DataFrame, tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """The bridge's values beside the printed ones."""
    rows = []
    for dataset, paper in printed.iterrows():
        for table, quantity in (("evidence", "log_ml"), ("bayes_factors", "log_bf")):
            ours = tables[table]
            for row in ours[(ours["dataset"] == dataset) & (ours["method"] == "bridge")].to_dict("records"):
                value = paper[row["model"] if quantity == "log_ml" else quantity]
                rows.append(
                    {
                        "dataset": dataset,
                        "quantity": quantity,
                        "model": row["model"],
                        "baseline": row.get("baseline"),
                    }
                    | {"printed": value, "estimate": row[quantity], "error": row["error"]}
                    | {"difference": row[quantity] - value, "status": row["status"], "reason": row["reason"]}
                )
    return pd.DataFrame(rows)
