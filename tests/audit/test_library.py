"""Every function and distribution that the audit evaluates, against Stan's own, on numbers and on symbols."""

import itertools
import json
import re
from dataclasses import replace

import numpy as np
import pytest

from cogeval.stan.audit import library
from cogeval.stan.audit.interpreter import Interpreter
from cogeval.stan.audit.parsing import read_tree
from cogeval.stan.audit.symbols import UNKNOWN, Node, elements, evaluate, opaque
from cogeval.stan.density import serve
from tests.audit.signatures import FUNCTIONS, KINDS, SCALARS, VARIABLES, calls, data_sets

DATA = "int N; int M; " + " ".join(f"{KINDS[kind][1]} {name};" for name, kind in VARIABLES.items())


def used(text):
    return [word for word in dict.fromkeys(re.findall(r"\w+", text)) if word in VARIABLES]


@pytest.fixture(scope="module")
def texts():
    return calls()


@pytest.fixture(scope="module")
def answers(texts, tmp_path_factory):
    """For each data set, Stan's value of each call that it accepts. `reject` prints one of any type."""
    functions, model = [], []
    for start in range(0, len(texts), 25):  # the compiler is slow on long functions
        part = texts[start : start + 25]
        names = used(" ".join(part))
        formals = ["real k", "int N", "int M", *(f"data {VARIABLES[name]} {name}" for name in names)]
        body = (f'if (k == {k}) reject("<", {text}, ">");' for k, text in enumerate(part, start))
        functions += [f"void show{start}({', '.join(formals)}) {{", *body, "}"]
        model.append(f"show{start}({', '.join(['k', 'N', 'M', *names])});")
    path = tmp_path_factory.mktemp("library") / "library.stan"
    lines = ["functions {", FUNCTIONS, *functions, f"}} data {{ {DATA} }} parameters {{ real k; }} model {{"]
    path.write_text("\n".join([*lines, *model, "}"]))
    found = []
    for data in data_sets():
        with serve(path, data, 1) as server:
            messages = server.errors(np.arange(len(texts))[:, None])
        printed = {texts[k]: re.search(r"(?s): <(.*)>", message) for k, message in messages.items()}
        found.append((data, {text: number(match[1]) for text, match in printed.items() if match}))
    return found


def number(printed):
    return np.array(json.loads(re.sub("-?nan", "NaN", printed).replace("inf", "Infinity")), dtype=float)


@pytest.fixture(scope="module")
def parsed(texts, tmp_path_factory):
    """A tree with a parameter beside each variable, and each call as the audit reads it."""
    twins = (f"{KINDS[kind][1].replace('int', 'real')} {name}_;" for name, kind in VARIABLES.items())
    model = "\n".join(f"target += {text};" for text in texts)
    path = tmp_path_factory.mktemp("library") / "audited.stan"
    path.write_text(
        f"functions {{{FUNCTIONS}}} data {{{DATA}}} parameters {{{' '.join(twins)}}} model {{{model}}}"
    )
    tree = read_tree(path)
    return replace(tree, model=()), {text: s.args[0] for text, s in zip(texts, tree.model, strict=True)}


def audited(run, expression, given, leaves):
    """The audit's value with these variables replaced, and which of its elements it calls unknown."""
    saved = run.variables
    run.variables = saved | given
    try:
        value = run.value(expression)
    finally:
        run.variables = saved
    parts = elements(value)
    unknown = np.reshape(
        [type(part) is Node and bool(part.flags & UNKNOWN) for part in parts], np.shape(value)
    )
    return np.reshape([evaluate(part, leaves.get) for part in parts], np.shape(value)).astype(float), unknown


def replacements(run, text, expression):
    """Numbers, symbols, some of each, and containers of which not even the shape is known."""
    names = used(text)
    if expression.name not in library.SCALAR or expression.kind != "builtin":
        names = [name for name in names if "int" not in VARIABLES[name]]  # sizes and indices
    if expression.name.startswith("linspaced"):
        names = []  # Stan wants data
    subsets = [[], names, names[:1], names[1:]] if names[1:] else [[], names]
    for subset in subsets:
        if expression.kind != "density" or names[0] in subset:  # a density of data is never evaluated
            yield "symbols" if subset else "numbers", {name: run.variables[f"{name}_"] for name in subset}
    for name in names:
        if VARIABLES[name] not in SCALARS and expression.kind != "density":
            yield "unknown", {name: opaque()}


@pytest.fixture(scope="module")
def outcomes(answers, parsed):
    """Rows of the call, the kind of its arguments, and "right", "unknown" or what is wrong."""
    tree, expressions = parsed
    found = []
    for number, (data, values) in enumerate(answers):
        run = Interpreter(tree, data)
        run.start()
        pairs = (
            zip(*(elements(run.variables[name + end]) for end in ("_", "")), strict=True)
            for name in VARIABLES
        )
        leaves = dict(itertools.chain.from_iterable(pairs))
        for text, expected in values.items():
            for kind, given in replacements(run, text, expressions[text]):
                try:
                    with np.errstate(all="ignore"):
                        verdict = judged(*audited(run, expressions[text], given, leaves), expected, text)
                except Exception as error:
                    verdict = repr(error)
                found.append(
                    (text, kind, verdict if verdict in ("right", "unknown") else f"{number}: {verdict}")
                )
    return found


def judged(value, unknown, expected, text):
    if re.search(r"_l(pdf|cdf|ccdf)\(", text):  # in far tails Stan loses all digits
        value, expected = np.maximum(value, -25), np.maximum(expected, -25)
    if unknown.ndim == 0 and unknown:
        return "unknown"
    if value.size == expected.size == 0:
        return "right"
    if value.shape == expected.shape and np.all(unknown | np.isclose(value, expected, 2e-5, 1e-12, True)):
        return "unknown" if unknown.any() else "right"
    return f"{value.tolist()}, where Stan has {expected.tolist()}"


def test_no_value_differs_from_stans(outcomes):
    wrong = [f"{text} on {kind}, {how}" for text, kind, how in outcomes if how not in ("right", "unknown")]
    assert not wrong, "\n".join(wrong)


def test_stan_answers_every_call(texts, answers):
    assert not set(texts).difference(*(values for _, values in answers))


def test_every_function_is_called_and_gives_a_value(outcomes, parsed):
    right = {text for text, _, verdict in outcomes if verdict == "right"}
    reached = {part.name for text in right for part in parsed[1][text].walk()}
    assert not sorted(library.NAMES - reached)
    assert (
        not {text for text, expression in parsed[1].items() if expression.kind in ("density", "cdf")} - right
    )


@pytest.mark.parametrize("count", ["size(m)", "dims(m)[1] * dims(m)[2]", "prod(dims(m))", "num_elements(m)"])
def test_a_constant_for_each_element_of_a_matrix(read, count):
    found = read("matrix<lower=0>[2, 3] m;", f"to_vector(m) ~ normal(0, 1); target += {count} * log(2);")
    assert (found.log_mass.status, found.log_mass.value) == ("ok", pytest.approx(0))
