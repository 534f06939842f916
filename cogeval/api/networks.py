"""Training curves of the networks."""

from typing import Any

from cogeval.api.models import MODELS, built_in
from cogeval.api.prediction import as_trials
from cogeval.core.arguments import as_choice, as_int, as_list, as_seed
from cogeval.core.errors import InputError
from cogeval.networks.curves import curves
from cogeval.networks.results import TrainingCurves
from cogeval.prediction.model import PROTOCOLS

NETWORKS = tuple(name for name, home in MODELS.items() if home.startswith("networks."))
PAPER = ("mlp", "rnn", "autoencoder")
HELD_OUT = 39 / 139  # the paper's share
MAX_EPOCHS = 2000


def training_curves(
    trials: Any,
    models: Any = None,
    *,
    epochs: int = 150,
    test: int | None = None,
    protocol: str = "adaption",
    seed: int | None = None,
    workers: int | None = None,
    executor: Any = None,
) -> TrainingCurves:
    """Train networks on some people, and score them after each epoch on those and on the others.

    Parameters
    ----------
    trials : Trials, path or data frame
        See `read_trials`.
    models : str or list of str, optional
        Any of "mlp", "rnn", "autoencoder" and "bound"; by default the first three.
    epochs : int
        Passes over the training people.
    test : int, optional
        How many people to hold out, drawn at random; by default 28% of them.
    protocol : str
        What a network knows of a person when it predicts them, as in `benchmark`.
    seed, workers, executor : optional
        As in `benchmark`.

    Returns
    -------
    TrainingCurves
        A row for each model, epoch, sample ("training" or "test") and metric ("accuracy" or "loss"), with
        the mean over people and its 95% interval. `plot` draws it.

    References
    ----------
    Riesterer, Brand & Ragni (2019). Predictive modeling of individual human cognition: upper bounds and a new
    perspective on performance. Figure 2.

    Examples
    --------
    >>> import cogeval as ce
    >>> trials = ce.datasets.simulated_reasoners(12, trials=16, seed=1)
    >>> ce.training_curves(trials, "mlp", epochs=5, seed=1).tidy().shape[0]
    20
    """
    data, seed = as_trials(trials), as_seed(seed)
    names = [as_choice(name, "models", NETWORKS) for name in (PAPER if models is None else as_list(models))]
    people = len(data.participants)
    if not names or people < 2:
        raise InputError(f"Training curves need two people or more, and one of {', '.join(NETWORKS)}.")
    protocol = as_choice(protocol, "protocol", PROTOCOLS)
    epochs = as_int(epochs, "epochs", maximum=MAX_EPOCHS)
    test = round(HELD_OUT * people) if test is None else as_int(test, "test", maximum=people - 1)
    networks = {name: built_in(name) for name in names}
    return curves(data, networks, protocol, epochs, test, seed, workers=workers, executor=executor)
