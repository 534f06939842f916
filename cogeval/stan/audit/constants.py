"""Find the constants that already normalise a prior, so that nothing is corrected twice."""

import itertools
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from cogeval.stan.audit.symbols import Site, Unit

EXACT = 1e-6
_TYPED = 5e-4  # 0.693 is log 2
_FEW = 8  # all subsets are tried up to this many


def subsets(items: Sequence[Any]) -> Iterator[tuple[Any, ...]]:
    for length in range(len(items), 0, -1):
        if len(items) <= _FEW or length in (1, len(items)):
            yield from itertools.combinations(items, length)


class Constraint(NamedTuple):
    """What rejects values, and the parameters that it concerns, as messages name them."""

    cause: str
    names: str


Owner = str | Constraint  # of a mass: a parameter's name, or a constraint


class Uncancelled:
    """The log masses that no constant has cancelled yet: for each value, whose they are."""

    def __init__(self, masses: Mapping[Unit, float]) -> None:
        self.owners: dict[float, list[Owner]] = defaultdict(list)
        for unit, value in masses.items():
            self.add(unit.name, value)

    def add(self, name: Owner, value: float) -> None:
        if abs(value) > EXACT / 10:
            self.owners[round(value, 12)].append(name)

    @property
    def total(self) -> float:
        return sum(value * len(names) for value, names in self.owners.items())

    def cancel(self, constant: float, parameters: Collection[str] = (), tolerance: float = _TYPED) -> bool:
        """Removes the masses that a constant cancels, first those of the `parameters` in its statement."""
        counts = {value: len(names) for value, names in self.owners.items() if names}
        choices = [{value: counts[value] for value in subset} for subset in subsets(list(counts))]
        choices += [{value: min(max(round(-constant / value), 1), n)} for value, n in counts.items()]
        choices += [{value: self.owners[value].count(name) for value in counts} for name in parameters]
        for choice in choices:
            rest = constant + sum(value * count for value, count in choice.items())
            if any(choice.values()) and abs(rest) < tolerance:
                self.add(next(self.owners[value][0] for value in choice), rest)
                for value, count in choice.items():
                    self.owners[value].sort(key=lambda name: name not in parameters)
                    del self.owners[value][:count]
                return True
        return False

    def cancel_any(self, constants: Mapping[Site, float], error: float = 0.0) -> list[Site]:
        """Cancels with the constants, alone or together, and gives those that are left."""
        left = dict(constants)
        for tolerance, subset in itertools.product((EXACT, _TYPED + 4 * error), subsets(list(constants))):
            if all(site in left for site in subset):
                parameters = {name for site in subset for name in site.parameters or site.normalises}
                if self.cancel(sum(left[site] for site in subset), parameters, tolerance):
                    left = {site: value for site, value in left.items() if site not in subset}
        return list(left)

    def by_name(self) -> dict[Owner, float]:
        found: dict[Owner, float] = defaultdict(float)
        for value, names in self.owners.items():
            for name in names:
                found[name] += value
        return {name: value for name, value in found.items() if abs(value) > EXACT}
