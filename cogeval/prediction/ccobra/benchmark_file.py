"""Running a CCOBRA benchmark file. The ccobra package parses it, and loads its comparators and encoders."""

from collections.abc import Callable, Collection
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from ccobra import CCobraModel
from ccobra.benchmark import Benchmark as Specification
from ccobra.benchmark.comparators import EqualityComparator
from ccobra.benchmark.modelimporter import ModelImporter

from cogeval.core.errors import InputError
from cogeval.core.hashing import file_hash
from cogeval.prediction import statistics
from cogeval.prediction.benchmark import Plan, plan
from cogeval.prediction.ccobra.export import TargetColumns
from cogeval.prediction.ccobra.notation import KEYS, Written, as_text
from cogeval.prediction.ccobra.predictor import as_predictions, run
from cogeval.prediction.ccobra.records import GROUP, Row, rows_of
from cogeval.prediction.ccobra.session import Material, Outcome, Target
from cogeval.prediction.choices import VERIFY
from cogeval.prediction.folds import Folds, leave_one_out
from cogeval.prediction.isolation import blamed
from cogeval.prediction.scores import Scores, score
from cogeval.prediction.separate import separate_folds, shared_note, shared_people
from cogeval.prediction.source import Source
from cogeval.prediction.trials import MULTIPLE, Trials


class BenchmarkFile:
    """A benchmark file's data, models and targets. `read(source, name)` reads trials leniently."""

    def __init__(
        self, path: Path, read: Callable[[Any, str], Trials], protocol: str | None, **settings: Any
    ) -> None:
        with blamed(lambda: f"{path} is not a benchmark file that CCOBRA can read"):
            self.spec = spec = Specification(str(path), argmodel=(None, None))
        self.handlers, self._read = spec.evaluation_handlers, read
        test = _in_order(spec.data_test)
        self.trials = self.read(test, spec.data_test_path)
        test = test.iloc[self.trials.extra.pop(GROUP)].reset_index(drop=True)
        train, person = _in_order(spec.data_pre_train), _in_order(spec.data_pre_train_person)
        folds, held, notes = _split(self.trials, test, train, bool(spec.corresponding_data))
        targets = tuple(
            Target(one.data_column, one.predict_fn_name, one.adapt_fn_name) for one in self.handlers
        )
        background = _in_order(spec.data_pre_person_background)
        self.material = Material(
            test, train, held, bool(spec.corresponding_data), person, background, targets
        )
        self.trials = replace(self.trials, extra=self.trials.extra.drop(columns=spec.evaluation_targets[1:]))

        base = plan(self.trials, protocol or spec.type, None, None, None, **settings)
        keys = ["id", "sequence", "task", "response"]
        shown = person is not None and not test[keys].astype(str).merge(person[keys].astype(str)).empty
        self.plan = Plan(
            self.trials,
            replace(base.job, folds=folds),
            {path.name: file_hash(path)} | {file.name: file_hash(file) for file in self._data_files()},
            (*base.notes, *notes),
            base.in_sample or (shown and base.job.protocol != "loo-coverage"),
        )
        self.outcomes: dict[str, dict[int, Outcome]] = {}
        self.target_scores: dict[str, list[np.ndarray]] = {}

    def read(self, frame: pd.DataFrame, paths: str) -> Trials:
        """The trials of one of the file's data sets, whose extra column `GROUP` holds the frame's row."""
        frame = frame.assign(**{GROUP: np.arange(len(frame))})
        if (frame["response_type"] == MULTIPLE).nunique() > 1:  # only the comparator can score such a mixture
            responses = frame["response"].astype(str).str.replace("|", " + ")
            frame = frame.assign(response=responses, response_type="single-choice", domain="mixed")
        files = paths.split(";")
        try:
            return self._read(frame, "+".join(Path(file).stem for file in files))
        except InputError:
            for file in files:  # meets the same fault, and names its file and row
                self._read(file, file)
            raise

    def plan_for_others(self) -> Plan:
        """For models that the file does not list: its training data, or else leaving one person out."""
        spec, job, train = self.spec, self.plan.job, self.material.train
        if not self.is_choice:
            raise InputError("Other models can join a benchmark file only if it scores choices by equality.")
        if train is not None and spec.data_pre_train_path == spec.data_test_path:
            train = None
        training = None if train is None else self.read(train, spec.data_pre_train_path)
        if training is not None:
            training.extra.pop(GROUP)
        settings = {"seed": job.seed, "reveal": job.reveal, "workers": job.workers, "executor": job.executor}
        return plan(self.trials, job.protocol, None, training, self.material.corresponding, **settings)

    def run_models(self, taken: Collection[str]) -> dict[str, Scores]:
        """The scores of the file's models, under labels that are not `taken`."""
        job, scores = self.plan.job, {}
        sources = []
        for info in self.spec.models:  # all are loaded first, so that a broken one fails at once
            path = Path(info.path)
            source = Source(
                partial(_instantiate, path, info.load_specific_class, info.args), path, True, job.seed
            )
            sources.append((str(info.override_name or source.model().name), source))
        for name, source in sources:
            while name in scores or name in taken:
                name += "'"
            self.outcomes[name] = dict(sorted(run(source, self.material, replace(job, name=name)).items()))
            scores[name] = self._score(name)
            others = [self._compare(name, target) for target in range(1, len(self.handlers))]
            self.target_scores[name] = [scores[name].score, *others]
        return scores

    def tables(self) -> dict[str, pd.DataFrame]:
        """The scores on auxiliary targets and the models' logs, where there are any."""
        targets = []
        for name, scores in self.target_scores.items():
            for handler, values in zip(self.handlers[1:], scores[1:], strict=True):
                means = pd.Series(values).groupby(self.trials.person).mean().to_numpy()[:, None]
                labels = {"model": name, "target": handler.data_column, "measure": _measure(handler)}
                targets.append(pd.DataFrame({**labels, **statistics.means(means)}))
        logs = [
            (name, self.trials.participants[person], log)
            for name, outcomes in self.outcomes.items()
            for person, outcome in outcomes.items()
            for log in outcome.logs
        ]
        tables = {"targets": pd.concat(targets, ignore_index=True)} if targets else {}
        if logs:
            tables["model_logs"] = pd.DataFrame(logs, columns=["model", "participant", "log"])
        return tables

    def ccobra_rows(self, name: str) -> pd.DataFrame:
        """A model's part of CCOBRA's result table."""
        columns = {"model": name, **self.material.test[list(KEYS)]}
        for target, scores in enumerate(self.target_scores[name]):
            with blamed(lambda: f"An encoder failed on the predictions of {name!r}"):
                columns |= self._columns[target](self._predicted(name, target), scores)
        return pd.DataFrame(columns)

    @cached_property
    def is_choice(self) -> bool:
        """Whether responses are choices among the listed options, and predictions right or wrong."""
        test, rows = self.material.test, self.trials.rows
        unlisted = rows["options"].str.count(r"\|") != test["choices"].astype(str).str.count(r"\|")
        free = self.trials.domain is None and (unlisted & ~test["response_type"].isin(VERIFY)).any()
        mixed = (test["response_type"] == MULTIPLE).any() != self.trials.multiple
        return type(self.handlers[0].comparator) is EqualityComparator and not free and not mixed

    @cached_property
    def written(self) -> Written:
        return Written(self.trials)

    @cached_property
    def _rows(self) -> list[Row]:
        return rows_of(self.material.test, self.spec.evaluation_targets)

    @cached_property
    def _columns(self) -> list[TargetColumns]:
        items = [row.item() for row in self._rows]
        return [
            TargetColumns(one, items, [row.target(one.data_column) for row in self._rows])
            for one in self.handlers
        ]

    def _score(self, name: str) -> Scores:
        job = replace(self.plan.job, name=name)
        if self.is_choice:
            return score(as_predictions(self.outcomes[name], self.written, job), job, "model")
        texts = pd.Categorical(list(map(as_text, self._predicted(name, 0))))
        none = np.full(len(self.trials), np.nan)
        nobody = none[: len(self.trials.participants)]
        measure = _measure(self.handlers[0])
        return Scores(
            "model", job.folds.label, texts, self._compare(name, 0), none, nobody, nobody, measure=measure
        )

    def _predicted(self, name: str, target: int) -> list[Any]:
        return [trial[target] for outcome in self.outcomes[name].values() for trial in outcome.predictions]

    def _compare(self, name: str, target: int) -> np.ndarray:
        handler = self.handlers[target]
        scores: list[float] = []

        def where() -> str:
            return f"Model {name!r}, {self.trials.where(len(scores))}, comparing {handler.data_column!r}"

        with blamed(where):
            for row, predicted in zip(self._rows, self._predicted(name, target), strict=True):
                item, truth = row.item(), row.target(handler.data_column)
                value = float(handler.comparator.compare(predicted, truth, item.response_type, item.choices))
                if not np.isfinite(value):
                    raise InputError(f"{where()}: {predicted!r} against {truth!r} has no finite score.")
                scores.append(value)
        return np.array(scores)

    def _data_files(self) -> list[Path]:
        roles = ("test", "pre_train", "pre_train_person", "pre_person_background")
        paths = filter(None, (getattr(self.spec, f"data_{role}_path") for role in roles))
        return [Path(file) for joined in paths for file in joined.split(";")]


