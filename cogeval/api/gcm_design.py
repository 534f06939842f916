"""What reviewers ask of a comparison of GCMs: sensitivity to the priors, simulation and model recovery."""

from collections.abc import Mapping
from functools import partial
from numbers import Real
from typing import Any

import pandas as pd

from cogeval.core.arguments import as_choice, as_int, as_list, as_seed
from cogeval.core.errors import InputError
from cogeval.core.seeds import derive_seed
from cogeval.evidence.methods import METHODS, Settings
from cogeval.gcm import simulation
from cogeval.gcm.data import CategoryData
from cogeval.gcm.model import GCM
from cogeval.gcm.parts import split
from cogeval.gcm.reading import as_categories
from cogeval.gcm.results import Recovery, Sensitivity
from cogeval.gcm.settings import varied
from cogeval.run.parallel import run_tasks


def as_models(models: Any, least: int = 1) -> dict[str, GCM]:
    """GCMs by name, from a dict, a list or one of them."""
    listed = list(models.values()) if isinstance(models, Mapping) else as_list(models)
    if len(listed) < least or not all(isinstance(model, GCM) for model in listed):
        raise InputError(f"models must be {least} or more GCMs, such as {{'GCM': GCM(), 'rival': GCM(...)}}.")
    named = dict(
        zip(
            map(str, models) if isinstance(models, Mapping) else (m.name for m in listed), listed, strict=True
        )
    )
    if len(named) < len(listed):
        raise InputError("Two models have the same name; give them as {name: model}.")
    return named


def record(models: Mapping[str, GCM], data: CategoryData, seed: int, **settings: Any) -> dict[str, Any]:
    """A result's `run`."""
    specs = {name: model.spec() for name, model in models.items()}
    return {"seed": seed, "settings": {"models": specs, **settings}, "inputs": data.run["inputs"]}


def quickest(method: str | None, models: list[GCM], data: CategoryData) -> str:
    """The given method, or the better of the grid and the bridge."""
    if method is not None:
        return as_choice(method, "method", METHODS)
    parts = (part for model in models for sample in data.samples for part in split(model, sample.design))
    small = all(model.people != "hierarchical" for model in models) and all(part.suits_grid for part in parts)
    return "grid" if small else "bridge"


def sensitivity(
    models: Mapping[str, GCM],
    data: Any,
    setting: str,
    values: Any,
    *,
    method: str | None = None,
    seed: int | None = None,
    workers: int | None = None,
    executor: Any = None,
) -> Sensitivity:
    """The Bayes factor of each model over the first, as one setting takes each of several values.

    Parameters
    ----------
    models : dict of GCM
        Two or more; the first is the baseline.
    data : category data, path or data frame
    setting : str
        An argument of the models or of their priors, with dots between: "attention.presentations",
        "c.upper", "gamma". It changes in every model that has it, or in one that is named first: "GCM_opt.c".
    values : sequence
        Numbers, or priors.
    method : str, optional
        As in `marginal_likelihood`. By default the grid for small problems, and the bridge otherwise.
    seed : int, optional
    workers, executor : optional
        The cores to use, or a Dask client.

    Examples
    --------
    >>> import cogeval as ce
    >>> models = {"GCM": ce.GCM(), "GCM_opt": ce.GCM(attention=ce.OptimalAttention(10))}
    >>> curve = sensitivity(models, ce.datasets.nosofsky1989("size"), "attention.presentations", [1, 10, 100])
    >>> curve.tidy()["value"].tolist()
    [1.0, 10.0, 100.0]
    """
    from cogeval.api.evidence import bayes_factor

    named, data, seed, values = as_models(models, 2), as_categories(data), as_seed(seed), as_list(values)
    if not values:
        raise InputError("values must hold one or more values of the setting.")
    variants = [varied(named, setting, value) for value in values]
    # A model that the setting leaves alone is computed once.
    distinct = {
        repr((name, model.spec())): (name, model) for variant in variants for name, model in variant.items()
    }
    method = quickest(method, [model for _, model in distinct.values()], data)
    work = partial(_evidence, data, method, seed)
    found = run_tasks(work, distinct.values(), label="Sensitivity", workers=workers, executor=executor)
    evidence, frames = dict(zip(distinct, found, strict=True)), []
    numeric = all(isinstance(value, Real) for value in values)
    for value, variant in zip(values, variants, strict=True):
        baseline, *rivals = (evidence[repr((name, model.spec()))] for name, model in variant.items())
        for rival in rivals:
            frame = bayes_factor(rival, baseline).tidy()
            frame.insert(frame.columns.get_loc("log_bf"), "setting", setting)
            frame.insert(frame.columns.get_loc("log_bf"), "value", float(value) if numeric else str(value))
            frames.append(frame)
    table = pd.concat(frames, ignore_index=True)
    curves = table.groupby(
        [key for key in ("condition", "participant", "model") if key in table], sort=False, dropna=False
    )
    table = table.iloc[curves.ngroup().argsort(kind="stable")]
    return Sensitivity({"sensitivity": table}, record(named, data, seed, setting=setting, method=method))


