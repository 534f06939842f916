"""The number of observations that a program describes, as the n of BIC."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from cogeval.core.hashing import content_hash
from cogeval.stan.audit import Audit
from cogeval.stan.audit.analysis import structure_of
from cogeval.stan.audit.flow import family
from cogeval.stan.audit.observations import NOTHING
from cogeval.stan.audit.parsing import read_tree

# A count stands for its trials, and a vector may be one observation or several.
_AGGREGATES = ("binomial", "multinomial", "multi_", "dirichlet", "wishart", "hypergeometric", "gaussian_dlm")


def count_observations(program: Path, data: Mapping[str, Any], found: Audit) -> float:
    """NaN unless every element of one variable is described once, by a density of single values."""
    if found.observations and found.observations.values == NOTHING:
        return 0.0
    if len(found.observed) != 1 or found.observations is None:
        return math.nan
    (name,), roles = found.observed, structure_of(read_tree(program)).roles
    values = np.ravel(data.get(name, ()))
    for call in (call for call in roles.likelihoods if name in roles.described(call)):
        kind = family(call).replace("neg_binomial", "")
        if call.function or any(word in kind for word in _AGGREGATES):
            return math.nan
    is_whole = found.observations.values == content_hash(np.sort(values) + 0.0)[:16]
    return float(len(values)) if is_whole else math.nan
