"""From a user's table of counts or of trials to checked category data."""

import re
import string
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cogeval.core.arguments import as_list
from cogeval.core.errors import InputError
from cogeval.gcm.data import CategoryData, with_all_stimuli
from cogeval.gcm.proportions import REMEDY, counts_from, proportion_columns, total_columns
from cogeval.prediction.columns import any_column
from cogeval.reading.files import Table, read_table
from cogeval.reading.table import header_key

EXPECTED = ("stimulus", "category", "dim_*", "n_*", "response", "condition", "participant")
PARTICIPANT = ("participant", "participant_id", "subject", "subject_id", "subj", "person")
# Headers that may well name people. Reading past one would pool them unasked.
LIKE_PARTICIPANT = re.compile(
    r"^(id|sub_?(id|n[or]|num\w*)?)$|(^|_)(subj|sbj|particip|worker|person|observer|prolific)"
    r"|(^|_)(pp[nt]?|vpn?|[ps]id)(_|$)"
)
MAX_CATEGORIES = 500
# Labels that may well mean "no category".
LIKE_TRANSFER = re.compile(
    r"(?i)^(transfer|generali[sz]ation|(test|new|novel|probe|critical|filler|catch|unknown|untrained|missing"
    r"|unlabell?ed|blank|empty|none|no|nan|n/?a|nil|null)(\b|_|\d))|^[\W_]*$"
)


@dataclass(frozen=True)
class Columns:
    """The user's names of columns, where they are not the standard ones."""

    stimulus: str | None = None
    dimensions: Any = None
    category: str | None = None
    counts: Any = None
    response: str | None = None
    condition: str | None = None
    participant: str | None = None
    frequency: str | None = None

    def given(self) -> list[str]:
        groups = [x.values() if isinstance(x, Mapping) else as_list(x) for x in vars(self).values()]
        return [str(name) for names in groups for name in names]

    def read(self, source: Any) -> Table:
        return read_table(source, expected=[*EXPECTED, *self.given()])

    def optional(self, table: Table, role: str) -> str | None:
        if given := getattr(self, role):
            return table.require(given)
        return next(filter(None, map(table.find, PARTICIPANT if role == "participant" else [role])), None)

    def required(self, table: Table, role: str) -> str:
        return table.require(getattr(self, role) or role)

    def coordinates(self, table: Table) -> dict[str, str]:
        """Each dimension's name, by its column."""
        found = {c: match[1] for c in table.columns if (match := re.fullmatch(r"(?i)dim(\d+)", c))}
        found |= table.prefixed("dim")
        chosen = list(map(table.require, as_list(self.dimensions))) or [
            c for c in table.columns if c in found
        ]
        names = {column: found.get(column, column) for column in chosen}
        if len(set(names.values())) < len(chosen):
            raise InputError(f"{table.name}: two of the columns {', '.join(chosen)} name the same dimension.")
        if not names:
            raise InputError(
                f"{table.name} has no coordinates. Name them dim_1, dim_2, ..., or list them in `dimensions`,"
                " or give a table that has them as `stimuli`."
            )
        numbered = all(name.isdecimal() for name in names.values())  # dim_1 is the first wherever it stands
        return dict(sorted(names.items(), key=lambda item: int(item[1]))) if numbered else names

    def tallies(self, table: Table) -> dict[str, str]:
        """Each category's name as the header has it, by its column of counts."""
        if isinstance(self.counts, Mapping):
            return {table.require(column): str(name) for name, column in self.counts.items()}
        found = table.prefixed("n")
        return {c: found.get(c, c) for c in map(table.require, as_list(self.counts))} or found


def as_categories(data: Any) -> CategoryData:
    """Data as they are, or read from a path or a frame with the standard columns."""
    return data if isinstance(data, CategoryData) else read(data, Columns())


