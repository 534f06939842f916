"""The shortcuts against plain Keras, and the networks on untidy designs."""

import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import cogeval as ce
from cogeval.networks import mlp, models
from cogeval.networks.backend import keras, tf
from cogeval.networks.calibration import Calibration
from cogeval.networks.history import History
from cogeval.networks.panel import Panel, Shape, normalised
from cogeval.networks.peers import Peers

NETWORKS = {"mlp": models.MLP, "rnn": models.RNN, "autoencoder": models.Autoencoder, "bound": models.Bound}
TRAINING = np.arange(1, 9)


def untidy():
    """Simulated people with habits. Trials are missing and repeated, options differ, and a task is rare."""
    rng = np.random.default_rng(0)
    rows = []
    for person, length in enumerate([14, 14, 1, 14, 9, 14, 14, 13, 14]):
        for trial, task in enumerate(rng.choice(list("abcd"), length)):
            options = ["x", "y", "z"] if rng.random() < 0.7 else ["x", "y"]
            response = "xy"[person % 2] if rng.random() < 0.8 else rng.choice(options)
            rows.append((person, trial, task, "|".join(options), response))
    rows[13] = (0, 13, "rare", "y|z", "z")
    return pd.DataFrame(rows, columns=["participant", "trial", "task", "options", "response"])


def trained(name, protocol="adaption"):
    panel = Panel.of(ce.read_trials(untidy()), protocol)
    network = models.network_for(NETWORKS[name].definition, panel.shape)
    steps = network.steps(len(TRAINING), int(panel.length[TRAINING].sum()))
    fold = network.prepare(panel.only(TRAINING), TRAINING, steps, np.random.default_rng(0))
    return network, panel, fold, network.fit([fold], steps, 1)[0]


def plain_copy(network, weights):
    model = network.build()
    model.set_weights([np.array(array) for array in weights])
    return model


def keras_step(model, optimizer, inputs, chosen, offered, count):
    # Keras adds epsilon before the correction for bias, and PyTorch after it.
    optimizer.epsilon = 1e-8 * (1 - 0.999 ** (int(optimizer.iterations) + 1)) ** 0.5
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum(offered * (model(inputs) - chosen) ** 2) / count
    optimizer.apply(tape.gradient(loss, model.trainable_variables), model.trainable_variables)


def test_the_topologies_are_the_papers():
    shape = Shape.of(ce.datasets.simulated_reasoners(3))
    kernels = {
        name: [
            tuple(w.shape) for w in models.network_for(model.definition, shape).model.weights if w.ndim == 2
        ]
        for name, model in NETWORKS.items()
    }
    assert kernels["mlp"] == [(12, 256), (256, 256), (256, 9)]
    assert kernels["autoencoder"] == [(576, 2000), (2000, 576)]
    assert kernels["rnn"] == [(12, 4 * 64), (64, 4 * 64), (64, 4 * 64), (64, 4 * 64), (64, 9)]


def test_training_on_the_table_is_keras_adam_on_all_the_trials():
    network, _, fold, _ = trained("mlp")
    known, steps = fold.known, 8
    model, optimizer = plain_copy(network, network.initial(np.random.default_rng(1))), keras.optimizers.Adam()
    task, chosen, offered = (values[known.present] for values in (known.task, known.chosen, known.offered))
    for _ in range(steps):
        keras_step(model, optimizer, known.inputs[task], chosen, offered, offered.sum())
    weights = network.fit([fold._replace(rng=np.random.default_rng(1))], steps, 1)[0]
    np.testing.assert_allclose(network.call(weights, known.inputs), model(known.inputs), atol=1e-4)


def test_the_mlps_adaption_is_one_keras_step_on_each_response():
    network, panel, fold, weights = trained("mlp")
    inputs, chosen, offered = panel.inputs[panel.task[0]], panel.chosen[0], panel.offered[0]

    def adapted(trials):
        model, optimizer, before = plain_copy(network, weights), keras.optimizers.Adam(mlp.ADAPTION_RATE), []
        for t in trials:
            before.append(model(inputs[[t]])[0])
            keras_step(model, optimizer, inputs[[t]], chosen[t], offered[t], 3)
        return np.array(before), model(inputs).numpy()

    def outputs(protocol):
        known, whole = replace(fold.known, protocol=protocol), replace(panel, protocol=protocol)
        return network.outputs(weights, fold._replace(known=known), whole, np.array([0]))[0]

    before, after = adapted(range(14))
    np.testing.assert_allclose(outputs("adaption"), before, atol=1e-4)
    np.testing.assert_allclose(outputs("coverage"), after, atol=1e-4)
    np.testing.assert_allclose(outputs("prediction"), adapted([])[1], atol=1e-4)
    np.testing.assert_allclose(outputs("loo-coverage")[9], adapted(np.delete(range(14), 9))[1][9], atol=1e-4)


