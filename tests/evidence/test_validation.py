"""Validation must pass a sound model, and catch faults that are planted in one."""

from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from scipy import special, stats

import cogeval as ce
from benchmarks.suite import GCM_EXACT, bimodal
from cogeval.evidence.problem import Problem, Standardised
from cogeval.models.interface import Applied, Case, CognitiveModel
from cogeval.stan.posterior import StanPosterior

VAGUE = ce.priors.Gamma(0.001, 0.001)


class Planted(CognitiveModel, Case):
    """A model, and its one case, that hands over the given problems."""

    name = "planted"

    def __init__(self, problems):
        self._set(given=problems)

    def apply(self, data, name, seed, tolerance):
        return Applied(self, name, [self], {})

    def problems(self):
        return [replace(problem, model=self.name) for problem in self.given]


def test_every_method_agrees_on_the_flagship():
    models = {
        "GCM": ce.GCM(r=2, p=2, c=VAGUE),
        "GCM_opt": ce.GCM(r=2, p=2, c=VAGUE, attention=ce.OptimalAttention(presentations=64, c=3)),
    }
    result = ce.validate(models, ce.datasets.nosofsky1989("criss-cross"), seed=1, workers=1)
    factors = result.tidy().query("quantity == 'log_bf'")
    assert factors["method"].tolist() == ["bridge", "warp3", "emcee", "importance", "grid", "nested", "smc"]
    assert set(factors["status"]) == {"ok"}
    assert (
        abs(factors["estimate"] - (-75.169102 - GCM_EXACT["criss-cross"])) < 4 * factors["error"] + 1e-5
    ).all()
    verdict = result.tidy("verdict")
    assert verdict["samplers_agree"].all()
    assert set(verdict["normalisation"]) == {"NumPy likelihood"}


def test_a_dropped_constant_passes_the_samplers_and_fails_the_normalisation():
    @contextmanager
    def without_a_constant(opener):
        with opener() as posterior:
            density = posterior.log_density
            posterior.log_density = lambda points: density(points) - np.log(2)
            yield posterior

    (sound,) = ce.GCM(r=2, p=2).apply(ce.datasets.nosofsky1989("size"), "GCM", 1, 0.01).cases[0].problems()
    faulty = replace(sound, posterior=partial(without_a_constant, sound.posterior))
    result = ce.validate(Planted([faulty]), methods=["bridge", "warp3", "emcee", "grid"], seed=1, workers=1)
    verdict = result.tidy("verdict").iloc[0]
    assert verdict["samplers_agree"]
    assert verdict["normalisation"] == "failed"
    assert "0.69" in verdict["verdict"]


class BlindChains(StanPosterior):
    """Its search finds one mode only."""

    def modes(self):
        return super().modes()[:1]


class OneSidedChains(StanPosterior):
    """The estimator hears of both modes, but the chains always go to the first."""

    def start_in(self, mode):
        super().start_in(self.modes()[0])


def far_modes(posterior):
    case = bimodal(shift=12)
    return case, Planted(
        [Problem("two modes", {"dataset": "d"}, None, partial(posterior, case.program, case.data))]
    )


def test_a_missed_mode_is_caught_by_another_method():
    kinds = iter([BlindChains])  # for the first method only
    case, model = far_modes(lambda *arguments: next(kinds, StanPosterior)(*arguments))
    result = ce.validate(model, methods=["bridge", "importance", "grid", "nested"], seed=1, workers=1)
    table = result.tidy().set_index("method")
    assert table.loc["bridge", "estimate"] < case.truth - 0.3
    assert table["z"].abs().max() > 10
    assert table.loc["grid", "estimate"] == pytest.approx(case.truth, abs=1e-4)
    assert table.loc["nested", "status"] == "not applicable"
    assert "NumPy likelihood" in table.loc["nested", "reason"]
    verdict = result.tidy("verdict").iloc[0]
    assert not verdict["samplers_agree"]
    assert verdict["normalisation"] == "not checked"


def test_smc_contradicts_samplers_that_share_a_missed_mode():
    case, model = far_modes(BlindChains)

    def log_likelihood(scores):
        """The last score picks the component of the prior."""
        left = scores[:, 3:] < special.ndtri(0.3)
        x = np.where(left, -12 + 0.8 * scores[:, :3], 12 + scores[:, :3])
        return stats.norm.logpdf(case.data["y"], x, 4).sum(axis=1)

    problem = replace(model.given[0], standardised=partial(nullcontext, Standardised(4, log_likelihood)))
    result = ce.validate(Planted([problem]), methods=["bridge", "warp3", "smc"], seed=1, workers=1)
    found = result.tidy().set_index("method").loc["smc"]
    assert abs(found["estimate"] - case.truth) < 5 * found["error"]
    verdict = result.tidy("verdict").iloc[0]
    assert not verdict["samplers_agree"]
    assert "Only smc" in verdict["verdict"]


@pytest.mark.parametrize("posterior", [OneSidedChains, StanPosterior])
def test_separate_modes_are_added(posterior):
    case, model = far_modes(posterior)
    result = ce.marginal_likelihood(model, max_draws=4000, seed=1)
    assert result.status == "ok"
    assert abs(result.log_ml - case.truth) < 4 * result.error + 1e-6
