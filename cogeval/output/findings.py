"""A result's finding in a sentence, rounded as its tables are."""

from collections.abc import Callable, Sequence
from typing import Any

import pandas as pd

from cogeval.core.result import Result
from cogeval.output import numbers, text
from cogeval.output.frames import KEYS, compared, groups, names_of, unreliable
from cogeval.output.tables import rounded
from cogeval.output.text import Span, Text

MAX_LISTED = 4


def _listing(parts: Sequence[str]) -> str:
    return f"{', '.join(parts[:-1])} and {parts[-1]}" if len(parts) > 1 else parts[0]


def _estimate(value: float, error: float, proportion: bool = False) -> str:
    number = numbers.fixed(value, numbers.decimals(error), proportion)
    if pd.isna(error) or error == 0:
        return number
    return f"{number} (SE {numbers.standard_error(error, proportion=proportion)})"


def _tally(winners: list[tuple[str, str]]) -> str:
    """Which model won where, from pairs of a place and its winner."""
    places: dict[str, list[str]] = {}
    for place, winner in winners:
        places.setdefault(winner, []).append(place)
    if len(winners) > MAX_LISTED or not all(place for place, _ in winners):
        most_first = sorted(places, key=lambda name: -len(places[name]))
        return (
            _listing([f"{name} in {len(places[name])}" for name in most_first]) + f" of {len(winners)} cases"
        )
    return ", and ".join(f"{name} for {_listing(won)}" for name, won in places.items())


def _favoured(row: Any) -> str:
    return numbers.favoured(row.model, row.baseline, row.log_bf, row.error, "neither model", "no model")


def _bayes_factors(frame: pd.DataFrame) -> str | Text:
    parts = [(name, rows.iloc[0]) for name, rows in groups(frame, (*KEYS, "model", "baseline"))]
    if len(parts) > 1:
        return f"The Bayes factors favour {_tally([(name, _favoured(row)) for name, row in parts])}."
    row = parts[0][1]
    winner = _favoured(row)
    first, second, sign = (
        (row.baseline, row.model, -1) if winner == row.baseline else (row.model, row.baseline, 1)
    )
    return (
        *text.literal(f"The data favour {winner}: the Bayes factor of {first} over {second} is "),
        *numbers.bayes_factor(sign * row.log_bf, row.error),
        Span(f", with natural logarithm {_estimate(sign * row.log_bf, row.error)}."),
    )


def _best(frame: pd.DataFrame, column: str, lowest: bool = False) -> list[tuple[str, pd.Series]]:
    ranked = [(name, rows.sort_values(column, ascending=lowest)) for name, rows in groups(frame, KEYS)]
    return [(name, rows.iloc[0]) for name, rows in ranked]


def _comparison(frame: pd.DataFrame) -> str | Text:
    if frame["model"].nunique() == 2:
        rivals = frame[frame["model"].astype(str) != frame["baseline"].astype(str)]
        return _bayes_factors(rivals.assign(error=rivals["log_bf_error"]))
    if frame["probability"].isna().any():
        return "Not all the models' probabilities could be computed."
    best = _best(frame, "probability")
    if len(best) > 1:
        return f"The most probable model is {_tally([(name, row.model) for name, row in best])}."
    row = best[0][1]
    probability = numbers.probability(row.probability, numbers.decimals(row.probability_error))
    return f"The most probable model is {row.model}, with posterior probability {probability}."


def _evidence(frame: pd.DataFrame) -> str:
    row = frame.iloc[0]
    if len(frame) == 1:
        return f"The log marginal likelihood of {row.model} is {_estimate(row.log_ml, row.error)}."
    low, high = (
        _estimate(each.log_ml, each.error) for _, each in frame.sort_values("log_ml").iloc[[0, -1]].iterrows()
    )
    return f"The {len(frame)} log marginal likelihoods run from {low} to {high}."


