"""Turn the typed syntax tree that stanc prints into our smaller one."""

import functools
import math
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import sexpdata

from cogeval.stan.audit.syntax import (
    ONE,
    Block,
    Declaration,
    Expression,
    Function,
    Statement,
    Tree,
    UnreadableError,
)
from cogeval.stan.program import read_program, run_stanc

NO_LOWER, NO_UPPER = Expression("number", -math.inf), Expression("number", math.inf)
_SCALARS = ("UInt", "UReal")
_UNCONSTRAINED = ("Identity", "Offset", "Multiplier", "OffsetMultiplier", "Lower", "Upper", "LowerUpper")
_CONSTRAINED = (
    "Ordered", "PositiveOrdered", "Simplex", "UnitVector", "SumToZero", "CholeskyCorr", "CholeskyCov",
    "Correlation", "Covariance", "StochasticRow", "StochasticColumn", "TupleTransformation",
)  # fmt: skip
_ELEMENTS = {"SInt": "int", "STuple": "tuple"} | dict.fromkeys(
    ("SReal", "SVector", "SRowVector", "SMatrix"), "real"
)


def read_tree(path: Path) -> Tree:
    return _read_tree(path, read_program(path).hash)


@functools.lru_cache(maxsize=32)
def _read_tree(path: Path, source: str) -> Tree:
    printed = run_stanc(path, "--debug-decorated-ast", f"--o={os.devnull}")
    try:
        return convert(_Parser(" ".join(printed.split())).parse()[0])
    except (KeyError, IndexError, TypeError, ValueError) as error:
        raise UnreadableError(f"stanc's syntax tree has an unknown form ({error!r})") from error


def declared_at(path: Path, parameter: str) -> str:
    """Such as "line 3". stanc hides places in its trees, but lists them in the C++ that it writes."""
    code = run_stanc(path, "--print-cpp", f"--o={os.devnull}")
    places = re.findall(r"\" \(in '(.*?)', line (\d+), column", code)
    read = re.search(rf"current_statement__ = (\d+);\s+auto (?:_stan_)?{parameter} =\s+in__", code)
    if read is None:
        return "the parameters block"
    file, line = places[int(read[1]) - 1]
    return f"line {line} of {Path(file).name}"


class _Parser(sexpdata.Parser):
    def atom(self, token: str) -> str:
        return token  # or variables called `t`, `nil` and `inf` would become Python's values


def _fields(pairs: Iterable[Any]) -> dict[str, Any]:
    return {pair[0]: pair[1] for pair in pairs}


def _name(identifier: Any) -> str:
    return identifier[0][1]


def _tagged(item: Any) -> list[Any]:
    return item if isinstance(item, list) else [item]


def _type(typed: Any) -> Any:
    return _fields(typed[1][1])["type_"]


def convert(printed: list[Any]) -> Tree:
    """A node that is not known here is an error, since it may bear on the prior."""
    top = _fields(printed)
    blocks: dict[str, Any] = {
        name: _fields(b[0])["stmts"] if b else [] for name, b in top.items() if name.endswith("block")
    }
    definitions = [_fields(item[0][1][1:]) for item in blocks["functionblock"]]
    definitions = [definition for definition in definitions if definition["body"][0][1] != "Skip"]
    keyed = {f"{number}:{_name(each['funname'])}": each for number, each in enumerate(definitions)}
    keys: dict[str, dict[str, str]] = {}  # by name, then by the types of the arguments
    for key, definition in keyed.items():
        keys.setdefault(_name(definition["funname"]), {})[str([a[1] for a in definition["arguments"]])] = key
    functions = {
        key: Function(
            tuple(f"{key}:{_name(argument[2])}" for argument in definition["arguments"]),
            _Scope(keys, key).block([definition["body"]]),
        )
        for key, definition in keyed.items()
    }
    scope = _Scope(keys, "")
    derived = blocks["transformedparametersblock"]
    try:
        outputs = scope.block([*derived, *blocks["generatedquantitiesblock"]])
    except UnreadableError:  # they have no part in the density
        outputs = None
    return Tree(
        functions,
        scope.declarations(blocks["datablock"]),
        scope.block(blocks["transformeddatablock"]),
        scope.declarations(blocks["parametersblock"]),
        (*scope.block(derived), *_checks(scope.declarations(derived)), *scope.block(blocks["modelblock"])),
        outputs,
    )


