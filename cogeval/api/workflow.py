"""Fitting, sensitivity to the priors, simulation and recovery, for any kind of model."""

from collections.abc import Mapping
from typing import Any

from cogeval.api.evidence import as_method
from cogeval.api.output import result_class
from cogeval.api.rivals import listed, with_data
from cogeval.core.arguments import as_choice, as_int, as_list, as_seed
from cogeval.core.errors import InputError
from cogeval.core.result import Result
from cogeval.models.interface import Schedule
from cogeval.workflow.evidence import quickest
from cogeval.workflow.results import Fits, Recovery, Sensitivity
from cogeval.workflow.running import Models, Run
from cogeval.workflow.simulation import Simulator

MAX_DRAWS = 400_000  # over all chains


def fit(
    models: Any,
    data: Any,
    *,
    method: str = "bayes",
    draws: int = 1000,
    chains: int = 4,
    starts: int = 10,
    seed: int | None = None,
    workers: int | None = None,
    executor: Any = None,
) -> Result:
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
    >>> model, data = ce.GCM(r=2, p=2, bias=ce.priors.Dirichlet()), ce.datasets.nosofsky1989("size")
    >>> ce.fit(model, data, method="mle", seed=1).tidy()["estimate"].round(2).tolist()
    [1.6, 0.1, 0.9, 0.5, 0.5]
    """
    is_bayes, run = (
        as_choice(method, "method", ("bayes", "mle")) == "bayes",
        Run(as_seed(seed), workers, executor),
    )
    rivals = with_data(listed(models), data)
    if is_bayes:
        from cogeval.workflow.posterior import posterior_tables

        chains = as_int(chains, "chains", maximum=64)
        settings = {
            "draws": as_int(draws, "draws", minimum=100, maximum=MAX_DRAWS // chains),
            "chains": chains,
        }
        tables = posterior_tables(applied := run.apply(rivals), settings["draws"], chains, run)
    else:
        from cogeval.workflow.mle import check_people, mle_tables

        settings = {"starts": as_int(starts, "starts", maximum=1000)}
        check_people(model for model, _ in rivals.values())
        tables = mle_tables(applied := run.apply(rivals), settings["starts"], run)
    if all(one.tables and one.inputs == applied[0].inputs for one in applied):
        tables |= applied[0].tables
    record = run.record(applied, ["bridge"] * is_bayes, method=method, **settings)
    return result_class("fit" if is_bayes else "mle", tables)(tables, record)


def sensitivity(
    models: Any,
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
    from cogeval.workflow import sensitivity

    if not (values := as_list(values)):
        raise InputError("values must hold one or more values of the setting.")
    rivals, run = with_data(listed(models), data, least=2), Run(as_seed(seed), workers, executor)
    return sensitivity.sensitivity(rivals, setting, values, as_method(method), run)


def simulate(
    model: Any, design: Any, *, trials: Any = None, participants: int | None = None, seed: int | None = None
) -> Result:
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
    (simulator,) = _simulators(
        with_data([(None, model)], design), Schedule(trials, participants), None
    ).values()
    return simulator.result(as_seed(seed))


def model_recovery(
    models: Any,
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
    from cogeval.workflow import recovery

    rivals, count = (
        with_data(listed(models), design, least=2),
        as_int(simulations, "simulations", maximum=10**6),
    )
    simulators = _simulators(rivals, Schedule(trials, participants), None)
    method = quickest(as_method(method), rivals.values())
    return recovery.model_recovery(simulators, count, method, Run(as_seed(seed), workers, executor))


def _simulators(models: Models, schedule: Schedule, parameters: Any) -> dict[str, Simulator]:
    if not isinstance(parameters, Mapping | Fits | None):
        raise InputError("parameters must be numbers by name, or a result of `fit`.")
    return {
        name: Simulator(
            model, name, model.experiment(design, schedule), {} if parameters is None else parameters
        )
        for name, (model, design) in models.items()
    }
