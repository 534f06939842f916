"""What comparisons of models make of data that were simulated from each."""

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import pandas as pd
from scipy import special

from cogeval.core.errors import InputError
from cogeval.core.hashing import content_hash
from cogeval.core.seeds import derive_seed
from cogeval.evidence.comparison import aligned, summed_over_people
from cogeval.evidence.problem import Settings
from cogeval.models.interface import Applied, Experiment
from cogeval.run.pace import mark_cut_short, portion, run_timed, seconds_left
from cogeval.workflow.evidence import Rivals
from cogeval.workflow.recovery_result import Recovery
from cogeval.workflow.recovery_tables import recovery_tables
from cogeval.workflow.running import Run
from cogeval.workflow.simulation import Simulator

SETTINGS = Settings(tolerance=0.05)
MAX_QUEUED = 4096  # experiments under a time limit, which may end long before the number asked for
COLUMNS = [
    "true_model",
    "simulation",
    "model",
    "method",
    "log_ml",
    "error",
    "probability",
    "status",
    "reason",
]

Plans = Mapping[int | None, Mapping[str, Simulator]]
"""The rivals for each sample size, where None is the design's own."""
Task = tuple[int | None, str, int, int]
"""The sample size, true model, number and seed of an experiment."""


def model_recovery(plans: Plans, count: int, threshold: float, method: str | None, run: Run) -> Recovery:
    runs = _rounds(plans, count, method, run)
    done = int(runs["simulation"].max())
    methods = "/".join(runs["method"].unique())
    record = _record(plans, run.seed, method=methods, simulations=done, threshold=threshold)
    if done < count:
        record["notes"] = [
            f"The time limit was reached after {done} of {count} simulations of each model and sample size."
            f" The same seed with simulations={done} repeats this result."
        ]
    tables = recovery_tables(runs, threshold, list(record["settings"].get("parameters", ())), run.seed)
    if len(plans) == 1:
        tables |= {name: x.drop(columns="participants") for name, x in tables.items() if name != "power"}
    return Recovery(tables, record)


def _rounds(plans: Plans, count: int, method: str | None, run: Run) -> pd.DataFrame:
    """The whole rounds that there is time for. A round is one experiment under each model at each size."""
    cells = [(size, name) for size, rivals in plans.items() for name in rivals]
    step = count if math.isinf(seconds_left()) else math.ceil(MAX_QUEUED / len(cells))
    frames: list[Any] = []
    for start in range(0, count, step):
        # No seed depends on the size, so a size has the same results alone and among others.
        tasks = [
            (size, name, i + 1, derive_seed(run.seed, name, i))
            for i in range(start, min(count, start + step))
            for size, name in cells
        ]
        found = run.tasks(partial(_in_time, partial(_once, plans, method, {})), tasks, "Simulations")
        done = next((k - k % len(cells) for k, x in enumerate(found) if x is None), len(tasks))
        frames += found[:done]
        if done < len(tasks):
            break
    return pd.concat(frames, ignore_index=True)


def _in_time(once: Callable[[Task], pd.DataFrame], task: Task) -> pd.DataFrame | None:
    """An experiment runs to its end or not at all, as rough marginal likelihoods would distort the power."""
    with portion() as own:  # its parent is the task's share, which is 0 once the whole limit has passed
        if own.parent is not None and own.parent.seconds == 0 and task[2] > 1:
            mark_cut_short()
            return None
    return run_timed(once, math.inf, task).value


def _record(plans: Plans, seed: int, **settings: Any) -> dict[str, Any]:
    """With every rival's model and true values, and the sizes of every plan."""
    records = [{name: x.record(seed, **settings) for name, x in rivals.items()} for rivals in plans.values()]
    first, rivals = next(iter(records[0])), {name: x["settings"] for name, x in records[0].items()}
    settings = {key: x for key, x in rivals[first].items() if key != "parameters"}
    settings["models"] = {name: own["models"][name] for name, own in rivals.items()}
    if stated := {name: own["parameters"] for name, own in rivals.items() if "parameters" in own}:
        settings["parameters"] = stated
    if len(plans) > 1:
        for key in ("participants", "total_trials"):
            settings[key] = [each[first]["settings"][key] for each in records]
    return records[0][first] | {"settings": settings}


def _once(plans: Plans, method: str | None, known: dict[str, pd.DataFrame], task: Task) -> pd.DataFrame:
    """Every model's marginal likelihood of one simulated experiment, over all its people."""
    size, truth, number, seed = task
    rivals = plans[size]
    responses = rivals[truth].tables(seed)["responses"]
    if method != "grid":
        frame = _evidence(rivals, responses, method, seed, check=number == 1)
    else:
        # Extreme parameters give the same responses again and again, and those are the hardest to integrate.
        # The seed comes from the responses, so it does not matter which process has met them before.
        if (key := content_hash(size, responses)) not in known:
            known[key] = _evidence(rivals, responses, method, derive_seed(0, key), check=number == 1)
        frame = known[key]
    experiment = next(iter(rivals.values())).experiment
    frame = frame.assign(
        dataset=experiment.name,
        participants=[size or _people(experiment, x) for x in frame.get("condition", [None] * len(frame))],
        true_model=truth,
        simulation=number,
    )
    keys = [key for key in ("dataset", "condition", "participants") if key in frame]
    frame["probability"] = frame.groupby(keys)["log_ml"].transform(special.softmax)
    return frame[[*keys, *COLUMNS]]


def _evidence(
    rivals: Mapping[str, Simulator], responses: pd.DataFrame, method: str | None, seed: int, *, check: bool
) -> pd.DataFrame:
    data = {name: (rival.model, rival.experiment.data(responses)) for name, rival in rivals.items()}
    run = Run(seed, 1)
    everyone = Rivals(run.apply(data, SETTINGS.tolerance), SETTINGS, run)
    if check:
        _check_designs(rivals, everyone.applied)
        everyone.check()
    return summed_over_people(aligned(everyone.evidence(method)))


def _check_designs(rivals: Mapping[str, Simulator], applied: Sequence[Applied]) -> None:
    """Simulated responses may carry the true model's design, which would replace a rival's own unnoticed."""
    for first, second in itertools.combinations(applied, 2):
        one, other = (set(rivals[x.name].experiment.inputs.values()) for x in (first, second))
        if one != other and first.inputs == second.inputs:
            raise InputError(
                f"{first.name} and {second.name} have different designs, but both would be evaluated on that"
                " of the true model. Give all rivals one design."
            )


def _people(experiment: Experiment, condition: str | None) -> int:
    """How many the design has in a condition, or in all."""
    groups = [x for x in experiment.groups if x.labels.get("condition") == condition] or experiment.groups
    return len({person for group in groups for person in group.people})
