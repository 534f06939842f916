"""Marginal likelihoods, Bayes factors and their validation."""

from collections.abc import Callable, Mapping
from typing import Any

import pandas as pd

from cogeval.api.estimation import Plan, named_models, read_settings
from cogeval.core.arguments import as_choice, as_list, as_number, as_seed
from cogeval.core.errors import InputError
from cogeval.core.hashing import content_hash
from cogeval.evidence.comparison import aligned, bayes_factor_table, comparison_tables, rivals, rows_of
from cogeval.evidence.methods import METHODS
from cogeval.evidence.problem import Settings
from cogeval.evidence.results import BayesFactor, Comparison, Evidence, Validation, estimate_columns
from cogeval.evidence.validation import NOT_APPLICABLE, validation_table, verdict_table


def marginal_likelihood(
    model: Any,
    data: Any = None,
    *,
    method: str = "bridge",
    name: str | None = None,
    tolerance: float = Settings.tolerance,
    max_draws: int = Settings.max_draws,
    chains: int = Settings.chains,
    improper: Any = None,
    prior_data: Any = None,
    program: Any = None,
    seed: int | None = None,
    workers: int | None = None,
    executor: Any = None,
) -> Evidence:
    """The log marginal likelihood of a model, with its standard error and status.

    Parameters
    ----------
    model
        A `GCM`, the path of a Stan program, Stan code, or a cmdstanpy model or fit.
    data
        Category data for a GCM; a dictionary or a JSON file for Stan.
    method
        "bridge", "warp3", "emcee", "importance", "grid", "nested" or "smc".
    name
        The model's name in tables.
    tolerance, max_draws, chains
        The chains run until the standard error is below `tolerance`, or `max_draws` are spent in all.
    improper
        Parameters of a Stan program whose improper priors every rival shares.
    prior_data
        Data that switch a Stan program's likelihood off, to estimate the prior's mass and divide by it.
    program
        The Stan file of a cmdstanpy fit, if it cannot be found by its name.
    seed, workers, executor
        The result depends on the seed, but not on the number of local `workers` or on a Dask `executor`.

    Returns
    -------
    Evidence
        With `log_ml`, `error` and `status`: arrays if the data have several conditions or people.

    Examples
    --------
    >>> data = ce.datasets.nosofsky1989("size")
    >>> ce.marginal_likelihood(ce.GCM(), data, seed=1).status
    'ok'

    References
    ----------
    Meng, X.-L., & Wong, W. H. (1996). Statistica Sinica, 6, 831-860.
    """
    as_choice(method, "method", METHODS)
    plan = Plan(read_settings(tolerance, max_draws, chains), as_seed(seed))
    plan.add(model, data, name, improper, prior_data, program)
    (rows,) = plan.run([method], workers, executor)
    return Evidence({"evidence": pd.DataFrame(rows)}, plan.record(method=method))


def bridge_sampler(
    draws: Any,
    log_density: Callable[[Any], Any],
    *,
    lower: Any = None,
    upper: Any = None,
    simplexes: Any = None,
    names: Any = None,
    vectorized: bool = False,
    method: str = "bridge",
    name: str = "model",
    seed: int | None = None,
) -> Evidence:
    """The log marginal likelihood from the posterior draws of any sampler.

    Parameters
    ----------
    draws
        An array of chains x draws x parameters (or one chain's draws x parameters), a data frame with an
        optional `chain` column, or ArviZ data. Keep each chain in the order in which it was drawn.
    log_density
        Log likelihood plus log prior, with every constant, of one point: a pandas Series if the draws have
        names, otherwise a vector.
    lower, upper
        A number, one for each parameter, or a mapping from names.
    simplexes
        Groups of names, or of positions from 0, whose values sum to 1.
    names
        The parameters' names. For draws that have their own, the ones to use, in this order.
    vectorized
        Whether `log_density` takes many points at once, as the rows of a data frame or matrix.
    method
        "bridge" or "warp3".
    name, seed
        The model's name in tables, and the seed of the proposal points.

    Examples
    --------
    >>> draws = np.random.default_rng(1).beta(3, 9, size=(4, 1000, 1))
    >>> binomial = lambda x: np.log(45 * x[0] ** 2 * (1 - x[0]) ** 8)
    >>> round(ce.bridge_sampler(draws, binomial, lower=0, upper=1, seed=1).log_ml, 2)
    -2.4

    References
    ----------
    Meng, X.-L., & Schilling, S. (2002). Journal of Computational and Graphical Statistics, 11, 552-586.
    """
    from cogeval.api.draws import batched, read_support
    from cogeval.evidence.external import bridge_external
    from cogeval.reading.draws import read_draws
    from cogeval.run.parallel import using_cores

    warp, seed = as_choice(method, "method", ("bridge", "warp3")) == "warp3", as_seed(seed)
    found = read_draws(draws, names)
    support = read_support(found, lower, upper, simplexes)
    density = batched(log_density, found, bool(vectorized))
    with using_cores(1):
        value = bridge_external(
            found.values, density, support, divergences=found.divergences, warp=warp, seed=seed
        )
    row = {"dataset": "data", "model": str(name), **estimate_columns(method, value)}
    run = {
        "seed": seed,
        "settings": {"method": method},
        "inputs": {f"{name} draws": content_hash(found.values)},
    }
    return Evidence({"evidence": pd.DataFrame([row])}, run)


