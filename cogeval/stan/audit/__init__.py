"""Split a Stan program into its prior and its likelihood, without compiling it. See docs/audit.md."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from cogeval.core.errors import InputError
from cogeval.evidence.observations import Observations
from cogeval.evidence.problem import Estimate, Settings
from cogeval.stan.audit.analysis import Analysis
from cogeval.stan.audit.parsing import declared_at, read_tree
from cogeval.stan.audit.prior import ProgramPrior
from cogeval.stan.audit.report import REMEDY, Report
from cogeval.stan.audit.sentences import RefusalError
from cogeval.stan.audit.syntax import UnreadableError

__all__ = ["Audit", "ProgramPrior", "audit"]


@dataclass(frozen=True)
class Audit:
    """What reading a program showed."""

    # Of the prior as written, with every constant and Jacobian; unreliable if a part is unknown.
    log_mass: Estimate
    corrections: tuple[str, ...] = ()  # a sentence for each part of `log_mass`
    unseen: tuple[str, ...] = ()  # a sentence for each part whose normalisation could not be confirmed
    remarks: tuple[str, ...] = ()  # on what the observations exclude or set
    # Priors that are improper or made from the observations. Equal descriptions mean equal densities.
    unshared: Mapping[str, str] = field(default_factory=dict)
    observed: tuple[str, ...] = ()  # the data variables that the likelihood describes
    observations: Observations | None = None
    prior: ProgramPrior | None = None
    from_observations: tuple[str, ...] = ()  # the parameters whose priors are made from them


@np.errstate(all="ignore")
def audit(
    program: Path,
    data: Mapping[str, Any],
    *,
    improper: Sequence[str] = (),
    prior_data: Mapping[str, Any] | None = None,
    tolerance: float = Settings.tolerance,
    seed: int = 1,
    lenient: bool = False,
) -> Audit:
    """The prior of a program with these data, and what it observes.

    Raises InputError for a prior that is improper and not named in `improper`, or whose missing constant
    depends on a parameter. With `prior_data`, all the data with the likelihood off, the caller estimates the
    mass: `log_mass` then holds only the constraints that go with the likelihood. Passing that same object
    as `data` then gives the draws of the prior alone, without comparing the two again.

    If `lenient`, as for a fit, any prior may be improper and any other refusal is only a doubt.
    """
    try:
        tree = read_tree(program)
        names = [declared.name for declared in tree.parameters]
        if absent := [name for name in improper if name not in names]:
            raise InputError(
                f"`improper` names `{absent[0]}`, which is not in the parameters block of {program.name}. "
                f"Its parameters are: {', '.join(names) or 'none'}."
            )
        return _audit(Analysis(tree, data, improper, prior_data), improper, tolerance, seed)
    except RefusalError as error:
        if not lenient:
            raise InputError(f"`{error.unit}` ({declared_at(program, error.unit.name)}) {error}") from None
        if error.unit.name in improper:
            return Audit(Estimate(0.0, reasons=(f"`{error.unit}` {error}",)))
        # One at a time, since a formula may be read as the prior of a parameter that would have none.
        more = [*improper, error.unit.name]
        return audit(program, data, improper=more, tolerance=tolerance, seed=seed, lenient=True)
    except (UnreadableError, RecursionError) as error:
        if prior_data is not None:
            note = f"The likelihood was not searched for constraints, as it could not be followed: {error}."
            return Audit(Estimate(0.0), unseen=(note,))
        doubt = f"The prior's mass was not checked, as the program could not be followed: {error}. {REMEDY}"
        return Audit(Estimate(0.0, reasons=(doubt,)), (), (doubt,), (), dict.fromkeys(improper, "unknown"))


def _audit(analysis: Analysis, improper: Sequence[str], tolerance: float, seed: int) -> Audit:
    shares = analysis.shares(tolerance / 2, seed)
    is_estimated = analysis.prior_data is not None
    report = Report(analysis.elimination, analysis.constants, shares, is_estimated=is_estimated)
    report.doubts += analysis.doubts()
    unshared = {name: density for name in improper if (density := report.improper(name))}
    made = analysis.from_observations()
    unshared |= {name: f"{how}, {report.shape(name)}" for name, how in made.items()}
    return Audit(
        report.log_mass(),
        tuple(report.corrections()),
        tuple(dict.fromkeys(report.doubts + report.notes)),
        tuple(analysis.remarks()),
        unshared,
        *analysis.observations,
        analysis.prior(report.total, math.fsum(share.value for share in shares.values())),
        tuple(made),
    )
