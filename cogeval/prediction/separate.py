"""Separate training data, without anyone's own trials among those that predict them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from cogeval.core.errors import InputError
from cogeval.prediction.folds import Folds
from cogeval.prediction.trials import FEATURE, SEPARATOR, Trials, code_trials

PREFIX = "training:"  # keeps the ids of the two files apart
UNMISTAKABLE = 20  # so many equal trials in a row identify a person whatever their id


def shared_people(test: pd.DataFrame, train: pd.DataFrame, same_people: bool | None) -> dict[str, str]:
    """The tested person behind each training id that is also tested.

    Frames have participant, trial, task and response, in order. An id in both files is one person unless the
    files disagree about a trial of theirs, which is refused if `same_people` does not settle it. Even with
    `same_people` false, copies of a person's trials are that person.
    """
    columns = ["participant", "trial", "task", "response"]
    test, train = (
        frame[columns].astype({name: object for name in columns if name != "trial"})
        for frame in (test, train)
    )
    both = test[columns[:2]].drop_duplicates().merge(train[columns[:2]].drop_duplicates())
    agreeing = test.drop_duplicates().merge(train.drop_duplicates())[columns[:2]].drop_duplicates()
    share = (agreeing.value_counts("participant") / both.value_counts("participant")).fillna(0)
    if same_people is None and (share < 1).any():
        raise InputError(
            f"Participant {share.idxmin()} is in the training and the test data with different trials under "
            "the same numbers, which is ambiguous. Say whether equal ids are the same people, with "
            "same_people=True or False."
        )
    common = (
        share.index[share > 0.9]
        if same_people is False
        else set(test["participant"]) & set(train["participant"])
    )
    tested = {record: person for person, record in _records(test).items()}
    copies = {person: tested[record] for person, record in _records(train).items() if record in tested}
    return copies | {person: person for person in common}


def _records(rows: pd.DataFrame) -> dict[str, bytes]:
    codes = pd.util.hash_pandas_object(rows[["task", "response"]], index=False).to_numpy()
    people = rows.groupby("participant").indices
    return {person: codes[own].tobytes() for person, own in people.items() if len(own) >= UNMISTAKABLE}


def separate_folds(tested: Sequence[str], training: Sequence[str], shared: dict[str, str]) -> Folds:
    """Folds over the tested and then the training people: one for each shared person, one for the rest."""
    in_both = set(shared.values())
    held = [person for person in tested if person in in_both]
    index = {person: fold for fold, person in enumerate(held)}
    fold = [index.get(person, len(held)) for person in tested]
    fold += [index[shared[person]] if person in shared else -1 for person in training]
    is_tested = np.arange(len(fold)) < len(tested)
    return Folds("separate training data", np.array(fold), is_tested, ~is_tested)


def shared_note(shared: dict[str, str]) -> list[str]:
    """The sentence that says who was left out."""
    count = len(set(shared.values()))
    note = f"{count} tested people are also in the training data, and were left out of their own."
    return [note] if count else []


def join(test: Trials, train: Trials, shared: dict[str, str]) -> tuple[Trials, Folds]:
    """Both data sets under one coding, and the folds that keep the `shared` people apart."""
    if (type(test.domain), test.multiple) != (type(train.domain), train.multiple):
        raise InputError(f"{train.name} and {test.name} are not of the same domain and type of response.")
    prefix = PREFIX
    while any(person.startswith(prefix) for person in test.participants):
        prefix += ":"
    training = [prefix + person for person in train.participants]
    renamed = train.rows.assign(participant=train.rows["participant"].cat.rename_categories(training))
    rows = pd.concat([test.rows, renamed], ignore_index=True, join="inner")
    if not test.listed:  # the other file's responses were open to these people too
        options = SEPARATOR.join(dict.fromkeys(test.options + train.options))
        rows["options"] = rows["options"].astype(object).mask(rows["response_type"] != "verify", options)
    known = pd.concat([_known(test, train), _known(train, test)], ignore_index=True)
    extra = pd.concat([test.extra, train.extra], ignore_index=True)
    if ("block" in test.known) != ("block" in train.known):  # then not every trial has one
        extra["block"] = known.pop("block")
    joined = code_trials(rows, test.name, domain=test.domain, known=known, extra=extra)
    fixed = [set(one.design.feature_names) & set(known) for one in (test, train, joined)]
    if known.isna().any(axis=None) or (fixed[0] & fixed[1]) - fixed[2]:
        raise InputError(f"{train.name} and {test.name} must give their tasks the same features.")
    folds = separate_folds(test.participants, train.participants, shared)
    order = pd.Index([*test.participants, *training]).get_indexer(joined.participants)
    return (
        replace(joined, ordered=test.ordered, counted=test.counted),
        Folds(folds.label, folds.fold[order], folds.tested[order], folds.trains[order]),
    )


def _known(trials: Trials, other: Trials) -> pd.DataFrame:
    """Its known columns. If it has no features, it takes those that the other data set gives its tasks."""
    if other.own_features is None or any(map(FEATURE.match, trials.known)):
        return trials.known
    borrowed = other.own_features.reindex(trials.tasks).iloc[trials.task]
    return trials.known.join(borrowed.reset_index(drop=True))
