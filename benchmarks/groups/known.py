"""Hierarchies whose marginal likelihoods are known. Neither the data nor the answers come from cogeval.

    python -m benchmarks.groups.known [--only NAME] [--moments]

prints each answer, and how much a finer and wider grid changes it. `KNOWN[name]()` has `model()`, `data` and
`answer()`. Only the learner needs COGEVAL_DATA.
"""

import argparse
import inspect
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import linalg, stats
from scipy.special import expit, xlog1py, xlogy

import cogeval as ce
from benchmarks.groups.quadrature import Answer, Array, Axis, Varying, correlated, independent, one, two
from benchmarks.models import real_trials
from cogeval.priors import Beta, Gamma, LogNormal, Normal, Uniform

LEARNER = -3356.651  # by quadrature for each person, to 0.001
RATE = Varying("rate", stats.beta(2, 2), step=0.05, nodes=41)
EFFECT = stats.norm(0, 0.5)


@dataclass(frozen=True)
class Known:
    model: Callable[[], ce.Model]
    data: pd.DataFrame
    quadrature: Callable[[float], Answer]

    def answer(self, fine: float = 1) -> Answer:
        return self.quadrature(fine)


def hierarchy(priors: dict[str, Any], chance: Callable[..., Any], **options: Any) -> Callable[[], ce.Model]:
    """`chance` gives the probability of "yes" from the task and the parameters, in the order of `priors`."""

    def predict(trial: Any, **values: Any) -> Any:
        yes = chance(trial.task, *(values[name] for name in priors))
        return {"yes": yes, "no": 1 - yes}

    # A model's function gets the parameters that it lists.
    listed = [inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY) for name in ("trial", *priors)]
    predict.__signature__ = inspect.Signature(listed)  # type: ignore[attr-defined]
    return lambda: ce.Model(priors, predict, people="hierarchical", **options)


def rate_model(**options: Any) -> Callable[[], ce.Model]:
    return hierarchy({"rate": Beta(2, 2)}, lambda task, rate: rate, **options)


def by_task(task: Array, chances: Sequence[Array]) -> Array:
    return np.select([task == f"t{k}" for k in range(len(chances))], chances)


def counts(yes: Array, trials: Any, **columns: Any) -> pd.DataFrame:
    """From people x tasks, which are called t0, t1, ... Further columns broadcast to that shape."""
    yes = yes.reshape(len(yes), -1)
    people, tasks = [[f"p{k:03}"] for k in range(len(yes))], [f"t{k}" for k in range(yes.shape[1])]
    columns = {"participant": people, "task": tasks, "options": "no|yes", **columns}
    cells = pd.DataFrame({name: np.broadcast_to(x, yes.shape).ravel() for name, x in columns.items()})
    sides = {"yes": yes, "no": trials - yes}
    rows = pd.concat(cells.assign(response=name, count=x.ravel()) for name, x in sides.items())
    return rows[rows["count"] > 0].sort_index(kind="stable").reset_index(drop=True)


def table(yes: Array, trials: int, chance: Array) -> Array:
    """Log likelihoods, people x the shape of `chance`."""
    yes, chance = yes.reshape(-1, *[1] * chance.ndim), np.clip(chance, 1e-300, 1 - 1e-16)
    return yes * xlogy(1, chance) + (trials - yes) * xlog1py(1, -chance)


def rates(yes: Array, trials: int, rate: Varying, fine: float, **between: Any) -> Answer:
    return one(table(yes, trials, rate.values(fine)), rate, fine, **between)


def one_rate(people: int = 30, trials: int = 40, spread: float = 0.7, seed: int = 1) -> Known:
    rng = np.random.default_rng(seed)
    yes = rng.binomial(trials, expit(rng.normal(0.6, spread, people)))
    return Known(rate_model(), counts(yes, trials), partial(rates, yes, trials, RATE))


def learner_model(people: str = "hierarchical") -> ce.Model:
    def predict(state: Any, trial: Any, beta: Any) -> Any:
        return ce.softmax(beta * state, trial.offered)

    def adapt(state: Any, trial: Any, rate: Any) -> Any:
        return state + rate * trial.chosen * (trial.outcome - state)

    priors = {"rate": Beta(2, 2), "beta": LogNormal(-1, 1)}
    return ce.Model(priors, predict, adapt, start=0, restart="block", people=people)


