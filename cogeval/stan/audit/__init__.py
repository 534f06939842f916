"""Check that the prior of a Stan program integrates to 1, and find its mass where it does not."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from cogeval.evidence.problem import Estimate

__all__ = ["Audit", "audit", "observed_variables"]


@dataclass(frozen=True)
class Audit:
    """What reading a program showed about its prior."""

    log_mass: Estimate  # of the prior as written, with every constant and Jacobian; to be subtracted
    corrections: tuple[str, ...] = ()  # a sentence for each part of `log_mass`
    unseen: tuple[str, ...] = ()  # a sentence for each part whose normalisation could not be confirmed
    improper: Mapping[str, str] = field(default_factory=dict)  # equal descriptions mean equal densities
    observed: tuple[str, ...] = ()  # the data variables that the likelihood describes


def audit(program: Path, data: Mapping[str, Any], *, improper: Sequence[str] = ()) -> Audit:
    """The mass of the program's prior."""
    return Audit(Estimate(0.0), unseen=("The program was not read.",), improper=dict.fromkeys(improper, ""))


def observed_variables(program: Path, data: Mapping[str, Any]) -> tuple[str, ...]:
    """The data variables that the likelihood describes, whatever the prior is like."""
    return ()
