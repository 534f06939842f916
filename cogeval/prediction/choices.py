"""The task, options and response of each row of a file: checked, and put in the domain's notation.

Rows that read alike are examined once.
"""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from cogeval.core.errors import InputError
from cogeval.prediction.columns import options_from_outcomes
from cogeval.prediction.trials import (
    MULTIPLE,
    SEPARATOR,
    VERDICTS,
    WRITTEN,
    Domain,
    Malformed,
    natural_order,
    no_responses,
)
from cogeval.reading.files import Table

VERIFY = ("verify", "accept")
_VERDICT_OF = {"true": "True", "1": "True", "false": "False", "0": "False"}


class Choice(NamedTuple):
    task: str
    options: Sequence[str]
    response: Sequence[str]
    response_type: str


def read_choices(
    table: Table, columns: Mapping[str, str], domains: Sequence[Domain], lenient: bool
) -> tuple[pd.DataFrame, Domain | None, list[str]]:
    """The columns task, options, response and response_type, with the domain and notes on assumptions.

    Without a column of responses, the table is a design, and without one of tasks it has the one task 1.
    """
    factors = {"task": (np.zeros(len(table), np.intp), np.array(["1"], object))} | {
        role: table.factor(columns[role]) for role in Choice._fields if role in columns and role != "response"
    }
    # Where the options are listed, they tell whether NA is a response.
    listed = {one for text in factors["options"][1] for one in _split(text)} if "options" in factors else None
    if "response" in columns:
        factors["response"] = table.factor(columns["response"], labels=listed)
    written = {column: table.factor(column, required=False) for column in WRITTEN if table.find(column)}
    named = list(written["domain"][1]) if "domain" in written else []
    tasks = list(factors["task"][1])
    responses = list(factors["response"][1]) if "response" in columns else sorted(listed or ())
    domain = next((one for one in domains if one.claims(named, tasks, responses)), None)

    kinds, first = distinct_rows([codes for codes, _ in factors.values()])
    cells = [
        factors[role][1][factors[role][0][first]] if role in factors else [""] * len(first)
        for role in Choice._fields
    ]
    choices: list[Choice] = []
    try:
        for row, *texts in zip(first, *cells, strict=True):  # noqa: B007 (`row` is for the message)
            choices.append(_parse(*texts, domain=domain))
        unlisted, notes = _unlisted(choices, domain, listed is not None)
        if "response" not in columns and not unlisted and not all(choice.options for choice in choices):
            unlisted, notes = _design_options(table)
        multiple = choices[0].response_type == MULTIPLE
        for index, row in enumerate(first):  # noqa: B007
            choices[index] = _complete(choices[index], unlisted, multiple, lenient)
    except Malformed as error:
        raise table.error(row, columns.get(error.column, columns.get("task")), str(error)) from None

    joined = [
        (task, SEPARATOR.join(options), SEPARATOR.join(response), kind)
        for task, options, response, kind in choices
    ]
    frame = pd.DataFrame(joined, columns=list(Choice._fields), dtype="category").take(kinds)
    if (
        "written_task" not in written
        and "options" in factors
        and set(tasks) != set(frame["task"].cat.categories)
    ):
        written |= {"written_task": factors["task"], "written_options": factors["options"]}
    frame = frame.assign(**{column: pd.Categorical.from_codes(*factor) for column, factor in written.items()})
    return frame.reset_index(drop=True), domain, notes


def distinct_rows(columns: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """For columns of codes below 2**31: a code for each distinct row, and where each first occurs."""
    codes = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        codes = pd.factorize(codes << 31 | column)[0]
    return codes, np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))


@lru_cache(maxsize=2**12)
def _split(text: str) -> tuple[str, ...]:
    return tuple(one.strip() for one in text.split(SEPARATOR)) if text else ()


def _parse(task: str, listed: str, answer: str, kind: str, *, domain: Domain | None) -> Choice:
    options: Sequence[str] = _split(listed)
    response: Sequence[str] = _split(answer)
    kind = kind.casefold().replace("_", "-").replace(" ", "-") or "single-choice"
    verify = kind in VERIFY
    if "" in options or "" in response:
        raise Malformed("options" if "" in options else "response", f"there is nothing beside a {SEPARATOR}")
    if len(response) > 1 and kind != MULTIPLE:
        raise Malformed(
            "response", f"{answer!r} is several responses, which needs the response_type {MULTIPLE}"
        )
    named = task
    if domain is not None:
        named, options, response = domain.translate(task, options, response, verify)
        verify = verify or bool(domain.verified(named))
    elif verify and listed and tuple(options) != VERDICTS:
        named = f"{task} => {listed}"
    if not verify:
        return Choice(named, options, response, kind)
    if answer and answer.casefold() not in _VERDICT_OF:
        raise Malformed("response", f"a verification is answered True or False, not {answer!r}")
    verdict = [_VERDICT_OF[answer.casefold()]] if answer else []
    return Choice(named, VERDICTS, verdict, kind if kind in VERIFY else VERIFY[0])


def _unlisted(choices: Sequence[Choice], domain: Domain | None, listed: bool) -> tuple[list[str], list[str]]:
    """Options open on every trial although the file does not list them, and a note on them."""
    given = {one for choice in choices if choice.response_type not in VERIFY for one in choice.response}
    if domain is None:
        return ([] if listed else natural_order(given)), []
    if not listed:
        return domain.usual_options([choice.task for choice in choices], given), []
    beyond = {one for choice in choices for one in choice.response if one not in choice.options}
    added = [option for option in domain.implicit_options if option in beyond]
    return added, [
        f"{option} was answered without being listed, so it is an option on every trial." for option in added
    ]


def _design_options(table: Table) -> tuple[list[str], list[str]]:
    """The options of a design that lists none, and a note on them."""
    if options := options_from_outcomes(table):
        return options, [f"The options were taken from the columns of outcomes: {', '.join(options)}."]
    raise InputError(
        f"{table.name} has neither responses nor options. {no_responses(table.columns)} "
        f"If it is a design, add a column 'options' that lists each trial's, such as left{SEPARATOR}right. "
        "Columns outcome_<option> stand in for it only if there are several, with a number in every row."
    )


def _complete(choice: Choice, unlisted: Sequence[str], multiple: bool, lenient: bool) -> Choice:
    if (choice.response_type == MULTIPLE) != multiple:
        raise Malformed(
            "response_type", "multiple choices are scored differently, so they need a file of their own"
        )
    if choice.response_type in VERIFY:
        return choice
    added = [*unlisted, *choice.response] if lenient else unlisted
    options = [*choice.options, *(one for one in dict.fromkeys(added) if one not in choice.options)]
    for one in choice.response:
        if one not in options:
            raise Malformed("response", f"{one!r} is not among the options {', '.join(options)}")
    return Choice(choice.task, options, choice.response, choice.response_type)
