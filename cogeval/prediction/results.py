"""The result of a benchmark."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from cogeval.core.result import Result

IN_SAMPLE = (
    "These scores are in-sample: each model was given the very responses it is scored on, "
    "so they measure fit, not prediction."
)


class Benchmark(Result):
    """How well each model predicts individuals.

    `tidy()` has a row for each model. `tidy(name)` gives the other `tables`: differences between models,
    shares of the way from chance to the bound, and accuracy by position, task and validity.
    """

    kind = "benchmark"
    title = "Prediction benchmark"
    shown = ("model", "kind", "accuracy", "conf_low", "conf_high", "brier", "log_loss", "status")

    def participants(self) -> pd.DataFrame:
        """A row for each model and person."""
        return self.tidy("participants")

    def trials(self) -> pd.DataFrame:
        """A row for each model and trial."""
        return self.tidy("trials")

    def summary(self) -> str:
        table = self.tidy()
        first = table.iloc[0]
        protocol = first["protocol"] + (" (in-sample)" if first["in_sample"] else "")
        shown = table[list(self.shown)].rename(columns={"accuracy": first["measure"]})
        return "\n".join(
            [
                f"{self.title}: {first['dataset']}, {first['n_participants']} people, {protocol}",
                shown.to_string(index=False, na_rep="", float_format="{:.3f}".format),
                *(textwrap.fill(note, 110) for note in self.run.get("notes", ())),
            ]
        )


def labelled(
    tables: Mapping[str, pd.DataFrame], dataset: str, protocol: str, in_sample: bool
) -> dict[str, pd.DataFrame]:
    """The tables with the columns that say what they are of. The largest has only `in_sample`."""
    for name, table in tables.items():
        table.insert(0, "in_sample", np.full(len(table), in_sample))
        if name != "trials":
            table.insert(0, "protocol", protocol)
            table.insert(0, "dataset", dataset)
    return dict(tables)


def notes_on(tables: Mapping[str, pd.DataFrame], split: str, of_data: Sequence[str]) -> list[str]:
    """What a reader of the accuracies needs to know, in sentences."""
    table = tables["accuracy"]
    rows: list[Any] = list(table.itertuples())
    notes = [IN_SAMPLE] * bool(table["in_sample"].any()) + list(of_data)
    if mixed := [f"{row.model} ({row.guess_rate:.2f})" for row in rows if row.guess_rate > 0]:
        notes.append(
            "For Brier score and log loss, models without probabilities or with zeros are mixed with "
            f"guessing, at a rate fitted on the training people: {', '.join(mixed)}."
        )
    for row in rows:
        said = [f"Its split is {row.split}." if row.split != split else None, row.note, row.reason]
        if any(said):
            notes.append(f"{row.model}: {' '.join(filter(None, said))}")
    return notes
