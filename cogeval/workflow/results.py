"""What fitting a model, and testing a comparison of models, gives back."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from cogeval.core.arguments import as_choice
from cogeval.core.errors import InputError
from cogeval.core.frames import LABELS
from cogeval.core.result import Result
from cogeval.reading.table import cell_text

KEYS = (*LABELS, "model")


class Fits(Result):
    """Values of parameters for each model, condition and person."""

    shown = (*KEYS[1:], "parameter", "estimate", "error", "conf_low", "conf_high", "status")

    def values(self) -> pd.DataFrame:
        """The draws, or the maximum."""
        return self.tidy("draws" if "draws" in self.tables else "maximum")

    def _each(self) -> Iterator[tuple[dict[str, Any], pd.DataFrame]]:
        table = self.values()
        keys = [key for key in KEYS if key in table]
        for labels, values in table.groupby(keys, sort=False, dropna=False):
            yield {key: None if pd.isna(x) else x for key, x in zip(keys, labels, strict=True)}, values


class Fit(Fits):
    """A posterior, from `fit`: summaries, predictions, checks, PSIS-LOO and the draws."""

    kind = "fit"
    title = "Posterior means, standard deviations and 95% intervals"

    def loo(self, unit: str | None = None) -> pd.DataFrame:
        """PSIS-LOO. Its `unit` is a trial, or for a model that learns a whole block or person.

        References
        ----------
        Vehtari, A., Gelman, A., & Gabry, J. (2017). Practical Bayesian model evaluation using leave-one-out
        cross-validation and WAIC. Statistics and Computing, 27, 1413-1432.
        """
        if "loo" not in self.tables:
            raise InputError(
                "LOO needs each observation's log likelihood, as `log_lik` in generated quantities."
            )
        table = self.tidy("loo")
        return (
            table
            if unit is None
            else table[table["unit"] == as_choice(unit, "unit", table["unit"].unique().tolist())]
        )

    def to_arviz(self, model: str | None = None, condition: Any = None) -> Any:
        """One model's draws in one condition, as ArviZ data (an `xarray.DataTree`).

        People's parameters have a dimension `participant`, and a hierarchy's own are named `group_<name>` and
        `spread_<name>`.
        """
        import xarray as xr

        fits = list(self._each())
        for key, wanted in (("model", model), ("condition", condition)):
            known = list(dict.fromkeys(labels.get(key) for labels, _ in fits))
            if wanted is not None or len(known) > 1:
                chosen = as_choice(cell_text(wanted), key, list(filter(None, known)))
                fits = [(labels, draws) for labels, draws in fits if labels[key] == chosen]
        groups: dict[str, list[xr.Dataset]] = {}
        shared, parameters = xr.Dataset(), self.tidy()
        free = set(parameters.loc[parameters["model"] == fits[0][0]["model"], "parameter"])
        for labels, draws in fits:
            own = self._arviz_groups(labels, draws.dropna(axis=1, how="all"), free)
            if len(fits) > 1 and not labels["participant"]:
                shared = own["posterior"]
                shared = shared.rename({x: f"group_{x}" for x in shared if not str(x).startswith("spread_")})
                continue
            for name, data in own.items():
                groups.setdefault(name, []).append(
                    data.assign_coords(participant=labels["participant"]) if len(fits) > 1 else data
                )
        tree = {
            name: xr.concat(x, "participant", join="outer") if len(fits) > 1 else x[0]
            for name, x in groups.items()
        }
        tree["posterior"] = tree["posterior"].merge(shared)
        order = ("chain", "draw", ...)
        return xr.DataTree.from_dict(
            {name: x.transpose(*order, missing_dims="ignore") for name, x in tree.items()}
        )

    def _arviz_groups(self, labels: dict[str, Any], draws: pd.DataFrame, free: set[str]) -> dict[str, Any]:
        """Columns such as `theta[1,2]` become arrays, in the groups that Stan's conventions give them."""
        import xarray as xr

        variables: dict[str, dict[tuple[int, ...], str]] = {}
        for column in draws.columns.drop([*KEYS, "chain", "draw"], errors="ignore"):
            match = re.fullmatch(r"(.+)\[([\d,]+)\]", column)
            name, index = (match[1], tuple(map(int, match[2].split(",")))) if match else (column, ())
            variables.setdefault(name, {})[index] = column
        coords = {name: draws[name].unique() for name in ("chain", "draw")}
        groups = {"posterior": xr.Dataset(coords=coords)}
        for name, columns in variables.items():
            group = (
                "log_likelihood"
                if name == "log_lik"
                else "posterior_predictive"
                if name.endswith("_rep")
                else ""
            )
            if reported := bool(free & set(columns.values())) or group:
                places = np.array(list(columns), int)
                axes = {f"{name}_dim_{k}": np.arange(n) + 1 for k, n in enumerate(places.max(axis=0))}
                shape = [len(x) for x in (coords | axes).values()]
                wanted = [columns.get(tuple(k + 1 for k in index)) for index in np.ndindex(*shape[2:])]
                values = draws.reindex(columns=wanted).to_numpy(float).reshape(shape)
                own = groups.setdefault("posterior" if reported is True else group, xr.Dataset())
                own[name] = xr.DataArray(values, coords | axes, list(coords | axes))
        for name, replicated in groups.get("posterior_predictive", {}).items():
            cell, rows = (
                replicated[0, 0].drop_vars(list(coords)),
                self._frames.get("predictions", pd.DataFrame()),
            )
            for key, label in {**labels, "variable": (stem := str(name).removesuffix("_rep"))}.items():
                rows = rows[rows[key] == label] if label and key in rows else rows
            if "variable" in rows and len(rows) == cell.size:
                observed = cell.copy(data=rows["observed"].to_numpy().reshape(cell.shape))
                groups.setdefault("observed_data", xr.Dataset())[stem] = observed
        return groups


class MaximumLikelihood(Fits):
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


class ParameterRecovery(Result):
    """Estimates against the values that data were simulated from, from `parameter_recovery`."""

    kind = "parameter_recovery"
    title = "Parameter recovery on simulated data"
    shown = (
        *("condition", "level", "parameter", "n"),
        *(name + end for name in ("correlation", "bias", "rmse", "coverage") for end in ("", "_error")),
        "status",
    )
