"""Reading trials, and benchmarking models on them."""

import os
from collections.abc import Sequence
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import pandas as pd

from cogeval.api.models import named_predictors
from cogeval.core.arguments import as_choice, as_int, as_list, as_seed
from cogeval.core.errors import InputError, SetupError
from cogeval.core.files import atomic_path
from cogeval.prediction import reading
from cogeval.prediction.benchmark import Plan, plan
from cogeval.prediction.ccobra.export import scored_rows
from cogeval.prediction.ccobra.notation import Written
from cogeval.prediction.model import PROTOCOLS
from cogeval.prediction.results import Benchmark
from cogeval.prediction.trials import Trials
from cogeval.syllogisms.domain import Syllogisms

DOMAINS = (Syllogisms(),)


def read_trials(
    source: Any,
    *,
    participant: str | None = None,
    trial: str | None = None,
    task: str | None = None,
    response: str | None = None,
    options: str | None = None,
    features: Any = None,
    name: str | None = None,
) -> Trials:
    """Read the trials of a discrete-choice experiment.

    Parameters
    ----------
    source : path, data frame, Trials or simulation
        In CCOBRA's format, or with the columns participant, trial, task and response, and optionally block,
        condition, count, `feature_*`, outcome and `outcome_<option>`. Without responses it is a design.
        Syllogisms are recognised, and get their short names such as IA4 and Iac.
    participant, trial, task, response : str, optional
        The names of these columns, if they have others.
    options : str, optional
        The column that lists each trial's options, parted by `|`. Without one, the options are all the
        responses that occur.
    features : column names, path or data frame, optional
        Numbers that describe each trial: columns of `source`, by default those named `feature_*` or `dim_*`,
        or a table with a row for each task.
    name : str, optional
        The data set's name in results; by default the file's.

    Examples
    --------
    >>> import cogeval as ce, pandas as pd
    >>> frame = pd.DataFrame({"participant": [1, 2], "trial": 1, "task": "lamp", "response": ["on", "off"]})
    >>> ce.read_trials(frame).options
    ('off', 'on')
    """
    given = {
        "participant": participant,
        "trial": trial,
        "task": task,
        "response": response,
        "options": options,
    }
    if getattr(source, "kind", None) == "simulated_trials":
        source, name = source.tidy(), name or source.name
    if not isinstance(source, Trials):
        return reading.read_trials(source, given, features, name, DOMAINS)
    if features is not None or any(given.values()):
        raise InputError(f"{source.name} has been read already. To read it in another way, pass its tidy().")
    return replace(source, name=name) if name else source


def benchmark(
    trials: Any,
    models: Any = None,
    *,
    protocol: str = "adaption",
    folds: int | None = None,
    train: Any = None,
    same_people: bool | None = None,
    reveal: str | Sequence[str] | None = None,
    probabilities: bool = False,
    seed: int | None = None,
    workers: int | None = None,
    executor: Any = None,
) -> Benchmark:
    """Score how well models predict each person's responses, after training on other people.

    Parameters
    ----------
    trials : Trials, path or data frame
        See `read_trials`.
    models : model, list of models, or dict from labels to models, optional
        A model is a built-in one's name, such as "mfa" or "bound"; an object with `predict(trial)` and,
        optionally, `fit(others)` and `adapt(trial, response)`; a function of the trial; a table of
        predictions; a `CCobraModel`; or a list of models, which makes a portfolio of them. By default, the
        built-in baselines and theories that apply.
    protocol : {"adaption", "prediction", "coverage", "loo-coverage"}
        Which of the person's own responses a model has seen when it predicts one: the earlier ones, none,
        all (which is in-sample), or all the others.
    folds : int, optional
        Deal the people into this many folds, instead of leaving one out.
    train : Trials, path or data frame, optional
        Train on these trials instead. People who are in both data sets are left out of their own training.
    same_people : bool, optional
        Whether equal ids in `train` and `trials` are the same people. Needed if the data leave that in doubt.
    reveal : str or list of str, optional
        Extra columns that models may see before the response, such as age; never an outcome.
    probabilities : bool
        Add each option's probability to the table of trials, as columns `p_<option>`.
    seed : int, optional
        The same seed gives the same result with any number of workers.
    workers : int, optional
        Local cores to use; all by default.
    executor : optional
        A Dask client or scheduler address.

    References
    ----------
    Riesterer, Brand & Ragni (2019). Predictive modeling of individual human cognition: upper bounds and a new
    perspective on performance.

    Examples
    --------
    >>> import cogeval as ce
    >>> trials = ce.datasets.simulated_reasoners(20, seed=1)
    >>> result = ce.benchmark(trials, {"MFA": "mfa", "Sceptic": lambda trial: "NVC"}, seed=1)
    >>> result.tidy()["model"].tolist()
    ['MFA', 'Sceptic']
    """
    planned = _plan(trials, protocol, folds, train, same_people, **_settings(reveal, seed, workers, executor))
    predictors = named_predictors(models, planned.job)
    return planned.result(planned.scores(predictors, bool(probabilities)))


