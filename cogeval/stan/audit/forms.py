"""In what form the likelihood describes its data. Two models that differ in it have no Bayes factor."""

from collections import defaultdict
from collections.abc import Callable, Collection
from numbers import Real

from cogeval.stan.audit.flow import Context, Roles
from cogeval.stan.audit.syntax import Expression

_RESCALING = {"log", "log2", "log10", "log1p", "exp", "sqrt", "cbrt", "square", "inv", "logit", "inv_Phi"}
_SHIFTING = {"Plus", "Minus", "to_vector", "to_row_vector", "to_array_1d"}
_UNKNOWN = "?"


def forms(
    roles: Roles, observed: Collection[str], value: Callable[[Expression], object], has_jacobian: bool
) -> dict[str, str]:
    """Each observed variable's scale and first modelled element, as far as they can be told."""
    scales: dict[str, set[str]] = defaultdict(set)
    firsts: dict[str, list[int | None]] = defaultdict(list)
    for statement, context in roles.statements:
        for call in (part for argument in statement.args for part in argument.walk()):
            if call.kind == "truncated" or not roles.is_likelihood(call):
                continue
            variate = roles.variate(call)
            for name in roles.described(call) & set(observed):
                firsts[name].append(_first(roles, variate, context, value))
                if str(call.name).endswith("pdf"):
                    scales[name] |= set() if has_jacobian else _scale(roles, variate, frozenset())
    known = {name: sorted(steps) for name, steps in scales.items() if _UNKNOWN not in steps}
    found = {f"{name}.scale": "+".join(steps) or "own" for name, steps in known.items()}
    for name, starts in firsts.items():
        if 1 in starts or None not in starts:
            found[f"{name}.first"] = str(min(filter(None, starts)))
    return dict(sorted(found.items()))


def _scale(roles: Roles, variate: Expression, within: frozenset[str]) -> set[str]:
    """The steps from the data to the variate that would need a Jacobian."""
    name, args = variate.name, variate.args
    if variate.kind == "variable":
        if name in within or any(name == each.name for each in roles.tree.data):
            return set()
        assigned = [s.args[0] for s, _ in roles.statements if s.kind == "assign" and s.name == name]
        steps = [_scale(roles, each, within | {name}) for each in assigned]
        return set().union(*steps) if steps else {_UNKNOWN}
    if variate.kind == "index" or name in _SHIFTING:
        return _scale(roles, args[0], within)
    if name in _RESCALING:
        # On the log scale, a multiple is only a shift.
        return {name} | _scale(roles, args[0], within) - ({"multiple"} if name == "log" else set())
    # A product of two variables may only give a response time the sign of the response.
    factors = [part for part in args if part.kind != "number"]
    if name in ("Divide", "EltDivide") or (name == "Times" and len(factors) == 1):
        return {"multiple"} | _scale(roles, factors[0] if name == "Times" else args[0], within)
    return {_UNKNOWN}


def _first(
    roles: Roles, variate: Expression, context: Context, value: Callable[[Expression], object]
) -> int | None:
    """An autoregression takes its first observations as given."""
    declared = {each.name: each for each in roles.tree.data}
    base = variate.args[0] if variate.kind == "index" else variate
    if base.kind != "variable" or base.name not in declared or len(declared[base.name].sizes) != 1:
        return None
    if base is variate:
        return 1
    index = variate.args[1].args[0] if variate.args[1].kind == "range" else variate.args[1]
    if context.loop and index.kind == "variable" and index.name == context.loop.name:
        index = context.loop.args[0]
    names = {part.name for part in index.walk() if part.kind == "variable"}
    if any(name not in declared or declared[name].sizes for name in names):
        return None
    first = value(index)
    return int(float(first)) if isinstance(first, Real) and float(first) >= 1 else None
