"""A program with its data as a problem for the estimators, with its prior's mass accounted for."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from cogeval.evidence.observations import Observations
from cogeval.evidence.problem import Estimate, Normalisation, Problem
from cogeval.models.interface import Labels
from cogeval.stan.factors import Source
from cogeval.stan.people import serve_people
from cogeval.stan.pooled import pooled_check, pooled_posterior, pooled_standardised

FEW = 8  # parameters
UNRECORDED = "{} is not recorded, so it is for you to check that its rivals have the same data."


def problem_of(name: str, labels: Labels, sources: Sequence[Source], sampler: Mapping[str, Any]) -> Problem:
    """Several sources are pooled. `sampler` holds the options of `Source.posterior`."""
    first, audits = sources[0], [source.audit for source in sources]
    prior, how = None, Normalisation.READ
    if first.prior_data is not None:
        alone, how = first.alone(), Normalisation.ESTIMATED
        prior = Problem(name, labels, None, alone.posterior, standardised=alone.standardised)
    records = [found.observations for found in audits if found.observations]
    notes = [note for found in audits for note in found.corrections + found.unseen + found.remarks]
    if len(records) < len(audits) and first.data:
        notes.append(UNRECORDED.format("What it describes"))
    elif any(record.with_choice for record in records):
        notes.append(UNRECORDED.format("Which choice goes with each time"))
    problem = Problem(
        name,
        labels,
        Observations.total(records) if len(records) == len(audits) else None,
        partial(first.posterior, **sampler),
        constant=Estimate(0.0) - audits[0].log_mass,
        improper=tuple(f"{key}: {form}" for key, form in sorted(audits[0].unshared.items())),
        normalisation=Normalisation.NOT_CHECKED if any(found.unseen for found in audits) else how,
        standardised=first.standardised,
        check=first.check,
        prior=prior,
        notes=tuple(f"{name}: {note}" for note in notes),
    )
    if len(sources) == 1:
        return problem
    with serve_people(sources):  # refuses now what cannot be pooled
        return replace(
            problem,
            posterior=partial(pooled_posterior, sources),
            standardised=partial(pooled_standardised, sources),
            check=partial(pooled_check, sources),
            # Its arbitrary constant counts once, and so does not cancel against one for each person.
            improper=tuple(f"{text}, once for all people" for text in problem.improper),
            method="importance",
        )


def suits_importance(source: Source) -> bool:
    """With few parameters it is several times quicker than NUTS, and with a proper prior SMC backs it up."""
    found = source.audit
    is_proper = not (source.improper or found.log_mass.reasons or source.prior_data is not None)
    return is_proper and found.prior is not None and len(found.prior.entries) <= FEW