def _in_order(data: Any) -> Any:
    """Rows as CCOBRA goes through them, down to the order that its sort gives to equal sequence numbers."""
    if data is None or data.get().empty:
        return None if data is None else data.get()
    frame = data.get().reset_index(drop=True)
    order = [
        numbers.sort_values().index for _, numbers in frame["sequence"].groupby(frame[GROUP], dropna=False)
    ]
    return frame.iloc[np.concatenate(order)].reset_index(drop=True)


def _split(
    trials: Trials, test: pd.DataFrame, train: pd.DataFrame | None, corresponding: bool
) -> tuple[Folds, dict[Any, int], list[str]]:
    """The folds of the tested people, the fold from which each training person is withheld, and notes."""
    ids = test["id"].iloc[trials.starts[:-1]].astype(str).tolist()
    everyone = leave_one_out(len(ids))
    if train is None:
        return replace(everyone, label="no training data", trains=~everyone.trains), {}, []
    shared = shared_people(_as_trials(test), _as_trials(train), corresponding)
    keys = dict(zip(train["id"].astype(str), train[GROUP], strict=True))
    folds = separate_folds(ids, list(keys), shared)
    own, held = folds.fold[: len(ids)], dict(zip(keys.values(), folds.fold[len(ids) :].tolist(), strict=True))
    trains = np.isin(ids, list(shared.values()))
    label = everyone.label if trains.all() else folds.label
    return Folds(label, own, everyone.tested, trains), held, [] if corresponding else shared_note(shared)


def _as_trials(frame: pd.DataFrame) -> pd.DataFrame:
    columns = {
        "participant": frame["id"].astype(str),
        "trial": frame["sequence"],
        "task": frame["task"].astype(str),
    }
    return pd.DataFrame({**columns, "response": frame["response"].astype(str)})


def _instantiate(path: Path, name: str | None, arguments: dict[str, Any]) -> Any:
    return ModelImporter(str(path), CCobraModel, load_specific_class=name).instantiate(arguments)


def _measure(handler: Any) -> str:
    return str(handler.comparator.get_name()).lower()
