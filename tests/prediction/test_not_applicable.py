"""A model that says that it does not apply."""

import pandas as pd
import pytest

import cogeval as ce
from cogeval.prediction.model import Predictions
from tests.prediction.helpers import assert_same_scores, plain


class Learner:
    kind = "model"

    def predict_all(self, job):
        return Predictions.not_applicable("It learns in order.")


@pytest.mark.parametrize("kind", ["single-choice", "multiple-choice"])
def test_it_is_listed_and_changes_no_other_result(kind):
    frame = plain().assign(response_type=kind)
    result = ce.benchmark(frame, [Learner, "mfa", "random"], seed=1)
    without = ce.benchmark(frame, ["mfa", "random"], seed=1)
    row = result.tidy().iloc[0]
    assert (row["status"], row["reason"]) == ("not applicable", "It learns in order.")
    assert row[["accuracy", "error", "conf_low", "brier", "log_loss"]].isna().all()
    for name in ("differences", "shares", "by_position", "by_task"):
        pd.testing.assert_frame_equal(result.tidy(name), without.tidy(name))
    mixed = ce.benchmark(frame, {"mix": [Learner, "mfa"]})
    assert_same_scores(mixed, ce.benchmark(frame, {"mix": ["mfa"]}))
    assert "Learner does not apply" in repr(mixed)
    assert ce.benchmark(frame, {"mix": [Learner]}).tidy()["status"][0] == "not applicable"


@pytest.mark.parametrize("others", [[], ["mfa"]])
def test_every_output_takes_it(tmp_path, others):
    result = ce.benchmark(plain(), [Learner, *others], seed=1)
    assert "not applicable" in repr(result) and "It learns in order" in str(ce.apa_table(result))
    assert [text.get_text() for text in ce.plot(result).axes[0].texts] == (others or ["Learner"])
    ce.write_report(result, tmp_path / "report.html")
    ce.write_results(result, tmp_path / "out")
    for name in result.tables:
        pd.testing.assert_frame_equal(ce.read_results(tmp_path / "out").tidy(name), result.tidy(name))
