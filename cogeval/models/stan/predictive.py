"""What a program computes from fitted parameters: derived quantities, `log_lik` and `<observed>_rep`."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from cogeval.core.frames import Tables, stacked
from cogeval.core.hashing import content_hash
from cogeval.evidence.observations import Observations
from cogeval.evidence.problem import NotApplicableError
from cogeval.models.interface import INTERVAL, REPLICATIONS, Fitted, Pointwise
from cogeval.models.stan.columns import OURS, columns_of, elements, variable
from cogeval.models.stan.likelihood import log_likelihood_at
from cogeval.stan.audit.sentences import listing
from cogeval.stan.density import UNASSIGNED, DensityServer, Operation, serve_all
from cogeval.stan.factors import Source

STATISTICS: dict[str, Callable[..., Any]] = {"mean": np.mean, "sd": np.std, "min": np.min, "max": np.max}
PROBES = 32  # draws at which `log_lik` is set against the likelihood
DEPARTS = (
    "`log_lik` does not add up to the likelihood of the model block, so LOO may not be that of this model."
    " Check it for a missing term, truncation or Jacobian."
)


class StanFitted(Fitted):
    """Of pooled people, the observations follow one another."""

    def __init__(self, name: str, sources: Sequence[Source], values: pd.DataFrame) -> None:
        self.name, self.sources, self.notes = name, sources, list[str]()
        self._reported = pd.DataFrame()
        # Stan lets a person without trials leave out the variables that would be empty.
        self._data = list(dict.fromkeys(name for source in sources for name in source.data))
        self._arrays: dict[str, list[np.ndarray]] = {}  # for each person: draws x the variable's shape
        with serve_all(sources[0].path, {x.person: x.data for x in sources}, sources[0].seed) as servers:
            points = servers[0].call(Operation.UNCONSTRAIN, values.to_numpy(float))
            points = np.repeat(points, REPLICATIONS, axis=0) if len(points) == 1 else points
            self._points = points
            for server in servers:
                self._generate(server, points, is_first=server is servers[0])
        names = dict.fromkeys(variable(column) for column in [*values, *self._reported])
        self.notes += [
            f"`{own}` is named `{own}__` here, as the tables have a column of its name."
            for own in OURS
            if f"{own}__" in names
        ]

    def _generate(self, server: DensityServer, points: np.ndarray, *, is_first: bool) -> None:
        start = len(server.parameters)
        columns = columns_of(server.names[start:])
        values = server.call(Operation.GENERATED, points)[:, start:]
        if columns and (failed := np.isnan(values).all(axis=1).sum()):
            self.notes.append(f"What is derived from {failed} draws is missing. {server.first_error()}")
        values[values == UNASSIGNED] = np.nan
        special = ["log_lik", *(f"{name}_rep" for name in self._data)]
        for name in special:
            if (places := elements(columns, name)).size or name in self._arrays:
                self._arrays.setdefault(name, []).append(values[:, places])
        own = pd.DataFrame(values, columns=columns)[[x for x in columns if variable(x) not in special]]
        if not is_first:
            kept = [x for x in self._reported if x in own and own[x].equals(self._reported[x])]
            if dropped := self._reported.columns.drop(kept).tolist():
                self.notes.append(
                    f"{listing(map(variable, dropped))} differs between people, and is left out."
                )
            own = own[kept]
        self._reported = own

    def derived(self) -> pd.DataFrame:
        return self._reported

    def arrays(self) -> pd.DataFrame:
        frames = [pd.DataFrame()]
        for name, parts in self._arrays.items():
            whole = parts[0] if len(self.sources) == 1 else _in_line(parts)
            places = (",".join(str(k + 1) for k in index) for index in np.ndindex(whole.shape[1:]))
            columns = [f"{name}[{place}]" if place else name for place in places]
            frames.append(pd.DataFrame(_in_line([whole]), columns=columns))
        return pd.concat(frames, axis=1)

    def extras(self) -> Tables:
        unusable = [name for name, matches in self._replicated() if not matches]
        notes = self.notes + [
            f"`{x}_rep` has not the shape of `{x}`, so it gives no checks." for x in unusable
        ]
        if (found := self.sources[0].audit).prior and not found.log_mass.reasons:
            notes += found.unseen
        return {"notes": pd.DataFrame({"note": [f"{self.name}: {note}" for note in notes]})}

    def pointwise(self, unit: str) -> Pointwise:
        found = _in_line(self._arrays["log_lik"]).T if "log_lik" in self._arrays else np.empty(0)
        if not found.size or not np.isfinite(found).all():
            raise NotApplicableError(
                "`log_lik` is empty, or not finite in every draw. Give it one element for each observation."
            )
        record = _in_order(self.sources)
        departure = self._departure(found.sum(axis=0))
        record = (
            record
            if departure is None
            else replace(record, named={**record.named, "log_lik:": departure or "0"})
        )
        return Pointwise(
            found, np.arange(len(found)), np.ones(len(found)), record, (DEPARTS,) * bool(departure)
        )

    def _departure(self, totals: np.ndarray) -> str | None:
        """How `log_lik` departs from the likelihood: empty if it does not, and None if that cannot be told.

        Rivals have a difference only if they depart alike.
        """
        rows = np.linspace(0, len(totals) - 1, PROBES).astype(int)
        expected = log_likelihood_at(self.sources, self._points[rows])
        if expected is None or not np.isfinite(expected).all():
            return None
        gaps, rounding = totals[rows] - expected, 1e-3 + 1e-9 * np.abs(expected).max()
        if np.abs(gaps).max() < rounding:
            return ""
        return f"{gaps.mean():.3f}" if np.ptp(gaps) < rounding else self.sources[0].digest[:16]

    def replicate(self, rng: np.random.Generator) -> Tables:
        predictions, checks = [], list[dict[str, object]]()
        for name in (name for name, matches in self._replicated() if matches):
            given = [np.ravel(source.data.get(name, ())) for source in self.sources]
            observed, replicated = np.concatenate(given).astype(float), _in_line(self._arrays[f"{name}_rep"])
            low, high = np.quantile(replicated, INTERVAL, axis=0)
            people = np.repeat([source.person for source in self.sources], [len(x) for x in given])
            rows: dict[str, object] = {"participant": people.astype(object)} if len(given) > 1 else {}
            rows |= {"variable": name, "observation": np.concatenate([np.arange(len(x)) + 1 for x in given])}
            rows |= {
                "observed": observed,
                "estimate": replicated.mean(axis=0),
                "conf_low": low,
                "conf_high": high,
            }
            predictions.append(pd.DataFrame(rows))
            # Ragged data are padded with cells that the program leaves unassigned.
            cells = ~np.isnan(replicated).all(axis=0)
            complete = np.isfinite(replicated[:, cells]).all(axis=1)
            if cells.any() and complete.all():
                checks += _checks(name, observed[cells], replicated[:, cells])
            else:
                self.notes.append(f"`{name}_rep` is not finite in every draw, so it gives no checks.")
        tables = {"predictions": stacked(predictions)} if predictions else {}
        return tables | ({"checks": pd.DataFrame(checks)} if checks else {})

    def _replicated(self) -> Iterator[tuple[str, bool]]:
        """Each data variable that has a replicate, and whether their shapes agree."""
        for name in self._data:
            if parts := self._arrays.get(f"{name}_rep"):
                given = [np.shape(source.data.get(name, ())) for source in self.sources]
                yield name, [x.shape[1:] for x in parts if x.size] == [x for x in given if 0 not in x]


def _in_line(parts: Sequence[np.ndarray]) -> np.ndarray:
    """Draws x elements, row by row."""
    return np.concatenate([part.reshape(len(part), -1) for part in parts], axis=1)


def _in_order(sources: Sequence[Source]) -> Observations:
    """Differences are paired by position. If the observations cannot be told, all data have to agree."""
    records = [source.audit.observations for source in sources if source.audit.observations]
    if len(records) < len(sources):
        return Observations(content_hash([source.data for source in sources])[:16])
    order = [
        {content_hash(np.ravel(x.data.get(name, ())) + 0.0) for name in x.audit.observed} for x in sources
    ]
    total = Observations.total(records)
    return replace(total, named={**total.named, "order:": content_hash(order)[:16]})


def _checks(name: str, observed: np.ndarray, replicated: np.ndarray) -> Iterator[dict[str, object]]:
    """The discrepancy is chi-square, with each cell's posterior predictive mean and variance."""
    mean, variance = replicated.mean(axis=0), replicated.var(axis=0)
    variance[variance == 0] = 1 / len(replicated)

    def chi_square(values: np.ndarray, axis: int) -> np.ndarray:
        return np.sum((values - mean) ** 2 / variance, axis=axis)

    usual = STATISTICS if len(observed) > 1 else {"mean": STATISTICS["mean"]}
    for label, statistic in {**usual, "chi_square": chi_square}.items():
        ours, theirs = float(statistic(observed, axis=-1)), statistic(replicated, axis=-1)
        tied = np.isclose(theirs, ours, rtol=1e-9, atol=0)
        if not tied.all():  # as the mean of multinomial counts is, which checks nothing
            # Counting ties half keeps the p value of a discrete statistic centred.
            p = np.mean(np.where(tied, 0.5, theirs > ours))
            yield {
                "statistic": f"{label}({name})",
                "observed": ours,
                "replicated": theirs.mean(),
                "p_value": p,
            }
