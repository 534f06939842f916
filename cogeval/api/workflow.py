"""Fitting, sensitivity to the priors, simulation and recovery, for any kind of model."""

from functools import partial
from typing import Any

from cogeval.api.evidence import _seconds, as_method
from cogeval.api.output import result_class
from cogeval.api.rivals import listed, with_data
from cogeval.core.arguments import as_choice, as_int, as_list, as_number, as_seed
from cogeval.core.errors import InputError
from cogeval.core.result import Result
from cogeval.models.interface import Schedule
from cogeval.workflow.evidence import quickest
from cogeval.workflow.recovery_result import Recovery
from cogeval.workflow.results import ParameterRecovery, Sensitivity
from cogeval.workflow.running import Run
from cogeval.workflow.simulation import simulators
from cogeval.workflow.time_limit import within

MAX_DRAWS = 400_000  # over all chains


def fit(
    models: Any,
    data: Any,
    *,
    method: str = "bayes",
    draws: int = 1000,
    chains: int = 4,
    starts: int = 10,
    improper: Any = None,
    prior_data: Any = None,
    seed: int | None = None,
    workers: int | None = None,
    executor: Any = None,
    **sampler: Any,
) -> Result:
    """Fit one or more models to each condition, and to each person unless the model says otherwise.

    Parameters
    ----------
    models : model, or dict of models
        Each a `Model`, `GCM`, `StanModel` or Stan program. With maximum likelihood, every nested pair gets a
        likelihood-ratio test.
    data
        As in `marginal_likelihood`.
    method : {"bayes", "mle"}
        The posterior, with predictive checks and PSIS-LOO; or maximum likelihood, with profile intervals,
        AIC and BIC, for which a prior only frees its parameter and bounds it.
    draws, chains : int
        Posterior draws in each chain, and the number of chains.
    starts : int
        Starting points of the search for the maximum.
    improper, prior_data : optional
        For a plain Stan program, as in `StanModel`.
    seed : int, optional
    workers, executor : optional
        The cores to use, or a Dask client.
    **sampler
        For a Stan program's NUTS, by cmdstanpy's names: `adapt_delta`, `max_treedepth`, `iter_warmup`,
        `step_size`, `metric` and `inits`.

    Returns
    -------
    Fit or MaximumLikelihood
        With `tidy(table)`; a Fit also has `loo()` and `to_arviz()`, and a GCM's has `predict(stimuli)`.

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
    if sampler and not is_bayes:
        raise InputError(
            f"`{next(iter(sampler))}` is no argument of maximum likelihood, which has no sampler."
        )
    rivals = with_data(listed(models), data, improper=improper, prior_data=prior_data)
    rivals = {name: (model.tuned(sampler), own) for name, (model, own) in rivals.items()}
    if is_bayes:
        from cogeval.workflow.posterior import posterior_tables

        chains = as_int(chains, "chains", maximum=64)
        settings: dict[str, Any] = {
            "draws": as_int(draws, "draws", minimum=100, maximum=MAX_DRAWS // chains),
            "chains": chains,
        }
        tables = posterior_tables(applied := run.apply(rivals), settings["draws"], chains, run)
    else:
        from cogeval.workflow.mle import check_people, mle_tables

        settings = {"starts": as_int(starts, "starts", maximum=1000), "intervals": "profile"}
        check_people(model for model, _ in rivals.values())
        tables = mle_tables(applied := run.apply(rivals), settings["starts"], run)
    if all(one.tables and one.inputs == applied[0].inputs for one in applied):
        tables |= applied[0].tables
    record = run.record(applied, ["bridge"] * is_bayes, method=method, **settings)
    if "notes" in tables:
        record["notes"] += tables.pop("notes")["note"].unique().tolist()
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
    time_limit: float | None = None,
) -> Sensitivity:
    """The Bayes factor of each model over the first, as one setting takes each of several values.

    Parameters
    ----------
    models : dict of models
        Two or more; the first is the baseline.
    data
        As in `marginal_likelihood`.
    setting : str
        An argument of the models or of their priors, with dots between: "rate", "beta.sigma",
        "attention.presentations"; or a number in a Stan program's data. It changes in every model that has
        it, or in one that is named first: "Learner.rate".
    values : sequence
        Numbers, or priors.
    method : str, optional
        As in `marginal_likelihood`. By default the grid for small GCMs, and otherwise each model's own.
    seed : int, optional
    workers, executor : optional
        The cores to use, or a Dask client.
    time_limit : float, optional
        As in `marginal_likelihood`.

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
    compute = partial(sensitivity.sensitivity, rivals, setting, values, as_method(method), run)
    return within(_seconds(time_limit), compute, "sensitivity")


