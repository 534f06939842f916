"""Programs with far modes or undeclared constraints, by seed. Run as `python -m benchmarks.hidden`.

The right values come from closed forms or quadrature.
"""

import argparse
import math
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import integrate, special, stats

import cogeval as ce
from cogeval.run.parallel import run_tasks
from cogeval.run.progress import say

TIMES = [0.25, 0.41, 0.52, 0.38, 0.77, 0.33]


@dataclass(frozen=True)
class Case:
    name: str
    truth: float | None  # None if the program must be refused
    parameters: str
    model: str
    data: dict[str, Any] = field(default_factory=dict)
    derived: str = ""
    functions: str = ""
    options: dict[str, Any] = field(default_factory=dict)

    @property
    def code(self) -> str:
        types = {int: "int", float: "real"}
        declared = " ".join(
            f"{types.get(type(value)) or f'vector[{len(value)}]'} {name};"
            for name, value in self.data.items()
        )
        return (
            f"functions {{ {self.functions} }} data {{ {declared} }} parameters {{ {self.parameters} }}\n"
            f"transformed parameters {{ {self.derived} }} model {{ {self.model} }}"
        )


def wiener(times: list[float], boundary: float, delay: float, drift: float) -> float:
    """The likelihood of an unbiased diffusion's times at its upper boundary, as a series."""
    t, places = (np.array(times) - delay)[:, None], boundary * (0.5 + 2 * np.arange(-40, 41))
    if t.min() <= 0:
        return 0.0
    series = (places * np.exp(-(places**2) / (2 * t)) / np.sqrt(2 * np.pi * t**3)).sum(axis=1)
    return float(np.prod(series * np.exp(drift * boundary / 2 - drift**2 * t[:, 0] / 2)))


def log_quad(function: Any, lower: float, upper: float) -> float:
    return math.log(integrate.quad(function, lower, upper)[0])


def cutpoints(first: float, second: float) -> float:
    below = special.expit([first, second])
    return (
        2 * stats.norm.pdf([first, second], 0, 2).prod() * below[0] * (below[1] - below[0]) * (1 - below[1])
    )