def _checks(derived: Iterable[Declaration]) -> Iterator[Statement]:
    """A transformed parameter's declaration rejects what does not fit it."""
    for each in derived:
        if each.constraint or (each.lower, each.upper) != (NO_LOWER, NO_UPPER):
            yield Statement(
                "check", each.constraint, (Expression("variable", each.name), each.lower, each.upper)
            )


def _branches(test: Expression, yes: Block, no: Block) -> Iterator[Statement]:
    """If one branch rejects the point, the other may as well always run. Its priors are then plain terms."""

    def rejects(block: Block) -> bool:
        added = [each.args[0] for each in block if each.kind == "target"]
        is_zero = any(value.calls("negative_infinity") for value in added)
        return is_zero or any(each.kind == "reject" for each in block)

    if rejects(yes) == rejects(no):
        yield Statement("if", "", (test,), yes, no)
    elif rejects(yes):
        yield from (Statement("if", "", (test,), yes), *no)
    else:
        yield from (Statement("if", "", (test,), (), no), *yes)


def _builtin(name: str, args: tuple[Expression, ...], type: str) -> Expression:
    """NumPy has no row vectors, so whatever Stan decides by type is decided here."""
    types = [argument.type for argument in args]
    scalars = set(types) & set(_SCALARS)
    by_shape = name in ("rows", "cols", "dims") or name.startswith(("rows_dot_", "columns_dot_"))
    if name in ("Times", "multiply"):
        name = "Times" if scalars else "outer" if types == ["UVector", "URowVector"] else "multiply"
    elif name in ("Divide", "EltDivide") and type == "UInt":
        name = "IntDivide"
    elif name == "Divide" and types[1] == "UMatrix":
        name = "mdivide_right"
    elif name in ("to_array_1d", "size") and types == ["UMatrix"]:
        name = "num_elements" if name == "size" else "to_vector"
    elif name == "array" and not scalars:
        name = "array of containers"
    elif name == "rep_array" and types[0] not in _SCALARS:
        name = "rep_array of a container"
    elif name == "dims" and types == ["UArray"]:
        args = (Expression("builtin", "as_flat_array", args),)
    elif by_shape or (name in ("append_row", "append_col", "rep_matrix", "to_matrix") and type == "UMatrix"):
        wrappers = {"UVector": "as_column", "URowVector": "as_row"}
        args = tuple(Expression("builtin", wrappers[a.type], (a,)) if a.type in wrappers else a for a in args)
    elif name in ("append_row", "append_col"):
        name = "append_array"
        args = tuple(_builtin("array", (a,), "UArray") if a.type in _SCALARS else a for a in args)
    return Expression("builtin", name, args, type)


