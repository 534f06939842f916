"""What the estimators make of the modes that a search has found."""

import math
from collections.abc import Sequence

import numpy as np
from scipy import special

from cogeval.evidence.problem import Mode
from cogeval.evidence.proposal import Ellipse, Proposal

MAX_COVERED = 8
NOTABLE = 0.01  # share of the mass
NEGLIGIBLE = 1e-7
NEARLY_NORMAL = 1.0  # the misfit below which a mode's approximation serves as a metric or a proposal
FAR_FROM_NORMAL = 3.0


def shares_of(modes: Sequence[Mode]) -> np.ndarray:
    return special.softmax([mode.log_mass for mode in modes]) if modes else np.empty(0)


def notable(modes: list[Mode], share: float = NOTABLE) -> list[Mode]:
    """The modes with more than this share of the first one's mass."""
    return [mode for mode in modes if mode.log_mass > modes[0].log_mass + math.log(share)]


def mixture_of(modes: Sequence[Mode], df: float) -> Proposal:
    """The modes' approximations as t densities, weighted by their mass."""
    return Proposal(tuple(Ellipse.of(m.point, m.factor) for m in modes), shares_of(modes) + 1e-300, df)


def covering(proposal: Proposal, modes: Sequence[Mode]) -> Proposal:
    """The proposal, with a component for each minor mode where it is thin because draws seldom go there."""
    for mode in modes[1 : 1 + MAX_COVERED]:
        share = math.exp(mode.log_mass - modes[0].log_mass)
        bump = mixture_of([mode], proposal.df)
        needed = math.log(share / 2 + 1e-300) + bump.log_density(mode.point[None])[0]
        if share > 1e-5 and proposal.log_density(mode.point[None])[0] < needed:
            proposal = proposal.mixed(bump.components, np.array([min(0.3, 0.005 + 2 * share)]))
    return proposal


def missed(mode: Mode, points: np.ndarray, log_integral: float) -> tuple[str, ...]:
    """The reason for doubt if no draw came near a mode that is notable beside the integral that they gave."""
    flat = points.reshape(-1, points.shape[-1])
    nearest = mode.squared_radii(flat[:: max(1, flat.size // 2_000_000)]).min()
    share = special.expit(mode.log_mass - log_integral)
    if nearest < special.chdtri(flat.shape[1], 1e-3) or not share > NOTABLE:
        return ()
    return (f"The chains missed a mode with about {share:.0%} of the posterior mass. Reparameterise.",)


def unfinished(modes: Sequence[Mode]) -> tuple[str, ...]:
    """The reason for doubt if notable mass was found only once, for then about as much was never found."""
    if len(modes) < 2 or shares_of(modes)[[mode.rare for mode in modes]].sum() < NOTABLE:
        return ()
    return (
        f"The posterior has many separate modes: the search found {len(modes)} and was still finding more. "
        "Identify the model, for example by ordering its components, or by narrower priors.",
    )
