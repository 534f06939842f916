"""A call under a time limit, and what its result says of that."""

from collections.abc import Callable
from typing import TypeVar

from cogeval.core.result import Result
from cogeval.evidence.comparison import TIMED_OUT
from cogeval.run.pace import limited

Outcome = TypeVar("Outcome", bound=Result)


def within(seconds: float | None, compute: Callable[[], Outcome], table: str = "evidence") -> Outcome:
    """The result, with the limit among its settings, and a note if rows of `table` were stopped early."""
    if seconds is None:
        return compute()
    with limited(seconds):
        result = compute()
    run, evidence = result.run, result.tidy(table)
    run["settings"]["time_limit"] = seconds
    if TIMED_OUT in evidence:
        stopped = evidence[evidence[TIMED_OUT]]
        which = "the estimate" if len(evidence) == 1 else f"{len(stopped)} of {len(evidence)} estimates"
        run["notes"].append(
            f"The time limit of {seconds:g} s was reached, and stopped {which} early (column {TIMED_OUT} of "
            f"the {table} table), with an error of up to {stopped['error'].max():.2g}. Such a result "
            "depends on the machine's speed, so the seed alone does not repeat it."
        )
    return type(result)(result.frames(), run)
