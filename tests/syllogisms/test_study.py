import pandas as pd
import pytest

import cogeval as ce
from cogeval.api import models
from cogeval.core.errors import SetupError
from cogeval.core.result import Result
from cogeval.studies import syllogisms


def test_the_study_sets_the_papers_figures_beside_its_own(data_dir, monkeypatch):
    # The networks have their own tests, and take minutes here.
    for network in ("mlp", "rnn", "autoencoder"):
        monkeypatch.setitem(models.MODELS, network, models.MODELS["random"])
    curves = Result({"curves": pd.DataFrame({"epoch": [1]})}, {})
    monkeypatch.setitem(vars(ce), "training_curves", lambda *_, **__: curves)
    result = syllogisms.run(seed=1)
    table = result.tidy("published_accuracy").set_index("model")
    assert table.loc["mfa", ["paper", "accuracy"]].tolist() == ["44%", pytest.approx(0.443795, abs=1e-6)]
    assert len(table) == 12 and {"accuracy", "participants", "trials", "curves"} <= set(result.tables)
    assert result.run["seed"] == 1 and list(result.run["inputs"]) == ["Ragni2016"]


def test_without_the_data_it_says_how_to_supply_them(tmp_path, monkeypatch):
    monkeypatch.setenv("COGEVAL_DATA", str(tmp_path))
    monkeypatch.setenv("COGEVAL_CACHE", str(tmp_path))
    monkeypatch.setenv("COGEVAL_NO_DOWNLOAD", "1")
    with pytest.raises(SetupError, match="set COGEVAL_DATA"):
        syllogisms.run()
