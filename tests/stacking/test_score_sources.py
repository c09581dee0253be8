import numpy as np
import pytest

from msmodels.boosting.trees import Trees
from msmodels.stacking.score_sources import as_leads, with_votes
from msmodels.stacking.training.sampling import Samples


def test_scores_hold_the_lead_of_each_class():
    scores = np.array([[0.7, 0.1], [0.2, 0.5], [0.1, 0.4]])
    assert as_leads(scores).tolist() == [[178, 88], [78, 138], [68, 118]]
    assert as_leads(scores[:2]).tolist() == [[78, 168]]


@pytest.mark.parametrize("informative", [0, 1, None])
def test_a_stage_takes_the_vote_of_a_source_only_where_that_helps(informative):
    random, count = np.random.default_rng(0), 600
    labels, zeros = random.integers(0, 3, count).astype(np.int32), np.zeros(count, np.int32)
    truth, noise = np.eye(3, dtype=np.float32)[labels].T, random.random((3, 3, count), np.float32)
    sources = [as_leads(truth if source == informative else noise[source]) for source in range(2)]
    table = np.vstack([*sources, random.integers(256, size=(4, count), dtype=np.uint8)])
    margins = truth / 10 if informative is None else noise[2]
    idle = Trees(np.full((1, 6), 8, np.int32), np.zeros((1, 6), np.uint8), np.zeros((1, 64, 3), np.float32))
    samples = Samples(zeros, np.arange(count), labels, np.ones(count, np.float32), zeros)

    (stage,), voted = with_votes([idle], margins, table, 2, samples, None)

    assert np.array_equal(voted.argmax(axis=0), labels)
    assert (stage is idle) == (informative is None)
    used, compact = stage.compacted
    np.testing.assert_allclose(margins + compact.margins(table[used]), voted, atol=1e-5)
