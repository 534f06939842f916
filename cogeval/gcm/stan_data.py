"""A part of a model and its responses, as the data of gcm.stan."""

import math
from typing import Any, cast

import numpy as np

from cogeval.core.errors import InputError
from cogeval.gcm.data import Sample
from cogeval.gcm.parts import PARAMETERS, GCMPart, Learner
from cogeval.models.blocks import Block, Fixed, Scalar, Simplex
from cogeval.models.population import Joint
from cogeval.models.priors import Beta, Cauchy, Gamma, LogNormal, Normal, Tabulated, Uniform
from cogeval.models.target import Target

SLOTS = (*PARAMETERS, *(f"spread_{name}" for name in PARAMETERS))


def stan_data(target: Target, sample: Sample) -> dict[str, Any]:
    part, people = cast(GCMPart, target.part), target.coordinates if isinstance(target, Joint) else None
    attention = part.blocks["attention"]
    references, stimuli, dimensions = part.space.gaps.shape
    # Dimensions without attention count as no gap, so that every distance left is above 0.
    gaps = part.space.gaps * (np.isfinite(attention.fixed) if isinstance(attention, Fixed) else 1)
    gap, pair = _distinct(gaps)
    return {
        "D": dimensions,
        "K": len(part.design.categories),
        "N": stimuli,
        "J": references,
        "U": len(gap),
        "P": len(sample.counts) if people else 0,
        "gap": gap,
        "pair": pair,
        "memory": part.space.memory,
        "counts": sample.counts if people else sample.counts.sum(axis=0)[None],
        "log_coefficient": sample.log_coefficients.sum(),
        **_scalars([part.blocks.get(name, Fixed(np.array(0.0))) for name in SLOTS]),
        **_weights("attention", attention, dimensions),
        **_weights("bias", part.blocks["bias"], len(part.design.categories)),
        **_learner(attention, dimensions, len(part.design.categories)),
        **{name: np.ravel(getattr(people, name, [])) for name in ("precision", "shift", "skew")},
    }


def _distinct(gaps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct gaps other than none, and Stan's index of each pair's."""
    flat = gaps.reshape(-1, gaps.shape[-1])
    distinct, index = np.unique(np.vstack([np.zeros(flat.shape[1]), flat]), axis=0, return_inverse=True)
    return distinct[1:], index[1:] + 1


def _scalars(blocks: list[Block]) -> dict[str, Any]:
    family, knots = np.zeros(len(blocks), int), np.zeros((len(blocks), 2), int)
    shape, bounds = np.zeros((len(blocks), 3)), np.zeros((len(blocks), 2))
    table = np.empty((2, 0))
    for slot, block in enumerate(blocks):
        if isinstance(block, Fixed) and block.fixed.ndim == 0:
            shape[slot, 0] = block.fixed
        if not isinstance(block, Scalar):
            continue
        bounds[slot] = [0 if math.isinf(bound) else bound for bound in block.bounds]
        match block.prior:
            case Gamma(first, second):
                family[slot], shape[slot, :2] = 1, (first, second)
            case LogNormal(first, second):
                family[slot], shape[slot, :2] = 2, (first, second)
            case Beta(first, second):
                family[slot], shape[slot, :2] = 3, (first, second)
            case Tabulated() | Uniform() as prior:
                own = (prior if isinstance(prior, Tabulated) else Tabulated(prior.support, (1, 1))).table()
                family[slot], knots[slot] = 4, (table.shape[1] + 1, table.shape[1] + len(own[0]))
                table = np.hstack([table, own[:2]])
            case Normal(location, scale) | Cauchy(location, scale) as prior:
                family[slot] = 5 if isinstance(prior, Normal) else 6
                shape[slot] = location, scale, float(prior.log_density(np.array(location)))
            case prior:
                raise InputError(f"The GCM's Stan program has no prior {prior}; give it as Tabulated.")
    return {
        "coordinates": [block.size for block in blocks],
        "family": family,
        "shape": shape,
        "bounds": bounds,
        "T": table.shape[1],
        "knot": table[0],
        "height": table[1],
        "knots": knots,
    }


def _weights(name: str, block: Block, size: int) -> dict[str, Any]:
    simplex = block if isinstance(block, Simplex) else Simplex(np.ones(size))
    order = [(larger + 1, k + 1) for k, others in simplex.above for larger in others]
    return {
        name: np.exp(block.fixed) if isinstance(block, Fixed) else simplex.alpha,
        f"{name}_basis": simplex.basis,
        f"{name}_below": len(simplex.above),
        f"{name}_orders": len(order),
        f"{name}_order": np.array(order, int).reshape(-1, 2),
    }


def _learner(attention: Block, dimensions: int, categories: int) -> dict[str, Any]:
    learner = cast(Learner | None, getattr(attention, "likelihood", None))
    gap, pair = _distinct(learner.space.gaps if learner else np.empty((0, dimensions)))
    counts = learner.counts if learner else np.empty((0, categories))
    data = {"stimuli": len(counts), "pairs": len(gap), "gap": gap, "pair": pair, "counts": counts[None]}
    data |= {name: getattr(learner, name, 1.0) for name in ("c", "p", "r")}
    return {f"learner_{name}": value for name, value in data.items()}
