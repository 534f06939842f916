"""The tidy tables of a benchmark, from each model's scores."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from cogeval.prediction import statistics
from cogeval.prediction.scores import Scores
from cogeval.prediction.trials import Trials

ONE_PERSON = "With one person there is no error over people."


class Tables:
    """Builds the tables for the tested `trials`, on each of which guessing scores `chance`."""

    def __init__(self, trials: Trials, scores: Mapping[str, Scores], chance: np.ndarray) -> None:
        self.trials, self.scores, self.models = trials, scores, list(scores)
        self.sizes = np.diff(trials.starts)
        self._chance = chance
        self.chance = self.person_means(chance)
        self.is_accuracy = all(one.measure == "accuracy" for one in scores.values())
        self.by_person = {
            "accuracy": pd.DataFrame({name: self.person_means(one.score) for name, one in scores.items()}),
            "brier": pd.DataFrame({name: one.brier for name, one in scores.items()}),
            "log_loss": pd.DataFrame({name: one.log_loss for name, one in scores.items()}),
        }

    def person_means(self, values: np.ndarray) -> np.ndarray:
        """Each person's mean of a value for each trial."""
        return np.bincount(self.trials.person, values) / self.sizes

    def build(self) -> dict[str, pd.DataFrame]:
        """Every table that applies, the main one first."""
        tables = {
            "accuracy": self.accuracy(),
            "participants": self.participants(),
            "trials": self.each_trial(),
        }
        scored = {name: one for name, one in self.scores.items() if one.applies}
        return tables | (Tables(self.trials, scored, self._chance).analyses() if scored else {})

    def analyses(self) -> dict[str, pd.DataFrame]:
        """The comparisons and breakdowns, for models that all have scores."""
        trials, tables = self.trials, {}
        if len(self.models) > 1:
            tables["differences"] = self.differences()
        if len(self.models) > 1 and self.is_accuracy:
            tables["shares"] = self.shares()
        tables["by_position"] = self.by("position", trials.position, np.arange(1, self.sizes.max() + 1))
        tables["by_task"] = self.by("task", trials.task, np.array(trials.tasks, object))
        if trials.design.validity is not None:
            codes, labels = pd.factorize(np.array(trials.design.validity, object), sort=True)
            tables["by_validity"] = self.by("validity", codes[trials.task], labels)
        return tables

    def accuracy(self) -> pd.DataFrame:
        described = statistics.means(self.by_person["accuracy"].to_numpy(), self.is_accuracy)
        columns: dict[str, Any] = {"model": self.models, **self._fields("kind", "split", "measure")}
        columns |= {"n_participants": len(self.sizes), "n_trials": len(self.trials)}
        columns |= {"accuracy": described.pop("estimate"), **described}
        for metric in ("brier", "log_loss"):
            described = statistics.means(self.by_person[metric].to_numpy())
            columns |= {metric: described["estimate"], f"{metric}_error": described["error"]}
        columns |= self._fields("guess_rate") | self._status(self.models)
        return pd.DataFrame(columns).assign(note=pd.Series(self._fields("note")["note"], dtype=object))

    def participants(self) -> pd.DataFrame:
        people = len(self.sizes)
        return pd.DataFrame(
            {
                "model": self._repeated(self.models, people),
                "participant": np.tile(np.array(self.trials.participants, object), len(self.models)),
                "n_trials": np.tile(self.sizes, len(self.models)),
                **{metric: values.to_numpy().T.ravel() for metric, values in self.by_person.items()},
            }
        )

    def each_trial(self) -> pd.DataFrame:
        rows, times = self.trials.rows, len(self.models)
        columns: dict[str, Any] = {"model": self._repeated(self.models, len(rows))}
        for name in ("participant", "trial", "task", "response"):
            values = rows[name].array
            columns[name] = (
                np.tile(values, times)
                if name == "trial"
                else pd.Categorical.from_codes(np.tile(values.codes, times), dtype=values.dtype)
            )
        columns["prediction"] = union_categoricals(self._fields("prediction")["prediction"])
        columns |= {name: np.concatenate(each) for name, each in self._fields("score", "probability").items()}
        absent = np.broadcast_to(np.nan, len(rows))
        for name in dict.fromkeys(name for one in self.scores.values() for name in one.columns):
            columns[name] = np.concatenate([one.columns.get(name, absent) for one in self.scores.values()])
        return pd.DataFrame(columns, copy=False)

    def differences(self) -> pd.DataFrame:
        ranked = self.by_person["accuracy"].mean().round(12).sort_values(ascending=False, kind="stable").index
        parts = []
        for metric, values in self.by_person.items():
            scored = values[ranked].dropna(axis=1)
            if scored.shape[1] > 1:
                parts.append(statistics.paired_differences(scored))
                parts[-1].insert(2, "metric", metric)
        table = pd.concat(parts, ignore_index=True)
        return table.assign(**self._status(table["model"], table["baseline"]))

    def shares(self) -> pd.DataFrame:
        """How far each model gets from chance to the best bound or, without one, to the best model."""
        accuracy = self.by_person["accuracy"]
        bounds = [name for name, one in self.scores.items() if one.kind == "bound"]
        best = accuracy[bounds or self.models].mean().idxmax()
        gains = accuracy.sub(self.chance, axis=0)
        clear = statistics.means(gains[[best]].to_numpy())["conf_low"][0] > statistics.ROUNDING
        doubt = None if clear else f"{best} is not clearly above chance, so shares of its gain mean little."
        return pd.DataFrame(
            {
                "model": self.models,
                "baseline": best,
                "chance": self.chance.mean(),
                **statistics.ratios(gains.to_numpy(), gains[best].to_numpy()),
                **self._status(self.models, [best] * len(self.models), doubt=doubt),
            }
        )

    def by(self, name: str, group: np.ndarray, labels: np.ndarray) -> pd.DataFrame:
        table = statistics.means_by(
            group, self.trials.person, self._fields("score")["score"], self.is_accuracy
        )
        status = {
            column: values.to_numpy()[table["model"]] for column, values in self._status(self.models).items()
        }
        table = table.assign(
            model=np.array(self.models, object)[table["model"]], group=labels[table["group"]], **status
        )
        return table.rename(columns={"group": name, "estimate": "accuracy"}).astype({"reason": object})

    def _fields(self, *names: str) -> dict[str, list[Any]]:
        return {name: [getattr(one, name) for one in self.scores.values()] for name in names}

    def _status(self, *involved: Sequence[str], doubt: str | None = None) -> dict[str, pd.Series]:
        """Status and reason of rows that each rest on one model from every sequence."""
        common = ONE_PERSON if len(self.sizes) == 1 else doubt
        status, reasons = [], []
        for names in zip(*involved, strict=True):
            scores = [self.scores[name] for name in names]
            applies = all(one.applies for one in scores)
            causes = [*(one.reason for one in scores), common if applies else None]
            reasons.append(" ".join(dict.fromkeys(filter(None, causes))) or None)
            status.append("not applicable" if not applies else "unreliable" if reasons[-1] else "ok")
        return {"status": pd.Series(status), "reason": pd.Series(reasons, dtype=object)}

    @staticmethod
    def _repeated(names: Sequence[str], times: int) -> pd.Categorical:
        return pd.Categorical(names, categories=names).repeat(times)
