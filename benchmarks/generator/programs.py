"""A seeded choice of priors, a constraint and a likelihood, with each observation's marginal likelihood."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special, stats

from benchmarks.generator.priors import Prior, pairs, scalars

POINTS = 2**21  # of a scrambled Sobol sequence, which is then good to about 1e-4
Text = dict[str, list[str]]  # the lines of functions, parameters, derived, transformed and model

# Each keeps {a} above {b}, whatever is observed.
CONSTRAINTS: dict[str, dict[str, str]] = {
    "reject": {"model": 'if ({a} < {b}) reject("out");'},
    "none": {},
    "bound on a transformed vector": {
        "derived": "vector<lower=0>[2] @gap",
        "transformed": "@gap = [1, {a} - ({b})]';",
    },
    "reject in a loop": {"model": 'for (i in 1:2) if (i * ({a}) < i * ({b})) reject("out");'},
    "negative infinity": {"model": "if ({a} <= {b}) target += negative_infinity();"},
    "bound on a transformed scalar": {"derived": "real<upper=0> @gap", "transformed": "@gap = {b} - ({a});"},
    "out of range": {},
    "log of step": {"model": "target += log(step({a} - ({b})));"},
    "reject in a function": {
        "functions": 'void $check(real high, real low) {{ if (!(high > low)) reject("out"); }}',
        "model": "$check({a}, {b});",
    },
    "ordered transformed vector": {"derived": "ordered[2] @both", "transformed": "@both = [{b}, {a}]';"},
    "sqrt of a negative": {},
    "ternary": {"model": "target += {a} > {b} ? 0 : negative_infinity();"},
    "constant by hand": {"model": 'if ({a} < {b}) reject("out"); target += log(2);'},
    "reject in an else-branch": {},
    "bernoulli of step": {"model": "1 ~ bernoulli(step({a} - ({b})));"},
    "log of a negative": {},
    "reject in transformed parameters": {"transformed": 'if ({a} < {b}) reject("out");'},
    "unordered cutpoints": {},
}


@dataclass(frozen=True)
class Value:
    """An expression in Stan, and its values at the points of the quadrature."""

    text: str
    at: Any


@dataclass(frozen=True)
class Program:
    seed: int
    constraint: str
    text: Text
    truth: dict[int, float]  # the log marginal likelihood of each possible `y`


def generate(seed: int, points: int = POINTS) -> Program:
    """Successive seeds take the constraints in turn. The program does not depend on `points`."""
    constraint = list(CONSTRAINTS)[seed % len(CONSTRAINTS)]
    for attempt in range(1000):
        usable = _attempt([seed, attempt], constraint, 2**12)
        if usable and (found := _attempt([seed, attempt], constraint, points, checked=True)):
            return Program(seed, constraint, *found)
    raise RuntimeError(f"No program for the seed {seed}.")


def _attempt(
    seed: list[int], constraint: str, points: int, checked: bool = False
) -> tuple[Text, dict[int, float]] | None:
    """None if the constraint would keep too little or too much of the prior."""
    rng, text = np.random.default_rng(seed), defaultdict(list)
    twins = constraint == "constant by hand"  # so that the order has mass 1/2
    values, free, weights = _parameters(_priors(rng, twins), text, points)
    above, below = (free[0], free[1]) if twins else _sides(rng, free)
    kept = above.at > below.at if constraint != "none" else np.ones(points, bool)
    with np.errstate(all="ignore"):
        likelihood, chances, kept = _observation(rng, constraint, values, above, below, kept, text)
    mass = weights @ kept / weights.sum()
    if not checked and constraint != "none" and not 0.15 < mass < 0.9:
        return None
    for block, line in CONSTRAINTS[constraint].items():
        text[block].append(line.format(a=above.text, b=below.text))
    if constraint == "reject in an else-branch":
        likelihood = f'if ({above.text} > {below.text}) {{ {likelihood} }} else reject("out");'
    text["model"].append(likelihood)
    total = weights[kept].sum()
    return text, {y: math.log(weights[kept] @ chance[kept] / total) for y, chance in chances.items()}


def _pick(rng: np.random.Generator, options: Sequence[Any]) -> Any:
    return options[rng.integers(len(options))]


def _priors(rng: np.random.Generator, twins: bool) -> list[Prior]:
    def one(size: int) -> Prior:
        return _pick(
            rng, (scalars, pairs)[size - 1](_pick(rng, [-0.5, 0, 0.5, 1]), _pick(rng, [0.5, 1, 1.5]))
        )

    return (
        [one(1)] * 2 if twins else list(map(one, _pick(rng, [[1], [1, 1], [1, 1], [2], [2, 1], [1, 1, 1]])))
    )


def _parameters(priors: list[Prior], text: Text, points: int) -> tuple[list[Value], list[Value], np.ndarray]:
    """All scalars, those that a constraint may cut, and each point's prior weight."""
    cube = iter(stats.qmc.Sobol(sum(len(p.ranges) for p in priors), bits=52, rng=points).random(points).T)
    values, free, weights = [], [], np.ones(points)
    for name, prior in zip("abc", priors, strict=False):

        def named(line: str, name: str = name) -> str:
            return line.replace("@x", f"@{name}").replace("@z", f"@{name}_own")

        text["parameters"] += map(named, prior.declarations)
        text["model"] += [named(prior.model)] * bool(prior.model)
        text["transformed"] += [f"$lprior += {named(prior.lprior)};"] * bool(prior.lprior)
        places, slopes = zip(*(_spread(next(cube), *ends) for ends in prior.ranges), strict=True)
        weights *= prior.density(*places) * np.prod(slopes, axis=0)
        own = [Value(named(scalar), at) for scalar, at in zip(prior.scalars, places, strict=True)]
        values, free = values + own, free + (own[:1] if prior.dependent else own)
    text["model"] += ["target += $lprior;"] * bool(text["transformed"])
    return values, free, weights