def read(source: Any, columns: Columns, stimuli: Any = None, name: str | None = None) -> CategoryData:
    """Check a table, and bring it to the standard layout. `stimuli` is a table of what it lacks."""
    table = columns.read(source)
    keys = _keys(table, columns, ("condition", "participant"))
    if "participant" not in keys and keys.duplicated().any():
        _refuse_unnamed_people(table, columns)
    response = None if columns.counts else columns.optional(table, "response")
    tallies = {} if response else columns.tallies(table)
    counted = response or columns.counts or set(tallies) - set(total_columns(table))
    printed = {} if counted else proportion_columns(table)
    counts = (
        _trials(table, response) if response else _counts(table, columns, keys, {} if printed else tallies)
    )
    if response and not columns.response and set(table.prefixed("n").values()) & set(counts):
        raise InputError(f"{table.name} has both counts and {response!r}. Remove one, or say which is meant.")
    answers = [*counts, *printed.values()]
    if stimuli is None:
        design, described = table, _stimuli(table, columns, keys, answers, sort=response is not None)
    else:
        design = columns.read(stimuli.tidy() if isinstance(stimuli, CategoryData) else stimuli)
        described = _separate_stimuli(design, columns, keys, answers)
    sources = dict.fromkeys(counts, response) if response else {name: c for c, name in tallies.items()}
    notes: list[str] = []
    if printed := _of_categories(table, printed, _trained(described)):
        _refuse_repeats(table, columns, keys, answers)
        counts, notes = counts_from(table, printed, _trained(described))
        sources = dict.fromkeys(counts, next(iter(printed))) | {name: c for c, name in printed.items()}
    on = [key for key in ("condition", "stimulus") if key in described]
    rows = keys.merge(described, on=on, how="left", indicator=True)
    _refuse(
        table, rows.pop("_merge") != "both", columns.required(table, "stimulus"), "it is not in `stimuli`"
    )
    vouched = _check_unused(design, columns, described, counts, keys)
    counts = _match_categories(table, columns, counts, described, rows, sources, response)
    rows = pd.concat([rows, counts.add_prefix("n_")], axis=1)
    if described.attrs["certain"] and not vouched:
        rows = rows.drop(columns=[f"feedback_{category}" for category in counts])
    if (block := table.find("block")) and block not in map(table.find, columns.given()):
        rows.insert(keys.shape[1], "block", any_column(table, block))
        notes += _pooled_blocks(rows)
    default = "data" if isinstance(source, pd.DataFrame) else Path(source).stem
    digest = table.hash if stimuli is None else None
    return CategoryData.of(with_all_stimuli(rows, described), name or default, digest, notes)


def _pooled_blocks(rows: pd.DataFrame) -> list[str]:
    """A note, if any condition has several blocks."""
    conditions = [key for key in ("condition",) if key in rows]
    if len(rows.drop_duplicates([*conditions, "block"])) == (
        rows["condition"].nunique() if conditions else 1
    ):
        return []
    how = 'condition="block"' + (" for one condition, or a column that joins both" if conditions else "")
    return [
        "The blocks are pooled, as if nothing changed between them. "
        f"To keep them apart, read the data with {how}."
    ]


def _trained(described: pd.DataFrame) -> list[str]:
    return [name.removeprefix("feedback_") for name in described if name.startswith("feedback_")]


def _of_categories(table: Table, printed: Mapping[str, str], trained: list[str]) -> dict[str, str]:
    """Those columns of proportions that are a category's, which `p_correct` is not."""
    found = {c: category for c, name in printed.items() if (category := _spelled(name, trained)) in trained}
    _refuse_twins(table, found)
    if printed and not found and total_columns(table):
        raise InputError(
            f"{table.name}: {', '.join(printed)} names none of the categories {', '.join(trained)}. "
            f"For proportions, {REMEDY}."
        )
    return found


def _refuse(table: Table, faulty: Any, column: str | None, cause: str) -> None:
    if np.any(faulty):
        raise table.error(int(np.argmax(faulty)), column, cause)


def _natural(names: Iterable[str]) -> list[str]:
    return sorted(names, key=lambda x: (re.sub(r"\d+", lambda digits: digits[0].zfill(20), x), x))


def _keys(table: Table, columns: Columns, roles: Iterable[str]) -> pd.DataFrame:
    found = {role: column for role in roles if (column := columns.optional(table, role))}
    found["stimulus"] = columns.required(table, "stimulus")
    return pd.DataFrame({role: table.text(column) for role, column in found.items()}, dtype=object)


