import pandas as pd
import pytest

import cogeval as ce


@pytest.fixture(scope="session")
def kruschke(data_dir):
    return ce.read_categories(data_dir / "categories" / "kruschke1993.csv")


@pytest.fixture(scope="session")
def igneous(data_dir):
    return ce.read_categories(data_dir / "categories" / "rocks.csv").select("igneous")


@pytest.fixture
def frame():
    """A small made-up experiment: four exemplars and a transfer item."""
    return pd.DataFrame(
        {
            "stimulus": ["s1", "s2", "s3", "s4", "s5"],
            "dim_1": [0.0, 0.4, 1.5, 2.0, 1.1],
            "dim_2": [0.2, 1.6, 0.0, 1.3, 0.9],
            "category": ["A", "A", "B", "B", None],
            "n_A": [9, 8, 3, 1, 4],
            "n_B": [1, 2, 7, 9, 6],
        }
    )
