"""CCOBRA's result table."""

from collections.abc import Sequence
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


def target_columns(
    handler: Any, rows: Sequence[Any], predicted: Sequence[Any], scores: Any
) -> dict[str, Any]:
    """One target's columns for a CCOBRA model, with the benchmark file's encoders."""
    column = handler.data_column
    suffix = "" if column == "response" else f"_{column}"
    truths = [row.target(column) for row in rows]
    columns = {
        f"truth{suffix}": list(map(as_text, truths)),
        f"prediction{suffix}": list(map(as_text, predicted)),
        f"score_{column}": scores,
    }
    items = [row.item() for row in rows] if handler.task_encoders or handler.resp_encoders else []
    if encoders := handler.task_encoders:
        columns[f"task_enc{suffix}"] = [
            encoders[item.domain].encode_task(item.task) if item.domain in encoders else None
            for item in items
        ]
    if encoders := handler.resp_encoders:
        for role, values in (("truth", truths), ("prediction", predicted)):
            columns[f"{role}_enc_{column}"] = [
                _encode(encoders.get(item.domain), value, item)
                for value, item in zip(values, items, strict=True)
            ]
    return columns


def _encode(encoder: Any, response: Any, item: Any) -> str | None:
    if encoder is None:
        return None
    if item.response_type in VERIFY:
        return f"{encoder.encode_response(item.choices[0], item.task)};{response}"
    if item.response_type == MULTIPLE:
        return "|".join(sorted(encoder.encode_response(one, item.task) for one in response))
    return encoder.encode_response(response, item.task)