def _refuse_unnamed_people(table: Table, columns: Columns) -> None:
    used = {*map(table.find, columns.given()), *table.prefixed("dim"), *table.prefixed("n")}
    for column in (column for column in table.columns if column not in used):
        if LIKE_PARTICIPANT.search(header_key(column)) and len(table.factor(column, required=False)[1]) > 1:
            raise InputError(
                f"{table.name}: if the column {column!r} names people, call it participant or give"
                f" participant={column!r}; otherwise remove it."
            )


def _trials(table: Table, response: str) -> pd.DataFrame:
    """A row of counts, with a single 1, for each trial."""
    if column := next(filter(None, map(table.find, ("n", "count", "counts", "freq"))), None):
        raise InputError(
            f"{table.name} has both {response!r} and {column!r}, so a row may be one trial or several. Give"
            f" a column of counts for each category (n_A, n_B, ...), or remove {column!r}."
        )
    codes, labels = table.factor(response)
    if len(labels) > MAX_CATEGORIES:
        cause = f"this is one of {len(labels)} different responses, but each must name a category"
        _refuse(table, codes == MAX_CATEGORIES, response, cause)
    return pd.DataFrame(np.eye(len(labels), dtype=np.int64)[codes], columns=list(labels))


def _counts(table: Table, columns: Columns, keys: pd.DataFrame, tallies: Mapping[str, str]) -> pd.DataFrame:
    _refuse_twins(table, tallies)
    counts = pd.DataFrame({name: _tally(table, c) for c, name in tallies.items()}, index=keys.index)
    sums = counts.sum(axis=1)
    for column in (c for c in total_columns(table) if c not in tallies and sums.between(99, 101).all()):
        cause = f"the counts have another sum. If they are percentages, {REMEDY}; else remove this column"
        _refuse(table, table.text(column, required=False) != sums.astype(str), column, cause)
    if tallies:
        _refuse_repeats(table, columns, keys, list(counts))
    return counts


def _tally(table: Table, column: str) -> np.ndarray:
    try:
        return table.integers(column, minimum=0)
    except InputError as error:
        if not any(re.search(r"[.,]\d*[1-9]|%", text) for text in table.factor(column, required=False)[1]):
            raise
        raise InputError(f"{error} For proportions or percentages, {REMEDY}.") from None


def _refuse_twins(table: Table, tallies: Mapping[str, str]) -> None:
    if len(set(tallies.values())) < len(tallies):
        raise InputError(f"{table.name}: two of the columns {', '.join(tallies)} count the same category.")


def _refuse_repeats(table: Table, columns: Columns, keys: pd.DataFrame, responses: list[str]) -> None:
    if keys.duplicated().any() and not (table.find("block") or table.find("repetition")):
        # Checked first, since a stimulus with two positions is the likelier cause.
        if not columns.dimensions and table.prefixed("dim"):
            _stimuli(table, columns, keys, responses)
        _refuse(
            table,
            keys.duplicated(),
            columns.required(table, "stimulus"),
            "this stimulus has an earlier row too. Tell the rows apart in a column participant, condition or"
            " block, or add them up",
        )


def _separate_stimuli(
    table: Table, columns: Columns, keys: pd.DataFrame, responses: list[str]
) -> pd.DataFrame:
    own = _keys(table, columns, ["condition"] if table.find(columns.condition or "condition") else [])
    described = _stimuli(table, columns, own, [*responses, *table.prefixed("n").values()])
    if "condition" in own and "condition" not in keys:
        tested = set(keys["stimulus"])
        found = [part for _, part in described.groupby("condition") if tested <= set(part["stimulus"])]
        if len(found) != 1 and own["condition"].nunique() > 1:
            raise InputError(f"{table.name} has several conditions; give the stimuli of the responses' one.")
        described = (found[0] if found else described).drop(columns="condition")
    return described