def _verdict(frame: pd.DataFrame) -> str:
    if frame["verdict"].nunique() == 1:
        return frame["verdict"].iloc[0]
    agree = frame["samplers_agree"].dropna().astype(bool)
    return (
        f"The samplers agree in {agree.sum()} and disagree in {(~agree).sum()} of {len(frame)} cases; "
        "the verdicts say for each whether its normalisation was checked."
    )


def _sensitivity(frame: pd.DataFrame) -> str:
    winners = [("", _favoured(row)) for row in frame.itertuples()]
    over = f"Over {frame['value'].nunique()} values of {frame['setting'].iloc[0]}"
    if len(set(winners)) == 1:
        return f"{over}, the Bayes factor always favours {winners[0][1]}."
    return f"{over}, the Bayes factor favours {_tally(winners)}."


def _recovery(frame: pd.DataFrame) -> str:
    if "participants" in frame:  # a total over sample sizes would describe none of them
        return ""
    true = frame[frame["true_model"].astype(str) == frame["model"].astype(str)]
    right = round((true["estimate"] * true["n"]).sum())
    return f"The Bayes factor selected the true model in {right} of {true['n'].sum()} simulated data sets."


def _power(frame: pd.DataFrame) -> str:
    size = frame["participants"].max()
    cases = groups(frame[frame["participants"] == size], (*KEYS, "true_model"), always="true_model")
    compelling, misleading = (_shares(cases, column) for column in ("compelling", "misleading"))
    return (
        f"With {size} participants, the share of simulated data sets with a Bayes factor of"
        f" {numbers.plain(frame['threshold'].iloc[0])} or more for the true model is {compelling};"
        f" for a wrong model it is {misleading}."
    )


def _shares(cases: list[tuple[str, pd.DataFrame]], column: str, word: str = "under") -> str:
    """Each case's value with its error, or the extremes of many."""
    parts = [
        (rows[column].iloc[0], rows[f"{column}_error"].iloc[0], name + "†" * int(unreliable(rows).any()))
        for name, rows in cases
    ]
    many = len(parts) > MAX_LISTED
    said = [
        f"{_estimate(value, error, True)} {word} {name}"
        for value, error, name in ([min(parts), max(parts)] if many else parts)
    ]
    return "between " * many + _listing(said)


def _effects(frame: pd.DataFrame) -> str:
    """Only where there are few."""
    frame, spec = frame[frame["quantity"] == "effect"], {"error": "interval", "digits": 10}
    if not 0 < len(frame) <= MAX_LISTED:
        return ""
    parts = []
    for row, whose in zip(frame.to_dict("records"), names_of(frame, (*KEYS, "model")), strict=True):
        estimate, *ends = (rounded(row, spec, x) for x in ("estimate", "conf_low", "conf_high"))
        about = "; ".join(filter(None, (whose, row["level"], row["scale"])))
        parts.append(
            f"of {row['column']} on {row['parameter']} ({about}) is"
            f" {estimate}{'†' * (row['status'] == 'unreliable')}, 95% CrI {numbers.interval(*ends)}"
        )
    return f"The effect {'; that '.join(parts)}."


def _parameter_recovery(frame: pd.DataFrame) -> str:
    def each(column: str) -> str:
        known = frame.dropna(subset=column)
        return _shares(groups(known, (*KEYS, "level", "parameter"), always="parameter"), column, "for")

    coverage = f"the coverage of the 95% intervals is {each('coverage')}"
    if frame["correlation"].isna().all():
        return f"On simulated data, {coverage}."
    correlation = f"the correlation of estimates with true values is {each('correlation')}"
    return f"On simulated data, {correlation}; {coverage}."


def _accuracy(frame: pd.DataFrame) -> str:
    def scored(row: Any) -> str:
        return f"{row.model}, with {_estimate(row.accuracy, row.error, proportion=row.measure == 'accuracy')}"

    ranked = frame.dropna(subset="accuracy").sort_values("accuracy", ascending=False, kind="stable")
    if ranked.empty:
        return "No model applies under this protocol."
    best = ranked.iloc[0]
    scope = "In-sample, the" if best.in_sample else "The"
    measure = "accuracy" if best.measure == "accuracy" else f"score ({best.measure})"
    sentence = f"{scope} highest {measure} for individual responses is that of {scored(best)}"
    theories = ranked[ranked["kind"] == "theory"]
    if len(theories) and best.kind != "theory":
        sentence += f"; the best theory is {scored(theories.iloc[0])}"
    return sentence + "."