def learner() -> Known:
    return Known(learner_model, real_trials("bandit.csv"), lambda fine: Answer(LEARNER))


def identical(half_normal: bool = False) -> Known:
    """The half-normal prior, unlike the default, leaves density at a spread of 0."""
    yes = np.random.default_rng(2).binomial(60, 0.7, 30)
    model = rate_model(spread=Normal(0, 1, lower=0)) if half_normal else rate_model()
    rate = replace(RATE, spread=stats.halfnorm()) if half_normal else RATE
    return Known(model, counts(yes, 60), partial(rates, yes, 60, rate))


def tree(detect: Array, guess: Array) -> list[Array]:
    """Two-high-threshold recognition: the probabilities of a hit and of a false alarm."""
    return [detect + (1 - detect) * guess, (1 - detect) * guess]


def trees(yes: Array, trials: Sequence[int], detect: Varying, guess: Varying, fine: float) -> Answer:
    chances = tree(detect.values(fine)[:, None], guess.values(fine))
    return two(sum(map(table, yes.T, trials, chances)), detect, guess, fine)


def fixed_spread() -> Known:
    """Everybody guesses alike, within bounds that are not 0 and 1."""
    rng = np.random.default_rng(3)
    yes = rng.binomial(30, np.transpose(tree(expit(rng.normal(0.2, 0.7, 30)), np.array(0.4))))
    model = hierarchy(
        {"detect": Beta(2, 2), "guess": Uniform(0.2, 0.9)},
        lambda task, *values: by_task(task, tree(*values)),
        spread={"detect": Gamma(2, 2), "guess": 0},
    )
    detect, guess = Varying("detect", stats.beta(2, 2)), Varying("guess", stats.uniform(0.2, 0.7), 0)
    return Known(model, counts(yes, 30), partial(trees, yes, [30, 30], detect, guess))


def two_modes(centre: float, spread: float, prior: tuple[float, float]) -> Known:
    """The sign of a person's `root` is unknown. If people are far from 0, so is that of the group's."""
    rng = np.random.default_rng(4)
    yes = rng.binomial(40, expit(rng.normal(centre, spread, 30) ** 2 - 2))
    width = stats.gamma(2, scale=prior[1] / 2)
    root = Varying("root", stats.norm(*prior), width, step=0.025, reach=6, nodes=201)

    def quadrature(fine: float) -> Answer:
        return one(table(yes, 40, expit(root.values(fine) ** 2 - 2)), root, fine)

    # Beyond this the chance of "no" would round to 0.
    model = hierarchy({"root": Normal(*prior)}, lambda task, root: expit(np.minimum(root**2, 36) - 2))
    return Known(model, counts(yes, 40), quadrature)


def outlier() -> Known:
    rng = np.random.default_rng(5)
    yes = np.r_[rng.binomial(100, expit(rng.normal(-1, 0.1, 39))), 99]
    return Known(rate_model(), counts(yes, 100), partial(rates, yes, 100, RATE))


def ten_rates() -> Known:
    rng, names = np.random.default_rng(6), [f"rate{k}" for k in range(10)]
    trials = np.array([60, 60, 40, 30, 20, 10, 6, 3, 2, 1])
    spreads = [1, 0, 0.5, 0.05, 1.2, 0, 0.7, 1, 0, 0.5]
    yes = rng.binomial(trials, expit(rng.normal(rng.normal(0, 0.7, 10), spreads, (30, 10))))

    def quadrature(fine: float) -> Answer:
        return independent(rates(yes[:, k], trials[k], replace(RATE, name=names[k]), fine) for k in range(10))

    model = hierarchy(dict.fromkeys(names, Beta(2, 2)), lambda task, *values: by_task(task, values))
    return Known(model, counts(yes, trials), quadrature)


