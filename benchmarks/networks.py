"""The networks' speed and accuracy: `python -m benchmarks.networks [speed] [bound] [seeds] [others]`.

Needs the real data, in the folder that COGEVAL_DATA names.
"""

import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd

import cogeval as ce
from benchmarks.__main__ import measure
from cogeval.api.models import applicable
from cogeval.networks.panel import Panel

PAPER = ["mlp", "rnn", "autoencoder"]
PLAIN_FOLDS = 2
SHOW = (
    "print(table.filter(regex='^(model|accuracy|error|log_loss|estimate|sample|metric)$').tail(4).round(4))"
)
OTHERS = ["dames2020_feedback", "veser2018", "generalized_quantifiers", "conditionals", "wiens2021_verify"]


def plain_mlp(keras, inputs, chosen, tasks):
    dense = keras.layers.Dense
    model = keras.Sequential([dense(256, "relu"), dense(256, "relu"), dense(9)])
    model.compile("adam", "mse")
    model.fit(inputs[1:].reshape(-1, 12), chosen[1:].reshape(-1, 9), batch_size=8, epochs=50, verbose=0)
    for task, response in zip(inputs[0][:, None], chosen[0][:, None], strict=True):
        yield model.predict_on_batch(task)[0]
        for _ in range(3):
            model.train_on_batch(task, response)


def plain_rnn(keras, inputs, chosen, tasks):
    lstms = [keras.layers.LSTM(64, return_sequences=True) for _ in range(2)]
    model = keras.Sequential([*lstms, keras.layers.Dense(9, "softmax")])
    model.compile("adam", "categorical_crossentropy")
    model.fit(inputs[1:], chosen[1:], batch_size=1, epochs=13, verbose=0)
    yield from model.predict_on_batch(inputs[:1])[0]


def plain_autoencoder(keras, inputs, chosen, tasks):
    profiles = np.take_along_axis(chosen, tasks.argsort(axis=1)[..., None], axis=1).reshape(-1, 576)[1:]
    dense = keras.layers.Dense
    noise = [keras.layers.Dropout(0.2), keras.layers.Rescaling(0.8)]  # undoes dropout's own scaling
    model = keras.Sequential([*noise, dense(2000, "sigmoid"), dense(576, "sigmoid")])
    model.compile("adam", "mse")
    model.fit(profiles, profiles, batch_size=32, epochs=30, verbose=0)
    profile = np.zeros((64, 9), np.float32)
    for task, response in zip(tasks[0], chosen[0], strict=True):
        yield model.predict_on_batch(profile.reshape(1, -1) / 0.8).reshape(64, 9)[task]
        profile[task] = response


def whole_process(call: str) -> tuple[float, float]:
    """Seconds and megabytes. The scores are printed, to show that speed costs no accuracy."""
    code = f"import cogeval as ce; trials = ce.datasets.ragni2016(); table = ce.{call}.tidy(); {SHOW}"
    return measure(subprocess.Popen([sys.executable, "-c", code], stderr=subprocess.PIPE, text=True), 3600)


def speed() -> None:
    """Beside Keras's own `fit` with the authors' settings, whose time for a few folds is scaled to all."""
    ours = {name: whole_process(f"benchmark(trials, {name!r}, seed=1)") for name in PAPER}
    ours["together"] = whole_process(f"benchmark(trials, {PAPER}, seed=2)")
    import keras

    panel = Panel.of(ce.datasets.ragni2016(), "adaption")
    plain = {}
    for name, fold in zip(PAPER, (plain_mlp, plain_rnn, plain_autoencoder), strict=True):
        start = time.perf_counter()
        for person in range(PLAIN_FOLDS):
            chosen, tasks = (np.roll(values, -person, axis=0) for values in (panel.chosen, panel.task))
            list(fold(keras, panel.inputs[tasks], chosen, tasks))
        plain[name] = (time.perf_counter() - start) / PLAIN_FOLDS * panel.shape.people
    plain["together"] = sum(plain.values())
    for name, (seconds, megabytes) in ours.items():
        ratio = plain[name] / seconds
        print(
            f"{name:12} {seconds:6.1f} s {megabytes:5.0f} MB; plain Keras {plain[name]:5.0f} s ({ratio:.0f}x)"
        )


def bound() -> None:
    """The time of the bound, and of the paper's training curves."""
    for call in ("benchmark(trials, 'bound', seed=3)", "training_curves(trials, seed=1)"):
        print("{}: {:.1f} s, {:.0f} MB".format(call, *whole_process(call)))


def seeds() -> None:
    """Leave-one-person-out on Ragni2016."""
    trials = ce.datasets.ragni2016()
    table = pd.concat(ce.benchmark(trials, ["mfa", *PAPER, "bound"], seed=seed).tidy() for seed in (1, 2, 3))
    scores = table.groupby("model", sort=False)[["accuracy", "error", "log_loss"]]
    print(scores.agg(["mean", "min", "max"]).round(4).to_string())


def others() -> None:
    """The bound against every other model on the other data in ten folds, as paired differences."""
    folder = Path(os.environ["COGEVAL_DATA"])
    gcm = ce.GCM(gamma=ce.priors.LogNormal(), bias=ce.priors.Dirichlet())
    sets = {folder / "trials" / f"{name}.csv": {} for name in OTHERS}
    sets[folder / "categories/rocks_igneous_trials.csv"] = {
        "GCM": gcm.as_predictor(folder / "categories/rocks.csv")
    }
    for path, more in sets.items():
        trials = ce.read_trials(path)
        names = ["bound", *PAPER, "ubcf", "portfolio", *applicable(trials)]
        people = ce.benchmark(trials, {name: name for name in names} | more, folds=10, seed=1).participants()
        columns = {}
        for metric in ("accuracy", "log_loss"):
            wide = people.pivot(index="participant", columns="model", values=metric)
            gain = wide.rsub(wide["bound"], axis=0)
            columns |= {
                metric: wide.mean(),
                f"{metric}: bound less it": gain.mean(),
                f"{metric}: error": gain.sem(),
            }
        print(
            f"\n{trials!r}\n{pd.DataFrame(columns).sort_values('log_loss').round(4).to_string()}", flush=True
        )


if __name__ == "__main__":
    parts = {"speed": speed, "bound": bound, "seeds": seeds, "others": others}
    for part in sys.argv[1:] or parts:
        parts[part]()
