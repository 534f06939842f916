"""A small syntax tree for the parts of a Stan program that make its density."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

ADDS_TO_TARGET = ("_lp", "_jacobian")  # how the names of such functions end
OPERATORS = {
    "Plus": "+", "Minus": "-", "Times": "*", "Divide": "/", "IntDivide": "%/%", "Modulo": "%", "Pow": "^",
    "EltTimes": ".*", "EltDivide": "./", "EltPow": ".^", "Less": "<", "Leq": "<=", "Greater": ">",
    "Geq": ">=", "Equals": "==", "NEquals": "!=", "And": "&&", "Or": "||",
}  # fmt: skip


class UnreadableError(Exception):
    """The program does something that the audit cannot follow."""


@dataclass(frozen=True, eq=False)
class Expression:
    """The kinds, with their `name` and `args`:

    number (value), variable (name), index (base, indices), range (from, and perhaps to), choice (test, yes,
    no), builtin and function (name; arguments), density and cdf (name; variate, arguments), truncated
    (density, lower, upper). `slicing` adds likelihood (names of the data), formula (names of
    the parameters) and site (a Site; the summand); `requirements` and `variates` add one each.
    """

    kind: str
    name: Any = ""
    args: tuple["Expression", ...] = ()
    type: str = "UReal"
    function: str = ""  # the definition of a user's density, or of what `map_rect` calls
    data: frozenset[str] = frozenset()  # in a density's variate, beside parameters

    def walk(self) -> Iterator["Expression"]:
        yield self
        for argument in self.args:
            yield from argument.walk()

    def calls(self, *names: str) -> bool:
        return self.kind == "builtin" and self.name in names

    @property
    def is_zero(self) -> bool:
        return self.kind == "number" and self.name == 0

    def __str__(self) -> str:
        if self.kind == "required":
            return str(self.name[0])
        parts = [f"({a})" if self.name in OPERATORS and _looser(a, self) else str(a) for a in self.args]
        name = str(self.name).rpartition(":")[2]
        match self.kind:
            case "number" | "variable":
                return name
            case "index":
                return f"{parts[0]}[{', '.join(parts[1:])}]"
            case "range":
                return ":".join([*parts, ""][:2])
            case "choice":
                return "{} ? {} : {}".format(*parts)
            case "density" | "cdf":
                return f"{name}({parts[0]} | {', '.join(parts[1:])})".replace(" | )", ")")
            case "truncated":
                return "{} T[{}, {}]".format(*parts)
            case _ if name == "Transpose":
                return f"{parts[0]}'"
            case _ if name.startswith("array"):
                return f"[{', '.join(parts)}]"
            case _ if name in OPERATORS:
                return f" {OPERATORS[name]} ".join(parts)
            case _ if name == "PMinus":
                return f"-({parts[0]})" if self.args[0].name in OPERATORS else f"-{parts[0]}"
        return f"{name}({', '.join(parts)})"


ONE = Expression("number", 1, type="UInt")


def _looser(inner: Expression, outer: Expression) -> bool:
    return inner.name in OPERATORS and (
        inner.name in ("Plus", "Minus") or outer.name not in ("Plus", "Minus")
    )


@dataclass(frozen=True, eq=False)
class Statement:
    """The kinds, with their `args`:

    declare (sizes), assign (value, and the variable or part of it), target (value), do (a call), return
    (value, if any), if (test), for (from, to), while (test), break, continue, reject, check (a transformed
    parameter, and its bounds).
    """

    kind: str
    # Of the variable that is declared, assigned or counted; a return assigns its function. A check has the
    # constraint, and `jacobian +=` is the target named so.
    name: str = ""
    args: tuple[Expression, ...] = ()
    body: tuple["Statement", ...] = ()
    otherwise: tuple["Statement", ...] = ()


Block = tuple[Statement, ...]


def nested(block: Iterable[Statement]) -> Iterator[Statement]:
    """Each statement, followed by those within it."""
    for statement in block:
        yield statement
        yield from nested(statement.body + statement.otherwise)


def variables(expressions: Iterable[Expression]) -> set[str]:
    return {part.name for expression in expressions for part in expression.walk() if part.kind == "variable"}


@dataclass(frozen=True)
class Declaration:
    name: str
    type: str  # of its elements
    sizes: tuple[Expression, ...]
    constraint: str  # empty for none, and for plain bounds
    lower: Expression
    upper: Expression


@dataclass(frozen=True)
class Function:
    """Its variables have the function's own name as a prefix, so all names in a program are distinct."""

    arguments: tuple[str, ...]
    body: Block


@dataclass(frozen=True, eq=False)
class Tree:
    functions: Mapping[str, Function]
    data: tuple[Declaration, ...]
    preparation: Block  # transformed data
    parameters: tuple[Declaration, ...]
    model: Block  # transformed parameters, then the model
    outputs: Block | None = None  # transformed parameters, then generated quantities, if they can be read

    @property
    def blocks(self) -> list[Block]:
        return [self.preparation, self.model, *(function.body for function in self.functions.values())]

    def with_blocks(self, preparation: Block, model: Block, *bodies: Block) -> "Tree":
        pairs = zip(self.functions.items(), bodies, strict=True)
        functions = {key: replace(function, body=body) for (key, function), body in pairs}
        return replace(self, functions=functions, preparation=preparation, model=model)

    def expressions(self) -> list[Expression]:
        """Every part of every statement."""
        return [
            part for block in self.blocks for s in nested(block) for value in s.args for part in value.walk()
        ]