def five_trees() -> Known:
    """Ten parameters in five pairs. With few new items a pair's likelihood is a curved ridge."""
    rng = np.random.default_rng(7)
    trials = np.array([[40, 40], [50, 4], [30, 2], [4, 40], [6, 6]])
    spreads = np.array([[0.8, 0.5], [0.7, 0], [0.05, 0.8], [1, 0.5], [0, 0]])
    true = expit(rng.normal(rng.normal(0, 0.4, (5, 2)), spreads, (20, 5, 2)))
    yes = rng.binomial(trials, np.stack(tree(true[..., 0], true[..., 1]), axis=-1))
    pairs = [[Varying(f"{x}{k}", stats.beta(2, 2), nodes=35) for x in ("detect", "guess")] for k in range(5)]

    def chance(task: Array, *values: Array) -> Array:
        return by_task(task, [x for k in range(0, 10, 2) for x in tree(*values[k : k + 2])])

    def quadrature(fine: float) -> Answer:
        return independent(trees(yes[:, k], trials[k], *pairs[k], fine) for k in range(5))

    model = hierarchy({x.name: Beta(2, 2) for pair in pairs for x in pair}, chance)
    return Known(model, counts(yes, trials.ravel()), quadrature)


def ten_rotated() -> Known:
    """Every task depends on all ten parameters, through a rotation.

    With equal normal priors and one fixed spread, the tasks' logits are still independent.
    """
    rng, trials = np.random.default_rng(8), np.array([100, 80, 60, 30, 20, 10, 6, 3, 2, 1])
    rotation = linalg.expm((turn := rng.normal(size=(10, 10))) - turn.T)
    yes = rng.binomial(trials, expit(rng.normal(rng.normal(0, 0.7, 10), 0.8, (30, 10))))

    def chance(task: Array, *values: Array) -> Array:
        return expit(np.clip(by_task(task, np.split(np.hstack(values) @ rotation.T, 10, axis=1)), -35, 35))

    def quadrature(fine: float) -> Answer:
        logit = Varying("logit", stats.norm(), 0.8, step=0.05)
        found = [one(table(yes[:, k], trials[k], expit(logit.grid(fine))), logit, fine) for k in range(10)]
        mean, sd = np.transpose([x.moments["logit"] for x in found])
        moments = zip(mean @ rotation, np.sqrt(sd**2 @ rotation**2), strict=True)
        return Answer(independent(found).log_ml, {f"weight{k}": x for k, x in enumerate(moments)})

    model = hierarchy({f"weight{k}": Normal(0, 1) for k in range(10)}, chance, spread=0.8)
    return Known(model, counts(yes, trials), quadrature)


def correlation() -> Known:
    rng = np.random.default_rng(9)
    z = rng.normal(size=(30, 2)) @ [[1, 0.7], [0, 0.51**0.5]]
    yes = rng.binomial(25, expit([0.4, -0.3] + z * [0.9, 0.7]))
    rate, odds = Varying("rate", stats.beta(2, 2), nodes=21), Varying("odds", stats.gamma(2), nodes=21)

    def quadrature(fine: float) -> Answer:
        chances = rate.values(fine), odds.values(fine) / (1 + odds.values(fine))
        return correlated([table(yes[:, k], 25, chances[k]) for k in range(2)], rate, odds, fine)

    model = hierarchy(
        {"rate": Beta(2, 2), "odds": Gamma(2, 1)},
        lambda task, rate, odds: by_task(task, [rate, odds / (1 + odds)]),
        correlated=True,
    )
    return Known(model, counts(yes, 25), quadrature)


def between(
    column: str, values: Array, codes: Array, effects: Sequence[Axis], seed: int, derived: Any = None
) -> Known:
    """Without `effects`, the null model of the same data."""
    rng = np.random.default_rng(seed)
    yes = rng.binomial(40, expit(rng.normal(0.3 + 0.6 * codes[:, 0], 0.5)))
    model = rate_model(effects={"rate": {column: Normal(0, 0.5) if effects else 0}})
    rate = replace(RATE, nodes=29)
    quadrature = partial(rates, yes, 40, rate, effects=effects, codes=codes, derived=derived)
    return Known(model, counts(yes, 40, **{column: values[:, None]}), quadrature)


