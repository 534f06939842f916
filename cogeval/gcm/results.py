"""Fits of the GCM, which keep their data and so can predict new stimuli."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from cogeval.core.arguments import as_choice
from cogeval.core.errors import InputError
from cogeval.core.frames import joined, labelled, stacked
from cogeval.core.result import Result
from cogeval.gcm.data import CategoryData, Sample
from cogeval.gcm.predictive import FittedCounts
from cogeval.gcm.reading import EXPECTED, Columns
from cogeval.reading.files import read_table
from cogeval.reading.table import cell_text
from cogeval.workflow.results import Fit, Fits, MaximumLikelihood


class _CategoryFits(Fits):
    @cached_property
    def _samples(self) -> dict[tuple[str | None, str | None], Sample]:
        data = CategoryData.of(self.tidy("responses"), self.tidy("stimuli")["dataset"].iloc[0])
        samples = (sample for condition in data.samples for sample in (condition, *condition.people()))
        return {
            (sample.labels.get("condition"), sample.labels.get("participant")): sample for sample in samples
        }

    def _arguments(self, labels: dict[str, Any]) -> dict[str, Any]:
        return self.run["settings"]["models"][labels["model"]]["arguments"]

    def _fitted(self, labels: dict[str, Any], values: pd.DataFrame) -> FittedCounts:
        sample = self._samples[labels.get("condition"), labels.get("participant")]
        return FittedCounts(
            sample.design, self._arguments(labels)["prototype"], sample.counts.sum(axis=0), values
        )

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
        fits = [(labels, self._fitted(labels, values)) for labels, values in self._each()]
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
                pieces.append(labelled(fitted.predict(tuple(names[own]), points[own]), labels))
        if not pieces:
            raise InputError(f"{table.name} has none of the conditions that were fitted.")
        return Result({"all": stacked(pieces)}, {}).tidy()


class CategoryFit(_CategoryFits, Fit):
    """A posterior, from `fit`: summaries, predictions, checks, PSIS-LOO and the draws."""

    def loo(self, unit: str | None = "trial") -> pd.DataFrame:
        """PSIS-LOO, leaving out one "trial" or all of one "stimulus" at a time."""
        from cogeval.workflow.loo import loo_tables, with_differences

        unit, pieces = as_choice(unit or "trial", "unit", ("trial", "stimulus")), []
        # In a hierarchy it is the people who meet the data.
        fits = (
            x
            for x in self._each()
            if x[0].get("participant") or self._arguments(x[0])["people"] != "hierarchical"
        )
        for (labels, draws), reason in zip(fits, self.tidy("checks")["reason"].map(cell_text), strict=True):
            tables = loo_tables(
                self._fitted(labels, draws), unit, draws["chain"].max(), [reason] * bool(reason)
            )
            pieces.append({name: labelled(table, labels) for name, table in tables.items()})
        return Result(with_differences(joined(pieces)), {}).tidy()

    def _arviz_groups(self, labels: dict[str, Any], draws: pd.DataFrame, free: set[str]) -> dict[str, Any]:
        """The log likelihood is that of each person's counts for each stimulus."""
        import xarray as xr

        groups, fitted = super()._arviz_groups(labels, draws, free), self._fitted(labels, draws)
        cells = {"stimulus": list(fitted.design.stimuli), "category": list(fitted.design.categories)}
        axes = {name: draws[name].unique() for name in ("chain", "draw")} | {"stimulus": cells["stimulus"]}
        pointwise = fitted.log_likelihoods().reshape([len(axis) for axis in axes.values()])
        groups["log_likelihood"] = xr.DataArray(pointwise, axes, list(axes)).to_dataset(name="counts")
        return groups | {
            "observed_data": xr.DataArray(fitted.counts, cells, list(cells)).to_dataset(name="counts")
        }


class CategoryMaximum(_CategoryFits, MaximumLikelihood):
    """Estimates from `fit(method="mle")`, with AIC, BIC and the likelihood-ratio tests of nested models."""
