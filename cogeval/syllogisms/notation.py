"""Syllogisms as CCOBRA's files write them, and their short names such as IA4 and Iac."""

import re
from collections.abc import Iterable
from functools import lru_cache

from cogeval.prediction.trials import Malformed

DOMAIN = "syllogistic"
QUANTIFIERS = {
    "All": "A",
    "Some": "I",
    "No": "E",
    "Some not": "O",
    "Most": "T",
    "Most not": "D",
    "Few": "B",
    "Few not": "P",
    "Many": "K",
    "Many not": "G",
}
LETTERS = "".join(QUANTIFIERS.values())
CLASSICAL = LETTERS[:4]
FIGURES = {"1": ("ab", "bc"), "2": ("ba", "cb"), "3": ("ab", "cb"), "4": ("ba", "bc")}
NVC = "NVC"
TASKS = tuple(first + second + figure for first in CLASSICAL for second in CLASSICAL for figure in FIGURES)
CONCLUSIONS = (*(letter + direction for letter in LETTERS for direction in ("ac", "ca")), NVC)
RESPONSES = (*CONCLUSIONS[:8], NVC)

# A task in which one conclusion is to be verified carries it in its name: IA4:Iac.
SHORT_TASK = re.compile(rf"[{LETTERS}]{{2}}[1-4](:({'|'.join(CONCLUSIONS)}))?")
_SPELLED = {letter: word for word, letter in QUANTIFIERS.items()}
_LETTER_OF = {word.casefold(): letter for word, letter in QUANTIFIERS.items()}
_SHORT = {name.casefold(): name for name in CONCLUSIONS}


@lru_cache(maxsize=2**12)
def _statement(text: str, column: str) -> tuple[str, str, str]:
    parts = [part.strip() for part in text.split(";")]
    if len(parts) != 3 or not all(parts):
        raise Malformed(column, f"{text!r} is not a statement of the form quantifier;term;term")
    if parts[0].casefold() not in _LETTER_OF:
        raise Malformed(column, f"{parts[0]!r} is none of the quantifiers {', '.join(QUANTIFIERS)}")
    return _LETTER_OF[parts[0].casefold()], parts[1], parts[2]


@lru_cache(maxsize=2**12)
def encode_task(text: str) -> tuple[str, str, str]:
    """A syllogism's short name, and its end terms a and c."""
    if SHORT_TASK.fullmatch(text):
        return text, "a", "c"
    premises = text.strip("/").split("/")
    if len(premises) != 2:
        raise Malformed(
            "task", f"{text!r} is not a syllogism: write two premises, as in All;a;b/Some;b;c, or AI1"
        )
    (first, *left), (second, *right) = (_statement(premise, "task") for premise in premises)
    shared = set(left) & set(right)
    if len(shared) != 1 or len({*left, *right}) != 3:
        raise Malformed("task", f"the premises of {text!r} must have three terms, and share exactly one")
    (middle,) = shared
    at = left.index(middle), right.index(middle)
    figure = {(1, 0): "1", (0, 1): "2", (1, 1): "3", (0, 0): "4"}[at]
    return first + second + figure, left[1 - at[0]], right[1 - at[1]]


def encode_conclusion(text: str, a: str, c: str, column: str, loose: bool = False) -> str:
    """A conclusion's short name. With `loose`, one of its terms may be reworded."""
    if text.casefold() in _SHORT:
        return _SHORT[text.casefold()]
    letter, subject, predicate = _statement(text, column)
    forward, backward = (subject == a) + (predicate == c), (subject == c) + (predicate == a)
    if max(forward, backward) < (1 if loose else 2) or forward == backward:
        raise Malformed(column, f"{text!r} does not link the task's end terms, {a!r} and {c!r}")
    return letter + ("ac" if forward > backward else "ca")


def spell_task(task: str) -> str:
    """The premises of a short name, with the terms a, b and c."""
    premises = zip(task[:2], FIGURES[task[2]], strict=True)
    return "/".join(spell_conclusion(letter + terms) for letter, terms in premises)


def spell_conclusion(name: str) -> str:
    """The statement of a short name such as Iac."""
    return name if name == NVC else ";".join([_SPELLED[name[0]], *name[1:]])


def quantifiers_of(tasks: Iterable[str], options: Iterable[str]) -> str:
    """The classical quantifiers, and any other in these tasks or options."""
    used = {letter for task in tasks for letter in task[:2] + task[4:5]}
    used |= {option[0] for option in options if option in CONCLUSIONS}
    return "".join(letter for letter in LETTERS if letter in CLASSICAL or letter in used)


def reverse(conclusion: str) -> str:
    """The conclusion with its terms exchanged."""
    return conclusion[0] + conclusion[:0:-1] if conclusion in CONCLUSIONS[:-1] else conclusion


def swap_premises(task: str) -> str:
    """The same problem with its premises in the other order, which exchanges a and c."""
    swapped = task[1] + task[0] + {"1": "2", "2": "1"}.get(task[2], task[2])
    return swapped + (f":{reverse(task[4:])}" if task[3:] else "")
