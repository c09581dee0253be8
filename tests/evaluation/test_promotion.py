import math

import pytest

from msmodels.evaluation.promotion import decide, permanently_held


def test_a_key_keeps_its_side_whatever_else_arrives():
    keys = [f"patient{n}" for n in range(4000)]
    held = permanently_held(keys, 0.25)
    assert held.mean() == pytest.approx(0.25, abs=0.02)
    assert (permanently_held(keys[::-7], 0.25) == held[::-7]).all()


def test_sides_are_the_same_in_every_version():
    """The SHA-256 of "abc" begins ba78, which is 0.7284 of its range."""
    assert permanently_held(["abc"], 0.729)[0]
    assert not permanently_held(["abc"], 0.728)[0]


@pytest.mark.parametrize(
    ("new", "groups", "promoted", "reason"),
    [
        (0.95, 10, True, "scores 0.950 and the current one 0.900"),
        (0.88, 10, True, "tolerance of 0.02"),
        (0.87, 10, False, "worse by more than the tolerance of 0.02"),
        (1.00, 9, False, "too small to tell"),
        (math.nan, 10, False, "too small to tell"),
    ],
)
def test_decisions(new, groups, promoted, reason):
    decision = decide(new, 0.90, groups, tolerance=0.02, min_groups=10)
    assert decision.promoted == promoted
    assert reason in decision.reason
