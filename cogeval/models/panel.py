"""A model on the trials of a benchmark."""

from collections.abc import Sequence

import numpy as np

from cogeval.models.parts import Part, Values
from cogeval.models.target import Responses


class Panel:
    """People are given by number, or as a mask. Unless the model is `pooled`, its parts are a hierarchy's."""

    parts: Sequence[Part]
    pooled: bool

    def pooled_responses(self, people: np.ndarray) -> Responses:
        raise NotImplementedError

    def log_likelihoods(self, values: Values, people: np.ndarray) -> np.ndarray:
        """People x points."""
        raise NotImplementedError

    def probabilities(self, values: Values, count: int, person: int) -> tuple[np.ndarray, np.ndarray]:
        """The person's distinct trials x options x `count` points, and each trial's row of that."""
        raise NotImplementedError