class _Scope:
    """Converts the statements of one function, or those outside all functions."""

    def __init__(self, keys: dict[str, dict[str, str]], function: str) -> None:
        self.keys = keys
        self.function = function
        self.prefix = f"{function}:" if function else ""

    def declarations(self, items: list[Any]) -> tuple[Declaration, ...]:
        found = [_fields(item[0][1][1:]) for item in items if _tagged(item[0][1])[0] == "VarDecl"]
        return tuple(self.declaration(each, variable) for each in found for variable in each["variables"])

    def declaration(self, fields: dict[str, Any], variable: Any) -> Declaration:
        sizes, sized = [], _tagged(fields["decl_type"])
        while sized[0] == "SArray":
            sizes.append(sized[2])
            sized = _tagged(sized[1])
        if sized[0] in ("SVector", "SRowVector", "SMatrix"):
            sizes, sized = sizes + sized[2:], [sized[0]]
        constraint, *bounds = _tagged(fields["transformation"])
        if constraint not in (*_UNCONSTRAINED, *_CONSTRAINED):
            raise UnreadableError(f"the constraint `{constraint}` is not known")
        if constraint == "SumToZero" and sized[0] == "SMatrix":
            constraint = "SumToZeroMatrix"
        return Declaration(
            self.prefix + _name(variable[0][1]),
            "complex" if "Complex" in sized[0] else _ELEMENTS[sized[0]],
            self.expressions(sizes),
            "" if constraint in _UNCONSTRAINED else constraint,
            self.expression(bounds[0]) if constraint.startswith("Lower") else NO_LOWER,
            self.expression(bounds[-1]) if constraint.endswith("Upper") else NO_UPPER,
        )

    def block(self, items: Iterable[Any]) -> Block:
        return tuple(statement for item in items for statement in self.statement(item))

    def statement(self, item: Any) -> Iterator[Statement]:
        match _tagged(item[0][1]):
            case ["VarDecl", *rest]:
                for variable in _fields(rest)["variables"]:
                    declared = self.declaration(_fields(rest), variable)
                    yield Statement("declare", declared.name, declared.sizes)
                    for value in self.expressions(variable[1][1]):
                        yield Statement(
                            "assign", declared.name, (value, Expression("variable", declared.name))
                        )
            case ["Assignment", [_, left], [_, operator], [_, right]]:
                yield from self.assignment(left, _tagged(operator), self.expression(right))
            case ["Tilde", *rest]:
                yield Statement("target", args=(self.tilde(_fields(rest)),))
            case ["TargetPE" | "JacobianPE" as kind, value]:
                yield Statement("target", "jacobian" * (kind == "JacobianPE"), (self.expression(value),))
            case ["NRFunApp", _, name, args]:
                yield Statement("do", args=(self.call(_name(name), args, "UReal"),))
            case ["Return" | "ReturnVoid", *values]:
                yield Statement("return", self.function, self.expressions(values))
            case ["IfThenElse", test, yes, no]:
                yield from _branches(self.expression(test), self.block([yes]), self.block(no))
            case ["For", [_, name], [_, first], [_, last], [_, body]]:
                limits = self.expressions([first, last])
                yield Statement("for", self.prefix + _name(name), limits, self.block([body]))
            case ["ForEach", name, values, body]:
                yield self.for_each(self.prefix + _name(name), self.expression(values), self.block([body]))
            case ["While", test, body]:
                yield Statement("while", "", (self.expression(test),), self.block([body]))
            case ["Block" | "Profile", *_, items]:
                yield from self.block(items)
            case ["Break" | "Continue" | "Reject" as kind, *_]:
                yield Statement(kind.lower())
            case ["FatalError", *_]:
                yield Statement("reject")
            case [kind, *_] if kind not in ("Print", "Skip"):
                raise UnreadableError(f"the statement `{kind}` is not known")

    def for_each(self, name: str, values: Expression, body: Block) -> Statement:
        if values.type == "UMatrix":
            by_rows = _builtin("Transpose", (values,), "UMatrix")
            values = _builtin("to_vector", (by_rows,), "UVector")
        counter = Expression("variable", f"{name}'s place", type="UInt")
        element = Expression("index", "", (values, counter))
        fetch = Statement("assign", name, (element, Expression("variable", name)))
        return Statement("for", counter.name, (ONE, _builtin("size", (values,), "UInt")), (fetch, *body))

    def assignment(self, left: Any, operator: list[str], value: Expression) -> Iterator[Statement]:
        if left[0] == "LTuplePack":
            for number, part in enumerate(left[1][1], 1):
                yield from self.assignment(part, operator, Expression("builtin", f"part {number}", (value,)))
            return
        place = self.place(left[1])
        if operator[0] == "OperatorAssign":
            value = _builtin(operator[1], (place, value), place.type)
        name = next(part.name for part in place.walk() if part.kind == "variable")
        yield Statement("assign", name, (value, place))

    def place(self, item: Any) -> Expression:
        type = _tagged(_type(item))[0]
        match item[0][1]:
            case ["LVariable", name]:
                return Expression("variable", self.prefix + _name(name), type=type)
            case ["LIndexed", base, indices]:
                return Expression("index", "", (self.place(base), *map(self.index, indices)), type)
        return Expression("builtin", f"part {item[0][1][2]}", (self.place(item[0][1][1]),), type)

    def index(self, item: Any) -> Expression:
        kind, *ends = _tagged(item)
        if kind == "Single":
            return self.expression(ends[0])
        if kind not in ("All", "Upfrom", "Downfrom", "Between"):
            raise UnreadableError(f"the index `{kind}` is not known")
        return Expression("range", "", (ONE,) * (kind in ("All", "Downfrom")) + self.expressions(ends))

    def tilde(self, fields: dict[str, Any]) -> Expression:
        suffix = "_lpmf" if "FnLpmf" in str(fields["kind"]) else "_lpdf"
        density = self.call(_name(fields["distribution"]) + suffix, [fields["arg"], *fields["args"]], "UReal")
        kind, *ends = _tagged(fields["truncation"])
        if not ends:
            return density
        lower = NO_LOWER if kind == "TruncateDownFrom" else self.expression(ends[0])
        upper = NO_UPPER if kind == "TruncateUpFrom" else self.expression(ends[-1])
        return Expression("truncated", "", (density, lower, upper))

    def call(self, name: str, items: list[Any], type: str) -> Expression:
        if name in ("reduce_sum", "reduce_sum_static"):  # the same as one call on the whole slice
            summed = _name(items[0][0][1][1]).replace("_lup", "_lp")
            whole, _, *rest = self.expressions(items[1:])
            args = (whole, ONE, _builtin("size", (whole,), "UInt"), *rest)
            return Expression("function", next(iter(self.keys[summed].values())), args)
        if name == "map_rect":
            mapped = next(iter(self.keys[_name(items[0][0][1][1])].values()))
            return Expression("builtin", name, self.expressions(items[1:]), type, mapped)
        name = name.replace("_lupdf", "_lpdf").replace("_lupmf", "_lpmf")
        key = self.keys.get(name, {}).get(str([_type(item) for item in items]), "")
        args = self.expressions(items)
        if name.endswith(("_lpdf", "_lpmf")):
            return Expression("density", name, args, type, key)
        if name.endswith(("_lcdf", "_lccdf", "_cdf")):
            return Expression("cdf", name, args, type, key)
        return Expression("function", key, args, type) if key else _builtin(name, args, type)

    def expressions(self, items: Iterable[Any]) -> tuple[Expression, ...]:
        return tuple(map(self.expression, items))

    def expression(self, item: Any) -> Expression:
        type = _tagged(_type(item))[0]
        match _tagged(item[0][1]):
            case ["Variable", name]:
                return Expression("variable", self.prefix + _name(name), type=type)
            case ["IntNumeral" | "RealNumeral", digits]:
                return Expression(
                    "number", (int if type == "UInt" else float)(digits.replace("_", "")), (), type
                )
            case ["Paren" | "Promotion", inner, *_] | ["PrefixOp", "PPlus", inner]:
                return replace(self.expression(inner), type=type)
            case ["BinOp", left, operator, right]:
                return _builtin(operator, self.expressions([left, right]), type)
            case ["PrefixOp", str(operator), inner] | ["PostfixOp", inner, operator]:
                return _builtin(operator, (self.expression(inner),), type)
            case ["TernaryIf", *parts]:
                return Expression("choice", "", self.expressions(parts), type)
            case ["FunApp" | "CondDistApp", _, name, args]:
                return self.call(_name(name), args, type)
            case ["Indexed", base, indices]:
                return Expression("index", "", (self.expression(base), *map(self.index, indices)), type)
            case ["ArrayExpr" | "RowVectorExpr" | "TupleExpr" as kind, parts]:
                return _builtin("tuple" if kind == "TupleExpr" else "array", self.expressions(parts), type)
            case ["TupleProjection", inner, number]:
                return _builtin(f"part {number}", (self.expression(inner),), type)
            case ["GetTarget" | "ImagNumeral" as kind, *_]:
                return _builtin(kind, (), type)
        raise UnreadableError(f"the expression `{_tagged(item[0][1])[0]}` is not known")