def bayes_factor(first: Evidence, second: Evidence, *, same_data: bool = False) -> BayesFactor:
    """The Bayes factor of `first` over `second`, as a logarithm with its standard error and status.

    Results from different data, or with different improper priors, are refused. `same_data=True` vouches
    for observations that the two programs only code differently, such as 0/1 against 1/2.

    Examples
    --------
    >>> data = ce.datasets.nosofsky1989("size")
    >>> free = ce.marginal_likelihood(ce.GCM(), data, method="grid")
    >>> equal = ce.marginal_likelihood(ce.GCM(attention=0.5), data, method="grid")
    >>> ce.bayes_factor(free, equal).log_bf > 0
    True
    """
    evidence, run = _joined([(None, first), (None, second)], same_data)
    factors = bayes_factor_table(evidence, evidence["model"].iloc[-1])
    return BayesFactor({"bayes_factors": factors, "evidence": evidence}, run)


def compare(
    models: Any,
    data: Any = None,
    *,
    prior_probabilities: Any = None,
    baseline: str | None = None,
    same_data: bool = False,
    method: str = "bridge",
    tolerance: float = Settings.tolerance,
    max_draws: int = Settings.max_draws,
    chains: int = Settings.chains,
    improper: Any = None,
    prior_data: Any = None,
    seed: int | None = None,
    workers: int | None = None,
    executor: Any = None,
) -> Comparison:
    """Bayes factors and posterior probabilities of rival models.

    Parameters
    ----------
    models
        A mapping from names, or a list. Each is a model as in `marginal_likelihood`, or a tuple of one and
        data of its own; or all are results of `marginal_likelihood` or `bridge_sampler`.
    prior_probabilities
        Positive weights, by name or in order. Equal by default.
    baseline
        The model in the denominator of the Bayes factors; the first by default.
    same_data
        Vouches for observations that the programs only code differently, which are otherwise refused.

    The other arguments are those of `marginal_likelihood`.

    Examples
    --------
    >>> models = {"GCM": ce.GCM(), "Prototype": ce.GCM(prototype=True)}
    >>> ce.compare(models, ce.datasets.nosofsky1989("size"), method="grid").tidy()["model"].tolist()
    ['GCM', 'Prototype']
    """
    named = named_models(models)
    if len(named) < 2:
        raise InputError("A comparison needs at least two models.")
    if any(isinstance(model, Evidence) for _, model in named):
        evidence, run = _joined(named, same_data)
        names = list(evidence["model"].unique())
        baseline, priors = _baseline(baseline, names), _prior_probabilities(prior_probabilities, names)
    else:
        as_choice(method, "method", METHODS)
        settings = read_settings(tolerance, max_draws, chains)
        plan, names = _plan(Plan(settings, as_seed(seed), same_data), named, data, improper, prior_data)
        baseline, priors = _baseline(baseline, names), _prior_probabilities(prior_probabilities, names)
        evidence = aligned([pd.DataFrame(rows) for rows in plan.run([method], workers, executor)])
        run = plan.record(method=method)
    run["settings"].update(baseline=baseline, prior_probabilities=priors)
    return Comparison(comparison_tables(evidence, baseline, priors), run)


