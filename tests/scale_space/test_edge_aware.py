import numpy as np

from msmodels.scale_space.edge_aware import Edges


def slow_sweep(values, colours, sigma, contrast, power):
    links = np.exp(-power * (2**0.5 / sigma + np.abs(np.diff(colours, axis=1)).sum(axis=0) / contrast))
    for y in range(1, len(values)):
        values[y] += links[y - 1] * (values[y - 1] - values[y])
    for y in reversed(range(len(values) - 1)):
        values[y] += links[y] * (values[y + 1] - values[y])


def test_is_the_recursive_filter_down_across_across_and_down():
    rng = np.random.default_rng(0)
    colours, values = rng.integers(30, size=(3, 9, 13)) / 255, rng.random((9, 13))
    found = Edges(colours[:, None].astype(np.float32)).smooth(values[None, None].astype(np.float32), 10, 0.2)
    turned = values.T, colours.swapaxes(1, 2)
    for arrays, power in (((values, colours), 1), (turned, 1), (turned, 2), ((values, colours), 2)):
        slow_sweep(*arrays, 10, 0.2, power)
    np.testing.assert_allclose(found[0, 0], values, atol=1e-5)


def test_values_spread_within_a_region_and_not_past_its_edge():
    colours, values = np.zeros((2, 1, 1, 20, 40), np.float32)
    colours[..., 20:], values[..., 10:20] = 1, 1
    found = Edges(colours).smooth(values, 30, 0.1)
    assert found[..., :10].min() > 0.2
    assert found[..., 20:].max() < 0.001
