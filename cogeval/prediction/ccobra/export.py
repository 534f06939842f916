"""CCOBRA's result table."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import pandas as pd

from cogeval.prediction.ccobra.notation import KEYS, Written, as_text
from cogeval.prediction.choices import VERIFY
from cogeval.prediction.scores import Scores
from cogeval.prediction.trials import MULTIPLE, Trials


def scored_rows(name: str, scores: Scores, trials: Trials, written: Written) -> pd.DataFrame:
    """Any model's rows. A tie lists all its options, and has its expected score."""
    predicted = pd.Series(scores.prediction)
    table = written.frame[list(KEYS)].assign(
        truth=written.frame["response"], prediction=written.spell(predicted), score_response=scores.score
    )
    table.insert(0, "model", name)
    if trials.domain is None:
        return table.assign(task_enc=None, truth_enc_response=None, prediction_enc_response=None)
    task, _, verified = (part for _, part in trials.rows["task"].astype(str).str.partition(":").items())
    prefix = (verified + ";").where(verified != "", "")
    return table.assign(
        task_enc=task,
        truth_enc_response=prefix + _sorted(trials.rows["response"]),
        prediction_enc_response=prefix + _sorted(predicted),
    )


def _sorted(answers: pd.Series) -> pd.Series:
    return answers.map(lambda answer: "|".join(sorted(answer.split("|"))), na_action="ignore").astype(str)


class TargetColumns:
    """One target's columns for CCOBRA models, with the benchmark file's encoders."""

    def __init__(self, handler: Any, items: Sequence[Any], truths: Sequence[Any]) -> None:
        self.handler, self.items, self.truths = handler, items, truths
        self.suffix = "" if handler.data_column == "response" else f"_{handler.data_column}"

    def __call__(self, predicted: Sequence[Any], scores: Any) -> dict[str, Any]:
        column = self.handler.data_column
        truth, encoded = self._shared
        return {
            f"truth{self.suffix}": truth,
            f"prediction{self.suffix}": list(map(as_text, predicted)),
            f"score_{column}": scores,
            **encoded,
            **self._encoded("prediction", predicted),
        }

    @cached_property
    def _shared(self) -> tuple[list[str], dict[str, Any]]:
        """What is the same for every model."""
        columns = {}
        if encoders := self.handler.task_encoders:
            columns[f"task_enc{self.suffix}"] = [
                encoders[item.domain].encode_task(item.task) if item.domain in encoders else None
                for item in self.items
            ]
        return list(map(as_text, self.truths)), columns | self._encoded("truth", self.truths)

    def _encoded(self, role: str, responses: Sequence[Any]) -> dict[str, Any]:
        if not (encoders := self.handler.resp_encoders):
            return {}
        pairs = zip(responses, self.items, strict=True)
        return {
            f"{role}_enc_{self.handler.data_column}": [
                _encode(encoders.get(item.domain), one, item) for one, item in pairs
            ]
        }


def _encode(encoder: Any, response: Any, item: Any) -> str | None:
    if encoder is None:
        return None
    if item.response_type in VERIFY:
        return f"{encoder.encode_response(item.choices[0], item.task)};{response}"
    if item.response_type == MULTIPLE:
        return "|".join(sorted(encoder.encode_response(one, item.task) for one in response))
    return encoder.encode_response(response, item.task)
