"""cmdstanpy fits whose draws do not hold all that the sampler moved in."""

from pathlib import Path

import cmdstanpy
import numpy as np
import pytest

import cogeval as ce
from cogeval.stan.build import build
from cogeval.stan.program import read_program

PROGRAM = Path(__file__).with_name("programs") / "direction.stan"


def test_a_fit_with_unit_vectors_is_used_and_checked():
    model = cmdstanpy.CmdStanModel(exe_file=build(read_program(PROGRAM)).sampler)
    fit = model.sample({"k": 2}, chains=4, iter_sampling=900, seed=7, sig_figs=10, show_progress=False)
    result = ce.marginal_likelihood(fit, {"k": 2}, program=PROGRAM, seed=1, tolerance=0.05)
    assert result.status == "ok", result.reason
    assert result.log_ml == pytest.approx(-np.log(11 * 5), abs=4 * result.error)
    assert 3400 < result.tidy()["draws"][0] <= 3600  # the fit's own, less any in a minor basin
    with pytest.raises(ce.CogevalError, match="does not match"):
        ce.marginal_likelihood(fit, {"k": 3}, program=PROGRAM)