def cases() -> list[Case]:
    rates, counts = "real<lower=0, upper=1> p1, p2;", "8 ~ binomial(10, p1); 3 ~ binomial(10, p2);"
    order = partial(Case, truth=-4.117743, parameters=rates)
    reject = 'if (p1 < p2) reject("order");'
    delay, rt = stats.truncnorm(-1.5, np.inf, 0.3, 0.2), {"rt": TIMES}
    delayed = log_quad(lambda t: delay.pdf(t) * wiener(TIMES, 1, t, 1), 0, 0.25)
    uniform = log_quad(lambda t: 4 * wiener(TIMES, 1, t, 1), 0, 0.25)
    timed = "t0 ~ normal(0.3, 0.2); rt ~ wiener(1, t0, 0.5, 1);"
    return [
        Case(
            "five exchangeable means",
            -85.203455,
            "vector[5] mu;",
            """mu ~ normal(0, 10); for (v in y) { vector[5] lp;
            for (k in 1:5) lp[k] = log(0.2) + normal_lpdf(v | mu[k], 1); target += log_sum_exp(lp); }""",
            {"y": np.add.outer([-20, -10, 0, 10, 20], [-1, -0.5, 0, 0.5, 1]).ravel()},
        ),
        Case(
            "times in milliseconds",
            -130.755066,
            "real mu;",
            """mu ~ normal(600, 500);
            for (t in rt) target += log_mix(0.9, normal_lpdf(t | mu, 50), uniform_lpdf(t | 0, 3000));""",
            {"rt": np.append(np.linspace(120, 180, 4), np.linspace(825, 975, 16))},
        ),
        Case(
            "a two-part prior",
            -4.196197,
            "real mu;",
            "target += log_mix(0.5, normal_lpdf(mu | 0, 1), normal_lpdf(mu | 30, 0.1)); 15 ~ normal(mu, 20);",
        ),
        order("an order as a bound", model=counts, derived="vector<lower=0>[1] gap = [p1 - p2]';"),
        order("an order as a reject", model=reject + counts),
        order("a reject in a loop", model=f"for (i in 1:2) {{ {reject} }} {counts}"),
        order(
            "a reject in a function",
            model=f"check(p1, p2); {counts}",
            functions=f"void check(real p1, real p2) {{ {reject} }}",
        ),
        order("an order by the ones trick", model=f"1 ~ bernoulli(step(p1 - p2)); {counts}"),
        Case("a probability above 1", -1.992430, rates, "8 ~ binomial(10, p1 + p2);"),
        Case(
            "a boundary without its bound",
            log_quad(lambda a: stats.halfnorm.pdf(a, 0, 2) * wiener(TIMES, a, 0.1, 1), 0.2, 10),
            "real a;",
            "a ~ normal(0, 2); rt ~ wiener(a, 0.1, 0.5, 1);",
            rt,
        ),
        Case(
            "cutpoints as a vector",
            math.log(
                integrate.dblquad(lambda b, a: cutpoints(a, b), -15, 15, lambda a: a, 15, epsabs=1e-7)[0]
            ),
            "vector[2] c;",
            "c ~ normal(0, 2); for (k in 1:3) k ~ ordered_logistic(0, c);",
        ),
        Case("a non-decision time", delayed, "real<lower=0> t0;", timed, rt),
        Case("the same below min(rt)", delayed, "real<lower=0, upper=min(rt)> t0;", timed, rt),
        Case("the same without a prior", uniform, "real<lower=0, upper=min(rt)> t0;", timed[22:], rt),
        Case(
            "the same scaled by min(rt)",
            uniform,
            "real<lower=0, upper=1> share;",
            "rt ~ wiener(1, share * min(rt), 0.5, 1);",
            rt,
        ),
        Case(
            "a Pareto minimum",
            log_quad(lambda m: delay.pdf(m) * stats.pareto.pdf(TIMES, 2, 0, m).prod(), 0, 0.25),
            "real<lower=0> m;",
            "m ~ normal(0.3, 0.2); rt ~ pareto(m, 2);",
            rt,
        ),
        Case(
            "prior_data without the people",
            None,
            "real centre; vector<lower=0>[J] effect;",
            "centre ~ normal(0, 1); effect ~ normal(centre, 1); score[1:J] ~ normal(effect, 1);",
            {"J": 4, "score": [1, 0.5, 2, 1.5]},
            options={"prior_data": {"J": 0}},
        ),
        Case(
            "prior_data with a switch",
            -5.238429,
            "real centre; vector<lower=0>[4] effect;",
            "centre ~ normal(0, 1); effect ~ normal(centre, 1); if (on) score ~ normal(effect, 1);",
            {"on": 1, "score": [1, 0.5, 2, 1.5]},
            options={"prior_data": {"on": 0}},
        ),
        Case(
            "a rescaled beta",
            -1.475907,
            "real<lower=lo, upper=hi> x;",
            "(x - lo) / (hi - lo) ~ beta(2, 2); 1 ~ binomial(4, (x - lo) / (hi - lo));",
            {"lo": 2.0, "hi": 6.0},
        ),
        Case(
            "size of a matrix",
            0.0,
            "matrix<lower=0>[2, 3] m;",
            "to_vector(m) ~ normal(0, 1); target += size(m) * log(2);",
        ),
        Case(
            "dims of a matrix",
            0.0,
            "matrix<lower=0>[2, 3] m;",
            "to_vector(m) ~ normal(0, 1); target += dims(m)[1] * dims(m)[2] * log(2);",
        ),
        Case("lkj_cov", None, "cov_matrix[2] S;", "S ~ lkj_cov([0, 0]', [1, 1]', 2);"),
        Case(
            "a prior with the sample size",
            stats.multivariate_normal.logpdf(TIMES, cov=np.eye(6) + 1 / 6),
            "real mu;",
            "target += 0.5 * log(N) - 0.5 * log(2 * pi()) - 0.5 * N * square(mu); y ~ normal(mu, 1);",
            {"N": 6, "y": TIMES},
        ),
    ]


def one_case(method: str, seeds: int, case: Case) -> dict[str, object]:
    try:
        runs = [
            ce.marginal_likelihood(case.code, case.data, method=method, seed=seed, **case.options)
            for seed in range(1, seeds + 1)
        ]
    except ce.CogevalError as error:
        say(f"{case.name}: {error}")
        return {"program": case.name, "ok": "refused" if case.truth is None else "REFUSED"}
    misses, errors = np.array([(run.log_ml - (case.truth or 0), run.error) for run in runs]).T
    row = {
        "program": case.name,
        "ok": "NOT REFUSED" if case.truth is None else f"{sum(run.status == 'ok' for run in runs)}/{seeds}",
        "largest error": f"{errors.max():.1e}",
        "largest miss": f"{np.abs(misses).max():.1e}",
        "max |z|": f"{np.abs(misses / np.hypot(errors, 1e-6)).max():.1f}",
    }
    say(str(row))
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--only", default="")
    parser.add_argument("--method", default="bridge")
    options = parser.parse_args()
    chosen = [case for case in cases() if any(word in case.name for word in options.only.split(","))]
    rows = run_tasks(partial(one_case, options.method, options.seeds), chosen, label="Programs")
    print(pd.DataFrame(rows).fillna("").to_markdown(index=False, disable_numparse=True))


if __name__ == "__main__":
    main()
