"""Conditions on the parameters: when a log density is -inf, and how far a draw is from meeting one."""

import functools
import math
import weakref
from collections.abc import Container

import numpy as np

from cogeval.stan.audit.library import SCALAR, call, choose
from cogeval.stan.audit.symbols import (
    Node,
    Value,
    apply,
    at_site,
    in_density,
    is_call,
    plain,
    total,
    units,
    walk,
)

Clause = frozenset[tuple[Node, bool]]
"""Tests, each with the outcome that it must have. A region is a union of clauses."""

_AND, _OR, _NOT = SCALAR["And"], SCALAR["Or"], SCALAR["PNot"]
_ORDER = {SCALAR[name]: sign for name, sign in {"Less": -1, "Leq": -1, "Greater": 1, "Geq": 1}.items()}
_STEPS = (SCALAR["step"], SCALAR["int_step"])
_FAILURES = (SCALAR["is_nan"], SCALAR["is_inf"])
_TESTS = {*_ORDER, *_STEPS, _AND, _OR, _NOT, SCALAR["Equals"], SCALAR["NEquals"]}
_LARGER = (SCALAR["fmax"], np.maximum)
# Functions that are constant over a range, so that ties between their values are no accident of rounding.
_FLAT = {*_TESTS, choose, *_LARGER, np.minimum, *map(SCALAR.get, ("fmin", "floor", "ceil", "round", "trunc"))}
_LINKS = [SCALAR[name] for name in ("Phi", "Phi_approx", "inv_logit", "inv_cloglog", "exp")]
_stepped: weakref.WeakKeyDictionary[Node, bool] = weakref.WeakKeyDictionary()
_LONGEST = 8  # tests in a clause; past it, a conjunction stays whole
_ROUNDING = 1e-12


def both(*tests: Value) -> Value:
    if any(type(test) is not Node and not test for test in tests):
        return 0
    return _joined("And", tests, 1)


def either(*tests: Value) -> Value:
    if any(type(test) is not Node and test for test in tests):
        return 1
    return _joined("Or", tests, 0)


def _joined(operator: str, tests: tuple[Value, ...], neutral: int) -> Value:
    open_: list[Value] = [test for test in tests if type(test) is Node]
    return functools.reduce(functools.partial(call, operator), open_ or [neutral])


class Zeros:
    """The conditions under which values are -inf or 0 by their form, as opposed to by underflow."""

    def __init__(self) -> None:
        self._found: dict[Node, tuple[Value, Value]] = {}

    def impossible(self, value: Value) -> Value:
        return self._of(value)[0]

    def zero(self, value: Value) -> Value:
        return self._of(value)[1]

    def where_allowed(self, term: Value) -> Value:
        """A term without its branches that are -inf, or the same term if it has none."""
        function, args = (term.function, term.args) if type(term) is Node else (None, ())
        if function is SCALAR["log"] and _is_indicator(plain(args[0])):
            return 0.0
        if function is not choose:
            return term
        kept = [self.where_allowed(plain(branch)) for branch in args[1:] if self.impossible(branch) != 1]
        if len(kept) == 1 or (kept and kept[0] == kept[1]):
            return kept[0]
        return term

    def _of(self, value: Value) -> tuple[Value, Value]:
        if type(value) is not Node:
            return (int(value == -math.inf), int(value == 0)) if np.isscalar(value) else (0, 0)
        if value not in self._found:
            for each in walk([value], lambda each: each not in self._found):
                if each not in self._found:
                    self._found[each] = self._combine(each)
        return self._found[value]

    def _combine(self, value: Node) -> tuple[Value, Value]:
        function, args = value.function, value.args
        low, zero = zip(*map(self._of, args), strict=True) if args else ((), ())
        if function in _TESTS:
            return 0, call("PNot", value)
        if function is choose:
            test, other = plain(args[0]), call("PNot", plain(args[0]))
            low, zero = ((either(both(test, part[1]), both(other, part[2])),) for part in (low, zero))
        if function in (choose, at_site, in_density):
            return low[0], zero[0]
        if function is np.add or function is total:
            return either(*low), both(*zero)
        if function is np.subtract:
            return low[0], args[1] if args[0] == 1 and getattr(args[1], "function", 0) in _TESTS else 0
        if function is np.multiply:
            negative = any(type(factor) is not Node and factor < 0 for factor in args)
            return 0 if negative else either(*low), either(*zero)
        if function in _LARGER:
            return both(*low), call("Less", args[args[0] == 0], 0) if 0 in args else 0
        if function is np.divide:
            return 0, zero[0]
        if function is np.logaddexp:
            return both(*low), 0
        return zero[0] if function is SCALAR["log"] else 0, low[0] if function is SCALAR["exp"] else 0


