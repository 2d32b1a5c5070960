"""Quantities, which in a podTemplate no schema has checked."""

from fractions import Fraction

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from tests.fuzz.harness import VALUES, outcome
from trainyard.api.pod_fields import MAX_QUANTITY, amount

FACTORS = {"": 1, "n": Fraction(1, 10**9), "m": Fraction(1, 1000), "k": 1000, "E": 10**18, "Mi": 2**20, "e3": 1000}


@given(VALUES | st.text("0123456789.+-eEimkKG \n", max_size=8))
@example("9" * 1_000_000 + "x")
@example("9" * 1_000_000)
@example("5\n")
def test_anything(quantity):
    number = outcome(lambda: amount(quantity), ValueError, naming=repr(quantity)[:40])
    if not isinstance(number, ValueError):
        assert 0 <= number < 10**200
        assert str(quantity) == str(quantity).strip()


@given(st.decimals(0, 10**6, places=3), st.sampled_from(list(FACTORS)))
def test_a_number_with_a_unit(number, unit):
    assert Fraction(amount(f"{abs(number):f}{unit}")) == Fraction(number) * FACTORS[unit]


def test_the_longest():
    assert amount("1".zfill(MAX_QUANTITY)) == 1
    with pytest.raises(ValueError, match="is not a quantity"):
        amount("1".zfill(MAX_QUANTITY + 1))
