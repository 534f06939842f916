"""Results about groups whose every number is known, with names as long as one likes."""

import numpy as np
import pandas as pd

from cogeval.core.result import Result

OK = {"status": "ok", "reason": None}
EFFECTS = {
    ("rate", "condition", "logit"): (["b - a"], ["a", "b"]),
    ("beta", "load", "log"): (["per SD"], ["mean - SD", "mean", "mean + SD"]),
}


def estimate(value, error=0.1):
    return {"estimate": value, "error": error, "conf_low": value - 2 * error, "conf_high": value + 2 * error}


def fit(people=0, suffix="", *, hierarchical=False):
    """Effects are each person's, unless there are no people or they are in a hierarchy."""
    rng, names = np.random.default_rng(1), [f"p{k}{suffix}" for k in range(people)]
    shared = ["spread_rate", "spread_beta", "effect_rate_condition", "correlation_rate_beta"]
    parameters, effects = [], []
    for name in [None] * (hierarchical or not people) + names:
        labels = {"dataset": "study", "participant": name, "model": f"Learner{suffix}"}
        for parameter in ["rate", "beta", *shared * (name is None)]:
            parameters.append(labels | {"parameter": parameter + suffix} | estimate(rng.uniform(0.3, 1)) | OK)
        for (parameter, column, scale), levels in EFFECTS.items() if not (hierarchical and name) else ():
            for quantity, units, own in zip(("effect", "value"), (scale, "own units"), levels, strict=True):
                about = {"parameter": parameter + suffix, "column": column + suffix, "quantity": quantity}
                effects += [
                    labels
                    | about
                    | {"level": x + suffix, "scale": units}
                    | estimate(rng.uniform(0.3, 1))
                    | OK
                    for x in own
                ]
    effects[1] |= {"status": "unreliable", "reason": "The chains disagree."}
    frames = {
        "parameters": pd.DataFrame(parameters).assign(method="bayes", rhat=1.0, ess=900.0),
        "effects": pd.DataFrame(effects),
    }
    return Result(frames, {"seed": 1})


def comparison(suffix=""):
    shares = [estimate(0.7, 0.08) | {"exceedance": 0.9991, "protected_exceedance": 0.93} | OK]
    shares += [estimate(0.3, 0.08) | {"exceedance": 0.0009, "protected_exceedance": 0.07} | OK]
    prevalence = pd.DataFrame(shares).assign(dataset="study", model=[f"A{suffix}", f"B{suffix}"])
    prevalence = prevalence.assign(exceedance_error=0.0002, protected_exceedance_error=0.01)
    inclusion = pd.DataFrame({"family": [f"learns{suffix}", "other"], "log_bf": [3.0, -9], "error": 0.02})
    inclusion = inclusion.assign(status=["ok", "unreliable"], reason=[None, "The chains disagree."])
    return Result({"prevalence": prevalence, "inclusion": inclusion}, {})
