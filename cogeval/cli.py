"""The command line: it parses arguments and delegates. Imports wait until a command runs."""

import functools
import gc
import sys
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

import click

from cogeval import __version__
from cogeval.core.errors import CogevalError, SetupError

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
STUDIES = ("attention", "syllogisms")


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except CogevalError as error:
            raise click.ClickException(str(error)) from error


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__)
def commands() -> None:
    """Bayes factors and individual-level prediction for cognitive models."""


def _computing(command: Callable[..., None]) -> Callable[..., None]:
    """The options of every command that computes. They reach it as `run`, a partly applied `_run`."""

    @click.option(
        "--out",
        type=click.Path(file_okay=False, path_type=Path),
        help="Folder for CSVs, tables, figures and the report. An interrupted run resumes there.",
    )
    @click.option("--seed", type=int, help="Seed; by default a fresh one, which is recorded.")
    @click.option("--workers", type=int, help="Local cores to use; all by default.")
    @click.option("--scheduler", "executor", metavar="ADDRESS", help="Run on this Dask scheduler.")
    @click.option("--overwrite", is_flag=True, help="Replace another run's results in the folder.")
    @functools.wraps(command)
    def wrapper(**arguments: Any) -> None:
        shared = {name: arguments.pop(name) for name in ("out", "seed", "workers", "executor", "overwrite")}
        command(functools.partial(_run, **shared), **arguments)

    return wrapper


def _run(
    function: Callable[..., Any],
    arguments: dict[str, Any],
    *,
    out: Path | None,
    seed: int | None,
    overwrite: bool,
    subfolder: str = "",
    quick: bool = False,
    **parallel: Any,
) -> None:
    """Compute, print and, given a folder, write. Options that were not given keep the function's defaults."""
    arguments = {name: value for name, value in arguments.items() if value not in (None, ())}
    if out is None:
        click.echo(function(**arguments, seed=seed, **parallel))
        return
    from cogeval.output.folder import write_folder
    from cogeval.run.checkpoint import resumable

    folder = out / subfolder
    identity = [function.__module__, function.__name__, arguments]
    with resumable(folder, identity, seed=seed, overwrite=overwrite) as chosen:
        result = function(**arguments, seed=chosen, **parallel)
        click.echo(result)
        write_folder(result, folder.expanduser(), overwrite=overwrite, quick=quick)
    click.echo(f"Written to {folder}; start with report.html.", err=True)


def _split(_: click.Context, __: click.Parameter, values: tuple[str, ...]) -> tuple[str, ...]:
    """An option that takes a list with commas, and can be repeated."""
    return tuple(part.strip() for value in values for part in value.split(",") if part.strip())


@commands.command()
@click.argument("study", type=click.Choice(STUDIES), required=False)
@_computing
def reproduce(run: Callable[..., None], study: str | None) -> None:
    """Reproduce both published studies, or one."""
    from cogeval.datasets import ragni2016

    for name in [study] if study else STUDIES:
        if name == "syllogisms" and not study:
            try:
                ragni2016()
            except SetupError as error:
                click.echo(f"The syllogism study was skipped. {error}", err=True)
                continue
        run(import_module(f"cogeval.studies.{name}").run, {}, subfolder=name)


@commands.command()
@click.argument("data", metavar="FILE", type=FILE)
@click.option("--r", type=float, help="Distance metric: 1 city-block, 2 Euclidean (the default).")
@click.option("--p", type=float, help="Similarity: 1 exponential (the default), 2 Gaussian.")
@click.option("--presentations", type=float, help="Times each exemplar was shown; adds optimal attention.")
@click.option(
    "--people", type=click.Choice(["separate", "pooled", "hierarchical"]), help="Default: separate."
)
@click.option("--stimuli", type=FILE, help="Coordinates and categories, if FILE has only the trials.")
@_computing
def gcm(run: Callable[..., None], **arguments: Any) -> None:
    """Fit the GCM to category data, and test it against its rivals."""
    from cogeval.api.gcm import analyse

    run(analyse, arguments)


