"""Four models as a user would write them, each with a design. Real data are in the folder COGEVAL_DATA."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import cogeval as ce
from cogeval.priors import Beta, LogNormal, Normal


@dataclass(frozen=True)
class Example:
    model: ce.Model
    design: pd.DataFrame
    environment: Callable[..., Any] | None = None
    real: pd.DataFrame | None = None

    def simulate(self, people: int, seed: int) -> Any:
        return ce.simulate(
            self.model, self.design, participants=people, environment=self.environment, seed=seed
        )


def real_trials(name: str) -> pd.DataFrame:
    return pd.read_csv(Path(os.environ["COGEVAL_DATA"]) / "learning" / name)


def learner() -> Example:
    """The delta rule with a softmax, on Gershman's (2018) two-armed bandits."""

    def predict(state: Any, trial: Any, beta: Any) -> Any:
        return ce.softmax(beta * state, trial.offered)

    def adapt(state: Any, trial: Any, rate: Any) -> Any:
        return state + rate * trial.chosen * (trial.outcome - state)

    model = ce.Model({"rate": Beta(2, 2), "beta": LogNormal(-1, 1)}, predict, adapt, start=0, restart="block")
    rng = np.random.default_rng(0)
    paid = rng.normal(rng.normal(0, 10, (20, 2)).repeat(10, axis=0), 10**0.5).round()
    design = pd.DataFrame({"block": np.arange(200) // 10, "task": "bandit", "options": "1|2"})
    return Example(
        model, design.assign(outcome_1=paid[:, 0], outcome_2=paid[:, 1]), real=real_trials("bandit.csv")
    )


def prospect() -> Example:
    """Prospect theory for even gambles against a sure amount (Sokol-Hessner et al., 2009)."""

    def predict(trial: Any, aversion: Any, curvature: Any, consistency: Any) -> Any:
        gamble = (trial.feature_gain**curvature - aversion * np.abs(trial.feature_loss) ** curvature) / 2
        return ce.softmax(consistency * np.hstack([gamble, trial.feature_sure**curvature]))

    priors = {
        "aversion": LogNormal(0.3, 0.6),
        "curvature": LogNormal(-0.2, 0.3),
        "consistency": LogNormal(0, 1),
    }
    real = real_trials("risk.csv")
    return Example(ce.Model(priors, predict), real[real["participant"] == 1], real=real)


def tree() -> Example:
    """Two-high-threshold source monitoring (Bayen, Murnane & Erdfelder, 1996, model 4), on counts."""

    def predict(trial: Any, detect: Any, source: Any, old: Any, guess: Any) -> Any:
        known = detect * source
        guessed = np.where(trial.task == "new", 0, detect - known) + (1 - detect) * old
        a = known * (trial.task == "A") + guessed * guess
        b = known * (trial.task == "B") + guessed * (1 - guess)
        return {"A": a, "B": b, "new": 1 - a - b}

    design = pd.DataFrame({"task": ["A", "B", "new"], "options": "A|B|new", "count": [40, 40, 80]})
    return Example(ce.Model(dict.fromkeys(["detect", "source", "old", "guess"], Beta(1, 1)), predict), design)


def two_step(trials: int = 200) -> Example:
    """The hybrid learner of Daw et al. (2011). A trial has two rows, one for each stage.

    Each first choice mostly leads to a state of its own, 0 or 1, where two options pay with drifting chances.
    """

    def predict(state: Any, trial: Any, beta1: Any, beta2: Any, weight: Any, stay: Any) -> Any:
        best = np.hstack([state[place].max(axis=1, keepdims=True) for place in ("zero", "one")])
        planned = 0.7 * best + 0.3 * best[:, ::-1]
        first = beta1 * (weight * planned + (1 - weight) * state["first"] + stay * state["last"])
        second = beta2 * np.where(state["place"], state["one"], state["zero"])
        return ce.softmax(np.where(trial.feature_stage == 1, first, second))

    def adapt(state: Any, trial: Any, rate1: Any, rate2: Any, trace: Any) -> Any:
        first, place = trial.feature_stage == 1, trial.outcome_state
        values = np.where(place, state["one"], state["zero"])
        expected = (trial.chosen * values).sum(axis=1, keepdims=True)
        error, last = ~first * (trial.outcome - expected), np.where(first, trial.chosen, state["last"])
        change = rate2 * error * trial.chosen
        return {
            "first": state["first"] + rate1 * last * (~first * (expected - state["first"]) + trace * error),
            "zero": state["zero"] + (1 - place) * change,
            "one": state["one"] + place * change,
            "last": last,
            "place": place,
        }

    place = np.empty((0, 1), int)

    def environment(trial: Any, rng: np.random.Generator) -> dict[str, Any]:
        nonlocal place
        choice = trial.chosen[:, 1:].astype(int)
        if (trial.feature_stage == 1).all():
            place = choice ^ (rng.random(choice.shape) < 0.3)
            return {"outcome_state": place, "outcome": 0}
        chance = np.choose(2 * place + choice, [trial[f"chance_{k}"] for k in range(4)])
        return {"outcome_state": place, "outcome": rng.random(choice.shape) < chance}

    priors = {
        **dict.fromkeys(["rate1", "rate2", "trace", "weight"], Beta(1.1, 1.1)),
        **dict.fromkeys(["beta1", "beta2"], LogNormal(1.3, 0.6)),
        "stay": Normal(0, 0.3),
    }
    rng = np.random.default_rng(0)
    walks = rng.random(4) + rng.normal(0, 0.025, (trials, 4)).cumsum(axis=0)
    chances = pd.DataFrame(0.25 + np.abs(walks % 1 - 0.5).repeat(2, axis=0))  # reflected at 0.25 and 0.75
    design = chances.add_prefix("chance_").assign(
        task=["first", "second"] * trials, feature_stage=[1, 2] * trials, options="left|right"
    )
    start = dict.fromkeys(["first", "zero", "one", "last", "place"], 0)
    return Example(ce.Model(priors, predict, adapt, start=start), design, environment)


EXAMPLES = {"learner": learner, "prospect": prospect, "tree": tree, "two-step": two_step}
