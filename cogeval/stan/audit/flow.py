"""Which data and parameters reach each expression, found from the text alone."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from cogeval.stan.audit.syntax import Declaration, Expression, Statement, Tree

Facts = frozenset[tuple[str, str]]
"""Pairs of a kind and a name. The kinds: data and parameter (its value is used), control (a data array is
an index or a test), loop (changes with that counter), likelihood (holds a density of those data), prior."""

NONE: Facts = frozenset()
BINOMIALS = ("binomial", "binomial_logit", "beta_binomial")
_SIZES = ("size", "rows", "cols", "num_elements", "dims")
_VALUES = {"choice": slice(1, None), "index": slice(1)}  # the arguments that are no test and no index


def named(facts: Facts, *kinds: str) -> set[str]:
    return {name for kind, name in facts if kind in kinds}


def family(call: Expression) -> str:
    return str(call.name).rpartition("_")[0]


@dataclass(frozen=True)
class Context:
    """What encloses a statement."""

    tests: tuple[Expression, ...] = ()
    loop: Statement | None = None

    def enter(self, statement: Statement) -> "Context":
        if statement.kind == "for":
            return Context(self.tests, statement)
        return Context(self.tests + statement.args, self.loop)


def statements(block: Iterable[Statement], context: Context) -> Iterator[tuple[Statement, Context]]:
    for statement in block:
        yield statement, context
        yield from statements(statement.body + statement.otherwise, context.enter(statement))


class Flow:
    """The facts of every variable. A function counts as the variable that it returns."""

    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        self.statements = [pair for block in tree.blocks for pair in statements(block, Context())]
        self.expressions = tree.expressions()
        self.arrays = {declared.name for declared in tree.data if declared.sizes}
        self.table: dict[str, Facts] = defaultdict(frozenset)
        self.propagate()

    def facts(self, *expressions: Expression) -> Facts:
        return NONE.union(*map(self._facts, expressions))

    def data(self, *expressions: Expression) -> set[str]:
        return named(self.facts(*expressions), "data")

    def parameters(self, *expressions: Expression) -> set[str]:
        return named(self.facts(*expressions), "parameter")

    def varies(self, *expressions: Expression) -> bool:
        return bool(self.parameters(*expressions))

    def has_density(self, expression: Expression) -> bool:
        return bool(named(self.table[expression.name], "likelihood", "prior"))

    def controlling(self, *expressions: Expression) -> Facts:
        """The facts that indices and tests pass on. A scalar of data there is only a switch."""
        facts = self.facts(*expressions)
        arrays = {("control", name) for name in named(facts, "data") & self.arrays}
        return frozenset(fact for fact in facts if fact[0] in ("parameter", "loop", "control")) | arrays

    def _facts(self, expression: Expression) -> Facts:
        args = expression.args
        match expression.kind:
            case "variable":
                return self.table[expression.name]
            case "function" if self.has_density(expression):
                return self.table[expression.name]  # that of all its calls together
            case "index":
                return self._facts(args[0]) | self.controlling(*args[1:])
            case "choice":
                return self.facts(*args[1:]) | self.controlling(args[0])
            case "builtin" if expression.name in _SIZES and self.varies(*args):
                return NONE
        return self.facts(*args)

    def propagate(self) -> None:
        sources = [("data", each.name) for each in self.tree.data]
        sources += [("parameter", each.name) for each in self.tree.parameters]
        sources += [("loop", s.name) for s, _ in self.statements if s.kind == "for"]
        self.table.update({name: frozenset({(kind, name)}) for kind, name in sources})
        flows = [
            (s.name, s.args[0], (*context.tests, *(i for part in s.args[1:] for i in part.args[1:])))
            for s, context in self.statements
            if s.kind in ("assign", "return") and s.args
        ]
        for call in self.expressions:
            if key := call.name if call.kind == "function" else self.inlined(call):
                formals = self.tree.functions[key].arguments
                flows += [(name, value, ()) for name, value in zip(formals, call.args, strict=True)]
        self.assigned: dict[str, list[Expression]] = defaultdict(list)
        for name, value, _ in flows:
            self.assigned[name].append(value)
        while True:
            before = dict(self.table)
            for name, value, controls in flows:
                self.table[name] |= self.facts(value) | self.controlling(*controls)
            if before == self.table:
                return

    def reaching(self, *expressions: Expression) -> list[Expression]:
        """All that goes into these values, also through variables and functions, but not tests or indices."""
        found, stack = {}, list(expressions)
        while stack:
            if (part := stack.pop()) not in found:
                found[part] = True
                stack += part.args[_VALUES.get(part.kind, slice(None))]
                source = part.name if part.kind in ("variable", "function") else part.function
                stack += self.assigned.get(source, ())
        return list(found)

    def inlined(self, call: Expression) -> str:
        """The user's density function whose body this call runs, if any."""
        return call.function