def validate(
    models: Any,
    data: Any = None,
    *,
    methods: Any = None,
    baseline: str | None = None,
    tolerance: float = Settings.tolerance,
    max_draws: int = Settings.max_draws,
    chains: int = Settings.chains,
    improper: Any = None,
    prior_data: Any = None,
    seed: int | None = None,
    workers: int | None = None,
    executor: Any = None,
) -> Validation:
    """Each marginal likelihood and Bayes factor by every method that applies, and whether they agree.

    The arguments are those of `compare`, with one model or several; `methods` picks among the methods.

    Returns
    -------
    Validation
        `tidy()` has the estimates with their standardised differences `z`. `tidy("verdict")` says for each
        model whether the samplers agree and, apart from that, what checked the normalisation.

    Examples
    --------
    >>> result = ce.validate(ce.GCM(), ce.datasets.nosofsky1989("size"), methods=["bridge", "grid"], seed=1)
    >>> result.tidy("verdict")["normalisation"].tolist()
    ['NumPy likelihood']
    """
    chosen = list(dict.fromkeys(as_choice(one, "A method", METHODS) for one in as_list(methods) or METHODS))
    settings = read_settings(tolerance, max_draws, chains)
    plan, names = _plan(Plan(settings, as_seed(seed)), named_models(models), data, improper, prior_data)
    baseline = _baseline(baseline, names)
    found = plan.run(chosen, workers, executor, lenient=True)
    rows = rows_of(aligned([pd.DataFrame(rows) for rows in found]))
    evidence = pd.DataFrame(rows).drop(columns="independent")
    tables = {"validation": validation_table(rows, baseline), "verdict": verdict_table(rows)}
    tables["evidence"] = evidence[evidence["status"] != NOT_APPLICABLE]
    factors = tables["validation"].query("quantity == 'log_bf' and status != @NOT_APPLICABLE")
    if len(factors):
        tables["bayes_factors"] = factors.drop(columns=["quantity", "reference", "z"]).rename(
            columns={"estimate": "log_bf"}
        )
    return Validation(tables, plan.record(methods=chosen, baseline=baseline))


def _plan(
    plan: Plan, named: list[tuple[str | None, Any]], data: Any, improper: Any, prior_data: Any
) -> tuple[Plan, list[str]]:
    """The plan with the rivals added, and their names; refused now if they could not be compared."""
    for name, model in named:
        plan.add(model, data, name, improper, prior_data)
    names = [model[0][0].model for model in plan.models]
    if not names or len(set(names)) < len(names):
        raise InputError('Give each model a name of its own, as in {"Null": first, "Effect": second}.')
    list(rivals(aligned([pd.DataFrame(rows) for rows in plan.outlines()])))
    return plan, names


def _joined(named: list[tuple[str | None, Any]], same_data: bool) -> tuple[pd.DataFrame, dict[str, Any]]:
    """Finished results as one table and one run record."""
    for _, result in named:
        if not isinstance(result, Evidence):
            raise InputError(
                f"Expected a result of marginal_likelihood or bridge_sampler, not a {type(result).__name__}."
            )
    names = [name or result.tidy()["model"][0] for name, result in named]
    names = [f"{name} ({k + 1})" if names.count(name) > 1 else name for k, name in enumerate(names)]
    results = dict(zip(names, (result for _, result in named), strict=True))
    runs = {name: result.run for name, result in results.items()}
    seeds = {run["seed"] for run in runs.values()}
    run = {
        "seed": seeds.pop() if len(seeds) == 1 else None,
        "settings": {"runs": {name: {"seed": run["seed"], **run["settings"]} for name, run in runs.items()}},
        **{
            key: {k: v for run in runs.values() for k, v in run.get(key, {}).items()}
            for key in ("inputs", "software")
        },
        "notes": list(dict.fromkeys(note for run in runs.values() for note in run.get("notes", []))),
    }
    vouched = {"data_hash": None} if same_data else {}
    return aligned([result.tidy().assign(model=name, **vouched) for name, result in results.items()]), run


def _baseline(baseline: str | None, names: list[str]) -> str:
    return names[0] if baseline is None else as_choice(baseline, "baseline", names)


def _prior_probabilities(given: Any, names: list[str]) -> dict[str, float]:
    if not isinstance(given, Mapping):
        listed = [1.0] * len(names) if given is None else as_list(given)
        given = dict(zip(names, listed, strict=True)) if len(listed) == len(names) else {}
    if set(given) != set(names):
        raise InputError(f"prior_probabilities must have one number for each of {', '.join(names)}.")
    weights = {name: as_number(given[name], f"The prior probability of {name}", above=0) for name in names}
    return {name: weight / sum(weights.values()) for name, weight in weights.items()}
