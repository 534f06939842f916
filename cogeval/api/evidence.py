"""Marginal likelihoods, Bayes factors and their validation."""

import math
from collections.abc import Callable, Mapping, Set
from typing import Any

import pandas as pd

from cogeval.api.rivals import listed, with_data
from cogeval.core.arguments import as_choice, as_int, as_list, as_number, as_seed
from cogeval.core.errors import InputError
from cogeval.core.hashing import content_hash
from cogeval.evidence.comparison import aligned, bayes_factor_table
from cogeval.evidence.methods import METHODS
from cogeval.evidence.problem import Settings
from cogeval.evidence.results import BayesFactor, Comparison, Evidence, Validation, estimate_columns
from cogeval.workflow.evidence import Rivals, joined_results
from cogeval.workflow.running import Run
from cogeval.workflow.time_limit import within


def marginal_likelihood(
    model: Any,
    data: Any = None,
    *,
    method: str | None = None,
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
    time_limit: float | None = None,
) -> Evidence:
    """The log marginal likelihood of a model, with its standard error and status.

    Parameters
    ----------
    model
        A `Model`, `GCM` or `StanModel`; the path of a Stan program, Stan code, or a cmdstanpy model or fit.
    data
        Trials for a Model and category data for a GCM, as read or as a path or frame; a dictionary or a JSON
        file for Stan, or one for each person.
    method
        "bridge", "warp3", "emcee", "importance", "grid", "nested" or "smc". By default "importance" for a
        `Model` and for a small Stan program on several people's data, and otherwise "bridge".
    name
        The model's name in tables.
    tolerance, max_draws, chains
        The chains run until the standard error is below `tolerance`, or `max_draws` are spent in all.
    time_limit
        Seconds for the whole call, shared between models and people. Each gets its first round however long
        that takes; one that is then stopped early has the error reached so far, and `timed_out` in its row.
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
    method, settings = as_method(method), _settings(tolerance, max_draws, chains)

    def compute() -> Evidence:
        models = with_data([(name, model)], data, improper=improper, prior_data=prior_data, program=program)
        rivals = Rivals.of(models, settings, Run(as_seed(seed), workers, executor))
        return Evidence({"evidence": rivals.evidence(method)[0]}, rivals.record(method))

    return within(_seconds(time_limit), compute)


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
    evidence, run = joined_results([(None, first), (None, second)], same_data)
    factors = bayes_factor_table(evidence, evidence["model"].iloc[-1])
    return BayesFactor({"bayes_factors": factors, "evidence": evidence}, run)


def compare(
    models: Any,
    data: Any = None,
    *,
    prior_probabilities: Any = None,
    baseline: str | None = None,
    same_data: bool = False,
    method: str | None = None,
    tolerance: float = Settings.tolerance,
    max_draws: int = Settings.max_draws,
    chains: int = Settings.chains,
    improper: Any = None,
    prior_data: Any = None,
    seed: int | None = None,
    workers: int | None = None,
    executor: Any = None,
    time_limit: float | None = None,
    families: Any = None,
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
    families
        A mapping from the names of families to those of their models, for the table `inclusion`.

    The other arguments are those of `marginal_likelihood`.

    Returns
    -------
    Comparison
        With a row for each model, and each condition and person. Where people are separate, `total()` has
        them together, and `tidy("prevalence")` each model's share of the population.

    Examples
    --------
    >>> models = {"GCM": ce.GCM(), "Prototype": ce.GCM(prototype=True)}
    >>> ce.compare(models, ce.datasets.nosofsky1989("size"), method="grid").tidy()["model"].tolist()
    ['GCM', 'Prototype']

    References
    ----------
    Rigoux, L., Stephan, K. E., Friston, K. J., & Daunizeau, J. (2014). NeuroImage, 84, 971-985.
    """
    named = listed(models)
    if len(named) < 2:
        raise InputError("A comparison needs at least two models.")
    seconds = _seconds(time_limit)

    def question(names: list[str]) -> dict[str, Any]:
        return {
            "baseline": _baseline(baseline, names),
            "prior_probabilities": _prior_probabilities(prior_probabilities, names),
            **({} if families is None else {"families": _families(families, names)}),
        }

    if any(isinstance(model, Evidence) for _, model in named):
        evidence, run = joined_results(named, same_data)
        return _comparison(evidence, run, question(list(evidence["model"].unique())))
    method, settings = as_method(method), _settings(tolerance, max_draws, chains)

    def compute() -> Comparison:
        given = with_data(named, data, improper=improper, prior_data=prior_data)
        asked = question(list(given))
        rivals = Rivals.of(given, settings, Run(as_seed(seed), workers, executor), same_data)
        return _comparison(aligned(rivals.evidence(method)), rivals.record(method), asked)

    return within(seconds, compute)


def _comparison(evidence: pd.DataFrame, run: dict[str, Any], asked: dict[str, Any]) -> Comparison:
    run["settings"].update(asked)
    return Comparison.of(evidence, run)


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
    time_limit: float | None = None,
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
    chosen = list(dict.fromkeys(as_choice(one, "A method", METHODS) for one in as_list(methods)))
    settings = _settings(tolerance, max_draws, chains)

    def compute() -> Validation:
        given = with_data(listed(models), data, improper=improper, prior_data=prior_data)
        base = _baseline(baseline, list(given))
        return Rivals.of(given, settings, Run(as_seed(seed), workers, executor)).validation(chosen, base)

    return within(_seconds(time_limit), compute)


def as_method(method: Any) -> str | None:
    return None if method is None else as_choice(method, "method", METHODS)


def _settings(tolerance: Any, max_draws: Any, chains: Any) -> Settings:
    chains = as_int(chains, "chains", minimum=2, maximum=64)
    return Settings(
        as_number(tolerance, "tolerance", above=0),
        as_int(max_draws, "max_draws", minimum=max(100, 25 * chains), maximum=10**7),
        chains,
    )


def _seconds(time_limit: Any) -> float | None:
    unlimited = time_limit is None or (isinstance(time_limit, float) and time_limit == math.inf)
    return None if unlimited else as_number(time_limit, "time_limit", above=0)


def _baseline(baseline: str | None, names: list[str]) -> str:
    return names[0] if baseline is None else as_choice(baseline, "baseline", names)


def _families(given: Any, names: list[str]) -> dict[str, list[str]]:
    if not isinstance(given, Mapping) or not given:
        raise InputError(
            f"families must be a dictionary that gives each family its models, of {', '.join(names)}."
        )
    families = {}
    for family, members in given.items():
        members = list(members) if isinstance(members, Set) else as_list(members)
        own = {as_choice(str(member), f"A model of the family {family}", names) for member in members}
        if not own:
            raise InputError(f"The family {family} is empty. Give it some of {', '.join(names)}.")
        if len(own) == len(names):
            raise InputError(f"The family {family} holds every model, so it has no rival. Leave one out.")
        families[str(family)] = [name for name in names if name in own]
    return families


def _prior_probabilities(given: Any, names: list[str]) -> dict[str, float]:
    if not isinstance(given, Mapping):
        listed = [1.0] * len(names) if given is None else as_list(given)
        given = dict(zip(names, listed, strict=True)) if len(listed) == len(names) else {}
    if set(given) != set(names):
        raise InputError(f"prior_probabilities must have one number for each of {', '.join(names)}.")
    weights = {name: as_number(given[name], f"The prior probability of {name}", above=0) for name in names}
    return {name: weight / sum(weights.values()) for name, weight in weights.items()}
