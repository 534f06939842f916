import numpy as np
import pytest
from ccobra import syllogistic

import cogeval as ce
from cogeval.syllogisms import notation
from cogeval.syllogisms.logic import valid_conclusions
from cogeval.syllogisms.simulation import BestPossible, population

EXACT = {
    "random": 1 / 9,
    "matching": 0.181458,
    "phm": 0.203069,
    "atmosphere": 0.245953,
    "mental_models": 0.249936,
    "psycop": 0.289344,
    "conversion": 0.319638,
    "verbal_models": 0.337418,
    "mfa": 0.443795,
}


def test_the_nine_exact_accuracies_of_the_study(data_dir):
    table = ce.benchmark(ce.datasets.ragni2016(), list(EXACT)).tidy()
    assert dict(zip(table["model"], table["accuracy"], strict=True)) == pytest.approx(EXACT, abs=1e-6)


@pytest.mark.parametrize("task", notation.TASKS)
def test_notation_and_logic_agree_with_ccobra(task):
    written = notation.spell_task(task)
    assert notation.encode_task(written) == (task, "a", "c")
    assert syllogistic.encode_task([premise.split(";") for premise in written.split("/")]) == task
    assert set(valid_conclusions(task)) == set(syllogistic.SYLLOGISTIC_FOL_RESPONSES[task])
    swapped = "/".join(reversed(written.split("/")))
    assert notation.encode_task(swapped) == (notation.swap_premises(task), "c", "a")


def test_the_mirror_maps_valid_conclusions_to_valid_conclusions():
    design = ce.datasets.simulated_reasoners(1).design
    logic = design.cues[..., 0]
    np.testing.assert_array_equal(logic[design.mirror.task][:, design.mirror.option], logic)
    assert design.validity.count("valid") == 27


def test_generalized_quantifiers_need_no_larger_worlds():
    letters = "AIEOTD"
    assert set(valid_conclusions("TT4", letters)) == {"Iac", "Ica"}  # two majorities overlap
    assert valid_conclusions("TT1", letters) == ("NVC",)
    assert "Tac" in valid_conclusions("TA1", letters) and valid_conclusions("KA1") == ()
    for task in (first + second + figure for first in letters for second in letters for figure in "1234"):
        assert valid_conclusions(task, letters) == valid_conclusions(task, letters, largest=5)


def test_simulated_reasoners_are_seeded_and_labelled():
    first, again, other = (ce.datasets.simulated_reasoners(3, trials=100, seed=seed) for seed in (1, 1, 2))
    assert first.hash == again.hash != other.hash and len(first) == 300
    result = ce.benchmark(first, "mfa")
    assert "simulated" in result.tidy()["dataset"][0] and "simulated" in result.trials()["participant"][0]


@pytest.mark.parametrize("individual", [True, False])
def test_the_best_possible_model_is_calibrated_and_unbeaten(individual):
    trials = ce.datasets.simulated_reasoners(320, seed=1, individual=individual)
    models = {"best": BestPossible(individual), "mfa": "mfa", "ubcf": "ubcf", "portfolio": "portfolio"}
    result = ce.benchmark(trials, models, seed=1, probabilities=True)
    table = result.tidy().set_index("model")
    promised = result.trials().query("model == 'best'").filter(regex="^p_").max(axis=1).mean()
    assert abs(table["accuracy"]["best"] - promised) < 3 * table["error"]["best"]
    assert table["log_loss"].idxmin() == "best" and "sample of 300" in table["note"]["ubcf"]
    assert (table["accuracy"] < table["conf_high"]["best"]).all()
    if not individual:
        assert promised == pytest.approx(population(False)[0].max(axis=1).mean())