def simulate(
    model: Any,
    design: Any,
    *,
    trials: Any = None,
    participants: int | None = None,
    parameters: Any = None,
    environment: Any = None,
    seed: int | None = None,
) -> Result:
    """Draw parameters from the model's priors, and responses from those.

    Parameters
    ----------
    model : Model, GCM, StanModel or Stan program
        With `people="separate"` each person has a draw of their own, and with "pooled" all share one.
    design
        Data as the model takes them, whose responses are absent or ignored.
    trials : int, sequence or dict, optional
        For a GCM, how often each person sees each stimulus: one number, or one for each.
    participants : int, optional
        People in each condition. By default those of `design`.
    parameters : dict or result of `fit`, optional
        True values by name, each one number, or one for each person in order or by id; the others come from
        their priors. Or a fit to draw them all from. In a hierarchy they are the group's.
    environment : function, optional
        For a `Model`: of `trial` (with `trial.chosen`) and `rng`, giving the outcome, or a dict of outcome
        columns. Without it, outcomes come from the design's columns `outcome_<option>`.
    seed : int, optional

    Returns
    -------
    Result
        Data for any function, labelled as simulated, with the values behind them in
        `tidy("true_parameters")`.

    Examples
    --------
    >>> ce.simulate(ce.GCM(), ce.datasets.nosofsky1989("size"), trials=4, participants=10, seed=1)
    simulated size: 640 responses from 10 people to 16 stimuli (7 trained); dimensions 1, 2; categories A, B
    """
    schedule = Schedule(trials, participants, environment)
    (simulator,) = simulators(with_data([(None, model)], design), schedule, parameters).values()
    return simulator.result(as_seed(seed))


def parameter_recovery(
    model: Any,
    design: Any,
    *,
    trials: Any = None,
    participants: int | None = None,
    parameters: Any = None,
    environment: Any = None,
    simulations: int | None = None,
    method: str = "bayes",
    seed: int | None = None,
    workers: int | None = None,
    executor: Any = None,
) -> ParameterRecovery:
    """Simulate a planned experiment, fit the model to it, and set the estimates against the true values.

    Parameters
    ----------
    model, design, trials, participants, parameters, environment
        As in `simulate`. `{name: model}` gives the model a name.
    simulations : int, optional
        Experiments. By default as many as give 100 fits: each person is one if people are separate.
    method : {"bayes", "mle"}
        As in `fit`.
    seed : int, optional
    workers, executor : optional
        The cores to use, or a Dask client.

    Returns
    -------
    ParameterRecovery
        For each parameter the `correlation` of estimates with true values, their `bias` and `rmse`, and the
        `coverage` of the 95% intervals, each with its error. `tidy("recovered")` has every estimate, and the
        `rank` of the true value among the posterior draws, which is uniform if values come from the prior.

    References
    ----------
    Wilson, R. C., & Collins, A. G. E. (2019). Ten simple rules for the computational modeling of behavioral
    data. eLife, 8, e49547.

    Examples
    --------
    >>> model = ce.Model({"bias": ce.priors.Beta(2, 2)}, lambda bias: {"yes": bias, "no": 1 - bias})
    >>> design = pd.DataFrame({"options": ["yes|no"], "count": 200})
    >>> found = ce.parameter_recovery(model, design, participants=20, simulations=1, seed=1)
    >>> bool(found.tidy()["correlation"][0] > 0.9)
    True
    """
    from cogeval.workflow import mle, parameter_recovery

    models = with_data(listed(model), design)
    if len(models) > 1:
        raise InputError("parameter_recovery takes one model at a time.")
    if as_choice(method, "method", ("bayes", "mle")) == "mle":
        mle.check_people(model for model, _ in models.values())
    count = None if simulations is None else as_int(simulations, "simulations", maximum=10**6)
    (simulator,) = simulators(models, Schedule(trials, participants, environment), parameters).values()
    run = Run(as_seed(seed), workers, executor)
    return parameter_recovery.parameter_recovery(simulator, count, method, run)


def model_recovery(
    models: Any,
    design: Any,
    *,
    trials: Any = None,
    participants: Any = None,
    parameters: Any = None,
    environment: Any = None,
    simulations: int = 100,
    threshold: float = 10,
    method: str | None = None,
    seed: int | None = None,
    workers: int | None = None,
    executor: Any = None,
    time_limit: float | None = None,
) -> Recovery:
    """Simulate a planned experiment under each model, and see how often the Bayes factor finds the true one.

    Parameters
    ----------
    models : dict of models
        Two or more rivals, equally probable beforehand.
    design, trials, environment
        As in `simulate`. The evidence is that of all people of a condition together.
    participants : int or sequence of int, optional
        People in each condition: one sample size, or several to compare. By default those of `design`.
    parameters : optional
        As in `simulate`, for each model in which those are free; or a dict of such by model.
    simulations : int
        Experiments under each model, at each sample size.
    threshold : float
        The Bayes factor, above 1, from which the table `power` counts evidence as compelling or misleading.
    method : str, optional
        As in `marginal_likelihood`. By default the grid for small GCMs, and otherwise each model's own.
    seed : int, optional
    workers, executor : optional
        The cores to use, or a Dask client.
    time_limit : float, optional
        Seconds after which no further simulation starts. The result has those that are finished: equally many
        for each model and sample size, and one at least.

    Returns
    -------
    Recovery
        The tables `recovery`, `power`, `calibration` (of the posterior model probabilities) and
        `simulations`. In `power`, `compelling` is the share of experiments whose Bayes factor reaches the
        threshold for the true model over every rival, and `misleading` for a rival over the true model.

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

    rivals = with_data(listed(models), design, least=2)
    count = as_int(simulations, "simulations", maximum=10**6)
    threshold = as_number(threshold, "threshold", above=1)
    sizes: list[Any] = sorted({as_int(size, "participants") for size in as_list(participants)})
    if participants is not None and not sizes:
        raise InputError("participants must hold one or more sample sizes.")
    plans = {n: simulators(rivals, Schedule(trials, n, environment), parameters) for n in sizes or [None]}
    method = quickest(as_method(method), rivals.values())
    run = Run(as_seed(seed), workers, executor)
    compute = partial(recovery.model_recovery, plans, count, threshold, method, run)
    return within(_seconds(time_limit), compute, "simulations")
