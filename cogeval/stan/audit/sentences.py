"""Why a prior is refused, and what to do about it."""

from collections.abc import Iterable

from cogeval.stan.audit.masses import Prior
from cogeval.stan.audit.symbols import Site, Unit

PRIOR_DATA = (
    "pass `prior_data=`, the data that turn the likelihood off, to estimate the prior's mass and divide by it"
)


def listing(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in dict.fromkeys(names))


class RefusalError(Exception):
    """A cause and a remedy that concern one parameter. The caller adds where it is declared."""

    def __init__(self, unit: Unit, predicate: str) -> None:
        super().__init__(predicate)
        self.unit = unit


def _improper(unit: Unit, cause: str) -> RefusalError:
    return RefusalError(
        unit,
        f"{cause}. Give it a proper prior; or, if every model to be compared has the same improper prior, "
        f'declare it with improper=["{unit.name}"].',
    )


def no_prior(unit: Unit, formula: Site | None) -> RefusalError:
    aside = f" (`{formula.text}` uses data, so it counts as the likelihood)" if formula else ""
    return _improper(unit, f"is unbounded and has no prior{aside}, so the marginal likelihood is not defined")


def divergent(unit: Unit, site: Site) -> RefusalError:
    return _improper(unit, f"has an improper prior: with `{site.text}` its integral is infinite")


def no_mass(unit: Unit) -> RefusalError:
    return RefusalError(unit, "has a prior with no mass between its bounds. Change the prior or the bounds.")


def varying_mass(unit: Unit, other: Unit, prior: Prior | None) -> RefusalError:
    if unit.constraint == "SumToZero":
        remedy = (
            "Give it a fixed scale and multiply it by the parameter, or add the log of the scale to `target`"
        )
    elif prior and len(prior.subjects) > 1:
        remedy = "Give all its elements the same prior, or one with fixed arguments"
    elif prior:
        remedy = "Truncate its prior to its bounds with `T[lower, upper]`, once for each element"
    else:
        remedy = "State its prior in full, such as `~ uniform(lower, upper)` between its bounds"
    return RefusalError(
        unit,
        f"has a prior whose mass is not 1 but changes with `{other}`. Normalising it for each `{other}` and "
        f"dividing by the whole prior's mass give different models. {remedy}; "
        f"or, for the second, {PRIOR_DATA}.",
    )


def spurious(unit: Unit, site: Site) -> RefusalError:
    return RefusalError(
        unit,
        f"is in the normalising term `{site.text}`, which matches no bounds of a parameter, so the "
        f"prior's mass changes with it. Make the term and the declared bounds agree; or {PRIOR_DATA}.",
    )


def wrong_space(unit: Unit, site: Site) -> RefusalError:
    return RefusalError(
        unit,
        f"has the prior `{site.text}`, which does not integrate to 1 over the values that its declaration "
        f"allows. Give it one prior that is made for its type; or {PRIOR_DATA}.",
    )


def circle(stuck: list[Unit]) -> RefusalError:
    names = listing(unit.name for unit in stuck)
    return RefusalError(
        stuck[-1],
        f"is among parameters ({names}) whose priors depend on one another in a circle, so their product "
        f"is not a normalised density. State each prior given earlier parameters only; or {PRIOR_DATA}.",
    )


def varying_share(unit: Unit, other: Unit, cause: str) -> RefusalError:
    return RefusalError(
        unit,
        f"loses part of its prior through {cause}, and that part changes with `{other}`. Normalising it for "
        f"each `{other}` and dividing by the whole prior's mass give different models. For the first, "
        f"declare the bounds and truncate with `T[lower, upper]`; for the second, {PRIOR_DATA}.",
    )


def unmeasured(cause: str, names: str) -> str:
    return (
        f"Some values of {names} are rejected through {cause}, and their share of the prior could not be "
        "measured. Give these parameters proper priors, and declare the constraint as their bounds or type."
    )


def tied(cause: str, names: str, share: float) -> str:
    return (
        f"For {share:.0%} of the prior on {names}, the values round too closely to tell whether they are "
        f"rejected through {cause}. Use narrower priors, or write the constraint on the log or logit scale."
    )


def unclear(cause: str, names: str, question: str) -> str:
    return (
        f"Some values of {names} are rejected through {cause}, and it cannot be told {question}. As a "
        "constraint they would be divided out of the prior; as zero likelihood nothing is scaled up. Write a "
        "constraint in the parameters alone, and a likelihood as a density or an `_lpdf` function."
    )


def other_parameters(name: str, size: int, prior_data: int) -> str:
    return (
        f"`{name}` has {size} elements with the data, but {prior_data} with prior_data, so that run has "
        "another prior. Keep the sizes, and switch the likelihood off with a flag such as `if (!prior_only)`."
    )
