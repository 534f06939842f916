"""A model of choices that is written once, for one person."""

from typing import Any

from cogeval.models.choice.arguments import Arguments
from cogeval.models.choice.cases import applied
from cogeval.models.choice.panel import ChoicePanel
from cogeval.models.choice.simulation import ChoiceExperiment
from cogeval.models.interface import Applied, Experiment, Schedule
from cogeval.models.panel import Panel
from cogeval.prediction.model import Job


class Model(Arguments):
    """Your own model of choices, as one or two functions that read like its equations.

    The functions receive, by name, whichever of `state`, `trial` and the parameters they list. They run on
    many rows at once, a row being one person with one set of parameter values: a parameter is rows x 1, and
    so is a column such as `trial.task`, `trial.block` or `trial.feature_gain`. `trial.offered` is rows x
    options, in the order of `trials.options`.

    Parameters
    ----------
    priors : dict
        A prior for each parameter, by name. A number fixes it.
    predict : function
        Returns the probabilities of the next response: rows x options, or {option: probability}.
    adapt : function, optional
        Returns the state after a response. It alone sees `trial.chosen` and `trial.outcomes` (both rows x
        options), `trial.outcome`, and the other hidden columns.
    start : number, array, dict of those, or function of the parameters
        The state before a person's first trial. A number is one for each option.
    restart : str, optional
        A column, such as "block", whose every change starts the state anew.
    people : {"separate", "pooled", "hierarchical"}
        A model for each person, one set of parameters for all, or people who vary around a group's.
    spread : number, prior or dict of those, optional
        For a hierarchical model, the standard deviation between people on the log or logit scale, or in an
        unbounded parameter's own units. By default Gamma(2, 2), times the scale of an unbounded prior.

    Examples
    --------
    >>> def predict(trial, bias):
    ...     return {"yes": bias, "no": 1 - bias}
    >>> model = ce.Model({"bias": ce.priors.Beta(1, 1)}, predict)
    >>> counts = pd.DataFrame({"task": "coin", "response": ["yes", "no"], "count": [2, 8]})
    >>> round(ce.marginal_likelihood(model, counts, seed=1).log_ml, 1)  # log B(3, 9)
    -6.2
    """

    takes_trials = True
    checked_by = ("importance", "grid", "smc")

    @property
    def together(self) -> int:
        return getattr(self.predict, "together", 16)

    def apply(self, data: Any, name: str, seed: int, tolerance: float) -> Applied:
        return applied(self, data, name, seed)

    def experiment(self, design: Any, schedule: Schedule) -> Experiment:
        return ChoiceExperiment(self, design, schedule)

    def panel(self, job: Job) -> Panel:
        return ChoicePanel(self, job)
