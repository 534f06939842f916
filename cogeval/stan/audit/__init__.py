"""Check that the prior of a Stan program integrates to 1, and find its mass where it does not.

`parsing` reads stanc's syntax tree; `slicing` drops the likelihood; `interpreter` runs the rest with symbols
for the parameters; `terms` splits the result; `elimination` integrates it; `report` settles loose constants.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from cogeval.core.errors import InputError
from cogeval.evidence.problem import Estimate
from cogeval.stan.audit.densities import described
from cogeval.stan.audit.elimination import Elimination
from cogeval.stan.audit.flow import Roles
from cogeval.stan.audit.forms import forms
from cogeval.stan.audit.interpreter import Interpreter
from cogeval.stan.audit.parsing import declared_at, read_tree
from cogeval.stan.audit.report import REMEDY, Report
from cogeval.stan.audit.sentences import RefusalError
from cogeval.stan.audit.slicing import prior_part
from cogeval.stan.audit.syntax import Tree, UnreadableError
from cogeval.stan.audit.terms import split

__all__ = ["Audit", "audit", "observed_variables"]


@dataclass(frozen=True)
class Audit:
    """What reading a program showed about its prior."""

    # Of the prior as written, with every constant and Jacobian; unreliable if a part is unknown.
    log_mass: Estimate
    corrections: tuple[str, ...] = ()  # a sentence for each part of `log_mass`
    unseen: tuple[str, ...] = ()  # a sentence for each part whose normalisation could not be confirmed
    improper: Mapping[str, str] = field(default_factory=dict)  # equal descriptions mean equal densities
    observed: tuple[str, ...] = ()  # the data variables that the likelihood describes
    sizes: tuple[str, ...] = ()  # the data variables that give the number of trials of an observed count
    forms: Mapping[str, str] = field(default_factory=dict)  # rivals must agree on the keys that both have


def _run(tree: Tree, data: Mapping[str, Any], *, whole: bool = False) -> Interpreter:
    try:
        return Interpreter(prior_part(tree, whole=whole), data)
    except (ValueError, IndexError, TypeError, AttributeError, RecursionError) as error:
        # Data that do not fit their declarations, on which Stan will report, or types that NumPy lacks.
        raise UnreadableError(f"running it gave: {error}") from error


def _observed(run: Interpreter) -> tuple[str, ...]:
    names = frozenset().union(*described(run.target))
    return tuple(sorted(name for name in names if np.size(run.variables.get(name, 0))))


@np.errstate(all="ignore")
def audit(program: Path, data: Mapping[str, Any], *, improper: Sequence[str] = ()) -> Audit:
    """The mass of a program's prior, without compiling it.

    Raises InputError for a prior that is improper and not named in `improper`, or whose missing constant
    depends on a parameter.
    """
    tree = read_tree(program)
    names = [declared.name for declared in tree.parameters]
    if strangers := [name for name in improper if name not in names]:
        raise InputError(
            f"`improper` names `{strangers[0]}`, which is not in the parameters block of {program.name}. "
            f"Its parameters are: {', '.join(names) or 'none'}."
        )
    try:
        return _audit(tree, _run(tree, data), improper)
    except RefusalError as error:
        raise InputError(f"`{error.unit}` ({declared_at(program, error.unit.name)}) {error}") from None
    except (UnreadableError, RecursionError) as error:
        doubt = f"The prior's mass was not checked, as the program could not be followed: {error}. {REMEDY}"
        return Audit(Estimate(0.0, reasons=(doubt,)), (), (doubt,), dict.fromkeys(improper, "unknown"))


def _audit(tree: Tree, run: Interpreter, improper: Sequence[str]) -> Audit:
    terms, constants = split(run.target)
    observed, roles = _observed(run), Roles(tree)
    has_likelihood = bool(observed) or frozenset() in described(run.target)
    censored = {declared.name for declared in tree.parameters if roles.is_censored(declared)}
    bounded_by_data = [p.name for p in tree.parameters if roles.plain.data(p.lower, p.upper) & set(observed)]
    report = Report(Elimination(run.units, terms, improper, censored, has_likelihood), constants)
    report.check_rejections(run.rejections)
    report.check_ranges(roles, run.parameters)
    report.check_bounds(name for name in bounded_by_data if name not in censored)
    densities = {name: report.improper(name) for name in improper}
    return Audit(
        report.log_mass(),
        tuple(report.corrections()),
        tuple(dict.fromkeys(report.doubts + report.notes)),
        {name: text for name, text in densities.items() if text != "proper"},
        observed,
        tuple(sorted(roles.trials(set(observed)))),
        forms(roles, observed, run.value, has_jacobian=any(site.from_outcome for site in constants)),
    )


@np.errstate(all="ignore")
def observed_variables(program: Path, data: Mapping[str, Any]) -> tuple[str, ...]:
    """The data variables that the likelihood describes, whatever the prior is like.

    There are none if the data switch the likelihood off, or if the program cannot be followed.
    """
    tree = read_tree(program)
    try:
        return _observed(_run(tree, data, whole=True))
    except UnreadableError:
        return ()