def _spread(u: np.ndarray, lower: float, upper: float) -> tuple[np.ndarray, np.ndarray]:
    """From (0, 1) onto the range, with the slope. A tangent reaches as far as a Cauchy's tails."""
    first, last = math.atan(lower), math.atan(upper)
    x = np.tan(first + (last - first) * u)
    return x, 1 + x**2


def _sides(rng: np.random.Generator, free: list[Value]) -> tuple[Value, Value]:
    limit = _pick(rng, [0, 0.3, 0.5, 0.8, 1, 1.5])
    a, b, *_ = [free[k] for k in rng.permutation(len(free))] * 2
    options = [(a, Value(str(limit), limit))]
    if a is not b:
        options += [(a, b), (a, b), (Value(f"{a.text} + {b.text}", a.at + b.at), options[0][1])]
    return _pick(rng, options)[:: _pick(rng, [1, -1])]


def _observation(
    rng: np.random.Generator,
    constraint: str,
    values: list[Value],
    above: Value,
    below: Value,
    kept: np.ndarray,
    text: Text,
) -> tuple[str, dict[int, np.ndarray], np.ndarray]:
    """The likelihood's statement, the probability of each `y`, and the points at which Stan accepts it."""
    gap, n = Value(f"{above.text} - ({below.text})", above.at - below.at), int(rng.integers(2, 5))
    slopes = [_pick(rng, [-1, -0.5, 0.5, 1]) for _ in values]
    terms = [Value(f"{k} * {value.text}", k * value.at) for k, value in zip(slopes, values, strict=True)]
    if constraint.endswith("of a negative"):
        function = constraint.split()[0]
        terms.append(Value(f"{function}({gap.text})", getattr(np, function)(gap.at)))
    eta = Value(" + ".join(term.text for term in terms).replace("+ -", "- "), sum(term.at for term in terms))
    p, logit = special.expit(eta.at), f"real eta = {eta.text};"

    def binomial(n: int, p: np.ndarray) -> dict[int, np.ndarray]:
        return {y: math.comb(n, y) * p**y * (1 - p) ** (n - y) for y in range(n + 1)}

    def ordinal(low: Any, high: Any) -> dict[int, np.ndarray]:
        first, second = special.expit(low - eta.at), special.expit(high - eta.at)
        return {1: first, 2: second - first, 3: 1 - second}

    if constraint == "out of range":
        n = _pick(rng, [1, n])
        family = "bernoulli(" if n == 1 else f"binomial({n}, "
        return f"y ~ {family}{gap.text.removesuffix(' - (0)')});", binomial(n, gap.at), kept & (gap.at < 1)
    if constraint == "unordered cutpoints":
        line = f"y ~ ordered_logistic({eta.text}, [{below.text}, {above.text}]');"
        return line, ordinal(below.at, above.at), kept
    kind = rng.integers(8)
    if kind == 0:
        shares = special.softmax([np.zeros_like(p), eta.at, eta.at / 2], axis=0)
        line = f"{{ {logit} y ~ categorical(softmax([0, eta, eta / 2]')); }}"
        return line, dict(enumerate(shares, 1)), kept
    if kind == 1:
        return f"y ~ ordered_logistic({eta.text}, [-0.5, 1]');", ordinal(-0.5, 1), kept
    if kind == 2:
        text["functions"].append(
            "real $tosses_lpmf(int k, int n, real eta) "
            "{ return lchoose(n, k) + k * log_inv_logit(eta) + (n - k) * log1m_inv_logit(eta); }"
        )
    n, line = {
        2: (n, f"y ~ $tosses({n}, {eta.text});"),
        3: (n, f"y ~ binomial({n}, inv_logit({eta.text}));"),
        4: (n, f"target += binomial_logit_lpmf(y | {n}, {eta.text});"),
        5: (1, f"y ~ bernoulli_logit({eta.text});"),
        6: (1, f"{{ {logit} target += y * eta - log1p_exp(eta); }}"),
        7: (n, f"{{ {logit} target += lchoose({n}, y) + y * eta - {n} * log1p_exp(eta); }}"),
    }[int(kind)]
    return line, binomial(n, p), kept


def source(programs: Sequence[Program], packed: bool) -> str:
    """One plain program, or several of which the data `which` picks one by its seed."""
    blocks: Text = defaultdict(list)
    for program in programs:
        switch, suffix = f"which == {program.seed}", f"_{program.seed}" * packed
        for block, lines in program.text.items():
            declares = block in ("parameters", "derived")
            element = "[1]" * (packed and not declares)
            lines = [re.sub(r"@(\w+)", rf"\1{suffix}{element}", line) for line in lines]
            lines = [re.sub(r"\$([a-z]+)", rf"\1{suffix}", line) for line in lines]
            if declares:
                lines = [f"array[{switch}] " * packed + f"{line};" for line in lines]
            elif packed and lines and block != "functions":
                lines = [f"if ({switch}) {{", *(f"  {line}" for line in lines), "}"]
            blocks[block] += lines
        blocks["derived"] += [f"real lprior{suffix} = 0;"] * ("$lprior" in str(program.text))
    parts = {
        "functions": blocks["functions"],
        "data": ["int y;", *["int which;"] * packed],
        "parameters": blocks["parameters"],
        "transformed parameters": blocks["derived"] + blocks["transformed"],
        "model": blocks["model"],
    }
    return "".join("\n  ".join([f"{name} {{", *lines]) + "\n}\n" for name, lines in parts.items() if lines)