def _is_indicator(value: Value) -> bool:
    if type(value) is not Node:
        return value in (0, 1)
    parts = value.args[1:] if value.function is choose else value.args
    return value.function in _TESTS or (
        value.function in (choose, np.multiply) and all(map(_is_indicator, parts))
    )


def clauses(test: Value) -> list[Clause]:
    """The region where a test holds."""
    found: dict[Clause, None] = {}
    stack: list[tuple[Clause, tuple[tuple[Value, bool], ...]]] = [(frozenset(), ((test, True),))]
    seen = set()
    while stack:
        clause, pending = state = stack.pop()
        if state in seen:
            continue
        seen.add(state)
        if not pending:
            found[clause] = None
            continue
        (value, outcome), rest = pending[0], pending[1:]
        value = plain(value)
        if type(value) is not Node or value.function in _FAILURES:  # numerical failure is no constraint
            stack += [(clause, rest)] * ((type(value) is not Node and bool(value)) == outcome)
        elif value.function is _NOT:
            stack.append((clause, ((value.args[0], not outcome), *rest)))
        elif value.function is (_OR if outcome else _AND) and len(clause) + len(rest) < _LONGEST:
            stack += [(clause, ((part, outcome), *rest)) for part in value.args]
        elif value.function is (_AND if outcome else _OR) and len(clause) + len(pending) < _LONGEST:
            stack.append((clause, (*((part, outcome) for part in value.args), *rest)))
        elif (value, not outcome) not in clause:
            stack.append((clause | {(value, outcome)}, rest))
    return [clause for clause in found if clause]


def reduced(clause: Clause, region: Container[Clause]) -> Clause:
    """Without the tests that only say that another part of the region was not entered first."""
    redundant = {(test, outcome) for test, outcome in clause if frozenset({(test, not outcome)}) in region}
    return clause - redundant or clause


def depth(clause: Clause, *, with_ties: bool = False) -> Value:
    """Positive within a clause, and the more so the further inside. Ties are too close to tell."""
    ordered = sorted(clause, key=lambda pair: sorted(unit.order for unit in units(pair[0])))
    slack = -_ROUNDING if with_ties else _ROUNDING
    return functools.reduce(functools.partial(apply, np.minimum), (_depth(*pair, slack) for pair in ordered))


def _depth(test: Node, outcome: bool, slack: float) -> Value:
    sign = 1 if outcome else -1
    if test.function not in _ORDER and test.function not in _STEPS:
        return apply(_decided, test, sign, 1.0)
    sides = _simplified(*(*test.args, 0.0)[:2][:: sign * _ORDER.get(test.function, 1)])
    if any(map(_is_stepped, sides)):
        return apply(_decided, test, sign, sides[0] - sides[1])
    if any(type(side) is not Node for side in sides):  # a value that underflows onto a bound is within it
        return apply(_excess, *sides, _ROUNDING, 1.0)
    return apply(_excess, *sides, slack, 0.0)


def _simplified(larger: Value, smaller: Value) -> tuple[Value, Value]:
    """The same comparison before a difference is taken, or a link that saturates."""
    while True:
        if larger == 0 and is_call(smaller, np.subtract):
            smaller, larger = smaller.args
        elif smaller == 0 and is_call(larger, np.subtract):
            larger, smaller = larger.args
        elif any(is_call(larger, link) and is_call(smaller, link) for link in _LINKS):
            (larger,), (smaller,) = larger.args, smaller.args
        else:
            return larger, smaller


def _is_stepped(value: Value) -> bool:
    for each in walk([value], lambda each: each not in _stepped):
        if each not in _stepped:
            _stepped[each] = each.function in _FLAT or any(_stepped[a] for a in each.args if type(a) is Node)
    return type(value) is Node and _stepped[value]


def _decided(test: Value, sign: int, gap: Value) -> Value:
    return np.where(test != 0, sign, -sign) * (np.abs(gap) + _ROUNDING) + 0 * test


def _excess(larger: Value, smaller: Value, slack: float, floor: float) -> Value:
    """A difference beyond what rounding explains; against a number, that includes cancellation."""
    return larger - smaller - slack * np.clip(np.abs(larger) + np.abs(smaller) + floor, 1e-290, 1e300)