def _stimuli(
    table: Table, columns: Columns, keys: pd.DataFrame, responses: list[str], sort: bool = False
) -> pd.DataFrame:
    """A row for each stimulus of each condition: its position, and its feedback in training."""
    places = {f"dim_{name}": column for column, name in columns.coordinates(table).items()}
    described = keys.drop(columns="participant", errors="ignore")
    on = list(described)
    described = described.assign(**{name: table.numbers(column) for name, column in places.items()})
    feedback, sources = _feedback(table, columns, responses)
    trained = feedback.to_numpy().any(axis=1)
    described["category"] = pd.Series(np.where(trained, feedback.idxmax(axis=1), None), dtype=object)
    if column := columns.optional(table, "frequency"):
        frequency = table.numbers(column, required=False, minimum=0)
        _refuse(table, trained & ~(frequency > 0), column, "an exemplar needs a frequency above 0")
        described["frequency"], sources["frequency"] = np.where(trained, frequency, 0.0), column
    described = pd.concat([described, feedback.add_prefix("feedback_")], axis=1)
    group = described.groupby(on, sort=False).ngroup().to_numpy()
    first = np.unique(group, return_index=True)[1][group]
    for name, column in (places | sources).items():
        values = described[name].to_numpy()
        if (differs := values != values[first]).any():
            cause = "is at another position" if name in places else "was trained differently"
            remedy = "" if name in places else "; for probabilistic feedback use columns feedback_<category>"
            raise table.error(
                at := int(differs.argmax()),
                column,
                f"stimulus {described['stimulus'][at]!r} {cause} on row {table.rows[first[at]]}. If that is"
                f" meant, put the rows in different conditions{remedy}",
            )
    described = described.drop_duplicates(on)
    if sort:
        rank = {name: i for i, name in enumerate(_natural(set(described["stimulus"])))}
        described = described.sort_values("stimulus", key=lambda names: names.map(rank), kind="stable")
    described.attrs["certain"] = bool(feedback.isin([0, 1]).all(axis=None))
    return described


def _feedback(table: Table, columns: Columns, responses: list[str]) -> tuple[pd.DataFrame, dict[str, str]]:
    """How often each row's stimulus had each label in training, and the columns that say so."""
    given = table.prefixed("feedback")
    if responses:  # a column such as feedback_time is none of them
        given = {c: _spelled(name, responses) for c, name in given.items()}
        named = columns.optional(table, "category")
        known = {*responses, *(table.factor(named, required=False)[1] if named and given else ())}
        given = given if {_spelled(name, known) for name in given.values()} & known else {}
    column = columns.optional(table, "category") if given else columns.required(table, "category")
    labels = _labels(table, column, responses) if column else np.full(len(table), None)
    used = _natural({label for label in labels if label is not None})
    given = {c: _spelled(name, used) for c, name in given.items()}
    names = _natural({*used, *given.values()})
    if not names:
        raise InputError(f"{table.name}: no stimulus has a category, so there are no exemplars.")
    certain = np.stack([labels == name for name in names], axis=1).astype(float)
    shares = np.zeros(certain.shape)
    for source, name in given.items():
        shares[:, names.index(name)] = np.nan_to_num(table.numbers(source, required=False, minimum=0))
    total = shares.sum(axis=1)
    for source in given:
        cause = "the feedback must be probabilities that sum to 1; say how often in a column frequency"
        _refuse(table, (total > 0) & (np.abs(total - 1) > 0.011), source, cause)
    contradicted = (total > 0) & certain.any(axis=1) & ~(certain * shares).any(axis=1)
    _refuse(table, contradicted, column, "the feedback never gives this category")
    inexact = np.where(np.abs(total - 1) > 1e-12, np.maximum(total, 1e-300), 1)
    feedback = np.where(total[:, None] > 0, shares / inexact[:, None], certain)
    sources = {f"feedback_{name}": column or next(iter(given)) for name in names}
    return pd.DataFrame(feedback, columns=names), sources | {f"feedback_{n}": c for c, n in given.items()}


def _labels(table: Table, column: str, responses: list[str]) -> np.ndarray:
    """The training categories. `NA` marks a transfer item unless it is a response or nothing else does."""
    written = table.text(column, required=False, labels=["NA", *responses])
    plain_name = any(label is None for label in written) or len(set(written) - {"NA"}) < 2
    if "NA" in responses and not plain_name and table.find("response"):
        cause = "NA may be a category, or mark transfer items and missed trials. Remove those or rename it"
        _refuse(table, written == "NA", column, cause)
    is_name = _spelled("NA", responses) in responses if responses else plain_name
    return written if is_name else np.where(written == "NA", np.array(None), written)


