"""The figures, and which of them a result has. Each is drawn by `function(frames) -> Figure`."""

from __future__ import annotations

from collections.abc import Sequence
from pkgutil import resolve_name
from typing import TYPE_CHECKING, NamedTuple

from cogeval.core.errors import InputError
from cogeval.core.result import Result

if TYPE_CHECKING:
    from cogeval.output.figures.canvas import Figure


class Entry(NamedTuple):
    """A figure of the table `source`, which a result with one of the tables `unless` does without.

    The table must have the column `needs`. `caveat` is a setting of the run, and what to say if it is there.
    """

    function: str
    source: str
    caption: str
    note: str
    unless: tuple[str, ...] = ()
    needs: str | None = None
    caveat: tuple[str, str] | None = None


FORMATS = ("svg", "pdf", "png")

_ERRORS = "Bars span two numerical standard errors each way, and may be smaller than the point."
_PEOPLE = "Points are means over people; bars are 95% confidence intervals."

# The first that applies is a result's main figure.
FIGURES = {
    "validation": Entry(
        "evidence:forest",
        "validation",
        "Estimates by Each Method",
        f"{_ERRORS} The line marks the reference.",
    ),
    "comparison": Entry("evidence:comparison", "comparison", "Bayes Factors Over the Baseline", _ERRORS),
    "prevalence": Entry(
        "groups:prevalence",
        "prevalence",
        "Prevalence of the Models in the Population",
        "Points are posterior means, and bars 95% credible intervals. The line marks equal shares.",
    ),
    "inclusion": Entry(
        "groups:inclusion",
        "inclusion",
        "Inclusion Bayes Factors of the Families",
        f"Values above 0 favour the family over the models outside it. {_ERRORS}",
    ),
    "effects": Entry(
        "groups:effects",
        "effects",
        "Effects on the Parameters",
        "Points are posterior means, and bars 95% credible intervals. An effect is on the scale that its "
        "panel names, and the values at each level are in the parameter's own units.",
    ),
    "predictions": Entry(
        "fits:predictions",
        "predictions",
        "Observed Against Predicted Data",
        "Each point is one observation, or the proportion of one response to one task or stimulus. Grey "
        "bars, where drawn, are 95% predictive intervals. Squares, where drawn, are means of points with "
        "similar predictions, with two standard errors each way.",
    ),
    "stimuli": Entry(
        "stimuli:stimulus_space",
        "stimuli",
        "Stimuli and Their Categories",
        "Small open circles are transfer stimuli. For a fitted model, shading gives the most probable "
        "response and lines the decision boundaries, one for each person fitted.",
    ),
    "priors": Entry(
        "fits:priors",
        "published",
        "The Optimal-Attention Prior in Each Condition",
        "Each is the posterior of an ideal learner who has seen the training stimuli with their labels.",
    ),
    "densities": Entry(
        "fits:densities",
        "densities",
        "Distributions of the Parameters",
        "Where people were fitted separately, each solid line is one person. Very tall peaks are cut off.",
        ("published",),
    ),
    "parameters": Entry(
        "fits:parameters",
        "parameters",
        "Parameter Estimates",
        "Bars are the table's 95% intervals.",
    ),
    "true_parameters": Entry(
        "fits:true_parameters",
        "true_parameters",
        "True Values Behind the Simulated Data",
        "Each point is a value that responses were simulated from.",
    ),
    "sensitivity": Entry(
        "evidence:sensitivity",
        "sensitivity",
        "Bayes Factors Over a Range of One Setting",
        "Values above 0 favour the model named first. Bands span two standard errors each way.",
    ),
    "bayes_factors": Entry(
        "evidence:bayes_factors", "bayes_factors", "Bayes Factors", _ERRORS, ("comparison", "validation")
    ),
    "evidence": Entry(
        "evidence:evidence",
        "evidence",
        "Marginal Likelihoods",
        _ERRORS,
        ("comparison", "bayes_factors", "validation", "sensitivity"),
    ),
    "recovery": Entry(
        "recovery:recovery",
        "recovery",
        "Model Recovery on Simulated Data",
        "Each cell is the share of a true model's data sets in which the Bayes factor selected a model.",
    ),
    "power": Entry(
        "recovery:power",
        "power",
        "Compelling and Misleading Evidence on Simulated Data",
        "Compelling evidence favours the true model over every rival, and misleading evidence a rival over "
        "the true model. Bars are exact 95% confidence intervals.",
    ),
    "calibration": Entry(
        "recovery:calibration",
        "calibration",
        "Calibration of Posterior Model Probabilities",
        "Calibrated probabilities lie on the diagonal. Bars are 95% confidence intervals.",
        caveat=(
            "parameters",
            "Not applicable: true values were given, so points need not lie on the diagonal.",
        ),
    ),
    "parameter_recovery": Entry(
        "parameter_recovery:recovered",
        "recovered",
        "Estimates Against the True Values",
        "Each point is one fit to simulated data; on the line it equals the true value. Bars, where drawn, "
        "are 95% intervals, and one that reaches the edge goes on beyond it.",
    ),
    "ranks": Entry(
        "parameter_recovery:ranks",
        "recovered",
        "Ranks of the True Values Among the Posterior Draws",
        "Ranks are uniform if true values come from the prior and the posterior is computed correctly. All "
        "steps of a panel then stay in the band with a probability of at least 95%, for independent fits.",
        needs="rank",
        caveat=("parameters", "Not all true values come from the prior, so ranks need not be uniform."),
    ),
    "accuracy": Entry("prediction:accuracy", "accuracy", "Accuracy for Individual Responses", _PEOPLE),
    "curves": Entry(
        "training:curves", "curves", "Training Curves", "Bands are 95% confidence intervals over people."
    ),
    "scores": Entry("prediction:scores", "accuracy", "Probabilistic Scores", f"Lower is better. {_PEOPLE}"),
    "differences": Entry(
        "prediction:differences",
        "differences",
        "Paired Differences From the Most Accurate Model",
        f"{_PEOPLE} The intervals are not corrected for multiple comparisons.",
    ),
    "shares": Entry("prediction:shares", "shares", "Share of the Way From Chance to the Bound", _PEOPLE),
    "by_position": Entry(
        "prediction:by_position",
        "by_position",
        "Accuracy by Trial Position",
        "Points are means over people and over blocks of neighbouring trials.",
    ),
    "by_validity": Entry(
        "prediction:by_validity", "by_validity", "Accuracy by Validity of the Task", _PEOPLE
    ),
    "by_task": Entry(
        "prediction:by_task", "by_task", "Accuracy by Task", "Tasks run from the best to the worst predicted."
    ),
}


