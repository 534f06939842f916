"""However a bounded prior is written, and however much of it is corrected by hand, the mass is the same."""

import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.integrate import quad

from cogeval.stan.audit import audit

NORMALISER = "log_diff_exp(logistic_lcdf(upper_ | m, s), logistic_lcdf(lower_ | m, s))"
PLAIN = [
    "b[i] ~ logistic(m, s);",
    "target += logistic_lpdf(b[i] | m, s);",
    "b[i] ~ mine(m, s);",
    "target += log_mix(0.3, logistic_lpdf(b[i] | m, s), mine_lpdf(b[i] | m, s));",
]
CORRECTED = [
    "b[i] ~ logistic(m, s) T[lower_, upper_];",
    f"target += logistic_lpdf(b[i] | m, s) - {NORMALISER};",
    "b[i] ~ mine(m, s); target += -log(inv_logit((upper_ - m) / s) - inv_logit((lower_ - m) / s));",
]


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(
    plain=st.sampled_from(PLAIN),
    corrected=st.sampled_from(CORRECTED),
    counts=st.tuples(st.integers(0, 4), st.integers(0, 4)),
    scale=st.floats(-4, 4).map(lambda power: 10**power),
    centre=st.floats(-100, 100),
    start=st.floats(-5, 5),
    width=st.floats(0.1, 8),
)
def test_the_mass_is_that_of_the_uncorrected_elements(
    write, plain, corrected, counts, scale, centre, start, width
):
    program = write(
        "vector<lower=lower_, upper=upper_>[A + B] b;",
        f"for (i in 1:A) {{ {plain} }} for (i in A + 1:A + B) {{ {corrected} }}",
        data="int A; int B; real m; real s; real lower_; real upper_;",
        functions="""real mine_lpdf(real v, real m, real s) {
            return -(v - m) / s - log(s) - 2 * log1p_exp(-(v - m) / s); }""",
    )
    data = {"A": counts[0], "B": counts[1], "m": centre * scale, "s": scale}
    data |= {"lower_": (centre + start) * scale, "upper_": (centre + start + width) * scale}
    found = audit(program, data)
    mass, _ = quad(lambda z: 0.25 / math.cosh(z / 2) ** 2, start, start + width)
    assert found.unseen == ()
    assert found.log_mass.value == pytest.approx(counts[0] * math.log(mass), abs=1e-6)