def test_the_autoencoders_shortcut_is_the_model_on_the_growing_profile():
    network, panel, fold, weights = trained("autoencoder")
    model, counts = plain_copy(network, weights), np.zeros((panel.shape.tasks, panel.shape.options), "f")
    outputs = network.outputs(weights, fold, panel, np.array([0]))[0]
    for output, task, chosen in zip(outputs, panel.task[0], panel.chosen[0], strict=True):
        whole = model(normalised(counts).reshape(1, -1)).numpy().reshape(counts.shape)
        np.testing.assert_allclose(output, whole[task], atol=1e-5)
        counts[task] += chosen


def test_the_rnns_windows_are_keras_lstms_on_the_whole_sequence():
    network, panel, fold, weights = trained("rnn")
    layers = [keras.layers.LSTM(64, return_sequences=True) for _ in range(2)]
    model = keras.Sequential([keras.Input((None, panel.shape.inputs)), *layers, keras.layers.Dense(3)])
    model.set_weights([np.array(array) for array in weights])
    outputs = network.outputs(weights, fold, panel, np.array([0, 1]))
    np.testing.assert_allclose(outputs, model(panel.inputs[panel.task[:2]]), atol=1e-4)


def test_a_stack_of_folds_trains_each_as_if_alone():
    network, panel, _, _ = trained("mlp")

    def folds():
        return [
            network.prepare(panel.only(TRAINING[k:]), TRAINING[k:], 20, np.random.default_rng(k))
            for k in (0, 3)
        ]

    for stacked, fold in zip(network.fit(folds(), 20, 4), folds(), strict=True):
        for one, other in zip(stacked, network.fit([fold], 20, 1)[0], strict=True):
            np.testing.assert_allclose(one, other, atol=1e-6)


def test_a_training_person_is_described_without_their_own_part_in_the_proportions():
    panel = Panel.of(ce.datasets.simulated_reasoners(6, seed=1), "adaption")
    among, apart = (
        History(Peers(panel.only(people), people, np.random.default_rng(0)), panel, 0)
        for people in (np.arange(6), np.arange(1, 6))
    )
    np.testing.assert_array_equal(among.rates.counts, apart.rates.counts)
    np.testing.assert_allclose(
        among.usual, apart.usual, atol=0.02
    )  # the smoother knows how many people there are


def test_calibration_recovers_a_known_power_and_rate():
    rng = np.random.default_rng(0)
    given, offered = rng.dirichlet(np.ones(4), 20_000), np.ones((20_000, 4))
    chosen = rng.multinomial(1, 0.7 * normalised(given**3) + 0.3 / 4)
    np.testing.assert_allclose(Calibration.fit(given, offered, chosen), (3, 0.3), rtol=0.1)


@pytest.mark.parametrize("protocol", ["adaption", "prediction", "coverage", "loo-coverage"])
def test_every_network_takes_an_untidy_design(protocol):
    frame = untidy()
    test, train = frame[frame["participant"] <= 1], frame[frame["participant"] > 1]
    result = ce.benchmark(
        test, [*NETWORKS, "mfa"], protocol=protocol, train=train, seed=1, probabilities=True
    )
    table, trials = result.tidy().set_index("model"), result.trials()
    assert np.isfinite(table["log_loss"]).all()
    assert list(table.index[table["guess_rate"] > 0]) == ["mlp", "autoencoder"]
    assert ((trials["p_z"] > 0) == np.tile(test["options"].str.contains("z"), 5)).all()
    rare = trials[trials["task"] == "rare"].set_index("model")["p_z"]
    assert (rare[["mlp", "rnn", "autoencoder"]] == rare["mfa"]).all()
    assert table["note"][["mlp", "rnn", "autoencoder"]].str.contains("nobody in training saw").all()
    if protocol != "prediction":  # the habits show
        assert (table["accuracy"][["mlp", "autoencoder", "bound"]] > table["accuracy"]["mfa"]).all()