def _criteria(frame: pd.DataFrame) -> str:
    best = _best(frame, "aic", lowest=True)
    if len(best) > 1 and frame["model"].nunique() > 1:
        return f"The model with the lowest AIC is {_tally([(name, row.model) for name, row in best])}."
    row = best[0][1]
    if len(best) > 1:
        return f"{row.model} was fitted by maximum likelihood in {len(best)} cases."
    fit = f"log likelihood {numbers.fixed(row.log_likelihood, 2)} and AIC {numbers.fixed(row.aic, 2)}"
    return f"{row.model} fits {'best by AIC, ' if len(frame) > 1 else ''}with {fit}."


def _predictions(frame: pd.DataFrame) -> str:
    parts = []
    for model, rows in compared(frame).groupby("model", observed=True, sort=False):
        inside = rows["observed"].between(rows["conf_low"], rows["conf_high"]).sum()
        parts.append(f"{inside} of {len(rows)} cases for {model}")
    observed = "value" if "variable" in frame else "proportion"
    return (
        f"The 95% predictive intervals cover the observed {observed} in {_listing(parts)}." if parts else ""
    )


def _parameters(frame: pd.DataFrame) -> str:
    fits = len(groups(frame, (*KEYS, "model")))
    if fits > 1 or len(frame) > MAX_LISTED:
        count = frame["parameter"].nunique()
        return f"{count} {'parameters were' if count > 1 else 'parameter was'} estimated" + (
            f", in {fits} fits." if fits > 1 else "."
        )
    spec = {"error": "interval", "digits": 10}
    parts = [
        f"{rounded(x, spec, 'estimate')} (SD {numbers.standard_error(x['error'], 10)}) for {x['parameter']}"
        for x in frame.to_dict("records")
    ]
    return f"The posterior mean is {_listing(parts)}."


def _true_parameters(frame: pd.DataFrame) -> str:
    names = list(frame["parameter"].unique())
    what = _listing(names) if len(names) <= MAX_LISTED else f"{len(names)} parameters"
    return f"These data were simulated from known values of {what}."


def _curves(frame: pd.DataFrame) -> str:
    tested = frame[(frame["sample"] == "test") & (frame["metric"] == "accuracy")]
    last = tested[tested["epoch"] == tested.groupby("model", observed=True)["epoch"].transform("max")]
    parts = [
        f"{_estimate(row['estimate'], row['error'], True)} for {row['model']}" for _, row in last.iterrows()
    ]
    return f"After the last epoch, the accuracy on people held out is {_listing(parts)}."


# The first of these tables that a result has gives its finding.
FINDINGS: dict[str, Callable[[pd.DataFrame], str | Text]] = {
    "verdict": _verdict,
    "comparison": _comparison,
    "bayes_factors": _bayes_factors,
    "accuracy": _accuracy,
    "sensitivity": _sensitivity,
    "recovery": _recovery,
    "power": _power,
    "parameter_recovery": _parameter_recovery,
    "evidence": _evidence,
    "criteria": _criteria,
    "effects": _effects,
    "predictions": _predictions,
    "parameters": _parameters,
    "true_parameters": _true_parameters,
    "curves": _curves,
}


def finding(result: Result) -> Text:
    """The result in a sentence."""
    frames = result.frames()
    for name, describe in FINDINGS.items():
        if name in frames and len(frames[name]) and (sentence := describe(frames[name])):
            return text.literal(sentence) if isinstance(sentence, str) else sentence
    return text.literal(
        f"The result holds {_listing([f'{len(frames[name])} rows of {name}' for name in frames])}."
    )