@commands.command()
@click.argument("programs", metavar="MODEL.stan...", nargs=-1, required=True, type=FILE)
@click.option(
    "--data", type=FILE, multiple=True, help="Stan's JSON. Repeat it to give a file for each person."
)
@click.option("--people", type=click.Choice(["separate", "pooled"]), help="Default: separate.")
@click.option("--method", help="bridge, warp3, emcee, importance, grid or smc.")
@click.option(
    "--validate", "validating", is_flag=True, help="Use every method that applies, and compare them."
)
@click.option("--tolerance", type=float, help="Standard error of log ML to reach; 0.01 by default.")
@click.option("--max-draws", type=int, help="Budget of posterior draws; 100000 by default.")
@click.option("--chains", type=int, help="4 by default.")
@click.option("--time-limit", type=float, metavar="SECONDS", help="Stop refining the estimates by then.")
@click.option("--improper", multiple=True, callback=_split, help="Parameters with shared improper priors.")
@click.option("--prior-data", type=FILE, help="JSON data that switch the likelihood off.")
@click.option(
    "--prior-probabilities", multiple=True, callback=_split, help="One for each model, as in 0.8,0.2."
)
@_computing
def evidence(
    run: Callable[..., None],
    programs: tuple[Path, ...],
    data: tuple[Path, ...],
    people: str | None,
    validating: bool,
    prior_probabilities: tuple[str, ...],
    **arguments: Any,
) -> None:
    """Marginal likelihoods of Stan programs, and Bayes factors over the first."""
    from cogeval.api.evidence import compare, marginal_likelihood, validate

    def named(paths: tuple[Path, ...]) -> dict[str, Any]:
        distinct = len({path.stem for path in paths}) == len(paths)
        return {path.stem if distinct else str(path): path for path in paths}

    models = named(programs)
    arguments["data"] = named(data) if len(data) > 1 else next(iter(data), None)
    if people:
        from cogeval.models.stan.model import StanModel

        options = {name: arguments.pop(name) for name in ("improper", "prior_data")}
        models = {name: StanModel(path, people=people, **options) for name, path in models.items()}
    if prior_probabilities and (validating or len(programs) == 1):
        raise click.UsageError("--prior-probabilities needs several models, and does not go with --validate.")
    if validating:
        run(validate, {"models": models, "methods": arguments.pop("method"), **arguments})
    elif len(programs) == 1:
        run(marginal_likelihood, {"model": next(iter(models.values())), **arguments})
    else:
        weights = tuple(click.FLOAT(weight) for weight in prior_probabilities)
        run(compare, {"models": models, "prior_probabilities": weights, **arguments})


@commands.command()
@click.argument("file", type=FILE)
@click.option(
    "--models",
    multiple=True,
    callback=_split,
    help="Names, path.py:Class or tables of predictions, each optionally LABEL=...; "
    "by default the baselines and theories.",
)
@click.option("--protocol", help="adaption (the default), prediction, coverage or loo-coverage.")
@click.option("--folds", type=int, help="Folds of people; by default one person is left out at a time.")
@click.option("--train", type=FILE, help="Separate training data.")
@click.option(
    "--same-people/--other-people", default=None, help="Whether ids in both files are the same people."
)
@click.option("--reveal", multiple=True, callback=_split, help="Extra columns that a prediction may see.")
@click.option("--features", type=FILE, help="A table of the tasks' features.")
@click.option("--ccobra-csv", type=click.Path(dir_okay=False), help="Also write CCOBRA's result file here.")
@_computing
def benchmark(run: Callable[..., None], **arguments: Any) -> None:
    """Score models on predicting each person in FILE: trials, or a CCOBRA benchmark."""
    from cogeval.api.prediction import benchmark_file

    run(benchmark_file, arguments, quick=True)


@commands.command()
def doctor() -> None:
    """Say what is installed, and how to mend what is not."""
    from cogeval.api.doctor import examine

    findings = examine()
    for finding in findings:
        click.echo(f"{finding.state:8}{finding.subject}: {finding.detail}")
    if any(finding.state == "problem" for finding in findings):
        sys.exit(1)


def main() -> None:
    # Imports make many objects and no garbage, so collecting seldom saves a tenth of a short run.
    gc.set_threshold(100_000)
    try:
        commands(prog_name="cogeval")
    finally:
        gc.freeze()  # nor is there any point in collecting at exit
