"""Which conclusions follow from a syllogism, found by searching small worlds for counterexamples."""

from functools import cache

import numpy as np

from cogeval.syllogisms.notation import CLASSICAL, FIGURES, NVC

DEFINED = CLASSICAL + "TDBP"  # "many" has no agreed truth conditions
LARGEST_REGION = 3  # the tests find no further counterexample in larger worlds


@cache
def _truths(largest: int) -> dict[str, np.ndarray]:
    """Each statement's truth in every world with up to `largest` things in a region of the Venn diagram."""
    worlds = np.indices((largest + 1,) * 7).reshape(7, -1)
    inside = {term: (np.arange(1, 8) >> bit) & 1 for bit, term in enumerate("abc")}
    # As in the psychological literature, every term names something.
    worlds = worlds[:, np.all([regions @ worlds > 0 for regions in inside.values()], axis=0)]
    truths: dict[str, np.ndarray] = {}
    for terms in ("ab", "ba", "bc", "cb", "ac", "ca"):
        subject, predicate = (inside[term] for term in terms)
        are, are_not = (subject & predicate) @ worlds, (subject & ~predicate) @ worlds
        most, few = are > are_not, are < are_not
        meanings = (are_not == 0, are > 0, are == 0, are_not > 0, most, few, few, most)
        truths |= {letter + terms: true for letter, true in zip(DEFINED, meanings, strict=True)}
    return truths


def valid_conclusions(task: str, letters: str = CLASSICAL, largest: int = LARGEST_REGION) -> tuple[str, ...]:
    """The conclusions with one of the quantifiers `letters` that follow, or NVC; empty if undefined."""
    if not set(task[:2]) <= set(DEFINED):
        return ()
    truths = _truths(1 if set(task[:2] + letters) <= set(CLASSICAL) else largest)
    first, second = (letter + terms for letter, terms in zip(task[:2], FIGURES[task[2]], strict=True))
    possible = truths[first] & truths[second]
    candidates = (letter + terms for letter in letters if letter in DEFINED for terms in ("ac", "ca"))
    return tuple(name for name in candidates if truths[name][possible].all()) or (NVC,)
