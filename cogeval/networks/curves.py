"""Each network's accuracy and loss after every epoch of one training."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from cogeval.core.seeds import derive_seed
from cogeval.networks.models import NetworkModel, network_for
from cogeval.networks.panel import Panel
from cogeval.prediction.statistics import means
from cogeval.prediction.trials import Trials
from cogeval.run.parallel import run_tasks

METRICS = ("accuracy", "loss")


def curves(
    trials: Trials,
    models: Mapping[str, NetworkModel],
    protocol: str,
    epochs: int,
    test: int,
    seed: int,
    **parallel: Any,
) -> pd.DataFrame:
    """Means over people with 95% intervals. All models hold out the same `test` people, drawn at random."""
    for name, model in models.items():
        model.check_size(trials, name)
    panel = Panel.of(trials, protocol)
    held_out = np.random.default_rng(derive_seed(seed, "curves")).permutation(panel.shape.people) < test
    follow = partial(_follow, panel, np.flatnonzero(~held_out), epochs, seed)
    histories = run_tasks(follow, [model.definition for model in models.values()], label="curves", **parallel)
    parts = [
        pd.DataFrame(
            {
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
    return pd.concat(parts, ignore_index=True)


def _follow(panel: Panel, people: np.ndarray, epochs: int, seed: int, definition: str) -> np.ndarray:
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
