"""Trials as CCOBRA writes them: as rows of text, and as nested lists."""

from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from cogeval.prediction.choices import VERIFY, distinct_rows
from cogeval.prediction.trials import SEPARATOR, VERDICTS, WRITTEN, Trials

KEYS = ("id", "domain", "response_type", "sequence", "task", "choices")


class Written:
    """The trials in CCOBRA's columns (`frame`), and each trial's options as they are written (`options`)."""

    def __init__(self, trials: Trials) -> None:
        rows = trials.rows
        names = [name for name in ("task", "options", "response_type", *WRITTEN[1:]) if name in rows]
        kinds, first = distinct_rows([rows[name].cat.codes.to_numpy() for name in names])
        distinct = [_spell(trials, *cells) for cells in rows[names].iloc[first].to_numpy()]
        tasks, choices, self.options = (np.array(part, object)[kinds] for part in zip(*distinct, strict=True))
        self.frame = pd.DataFrame(
            {
                "id": _typed(rows["participant"].astype(object)),
                "domain": rows.get("domain", trials.domain.name if trials.domain else "generic"),
                "response_type": rows["response_type"],
                "sequence": rows["trial"],
                "task": tasks,
                "choices": choices,
                "response": _typed(pd.Series(self.spell(rows["response"]), dtype=object)),
            }
        ).join([trials.known, trials.extra.drop(columns=list(KEYS), errors="ignore")])

    def spell(self, answers: pd.Series) -> list[str]:
        """A response or prediction for each trial, as it is written there."""
        return [
            SEPARATOR.join([options.get(name, name) for name in answer.split(SEPARATOR)])
            for options, answer in zip(self.options, answers.astype(object).fillna("").tolist(), strict=True)
        ]


def _spell(
    trials: Trials, task: str, listed: str, kind: str, *written: str
) -> tuple[str, str, dict[str, str]]:
    names = listed.split(SEPARATOR)
    if written:
        task, listed = written
    elif trials.domain is not None:
        task, spelled = trials.domain.spell(task, names)
        listed = SEPARATOR.join(spelled)
    # An option that the file did not list comes last, and keeps its name.
    texts = () if kind in VERIFY else map(str.strip, listed.split(SEPARATOR))
    return task, listed, {name: name for name in names} | dict(zip(names, texts, strict=False))


def _typed(texts: pd.Series) -> pd.Series:
    """Truth values and whole numbers as pandas would read them for CCOBRA, unless that changes a label."""
    distinct = texts.unique().tolist()
    values = [basic(text) for text in distinct]
    exact = [str(value) for value in values] == distinct and {type(value) for value in values} in (
        {int},
        {bool},
    )
    return texts.map(dict(zip(distinct, values, strict=True))) if exact else texts


@lru_cache(maxsize=2**16)
def basic(word: str) -> Any:
    """A word as the truth value or number that it spells, if any."""
    for number in (int, float):
        with suppress(ValueError):
            return number(word)
    return word == "True" if word in VERDICTS else word


@lru_cache(maxsize=2**16)
def _parsed(text: str, convert: bool) -> tuple[tuple[tuple[Any, ...], ...], ...]:
    word = basic if convert else str
    return tuple(
        tuple(tuple(map(word, part.split(";"))) for part in one.split("/")) for one in text.split("|")
    )


def nested(text: str, convert: bool = True) -> list[list[list[Any]]]:
    """New lists from text that is parted by |, then /, then ;."""
    return [list(map(list, one)) for one in _parsed(text, convert)]


def as_text(value: Any) -> str:
    """The reverse of `nested`, for lists of any of its depths."""
    if not isinstance(value, list):
        return str(value)
    depth, inner = 0, value
    while inner and isinstance(inner[0], list):
        depth, inner = depth + 1, inner[0]
    return ";/|"[min(depth, 2)].join(map(as_text, value))


def plain(value: Any) -> Any:
    """A copy of a prediction in lists, text and numbers alone."""
    if isinstance(value, list):
        return [one if type(one) is str else plain(one) for one in value]
    value = value.item() if isinstance(value, np.generic) else value
    return value if value is None or isinstance(value, str | int | float) else str(value)
