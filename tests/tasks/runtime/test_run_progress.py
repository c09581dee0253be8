import pytest

from msmodels.tasks.runtime.run_progress import RunProgress


def call(progress, task, parts=1):
    fractions = []
    for done in range(parts + 1):
        progress.update(task, done, parts)
        fractions.append(progress.fraction)
    return fractions


def test_each_expected_call_has_its_share_and_others_have_none():
    progress = RunProgress()
    progress.expect(["a", "b", "a", "c"])
    assert call(progress, "a", 2) == pytest.approx([0, 1 / 8, 1 / 4])
    assert call(progress, "unexpected") == pytest.approx([1 / 4, 1 / 4])
    assert [call(progress, task)[-1] for task in "baac"] == pytest.approx([1 / 2, 3 / 4, 3 / 4, 1])


def test_expecting_more_does_not_move_it_back():
    progress = RunProgress()
    progress.expect("ab")
    call(progress, "a")
    progress.expect("bbbbb")
    assert call(progress, "b") == pytest.approx([0.5, 0.6])


def test_a_part_fills_only_its_share_even_if_it_skips_tasks():
    progress = RunProgress()
    with progress.part(0.2):
        progress.expect("ab")
        assert call(progress, "a") == pytest.approx([0, 0.1])
    progress.expect("a")
    assert call(progress, "a") == pytest.approx([0.2, 1])
