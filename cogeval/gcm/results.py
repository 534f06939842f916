"""What fitting a GCM, and testing a comparison of them, gives back."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from cogeval.core.arguments import as_choice
from cogeval.core.errors import InputError
from cogeval.core.result import Result
from cogeval.gcm.data import CategoryData
from cogeval.gcm.parameters import joined, labelled
from cogeval.gcm.predictive import Fitted
from cogeval.gcm.reading import EXPECTED, Columns
from cogeval.reading.files import read_table
from cogeval.reading.table import cell_text

KEYS = ("dataset", "condition", "participant", "model")


class _Fits(Result):
    """Parameters with the data they were fitted to, which is all that prediction needs."""

    shown = (*KEYS[1:], "parameter", "estimate", "error", "conf_low", "conf_high", "status")

    def _fitted(self) -> Iterator[tuple[dict[str, Any], Fitted]]:
        table = self.tidy("draws" if "draws" in self.tables else "maximum")
        data = CategoryData.of(self.tidy("responses"), table["dataset"].iloc[0])
        samples = {
            (sample.labels.get("condition"), sample.labels.get("participant")): sample
            for condition in data.samples
            for sample in (condition, *condition.people())
        }
        keys, models = [key for key in KEYS if key in table], self.run["settings"]["models"]
        for values, draws in table.groupby(keys, sort=False, dropna=False):
            labels = {key: None if pd.isna(value) else value for key, value in zip(keys, values, strict=True)}
            sample = samples[labels.get("condition"), labels.get("participant")]
            prototype = models[labels["model"]]["arguments"]["prototype"]
            yield labels, Fitted(sample.design, prototype, sample.counts.sum(axis=0), draws)

    def predict(self, stimuli: Any) -> pd.DataFrame:
        """Each category's probability for new stimuli.

        Parameters
        ----------
        stimuli : path or data frame
            The coordinates, named as in the data, and optionally `stimulus` and `condition`.

        Returns
        -------
        pandas.DataFrame
            A row for each fit, stimulus and category. In a hierarchical model, the rows without a participant
            are for a person with the group's parameters.
        """
        source = stimuli.tidy("stimuli") if isinstance(stimuli, CategoryData) else stimuli
        fits = list(self._fitted())
        dimensions = fits[0][1].design.dimensions
        table = read_table(source, expected=[*EXPECTED, *dimensions])
        columns = [table.find(f"dim_{name}") or table.find(name) or f"dim_{name}" for name in dimensions]
        points = np.stack([table.numbers(column) for column in columns], axis=1)
        named, grouped = (Columns().optional(table, role) for role in ("stimulus", "condition"))
        names = table.text(named) if named else np.arange(1, len(table) + 1).astype(str).astype(object)
        pieces = []
        for labels, fitted in fits:
            own = np.ones(len(table), bool)
            if grouped and "condition" in labels:
                own = table.text(grouped) == labels["condition"]
            if own.any():
                pieces.append({"all": labelled(fitted.predict(tuple(names[own]), points[own]), labels)})
        if not pieces:
            raise InputError(f"{table.name} has none of the conditions that were fitted.")
        return Result(joined(pieces), {}).tidy()


class Fit(_Fits):
    """A posterior, from `fit`: summaries, predictions, checks, PSIS-LOO and the draws."""

    kind = "fit"
    title = "Posterior means, standard deviations and 95% intervals"

    def _with_data(self) -> Iterator[tuple[dict[str, Any], Fitted]]:
        """Leaves out the group of a hierarchical model, whose people meet the data."""
        models = self.run["settings"]["models"]
        for labels, fitted in self._fitted():
            if labels.get("participant") or models[labels["model"]]["arguments"]["people"] != "hierarchical":
                yield labels, fitted

    def loo(self, unit: str = "trial") -> pd.DataFrame:
        """PSIS-LOO, leaving out one "trial" or all of one "stimulus" at a time.

        References
        ----------
        Vehtari, A., Gelman, A., & Gabry, J. (2017). Practical Bayesian model evaluation using leave-one-out
        cross-validation and WAIC. Statistics and Computing, 27, 1413-1432.
        """
        from cogeval.gcm.loo import loo_table

        pairs = zip(self._with_data(), self.tidy("checks")["reason"].map(cell_text), strict=True)
        fits = ((labels, fitted, [reason] if reason else []) for (labels, fitted), reason in pairs)
        return Result({"loo": loo_table(fits, as_choice(unit, "unit", ("trial", "stimulus")))}, {}).tidy()

    def to_arviz(self, model: str | None = None, condition: Any = None) -> Any:
        """One model's draws in one condition, as ArviZ data (an `xarray.DataTree`).

        People's parameters have a dimension `participant`, and a hierarchy's own are named `group_<name>` and
        `spread_<name>`. The log likelihood is that of each person's counts for each stimulus.
        """
        import xarray as xr

        fits = list(self._fitted())
        for key, wanted in (("model", model), ("condition", condition)):
            known = list(dict.fromkeys(labels.get(key) for labels, _ in fits))
            if wanted is not None or len(known) > 1:
                chosen = as_choice(cell_text(wanted), key, list(filter(None, known)))
                fits = [(labels, fitted) for labels, fitted in fits if labels[key] == chosen]
        parameters = self.tidy()
        free = list(parameters.loc[parameters["model"] == fits[0][0]["model"], "parameter"].unique())
        groups: dict[str, list[xr.Dataset]] = {"posterior": [], "log_likelihood": [], "observed_data": []}
        shared = xr.Dataset()
        for labels, fitted in fits:
            draws = fitted.draws.set_index(["chain", "draw"])[free].dropna(axis=1).to_xarray()
            if len(fits) > 1 and not labels["participant"]:
                shared = draws.rename({x: f"group_{x}" for x in draws if not x.startswith("spread_")})
                continue
            cells = {"stimulus": list(fitted.design.stimuli), "category": list(fitted.design.categories)}
            pointwise = fitted.log_likelihoods().reshape(draws.sizes["chain"], draws.sizes["draw"], -1)
            likelihood = xr.DataArray(
                pointwise, {**draws.coords, "stimulus": cells["stimulus"]}, ("chain", "draw", "stimulus")
            )
            counts = xr.DataArray(fitted.counts, cells, tuple(cells))
            for group, data in zip(groups.values(), (draws, likelihood, counts), strict=True):
                data = data if data is draws else data.to_dataset(name="counts")
                group.append(data.assign_coords(participant=labels["participant"]) if len(fits) > 1 else data)
        tree = {name: xr.concat(x, "participant") if len(fits) > 1 else x[0] for name, x in groups.items()}
        tree["posterior"] = tree["posterior"].merge(shared)
        order = ("chain", "draw", ...)
        return xr.DataTree.from_dict(
            {name: x.transpose(*order, missing_dims="ignore") for name, x in tree.items()}
        )


class MaximumLikelihood(_Fits):
    """Estimates from `fit(method="mle")`, with AIC, BIC and the likelihood-ratio tests of nested models."""

    kind = "mle"
    title = "Maximum likelihood estimates, standard errors and 95% intervals"

    def summary(self) -> str:
        tests = [self.tidy(name) for name in ("criteria", "likelihood_ratios") if name in self.tables]
        lines = (x.drop(columns=["dataset", "reason"]).to_string(index=False, max_rows=12) for x in tests)
        return "\n\n".join([super().summary(), *lines])


class Sensitivity(Result):
    """Bayes factors over the values of one setting, from `sensitivity`."""

    kind = "sensitivity"
    title = "Sensitivity of the Bayes factor"
    shown = (*KEYS[1:], "baseline", "setting", "value", "log_bf", "error", "status")


class Recovery(Result):
    """How often each model wins on data simulated from each, from `model_recovery`."""

    kind = "recovery"
    title = "Model recovery on simulated data"
    shown = ("condition", "true_model", "model", "n", "estimate", "conf_low", "conf_high", "status")

    def summary(self) -> str:
        tests = self.tidy("calibration")["p_value"]
        return f"{super().summary()}\nCalibration of the model probabilities: smallest p = {tests.min():.3f}"
