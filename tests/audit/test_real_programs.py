"""Programs from posteriordb (Magnusson et al.), which nobody wrote for this package."""

import json

import numpy as np
import pytest

from cogeval.core.errors import InputError
from cogeval.stan.audit import audit

REFUSED = {"garch11": "changes with `alpha1`", "kidscore_momhs": "has no prior"}
# Log masses other than 0: half-distributions, uniform scales, and normals that are cut at 0 or ordered.
MASSES = {
    **dict.fromkeys(("arK", "eight_schools_centered"), -np.log(2)),
    **dict.fromkeys(
        ("gp_regr", "low_dim_gauss_mix_collapse", "radon_variable_intercept_noncentered"), -np.log(4)
    ),
    "irt_2pl": -np.log(8),
    "pilots": 3 * np.log(100),
    "lotka_volterra": 2 * np.log(0.977249868 * 0.841344746),
    "hmm_example": np.log(0.998650102),
}


def test_each_prior_is_normalised_or_rightly_refused(data_dir):
    paths = sorted((data_dir / "posteriordb").glob("*.stan"))
    assert len(paths) == 20
    for path in paths:
        data = json.loads(path.with_suffix(".json").read_text())
        if path.stem in REFUSED:
            with pytest.raises(InputError, match=REFUSED[path.stem]):
                audit(path, data)
            continue
        found = audit(path, data)
        assert (found.log_mass.reasons, found.unshared) == ((), {}), path.stem
        assert found.log_mass.value == pytest.approx(MASSES.get(path.stem, 0), abs=1e-5), path.stem
        assert np.isfinite(found.prior.draws(10, np.random.default_rng(1))).all(), path.stem
