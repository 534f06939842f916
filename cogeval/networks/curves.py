"""Each network's accuracy and loss after every epoch of one training."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from cogeval.core.seeds import derive_seed
from cogeval.networks.models import NetworkModel, network_for
from cogeval.networks.panel import Panel
from cogeval.networks.results import TrainingCurves
from cogeval.prediction.benchmark import in_sequence
from cogeval.prediction.results import IN_SAMPLE
from cogeval.prediction.statistics import means
from cogeval.prediction.trials import Trials
from cogeval.run.parallel import run_tasks

METRICS = ("accuracy", "loss")
LOSSES = "Loss is the mean squared error for mlp and autoencoder, and the log loss for rnn and bound."
PATTERNS = "A multiple choice counts as right here only if the whole combination is."


def curves(
    given: Trials,
    models: Mapping[str, NetworkModel],
    protocol: str,
    epochs: int,
    test: int,
    seed: int,
    **parallel: Any,
) -> TrainingCurves:
    """Means over people with 95% intervals. All models hold out the same `test` people, drawn at random."""
    data = in_sequence(given, seed)
    trials = data.as_patterns()[0] if data.multiple else data
    for name, model in models.items():
        model.check_size(trials, name)
    panel = Panel.of(trials, protocol)
    held_out = np.random.default_rng(derive_seed(seed, "curves")).permutation(panel.shape.people) < test
    score = partial(_scores_by_epoch, panel, np.flatnonzero(~held_out), epochs, seed)
    histories = run_tasks(score, [model.definition for model in models.values()], label="curves", **parallel)
    parts = [
        pd.DataFrame(
            {
                "dataset": data.name,
                "protocol": protocol,
                "model": name,
                "epoch": np.arange(1, epochs + 1),
                "sample": sample,
                "metric": metric,
                "n_participants": int(people.sum()),
                **means(values[people], bounded=metric == "accuracy"),
            }
        )
        for name, history in zip(models, histories, strict=True)
        for metric, values in zip(METRICS, history, strict=True)
        for sample, people in (("training", ~held_out), ("test", held_out))
    ]
    settings = {"models": list(models), "protocol": protocol, "epochs": epochs, "test": test}
    notes = [IN_SAMPLE] * (protocol == "coverage") + [*data.notes, LOSSES] + [PATTERNS] * data.multiple
    run = {"seed": seed, "settings": settings, "inputs": {data.name: given.hash}, "notes": notes}
    return TrainingCurves({"curves": pd.concat(parts, ignore_index=True)}, run)


def _scores_by_epoch(panel: Panel, people: np.ndarray, epochs: int, seed: int, definition: str) -> np.ndarray:
    """Everybody's mean scores: metric, person, epoch."""
    network = network_for(definition, panel.shape)
    epoch_steps = network.epoch_steps(len(people), int(panel.length[people].sum()))
    rng = np.random.default_rng(derive_seed(seed, "curves", definition))
    fold = network.prepare(panel.only(people), people, epochs * epoch_steps, rng)
    present = panel.present
    offered, chosen = panel.offered[present], panel.chosen[present]
    history = np.empty((len(METRICS), panel.shape.people, epochs))
    for epoch, weights in enumerate(network.trace(fold, epochs, epoch_steps)):
        outputs = network.outputs(weights, fold, panel, np.arange(panel.shape.people))[present]
        given = network.probabilities(outputs, offered)
        best = given == given.max(axis=1, keepdims=True)
        if network.squared_error:
            loss = (offered * (outputs - chosen) ** 2).sum(axis=1) / offered.sum(axis=1)
        else:
            loss = -np.log(given[chosen > 0])
        for row, values in zip(history, (best[chosen > 0] / best.sum(axis=1), loss), strict=True):
            row[:, epoch] = np.bincount(np.nonzero(present)[0], values) / panel.length
    return history