def _spelled(name: str, known: Collection[str]) -> str:
    """A name from a header as the cells spell it: programs change the case and spaces of headers."""
    alike = [other for other in known if header_key(other) == header_key(name)]
    return alike[0] if name not in known and len(alike) == 1 else name


def _check_unused(
    table: Table, columns: Columns, described: pd.DataFrame, counts: pd.DataFrame, keys: pd.DataFrame
) -> bool:
    """Refuse a label that is no one's response and may mark transfer items; tell if feedback vouches for one.

    As a category it would take probability from the real ones, and change every result.
    """
    trained = _trained(described)
    used = {_spelled(name, trained) for name in counts if counts[name].any()}
    if not used <= set(trained):  # a response without exemplars is the likelier fault, and is named later
        return False
    vouched = {_spelled(name, trained) for name in table.prefixed("feedback").values()}
    alone = "participant" not in keys or keys["participant"].nunique() == 1
    parts = [part for _, part in described.groupby("condition")] if "condition" in described else [described]
    for part in parts:
        labels = [name for name in trained if part[f"feedback_{name}"].any()]
        for name in (name for name in labels if name not in used | vouched and len(labels) > 2):
            # One person may pass over a category; and where transfer items are empty, no word marks them.
            passed_over = alone and part["category"].isna().any() and re.search(r"[^\W\d_]{2}", name)
            if LIKE_TRANSFER.search(name) or (used and not passed_over and not _in_series(name, labels)):
                raise table.error(
                    int(part.index[part[f"feedback_{name}"] > 0].min()),
                    table.find(columns.category or "category"),
                    f"nobody gives the response {name!r}. If it marks transfer items, leave their category"
                    f" empty, and have no column n_{name}. If it is a category, add a column feedback_{name}"
                    " with 1 for its exemplars",
                )
    return bool(used) and bool(vouched & set(trained) - used)


def _in_series(name: str, labels: list[str]) -> bool:
    """Whether it is one of A, B, C or of cat1, cat2, cat3. Of bare numbers, the last may be a code."""
    parts = [re.fullmatch(r"(?s)(.*?)(\d+|.)", label.lower()) for label in _natural(labels)]
    stems, ends = zip(*(part.groups() for part in parts if part), strict=True)
    numbers = tuple(str(k) for k in range(1, len(labels) + 1))
    if ends == numbers and name == numbers[-1]:
        return False
    return len(set(stems)) == 1 and ends in (numbers, tuple(string.ascii_lowercase[: len(labels)]))


def _match_categories(
    table: Table,
    columns: Columns,
    counts: pd.DataFrame,
    described: pd.DataFrame,
    rows: pd.DataFrame,
    sources: Mapping[str, str],
    response: str | None,
) -> pd.DataFrame:
    """The counts of the trained categories, once it is sure that each response has exemplars."""
    trained = _trained(described)
    spelled = {name: name if response else _spelled(name, trained) for name in counts}
    groups = described.groupby("condition") if "condition" in described else [(None, described)]
    for condition, stimuli in groups:
        here = np.asarray(rows["condition"] == condition) if condition else np.ones(len(rows), bool)
        present = [name for name in trained if stimuli[f"feedback_{name}"].any()]
        for name in counts:
            if spelled[name] not in present:
                faulty = here & (counts[name] > 0) if spelled[name] in trained or counts[name].any() else here
                cause = (
                    f"category {name!r} has no exemplars; those that have are {', '.join(present) or 'none'}"
                )
                _refuse(table, faulty, sources[name], cause)
        if len(present) < 2:
            _refuse(table, here, table.find(columns.category or "category"), "two categories need exemplars")
        exemplars = stimuli[stimuli["category"].notna()].filter(regex="^dim_")
        if len(exemplars.drop_duplicates()) < 2:
            _refuse(table, here, None, "all exemplars are at one position")
    if not response and len(spelled):
        for name in (name for name in trained if name not in spelled.values()):
            column = table.find(columns.category or "category")
            _refuse(table, rows[f"feedback_{name}"] > 0, column, f"category {name!r} has no column n_{name}")
    return counts.rename(columns=spelled).reindex(columns=trained, fill_value=0)
