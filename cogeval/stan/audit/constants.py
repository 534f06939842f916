"""Find the constants that already normalise a prior, so that nothing is corrected twice."""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

_EXACT = 1e-6
_TYPED = 5e-4  # 0.693 is log 2
_FEW = 8  # all subsets are tried up to this many


@dataclass
class _Pool:
    """Equal log masses."""

    value: float
    count: int = 0
    names: dict[str, None] = field(default_factory=dict)


def _subsets(size: int) -> Iterator[tuple[int, ...]]:
    for length in range(size, 0, -1):
        if size <= _FEW or length in (1, size):
            yield from itertools.combinations(range(size), length)


class Ledger:
    """The log masses that no constant has cancelled yet."""

    def __init__(self, masses: Mapping[str, list[float]]) -> None:
        self.pools: dict[float, _Pool] = {}
        for name, values in masses.items():
            for value in values:
                self.add(name, value)

    def add(self, name: str, value: float) -> None:
        if abs(value) > _EXACT / 10:
            pool = self.pools.setdefault(round(value, 9), _Pool(value))
            pool.count += 1
            pool.names[name] = None

    @property
    def open(self) -> list[_Pool]:
        return [pool for pool in self.pools.values() if pool.count]

    @property
    def balance(self) -> float:
        return sum(pool.value * pool.count for pool in self.open)

    def cancel(self, constant: float, tolerance: float = _TYPED) -> bool:
        """Strikes off the masses that a constant cancels: whole pools, a parameter's, or part of one pool."""
        pools = self.open
        groups = [[pools[i] for i in subset] for subset in _subsets(len(pools))]
        names = dict.fromkeys(name for pool in pools for name in pool.names) if len(pools) > _FEW else {}
        groups += [[pool for pool in pools if name in pool.names] for name in names]
        choices = [[(pool, pool.count) for pool in group] for group in groups]
        choices += [[(pool, int(np.clip(round(-constant / pool.value), 1, pool.count)))] for pool in pools]
        for choice in choices:
            rest = constant + sum(pool.value * count for pool, count in choice)
            if abs(rest) < tolerance * max(1, sum(count for _, count in choice) * (tolerance == _TYPED) / 3):
                for pool, count in choice:
                    pool.count -= count
                self.add(next(iter(choice[0][0].names)), rest)
                return True
        return False

    def cancel_any(self, constants: list[float]) -> set[int]:
        """The positions of the constants that cancel masses, alone or together."""
        used: set[int] = set()
        for tolerance in (_EXACT, _TYPED):
            for subset in _subsets(len(constants)):
                if used.isdisjoint(subset) and self.cancel(sum(constants[i] for i in subset), tolerance):
                    used.update(subset)
        return used

    def by_name(self) -> dict[tuple[str, ...], float]:
        found: dict[tuple[str, ...], float] = {}
        for pool in self.open:
            found[tuple(pool.names)] = found.get(tuple(pool.names), 0) + pool.value * pool.count
        return {names: value for names, value in found.items() if abs(value) > _EXACT}