def test_features_carry_a_network_to_a_task_that_nobody_saw():
    sizes = np.arange(1000, 1800, 100)
    frame = pd.DataFrame([(p, t, f"size {x}", x) for p in range(6) for t, x in enumerate(sizes)])
    frame.columns = ["participant", "trial", "task", "feature_size"]
    frame["response"] = np.where(frame["feature_size"] > 1250, "large", "small")
    new = frame["feature_size"] == 1100
    test, train = frame[frame["participant"] == 0], frame[(frame["participant"] > 0) & ~new]
    trials = ce.benchmark(test, ["mfa", "mlp", "bound"], train=train, protocol="prediction", seed=1).trials()
    assert trials.query("task == 'size 1100'")["prediction"].tolist() == ["large", "small", "small"]


SCRIPT = """
import sys, cogeval as ce
result = ce.benchmark(sys.argv[1], ["mlp", "bound"], folds=3, seed=5, workers=2, probabilities=True)
ce.write_results(result, sys.argv[2])
"""


def test_two_workers_give_the_same_digits_as_one_and_tensorflow_is_silent(tmp_path):
    untidy().to_csv(path := tmp_path / "simulated.csv", index=False)
    clean = {name: value for name, value in os.environ.items() if not name.startswith(("TF_", "OMP_"))}
    command = [sys.executable, "-c", SCRIPT, path, tmp_path / "out"]
    process = subprocess.run(command, env=clean, capture_output=True, text=True, check=True)
    assert [line for line in process.stderr.splitlines() if line.strip() and "%|" not in line] == []
    here = ce.benchmark(path, ["mlp", "bound"], folds=3, seed=5, workers=1, probabilities=True)
    pd.testing.assert_frame_equal(ce.read_results(tmp_path / "out").trials(), here.trials(), check_exact=True)
    other = ce.benchmark(path, ["mlp", "bound"], folds=3, seed=6, workers=1, probabilities=True)
    assert not other.trials().equals(here.trials())


@pytest.mark.parametrize(
    ("name", "alternative"),
    [("autoencoder", "'mlp'"), ("bound", "sample"), ("mlp", "features"), ("rnn", "features")],
)
def test_a_network_too_large_for_memory_is_refused(name, alternative):
    count = np.arange(40_000)
    frame = pd.DataFrame({"participant": count % 50, "trial": count, "task": count, "response": count % 3})
    with pytest.raises(ce.CogevalError, match=f"GB.*40000 tasks.*{alternative}"):
        ce.benchmark(frame, name)


def test_one_person_is_refused():
    with pytest.raises(ce.CogevalError, match="people"):
        ce.benchmark(untidy()[:14], "mlp")


def test_the_bound_says_when_it_takes_fewer_folds(monkeypatch):
    used = []
    monkeypatch.setattr(
        models, "run_tasks", lambda function, stacks, **_: used.extend(stacks) or stacks_of(stacks)
    )

    def stacks_of(stacks):
        return [[(np.full(9, 1 / 9), 0.0) for _ in stack] for stack in stacks]

    result = ce.benchmark(ce.datasets.simulated_reasoners(200), ["mfa", "bound"])
    assert result.tidy()["split"].tolist() == ["leave one person out", "10 folds of people"]
    assert sum(map(len, used)) == 10 and "Its split is 10 folds" in repr(result)


def test_training_curves_show_learning_and_are_drawn(tmp_path):
    result = ce.training_curves(untidy(), list(NETWORKS), epochs=30, test=3, seed=1, workers=1)
    table = result.tidy()
    assert len(table) == 4 * 30 * 2 * 2
    assert table.groupby("sample")["n_participants"].first().to_dict() == {"test": 3, "training": 6}
    assert (table["conf_low"] <= table["estimate"]).all() and (table["estimate"] <= table["conf_high"]).all()
    loss = table.query("metric == 'loss' and sample == 'training'").pivot(
        index="epoch", columns="model", values="estimate"
    )
    assert (loss.loc[30] < loss.loc[1]).all()
    assert "after epoch 30" in repr(result)
    ce.write_results(result, tmp_path)
    assert len(ce.plot(ce.read_results(tmp_path)).axes) == 8


@pytest.mark.parametrize(
    "bad", [{"models": "mfa"}, {"models": []}, {"epochs": 2.5}, {"test": 9}, {"protocol": "x"}]
)
def test_training_curves_refuse_bad_arguments(bad):
    with pytest.raises(ce.CogevalError):
        ce.training_curves(untidy(), **bad)
