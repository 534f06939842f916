"""Cut a program down to what its prior needs, and label the summands of its density.

The likelihood is most of a program's work, so each part of it becomes a stub that names the data it describes
or, where it is a formula, the parameters that it uses.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from cogeval.stan.audit.flow import Context, Facts, Roles, named, statements
from cogeval.stan.audit.library import SCALAR
from cogeval.stan.audit.symbols import Site
from cogeval.stan.audit.syntax import (
    ADDS_TO_TARGET,
    ONE,
    Block,
    Expression,
    Statement,
    Tree,
    nested,
    variables,
)

_SUMS = ("Plus", "Minus", "PMinus", "sum")
_CONTROL_FLOW = ("if", "break", "continue")


def _summands(expression: Expression) -> Iterator[Expression]:
    if expression.calls(*_SUMS):
        for argument in expression.args:
            yield from _summands(argument)
    else:
        yield expression


def _likelihood(facts: Facts) -> Expression:
    return Expression("likelihood", frozenset(named(facts, "likelihood") - {""}))


def _is_stub(value: Expression) -> bool:
    parts = (part.args[0] if part.kind == "site" else part for part in _summands(value))
    return all(part.kind in ("formula", "likelihood") for part in parts)


def has_effect(expression: Expression) -> bool:
    """Whether evaluating it adds to the target."""
    calls = (part.name for part in expression.walk() if part.kind in ("function", "builtin"))
    return any(name.endswith(ADDS_TO_TARGET) for name in calls)


class Slicer:
    def __init__(self, roles: Roles) -> None:
        self.roles, tree = roles, roles.tree
        self.data = {declared.name for declared in tree.data}
        densities = [tree.functions[call.function].body for call in roles.priors if call.function]
        inner = (pair for body in densities for pair in statements(body, Context()))
        self.support_rejects = {s for s, context in inner if s.kind == "reject" and not context.loop}
        self.last_prior: frozenset[str] = frozenset()
        self.values: dict[str, list[Expression]] = {}
        for statement, _ in roles.statements:
            if statement.kind in ("assign", "return") and statement.args:
                self.values.setdefault(statement.name, []).append(statement.args[0])
        # Variables that collect summands for the target, as brms's `lprior` does.
        self.accumulators: set[str] = set()
        for value, _ in roles.targets:
            self.collect(value)
        lengths = roles.data(*(size for each in tree.data for size in each.sizes[:1]))
        self.parameter_sizes = roles.dimensions - lengths  # sizes that say nothing about the observations
        counts = {each.name for each in tree.data if each.type == "int" and not each.sizes} - roles.dimensions
        self.outcomes = roles.outcomes | roles.series | counts
        self.limits = {p.name: roles.data(p.lower, p.upper) - self.outcomes for p in tree.parameters}

    def is_accumulator(self, summand: Expression) -> bool:
        if summand.kind == "function":
            return self.roles.has_density(summand)
        return summand.kind == "variable" and summand.name in self.values and self.roles.varies(summand)

    def collect(self, value: Expression) -> None:
        for summand in _summands(value):
            if self.is_accumulator(summand) and summand.name not in self.accumulators:
                self.accumulators.add(summand.name)
                for assigned in self.values[summand.name]:
                    self.collect(assigned)

    def is_likelihood(self, value: Expression, within: frozenset[str] = frozenset()) -> bool:
        """Whether a sum holds nothing but densities of data, or mixtures of them."""
        for summand in _summands(value):
            facts = self.roles.facts(summand)
            if self.is_accumulator(summand):
                assigned = [] if summand.name in within else self.values[summand.name]
                pure = all(self.is_likelihood(each, within | {summand.name}) for each in assigned)
            else:
                zero = (summand.args[0] if summand.calls("rep_vector", "rep_array") else summand).is_zero
                pure = zero or bool(named(facts, "likelihood") and not named(facts, "prior"))
            if not pure or has_effect(summand):
                return False
        return True

    def rewrite(self, expression: Expression) -> Expression:
        if self.roles.is_likelihood(expression) and not has_effect(expression):
            return _likelihood(self.roles.facts(expression))
        rewritten = replace(expression, args=tuple(map(self.rewrite, expression.args)))
        if expression.kind == "density":  # of parameters, perhaps mixed with data as missing values are
            return replace(rewritten, data=frozenset(self.roles.described(expression)))
        return rewritten

    def label(self, value: Expression, context: Context) -> Expression:
        """Wraps each summand in its site. One that uses data flags all, since they make one formula."""
        roles = self.roles
        own = [summand for summand in _summands(value) if not self.is_accumulator(summand)]
        shared = roles.controlling(*context.tests)
        if context.loop and own and ("loop", context.loop.name) not in roles.facts(*own):
            shared |= roles.facts(*context.loop.args)  # the same again, once for each of something
        formula = shared | roles.facts(*own)
        observes = bool(named(formula, "likelihood"))
        only_observes = observes and not named(formula, "prior")

        def wrap(part: Expression) -> Expression:
            if part.calls(*_SUMS):
                return replace(part, args=tuple(map(wrap, part.args)))
            if self.is_likelihood(part) and named(roles.facts(part), "likelihood"):
                return _likelihood(roles.facts(part))
            calls = list(part.walk())
            variates = [call.args[0] for call in calls if call in roles.priors]
            if part not in own:
                facts = shared
            elif variates:
                facts = roles.facts(*variates) - roles.controlling(*variates)
                self.last_prior = frozenset(roles.parameters(*variates))
                # A parameter that is rescaled by its own bounds is no residual.
                facts -= {("data", name) for own in self.last_prior for name in self.limits[own]}
            else:
                facts = formula if roles.varies(part) else shared | roles.facts(part)
            data = named(facts, "data", "control")
            site = Site(
                str(part),
                statement=value,
                parameters=frozenset(() if observes else named(formula, "parameter")),
                from_data=bool(data - self.parameter_sizes or named(facts, "likelihood")),
                from_outcome=bool(data & self.outcomes) or (only_observes and not roles.varies(part)),
                normaliser=not variates and any(map(roles.is_normaliser, calls)),
                has_factorial=any(
                    str(call.name).endswith(("choose", "gamma")) for call in calls if call.kind != "variable"
                ),
                normalises=self.normalised_by(calls),
            )
            cheap = not (roles.varies(part) or context.loop) and part.type in ("UInt", "UReal")
            followed = cheap or site.normaliser or part not in own or has_effect(part)
            if followed or any(map(self.may_hold_parameters, variates)) or not data & roles.series:
                return Expression("site", site, (self.rewrite(part),))
            return Expression("site", site, (Expression("formula", frozenset(roles.parameters(part))),))

        return wrap(value)

    def normalised_by(self, calls: list[Expression]) -> frozenset[str]:
        """The parameters whose prior has the distribution that is called, or else the latest prior's."""
        alike = [
            prior.args[0]
            for call in calls
            for prior in self.roles.priors
            if call.kind == "cdf"
            and self.roles.is_like(call, prior)
            and list(map(str, call.args[1:])) == list(map(str, prior.args[1:]))
        ]
        return frozenset(self.roles.parameters(*alike)) or self.last_prior

    def may_hold_parameters(self, variate: Expression, within: frozenset[str] = frozenset()) -> bool:
        """Whether a variate may hold parameters themselves, as a vector with missing values does."""
        if variate.kind == "variable" and variate.name in self.values:
            assigned = [] if variate.name in within else self.values[variate.name]
            return any(self.may_hold_parameters(value, within | {variate.name}) for value in assigned)
        if variate.kind in ("variable", "function") or not variate.args:
            return self.roles.varies(variate)
        arithmetic = variate.name in SCALAR
        parts = variate.args[:1] if variate.kind == "index" else variate.args
        return not arithmetic and any(self.may_hold_parameters(part, within) for part in parts)

    def labelled(self, block: Iterable[Statement], context: Context) -> Block:
        result = []
        for statement in block:
            args, inner = statement.args, context.enter(statement)
            collects = statement.kind in ("assign", "return") and statement.name in self.accumulators
            if statement.kind == "target" and self.is_likelihood(args[0]):
                args = (_likelihood(self.roles.facts(args[0])),) if self.roles.facts(args[0]) else ()
            elif statement.kind == "target" or collects:
                args = (self.label(args[0], context), *args[1:])
            else:
                args = tuple(map(self.rewrite, args))
            body, otherwise = self.labelled(statement.body, inner), self.labelled(statement.otherwise, inner)
            if statement.kind == "reject":
                result.append(statement)
            elif args or statement.kind != "target":
                result.append(replace(statement, args=args, body=body, otherwise=otherwise))
        return tuple(result)

    def is_root(self, statement: Statement) -> bool:
        """A `reject` matters to the prior's terms only where it ends the support of a user's density."""
        ends_support = statement in self.support_rejects
        return statement.kind == "target" or ends_support or any(map(has_effect, statement.args))

    def shortened(self, statement: Statement) -> Statement:
        """A loop, or a branch on parameters, that holds only the likelihood's stubs runs once."""
        inner = list(nested(statement.body + statement.otherwise))
        stubs = [each for each in inner if each.kind == "target" and _is_stub(each.args[0])]
        if not stubs or any(each.kind not in _CONTROL_FLOW and each not in stubs for each in inner):
            return statement
        varies = self.roles.varies(*statement.args)
        jumps = any(each.kind in _CONTROL_FLOW[1:] for each in inner)
        if statement.kind == "if" and (jumps or not varies):
            return statement
        if statement.kind == "for" and not varies and variables(statement.args) <= self.data:
            return Statement("if", "", (Expression("builtin", "Leq", statement.args),), tuple(stubs))
        return Statement("if", "", (ONE,), tuple(stubs))


