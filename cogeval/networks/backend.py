"""TensorFlow and Keras, loaded quietly and set up so that a seed fixes every digit."""

import logging
import os
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from cogeval.core.errors import SetupError

# Read once, on import. oneDNN announces itself at any log level, and compiled graphs do not use it.
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
os.environ.setdefault("KERAS_BACKEND", "tensorflow")

import keras
import tensorflow as tf

Tensor = Any
BLOCK = 8  # people in one call of a graph; fixed, since each new shape costs a compilation

if keras.backend.backend() != "tensorflow":
    raise SetupError(
        f"The networks need Keras on TensorFlow, not {keras.backend.backend()}. "
        "Start Python with KERAS_BACKEND=tensorflow."
    )

# Folds run in parallel, not the sums inside one. This fails only if the caller has run TensorFlow already.
with suppress(RuntimeError):
    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.config.threading.set_inter_op_parallelism_threads(1)

# TensorFlow takes the graphs of different networks for one that is traced again and again, and warns.
logging.getLogger("tensorflow").addFilter(lambda record: "cogeval_graph" not in record.getMessage())


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """`function` as one XLA graph on the CPU, traced once for each shape of its arguments."""

    @tf.function(jit_compile=True, autograph=False)
    def cogeval_graph(*arguments: Any) -> Any:
        return function(*arguments)

    def call(*arguments: Any) -> Any:
        with tf.device("CPU"):
            return cogeval_graph(*arguments)

    return call


def in_blocks(function: Callable[..., Tensor], *arrays: np.ndarray, size: int = BLOCK) -> np.ndarray:
    """`function` of blocks of rows, joined. The last block is filled up with zeros."""

    def block(array: np.ndarray, start: int) -> np.ndarray:
        part = array[start : start + size]
        return np.concatenate([part, np.zeros((size - len(part), *part.shape[1:]), part.dtype)])

    count = len(arrays[0])
    parts = [function(*(block(array, start) for array in arrays)) for start in range(0, count, size)]
    return np.concatenate(parts)[:count]