def _evidence(data: CategoryData, method: str, seed: int, item: tuple[str, GCM]) -> Any:
    from cogeval.api.evidence import marginal_likelihood

    name, model = item
    return marginal_likelihood(
        model, data, method=method, name=name, seed=derive_seed(seed, name, model.spec())
    )


def simulate(
    model: GCM, design: Any, *, trials: Any = None, participants: int | None = None, seed: int | None = None
) -> CategoryData:
    """Draw parameters from the model's priors, and responses from those.

    Parameters
    ----------
    model : GCM
        With `people="separate"` each person has a draw of their own, and with "pooled" all share one.
    design : category data, path or data frame
        The stimuli and their training. It needs no responses.
    trials : int, sequence or dict, optional
        How often each person sees each stimulus: one number, or one for each. By default as in `design`.
    participants : int, optional
        People in each condition. By default those of `design`.
    seed : int, optional

    Returns
    -------
    CategoryData
        Labelled as simulated, with the parameters behind it in `tidy("true_parameters")`.

    Examples
    --------
    >>> import cogeval as ce
    >>> simulate(ce.GCM(), ce.datasets.nosofsky1989("size"), trials=4, participants=10, seed=1)
    simulated size: 640 responses from 10 people to 16 stimuli (7 trained); dimensions 1, 2; categories A, B
    """
    if not isinstance(model, GCM):
        raise InputError(f"model must be a GCM, not a {type(model).__name__}.")
    return simulation.simulate(
        model, simulation.Plan(as_categories(design), trials, participants), as_seed(seed)
    )


def model_recovery(
    models: Mapping[str, GCM],
    design: Any,
    *,
    trials: Any = None,
    participants: int | None = None,
    simulations: int = 100,
    method: str | None = None,
    seed: int | None = None,
    workers: int | None = None,
    executor: Any = None,
) -> Recovery:
    """Simulate a planned experiment under each model, and see how often the Bayes factor finds the true one.

    Parameters
    ----------
    models : dict of GCM
        Two or more rivals, equally probable beforehand.
    design, trials, participants
        As in `simulate`. The evidence is that of all people of a condition together.
    simulations : int
        Experiments under each model.
    method : str, optional
        As in `marginal_likelihood`. By default the grid for small problems, and the bridge otherwise.
    seed : int, optional
    workers, executor : optional
        The cores to use, or a Dask client.

    Returns
    -------
    Recovery
        The tables `recovery`, `calibration` (of the posterior model probabilities) and `simulations`.

    Examples
    --------
    >>> import cogeval as ce
    >>> rivals = {"exemplar": ce.GCM(), "prototype": ce.GCM(prototype=True)}
    >>> design = ce.datasets.nosofsky1989("criss-cross")
    >>> found = model_recovery(rivals, design, trials=20, simulations=5, seed=1)
    >>> found.tidy()["n"].tolist()
    [5, 5, 5, 5]
    """
    named, design, seed = as_models(models, 2), as_categories(design), as_seed(seed)
    plan, count = (
        simulation.Plan(design, trials, participants),
        as_int(simulations, "simulations", maximum=10**6),
    )
    sizes = [plan.schedule(sample)[1] for sample in design.samples]
    method = quickest(method, list(named.values()), design)
    tasks = [(name, i + 1, derive_seed(seed, name, i)) for i in range(count) for name in named]
    work = partial(simulation.recover_once, named, plan, method, Settings(tolerance=0.05))
    runs = pd.concat(
        run_tasks(work, tasks, label="Simulations", workers=workers, executor=executor), ignore_index=True
    )
    totals = {"participants": [len(x) for x in sizes], "total_trials": [int(x.sum()) for x in sizes]}
    run = record(named, design, seed, method=method, simulations=count, **totals)
    return Recovery(simulation.recovery_tables(runs, seed), run)