class Roles(Flow):
    """The same, except that a density passes on only whether it is a likelihood or a prior."""

    def __init__(self, tree: Tree) -> None:
        self.plain = plain = Flow(tree)
        densities = [call for call in plain.expressions if call.kind == "density"]
        self.priors = [call for call in densities if plain.varies(self.variate(call))]
        self.likelihoods = [call for call in densities if call not in self.priors]
        self.targets = [(s.args[0], context) for s, context in plain.statements if s.kind == "target"]
        self.sizes = plain.data(*(size for each in tree.data for size in each.sizes))
        self.outcomes = set().union(*(self.described(call) for call in self.likelihoods))
        self.bounds = [bound for each in tree.parameters for bound in (each.lower, each.upper)]
        self.dimensions = plain.data(*(size for each in tree.parameters for size in each.sizes))
        # Arrays with a size that no parameter has, as the observations and their covariates do.
        self.series = {each.name for each in tree.data if plain.data(*each.sizes) - self.dimensions}
        if not self.outcomes:  # each observation may be an interval
            intervals = [call for call in plain.expressions if call.kind == "cdf" and plain.varies(call)]
            fixed = [call for call in intervals if not plain.varies(call.args[0])]
            self.outcomes = set().union(*map(self.described, fixed)) & self.series
        # Observations that share a variate with parameters: residuals, and vectors with missing values.
        self.residuals: set[str] = set()
        for call in self.priors:
            is_computed = call.args[0].kind not in ("variable", "index")
            self.residuals |= self.described(call) & (self.series if is_computed else plain.arrays)
        super().__init__(tree)

    def hidden_prior(self) -> str:
        """Why not all priors are seen, if one stands within what counts as the likelihood."""
        opaque_calls = [call for call in self.likelihoods if call.function]
        opaque_calls += [part for part in self.expressions if part.kind == "builtin" and part.function]
        for outer in opaque_calls:
            for call in self.plain.reaching(*self.plain.assigned[outer.function]):
                variate = call.args[0] if call in self.priors else None
                if variate and variate.kind in ("variable", "index") and not self.plain.data(variate):
                    name = str((variate.args[0] if variate.args else variate).name)
                    inside = name.startswith(outer.function)
                    if inside and not any(part.kind == "builtin" for part in self.plain.reaching(variate)):
                        return f"`{outer.name}` holds the prior `{call}`"
        return ""

    def variate(self, call: Expression) -> Expression:
        """What a density describes. Shifted data, as in `rt - tau`, need no Jacobian."""
        shifted = call.args[0]
        while shifted.calls("Minus") and self.plain.varies(shifted):
            shifted = shifted.args[0]
        is_data = not self.plain.varies(shifted) and self.plain.data(shifted) & self.plain.arrays
        return shifted if is_data else call.args[0]

    def described(self, call: Expression) -> set[str]:
        """The data in a density's variate."""
        names = self.plain.data(self.variate(call))
        return names - self.sizes or names

    def trials(self, observed: set[str]) -> set[str]:
        """The data that give the numbers of trials behind observed counts."""
        counts = [c for c in self.likelihoods if family(c) in BINOMIALS and self.described(c) & observed]
        found = [self.plain.data(call.args[1]) for call in counts]
        return set().union(*(names - self.sizes or names for names in found))

    def is_like(self, call: Expression, density: Expression) -> bool:
        """Whether a call has a density's family, and no parameters but the density's."""
        same = family(call).removeprefix("std_") == family(density).removeprefix("std_")
        return same and self.plain.parameters(*call.args[1:]) <= self.plain.parameters(*density.args[1:])

    def is_censored(self, declared: Declaration) -> bool:
        """Whether a parameter stands for censored observations, whose likelihood is the mass in its bounds.

        It is bounded by data, distributed as the data are, and used for nothing else.
        """
        if not self.plain.data(declared.lower, declared.upper):
            return False
        priors = [prior for prior in self.priors if declared.name in self.plain.parameters(prior.args[0])]
        parts = self.plain.expressions + [part for bound in self.bounds for part in bound.walk()]
        uses = {part for part in parts if part.name == declared.name}
        return uses <= {part for prior in priors for part in prior.args[0].walk()} and all(
            any(
                self.is_like(prior, call) and self.plain.varies(*prior.args[1:]) == self.plain.varies(call)
                for call in self.likelihoods
            )
            for prior in priors
        )

    def inlined(self, call: Expression) -> str:
        return "" if call in self.likelihoods else call.function

    def is_normaliser(self, call: Expression) -> bool:
        """Whether a call is the distribution function of one of the priors, at a bound."""
        if call.kind != "cdf" or not any(self.is_like(call, prior) for prior in self.priors):
            return False
        return not self.plain.data(call.args[0]) & self.outcomes or str(call.args[0]) in map(str, self.bounds)

    def is_likelihood(self, call: Expression) -> bool:
        """Whether a call is a density of data, or the part of one that censors or truncates."""
        if call.kind == "truncated":
            return self.is_likelihood(call.args[0])
        if call.kind != "cdf":
            return call.kind == "density" and call in self.likelihoods
        if self.plain.varies(self.variate(call)) or self.is_normaliser(call):
            return False
        if not self.plain.varies(call):
            return bool(self.described(call) & self.outcomes)
        return bool(self.described(call)) or family(call) in map(family, self.likelihoods)

    def _facts(self, expression: Expression) -> Facts:
        if expression.kind == "truncated":
            return self._facts(expression.args[0])
        if expression.kind not in ("density", "cdf"):
            return super()._facts(expression)
        kept = frozenset(fact for fact in self.plain.facts(expression) if fact[0] in ("parameter", "loop"))
        if self.is_likelihood(expression):
            names = self.described(expression) & self.outcomes  # the rest are bounds
            return kept | {("likelihood", name) for name in {"", *names}}
        if expression.kind == "cdf":
            return kept if self.is_normaliser(expression) else self.facts(*expression.args)
        return (
            kept | {("prior", "")} | {fact for fact in self.facts(expression.args[0]) if fact[0] != "control"}
        )