def benchmark_file(
    file: str | os.PathLike[str],
    models: Sequence[str] = (),
    *,
    protocol: str | None = None,
    folds: int | None = None,
    train: Any = None,
    same_people: bool | None = None,
    reveal: Sequence[str] = (),
    features: Any = None,
    ccobra_csv: str | os.PathLike[str] | None = None,
    seed: int | None = None,
    workers: int | None = None,
    executor: Any = None,
) -> Benchmark:
    """What `cogeval benchmark` does: `benchmark` for a file of trials or a CCOBRA benchmark file.

    Each of `models` is a built-in model's name, a table file or `file.py[:Name]`, optionally after `LABEL=`.
    They run beside a benchmark file's own. `ccobra_csv` is where to write CCOBRA's result table.
    """
    path, settings = Path(file).expanduser(), _settings(reveal, seed, workers, executor)

    if path.suffix.lower() == ".json":
        if (folds, train, same_people, features or None) != (None,) * 4:
            raise InputError(
                f"{path} names its own data and split, so folds, train and features do not apply."
            )
        return _ccobra_file(path, list(models), protocol, ccobra_csv, settings)
    trials = read_trials(path, features=features or None)
    train = None if train is None else read_trials(train, features=features or None)
    planned = _plan(trials, protocol or "adaption", folds, train, same_people, **settings)
    scores = planned.scores(named_predictors(list(models) or None, planned.job))
    if ccobra_csv is not None:
        tested, written = planned.tested, Written(planned.tested)
        _write_csv([scored_rows(name, one, tested, written) for name, one in scores.items()], ccobra_csv)
    return planned.result(scores)


def _ccobra_file(
    path: Path, models: list[Any], protocol: str | None, csv: Any, settings: dict[str, Any]
) -> Benchmark:
    if find_spec("ccobra") is None:
        raise SetupError("A CCOBRA benchmark file needs the ccobra package: pip install 'cogeval[ccobra]'.")
    from cogeval.prediction.ccobra.benchmark_file import BenchmarkFile

    def read(source: Any, name: str) -> Trials:
        return reading.read_trials(source, {}, [], name, DOMAINS, lenient=True)

    bench = BenchmarkFile(path, read, protocol and as_choice(protocol, "protocol", PROTOCOLS), **settings)
    added = {}
    if models or not bench.spec.models:
        planned = bench.plan_for_others()
        added = planned.scores(named_predictors(models, planned.job))
    own = bench.run_models(added)
    if csv is not None:
        rows = [scored_rows(name, one, bench.trials, bench.written) for name, one in added.items()]
        _write_csv([*map(bench.ccobra_rows, own), *rows], csv)
    return bench.plan.result(own | added, bench.tables())


def _settings(reveal: Any, seed: Any, workers: Any, executor: Any) -> dict[str, Any]:
    workers = None if workers is None else as_int(workers, "workers")
    return {"reveal": tuple(as_list(reveal)), "seed": as_seed(seed), "workers": workers, "executor": executor}


def _plan(trials: Any, protocol: Any, folds: Any, train: Any, same_people: Any, **settings: Any) -> Plan:
    if same_people not in (None, True, False):
        raise InputError(f"same_people must be true or false, not {same_people!r}.")
    return plan(
        as_trials(trials),
        as_choice(protocol, "protocol", PROTOCOLS),
        None if folds is None else as_int(folds, "folds", minimum=2),
        None if train is None else as_trials(train),
        None if same_people is None else bool(same_people),
        **settings,
    )


def as_trials(trials: Any) -> Trials:
    """Trials, read first if they are a path or a frame, or those that a simulation holds."""
    return read_trials(trials)


def _write_csv(parts: Sequence[pd.DataFrame], path: str | os.PathLike[str]) -> None:
    with atomic_path(Path(path).expanduser()) as temporary:
        pd.concat(parts).to_csv(temporary, index=False)