def available(result: Result) -> list[str]:
    """The names of the figures that `result` has, the main one first."""
    tables = {name: {None, *frame} for name, frame in result.frames().items() if len(frame)}
    return [
        name
        for name, entry in FIGURES.items()
        if entry.needs in tables.get(entry.source, ()) and tables.keys().isdisjoint(entry.unless)
    ]


def draw(result: Result, name: str | None = None) -> Figure:
    """The main figure of `result`, or the named one."""
    from cogeval.output.figures import canvas

    names = available(result)
    if not names:
        raise InputError(f"No figure shows the tables {', '.join(result.tables)}.")
    if name is not None and name not in names:
        raise InputError(f"figure must be one of {', '.join(names)}; not {name!r}.")
    entry = FIGURES[name or names[0]]
    with canvas.style():
        figure = resolve_name(f"{__name__}.{entry.function}")(result.frames())
        if entry.caveat and entry.caveat[0] in result.run["settings"]:
            figure.notices += entry.caveat[1:]
        figure.finish(result.frames(), entry.source)
    return figure


def encode(result: Result, name: str, formats: Sequence[str]) -> dict[str, bytes]:
    """The contents of a figure's files, for which it is drawn and laid out once."""
    figure = draw(result, name)
    figure.freeze()
    return {format: figure.encode(format) for format in formats}
