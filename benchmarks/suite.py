"""Problems whose marginal likelihoods are known by closed forms or one-dimensional quadrature."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy import integrate, stats

import cogeval as ce

PROGRAMS = Path(__file__).with_name("stan")
# Composite Gauss-Legendre quadrature; docs/attention-study.md has the model.
GCM_EXACT = {"angle": -70.359984, "criss-cross": -68.304592, "diagonal": -61.450506, "size": -51.920553}


@dataclass(frozen=True)
class Case:
    name: str
    parameters: int
    program: Path
    data: dict[str, Any]
    truth: float
    condition: str | None = None  # of the attention study, which cogeval fits with its own GCM

    def estimate(self, seed: int, **options: Any) -> Any:
        if self.condition:
            model = ce.GCM(r=2, p=2, c=ce.priors.Gamma(0.001, 0.001))
            return ce.marginal_likelihood(
                model, ce.datasets.nosofsky1989(self.condition), seed=seed, **options
            )
        return ce.marginal_likelihood(self.program, self.data, seed=seed, **options)


def attention(condition: str) -> Case:
    table = ce.datasets.nosofsky1989(condition).tidy()
    places = table.filter(like="dim_").to_numpy(dtype=float)
    trained = table["category"].notna().to_numpy()
    squares = (places[:, None] - places[trained]) ** 2
    data = {
        "S": len(table),
        "E": int(trained.sum()),
        "first": squares[..., 0],
        "second": squares[..., 1],
        "in_a": (table["category"][trained] == "A").to_numpy(dtype=float),
        "a": table["n_A"].to_numpy(),
        "n": (table["n_A"] + table["n_B"]).to_numpy(),
    }
    return Case(f"GCM {condition}", 2, PROGRAMS / "attention.stan", data, GCM_EXACT[condition], condition)


def hierarchical(name: str, y: np.ndarray, sigma: np.ndarray) -> Case:
    def log_joint(tau: float) -> float:
        """Given tau the data are normal, with a covariance that is diagonal plus 25 everywhere."""
        precision = 1 / (sigma**2 + tau**2)
        gain = 1 + 25 * precision.sum()
        square = precision @ y**2 - 25 * (precision @ y) ** 2 / gain
        return (np.log(precision / (2 * np.pi)).sum() - np.log(gain) - square) / 2 + stats.halfcauchy.logpdf(
            tau, 0, 5
        )

    peak = max(np.linspace(0.01, 20, 100), key=log_joint)
    top = log_joint(peak)
    parts = [(0, peak), (peak, 2 * peak + 5), (2 * peak + 5, np.inf)]
    mass = sum(integrate.quad(lambda tau: np.exp(log_joint(tau) - top), *part)[0] for part in parts)
    data = {"J": len(y), "y": y, "sigma": sigma}
    return Case(name, len(y) + 2, PROGRAMS / "hierarchical.stan", data, top + np.log(mass))


def eight_schools() -> Case:
    """Rubin (1981), Journal of Educational Statistics, 6, 377-401."""
    effects, errors = [28.0, 8, -3, 7, -1, 1, 18, 12], [15.0, 10, 16, 11, 9, 11, 10, 18]
    return hierarchical("eight schools", np.array(effects), np.array(errors))


def many_groups(groups: int) -> Case:
    rng = np.random.default_rng(groups)
    sigma = rng.uniform(1, 3, groups)
    return hierarchical(f"hierarchical {groups + 2}", rng.normal(1, np.hypot(2, sigma)), sigma)


def regression(rows: int, predictors: int) -> Case:
    rng = np.random.default_rng(predictors)
    x = rng.normal(size=(rows, predictors)) + 0.7 * rng.normal(size=(rows, 1))
    y = x @ rng.normal(size=predictors) + rng.normal(size=rows)
    truth = stats.multivariate_t(shape=np.eye(rows) + x @ x.T, df=4).logpdf(y)
    data = {"N": rows, "K": predictors, "X": x, "y": y}
    return Case(f"regression {predictors + 1}", predictors + 1, PROGRAMS / "regression.stan", data, truth)


def skewed(rates: int) -> Case:
    y = np.resize([0, 1, 0, 2, 3], rates)
    return Case(
        f"skewed {rates}", rates, PROGRAMS / "skewed.stan", {"J": rates, "y": y}, -np.log(2) * (y + 1).sum()
    )


def heavy_tailed() -> Case:
    y = np.array([0.0, 0.5, -1, 1.5, -2])
    return Case(
        "heavy-tailed", 5, PROGRAMS / "heavy.stan", {"J": 5, "y": y}, stats.cauchy.logpdf(y, 0, 2).sum()
    )


def bimodal(shift: float = 1.2) -> Case:
    y = np.array([0.3, -0.5, 0.1])
    left, right = (
        stats.norm.logpdf(y, mean, np.hypot(sd, 4)).sum() for mean, sd in ((-shift, 0.8), (shift, 1))
    )
    truth = np.logaddexp(np.log(0.3) + left, np.log(0.7) + right)
    return Case("bimodal", 3, PROGRAMS / "bimodal.stan", {"J": 3, "y": y, "shift": shift}, truth)


def suite(only: str = "") -> list[Case]:
    """The cases whose names contain any of the comma-separated words."""
    cases = [
        Case("binomial", 1, PROGRAMS / "binomial.stan", {"n": 10, "k": 2}, -np.log(11)),
        *map(attention, GCM_EXACT),
        bimodal(),
        heavy_tailed(),
        skewed(5),
        regression(30, 5),
        eight_schools(),
        skewed(50),
        regression(300, 100),
        many_groups(98),
        many_groups(498),
    ]
    return [case for case in cases if any(word in case.name for word in only.split(","))]