def two_levels(null: bool = False) -> Known:
    """Unequal groups, the later one in sorted order first, so that a wrong coding shows."""
    diagnosis = np.repeat(["patient", "control"], [12, 18])
    codes, effects = np.where(diagnosis == "patient", 0.5, -0.5), [Axis("effect_rate_diagnosis", EFFECT)]
    return between("diagnosis", diagnosis, codes[:, None], [] if null else effects, 10)


def three_levels() -> Known:
    """Two rows of an orthonormal basis of contrasts are sqrt(2) apart, which sets its coefficients' prior."""
    level, basis = np.repeat([2, 0, 1], [8, 10, 14]), linalg.helmert(3).T
    sites, effects = np.array(["east", "north", "west"]), [Axis("", stats.norm(0, 0.5 / 2**0.5), 21)] * 2
    derived = {
        f"effect_rate_site[{site}]": lambda centre, spread, u, v, row=row: row[0] * u + row[1] * v
        for site, row in zip(sites, basis, strict=True)
    }
    return between("site", sites[level], basis[level], effects, 11, derived)


def covariate() -> Known:
    age = np.random.default_rng(12).integers(18, 80, 24)
    codes = (age - age.mean()) / age.std(ddof=1)
    return between("age", age, codes[:, None], [Axis("effect_rate_age", EFFECT)], 13)


def within(null: bool = False) -> Known:
    rng, codes = np.random.default_rng(14), np.array([-0.5, 0.5])
    yes = rng.binomial(30, expit(rng.normal(0.3, 0.7, (24, 1)) + rng.normal(0.4, 0.5, (24, 1)) * codes))
    rate, effect = Varying("rate", stats.beta(2, 2)), Varying("effect_rate_condition", 0 if null else EFFECT)

    def quadrature(fine: float) -> Answer:
        chances = [expit(rate.grid(fine)[:, None] + code * effect.grid(fine)) for code in codes]
        return two(sum(map(table, yes.T, [30, 30], chances)), rate, effect, fine)

    model = rate_model(effects={"rate": {"condition": 0 if null else Normal(0, 0.5)}})
    return Known(model, counts(yes, 30, task="t0", condition=["after", "before"]), quadrature)


KNOWN: dict[str, Callable[[], Known]] = {
    "one-rate": one_rate,
    "learner": learner,
    "identical": identical,
    "identical-half-normal": partial(identical, half_normal=True),
    "fixed-spread": fixed_spread,
    "two-modes": partial(two_modes, 0.4, 1.1, (0.8, 0.6)),
    "two-group-modes": partial(two_modes, 1.4, 0.2, (0.5, 1.5)),
    "outlier": outlier,
    "ten-rates": ten_rates,
    "five-trees": five_trees,
    "ten-rotated": ten_rotated,
    "correlated": correlation,
    "between": two_levels,
    "between-null": partial(two_levels, null=True),
    "three-levels": three_levels,
    "covariate": covariate,
    "within": within,
    "within-null": partial(within, null=True),
    "three-people": partial(one_rate, people=3, seed=15),
    "400-people": partial(one_rate, people=400, trials=20, seed=16),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=KNOWN, default=list(KNOWN))
    parser.add_argument("--moments", action="store_true", help="also the posterior means and SDs")
    options, rows = parser.parse_args(), {}
    for name in options.only:
        known, start = KNOWN[name](), time.process_time()
        answer, seconds, finer = known.answer(), time.process_time() - start, known.answer(1.5)
        moved = [np.abs(np.subtract(x, finer.moments[k])).max() / x[1] for k, x in answer.moments.items()]
        rows[name] = {
            "log ML": answer.log_ml,
            "change on a finer grid": abs(finer.log_ml - answer.log_ml) if moved else np.nan,
            "of a mean or SD, in SDs": max(moved, default=np.nan),
            "CPU seconds": seconds,
        }
        if options.moments and moved:
            moments = pd.DataFrame(answer.moments, ["mean", "sd"]).T.rename_axis(name)
            print(moments.to_markdown(floatfmt=".4f"), end="\n\n", flush=True)
    print(pd.DataFrame(rows).T.to_markdown(floatfmt=("", ".4f", ".0e", ".0e", ".1f")))


if __name__ == "__main__":
    main()
