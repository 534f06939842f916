"""Syllogistic reasoning as a domain of the prediction benchmark."""

from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np

from cogeval.prediction.trials import VERDICTS, Design, Malformed, Mirror
from cogeval.syllogisms import notation
from cogeval.syllogisms.logic import valid_conclusions
from cogeval.syllogisms.notation import CONCLUSIONS, FIGURES, LETTERS, NVC, quantifiers_of
from cogeval.syllogisms.theories import THEORIES, Logic


class Syllogisms:
    """Syllogisms with classical or generalized quantifiers, whose conclusions are chosen or verified."""

    name = notation.DOMAIN
    implicit_options = (NVC,)

    def claims(self, domains: Sequence[str], tasks: Sequence[str], responses: Sequence[str]) -> bool:
        """Whether a file is of syllogisms: by its word, or else by most of its tasks and responses."""
        if domains:
            return {name.casefold() for name in domains} <= {"syllogistic", "syllogistic-generalized"}
        tasks, responses = tasks[:1000], responses[:1000]
        known = {*CONCLUSIONS, *VERDICTS}
        answers = [all(one in known or one.count(";") == 2 for one in each.split("|")) for each in responses]
        return bool(np.mean([_is_task(task) for task in tasks]) >= 0.5 and 2 * sum(answers) >= len(answers))

    def translate(
        self, task: str, options: Sequence[str], responses: Sequence[str], verify: bool
    ) -> tuple[str, Sequence[str], Sequence[str]]:
        """The short names of a written task, its options and responses."""
        name, a, c = notation.encode_task(task)
        if ":" in name:
            return name, (), responses
        if verify:
            if len(options) != 1:
                raise Malformed("options", "a verification needs exactly one conclusion to verify")
            return f"{name}:{notation.encode_conclusion(options[0], a, c, 'options', True)}", (), responses
        return name, _encoded(tuple(options), a, c, "options"), _encoded(tuple(responses), a, c, "response")

    def usual_options(self, tasks: Iterable[str], responses: Iterable[str]) -> list[str]:
        """The options of a file that lists none: every conclusion with a quantifier in use."""
        letters = quantifiers_of(tasks, responses)
        return [name for name in CONCLUSIONS if name[0] in letters or name == NVC]

    def verified(self, task: str) -> str:
        """The conclusion that a task such as IA4:Iac asks to verify."""
        return task[4:]

    def spell(self, task: str, options: Sequence[str]) -> tuple[str, Sequence[str]]:
        """A task and options in CCOBRA's notation; for a verification, the conclusion to verify."""
        conclusions = [task[4:]] if task[3:] else options
        return notation.spell_task(task), [notation.spell_conclusion(name) for name in conclusions]

    def order(self, names: Iterable[str]) -> list[str]:
        """Tasks, or options, with their quantifiers in the order A, I, E, O."""
        rank = str.maketrans(LETTERS, "0123456789")
        return sorted(names, key=lambda name: (name in VERDICTS, name == "True", name.translate(rank)))

    def design(self, tasks: Sequence[str], options: Sequence[str]) -> Design:
        """One-hot quantifiers and figure, the swap of premises, validity, and what theories allow."""
        letters = quantifiers_of(tasks, options)
        verified = [name for name in CONCLUSIONS if any(task[4:] == name for task in tasks)]
        blocks = [
            ("first", slice(0, 1), letters),
            ("second", slice(1, 2), letters),
            ("figure", slice(2, 3), FIGURES),
            ("conclusion", slice(4, None), verified),
        ]
        columns = {
            f"{block}_{level}": [task[part] == level for task in tasks]
            for block, part, levels in blocks
            for level in levels
        }
        index = {task: t for t, task in enumerate(tasks)}
        reverses = [notation.reverse(option) for option in options]
        mirror = Mirror(
            np.array([index.get(notation.swap_premises(task), -1) for task in tasks]),
            np.array([options.index(name) if name in options else k for k, name in enumerate(reverses)]),
        )
        cues = np.stack([theory().table(tasks, options) for theory in (Logic, *THEORIES)], axis=-1)
        surface = [[_surface(task, option) for option in options] for task in tasks]
        cues = np.concatenate([cues, surface], axis=-1)
        validity = tuple(_validity(task, letters) for task in tasks)
        return Design(np.array(list(columns.values()), float).T, tuple(columns), mirror, validity, cues)


@lru_cache(maxsize=2**12)
def _encoded(conclusions: tuple[str, ...], a: str, c: str, column: str) -> tuple[str, ...]:
    return tuple(notation.encode_conclusion(text, a, c, column) for text in conclusions)


def _is_task(text: str) -> bool:
    try:
        notation.encode_task(text)
    except Malformed:
        return False
    return True


def _surface(task: str, option: str) -> tuple[int, int, int]:
    """Whether an option repeats each premise's quantifier, and runs with (1) or against the figure (-1)."""
    if option not in CONCLUSIONS[:-1]:
        return 0, 0, 0
    figural = {"1": 1, "2": -1}.get(task[2], 0) * (1 if option.endswith("ac") else -1)
    return option[0] == task[0], option[0] == task[1], figural


def _validity(task: str, letters: str) -> str:
    follows = valid_conclusions(task, letters)
    if not follows:
        return "undefined"
    return "valid" if (task[4:] in follows if task[3:] else NVC not in follows) else "invalid"
