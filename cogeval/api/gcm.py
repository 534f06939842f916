"""The GCM family's public functions: reading category data, and fitting models to it."""

from collections.abc import Iterable, Mapping
from functools import partial
from itertools import chain
from typing import Any

import pandas as pd

from cogeval.api.gcm_design import as_models, model_recovery, quickest, record, sensitivity, simulate
from cogeval.core.arguments import as_choice, as_int, as_seed
from cogeval.core.result import Result
from cogeval.gcm.data import CategoryData
from cogeval.gcm.model import GCM, OptimalAttention
from cogeval.gcm.parameters import Task, joined
from cogeval.gcm.reading import Columns, as_categories, read
from cogeval.gcm.results import Fit, MaximumLikelihood
from cogeval.run.parallel import run_tasks

__all__ = [
    "GCM",
    "OptimalAttention",
    "analyse",
    "fit",
    "model_recovery",
    "read_categories",
    "sensitivity",
    "simulate",
]

MAX_DRAWS = 400_000  # over all chains


def read_categories(
    source: Any,
    *,
    stimuli: Any = None,
    stimulus: str | None = None,
    dimensions: Any = None,
    category: str | None = None,
    counts: Any = None,
    response: str | None = None,
    condition: str | None = None,
    participant: str | None = None,
    frequency: str | None = None,
    name: str | None = None,
) -> CategoryData:
    """Read a categorization experiment, as counts or with one row a trial.

    The standard columns are `stimulus`, coordinates `dim_*`, `category` (the label in training; empty for a
    transfer item), and either counts `n_<category>` or `response`. Optional are `condition`, `participant`,
    an exemplar's relative `frequency`, and its probabilities of each label, `feedback_<category>`. A table
    without responses is a design, for `simulate` and `model_recovery`.

    Parameters
    ----------
    source : path or data frame
        A text file, a workbook or a frame.
    stimuli : path or data frame, optional
        The coordinates and training of the stimuli, if `source` only names them. Counts in it are not used.
    stimulus, category, response, condition, participant, frequency : str, optional
        The columns, where they have other names.
    dimensions : sequence of str, optional
        The columns of coordinates.
    counts : sequence of str or dict, optional
        The columns of counts, named after their categories or as {category: column}.
    name : str, optional
        The `dataset` of results; by default the file's name.

    Examples
    --------
    >>> frame = pd.DataFrame({"stimulus": [1, 2, 3], "size": [0, 1, 2], "category": ["A", None, "B"]})
    >>> read_categories(frame.assign(n_A=[9, 5, 2], n_B=[1, 5, 8]), dimensions="size")
    data: 30 responses to 3 stimuli (2 trained); dimensions size; categories A, B
    """
    if isinstance(source, CategoryData):
        source, name = source.tidy(), name or source.name
    columns = Columns(stimulus, dimensions, category, counts, response, condition, participant, frequency)
    return read(source, columns, stimuli, None if name is None else str(name))


def fit(
    models: GCM | Mapping[str, GCM],
    data: Any,
    *,
    method: str = "bayes",
    draws: int = 1000,
    chains: int = 4,
    starts: int = 10,
    seed: int | None = None,
    workers: int | None = None,
    executor: Any = None,
) -> Fit | MaximumLikelihood:
    """Fit one or more GCMs to each condition, and to each person unless the model says otherwise.

    Parameters
    ----------
    models : GCM or dict of GCM
        With maximum likelihood, every nested pair gets a likelihood-ratio test.
    data : category data, path or data frame
    method : {"bayes", "mle"}
        The posterior, with predictive checks and PSIS-LOO; or maximum likelihood, with AIC and BIC, for which
        a prior only frees its parameter and bounds it.
    draws, chains : int
        Posterior draws in each chain, and the number of chains.
    starts : int
        Starting points of the search for the maximum.
    seed : int, optional
    workers, executor : optional
        The cores to use, or a Dask client.

    Returns
    -------
    Fit or MaximumLikelihood
        With `tidy(table)` and `predict(stimuli)`; a Fit also has `loo(unit)` and `to_arviz()`.

    Examples
    --------
    >>> from cogeval import datasets, priors
    >>> model = GCM(r=2, p=2, bias=priors.Dirichlet())
    >>> fit(model, datasets.nosofsky1989("size"), method="mle", seed=1).tidy()["estimate"].round(2).tolist()
    [1.6, 0.1, 0.9, 0.5, 0.5]
    """
    named, data, seed = as_models(models), as_categories(data), as_seed(seed)
    run = partial(_run, workers=workers, executor=executor)
    given = {name: data.frames()[name] for name in ("stimuli", "responses")}
    if as_choice(method, "method", ("bayes", "mle")) == "mle":
        from cogeval.gcm.mle import likelihood_ratios, mle_tasks

        starts = as_int(starts, "starts", maximum=1000)
        tables = run(mle_tasks(model, name, data, starts, seed) for name, model in named.items())
        tables |= likelihood_ratios(named, data, tables["criteria"])
        return MaximumLikelihood(tables | given, record(named, data, seed, method=method, starts=starts))
    from cogeval.gcm.posterior import fit_tasks

    chains = as_int(chains, "chains", maximum=64)
    draws = as_int(draws, "draws", minimum=100, maximum=MAX_DRAWS // chains)
    tables = run(fit_tasks(model, name, data, draws, chains, seed) for name, model in named.items())
    found = Fit(tables | given, record(named, data, seed, method=method, draws=draws, chains=chains))
    first = {name: tables[name] for name in ("parameters", "predictions", "checks")}
    return Fit({**first, "loo": found.loo(), **found.frames()}, found.run)


def _run(tasks: Iterable[Iterable[Task]], **where: Any) -> dict[str, pd.DataFrame]:
    return joined(run_tasks(_call, list(chain.from_iterable(tasks)), label="Fits", **where))


def _call(task: Task) -> dict[str, pd.DataFrame]:
    return task()


def analyse(
    data: Any,
    *,
    r: float = 2,
    p: float = 1,
    presentations: Any = None,
    people: str = "separate",
    stimuli: Any = None,
    seed: int | None = None,
    workers: int | None = None,
    executor: Any = None,
) -> Result:
    """The usual analysis, which `cogeval gcm` runs: the GCM against its rivals, and the GCM's posterior.

    The rivals are the prototype model, equal attention, and optimal attention if `presentations` is given.
    """
    from cogeval.api.evidence import compare

    data, seed = read_categories(data, stimuli=stimuli), as_seed(seed)
    model = partial(GCM, r=r, p=p, people=people)
    models = {"GCM": model(), "prototype": model(prototype=True)}
    dimensions = len(data.samples[0].design.dimensions)
    if dimensions > 1:
        models["GCM_equal"] = model(attention="equal")
    if presentations is not None:
        models["GCM_opt"] = model(attention=OptimalAttention(presentations))
    shared: dict[str, Any] = {"seed": seed, "workers": workers, "executor": executor}
    method = quickest(None, list(models.values()), data)
    compared = compare(models, data, method=method, **shared)
    fitted = fit(models["GCM"], data, **shared)
    run = compared.run | {"title": "Generalized context model", "inputs": data.run["inputs"]}
    return type(compared)({**compared.frames(), **fitted.frames()}, run)