def backward_slice(
    tree: Tree,
    is_root: Callable[[Statement], bool],
    pruned: Callable[[Expression], Expression] = lambda expression: expression,
    shortened: Callable[[Statement], Statement] = lambda statement: statement,
) -> Tree:
    """The root statements and all that they need, with their expressions `pruned`."""
    needed = variables(part for each in tree.parameters for part in (*each.sizes, each.lower, each.upper))
    every = [statement for block in tree.blocks for statement in nested(block)]
    known = {statement: (is_root(statement), tuple(map(pruned, statement.args))) for statement in every}

    def keep(block: Block) -> Block:
        kept = []
        for statement in reversed(block):
            is_needed, args = known[statement]
            body, otherwise = keep(statement.body), keep(statement.otherwise)
            statement = shortened(replace(statement, args=args, body=body, otherwise=otherwise))
            match statement.kind:
                case "declare" | "assign":
                    is_needed |= statement.name in needed
                case "if":
                    is_needed |= bool(statement.body or statement.otherwise)
                case "for" | "while":
                    is_needed |= any(each.kind not in _CONTROL_FLOW for each in nested(statement.body))
                case "return" | "break" | "continue":
                    is_needed = True
            if is_needed:
                needed.update(variables(statement.args))
                kept.append(statement)
        return tuple(reversed(kept))

    while True:
        before = len(needed)
        blocks = list(map(keep, tree.blocks))
        if len(needed) == before:
            return tree.with_blocks(*blocks)


def prior_part(roles: Roles) -> Tree:
    slicer, tree = Slicer(roles), roles.tree
    labelled = tree.with_blocks(
        tree.preparation, *(slicer.labelled(block, Context()) for block in tree.blocks[1:])
    )
    return backward_slice(labelled, slicer.is_root, shortened=slicer.shortened)
