import numpy as np
from scipy import ndimage
from skimage import data

from msmodels.scale_space.derivatives import GAIN, derivatives, oriented_edges, steered, structure
from msmodels.scale_space.gaussian import smooth

MAPS = np.moveaxis(data.astronaut()[100:140, 200:250], -1, 0)[:, None].astype(np.float32) / 255
LEVEL = smooth(MAPS, 2)
DOWN, ACROSS = np.gradient(LEVEL.values, axis=(2, 3))


def assert_same_inside(found, expected):
    np.testing.assert_allclose(LEVEL.refine(found), LEVEL.refine(np.array(expected)), atol=2e-4)


def test_derivatives_are_finite_differences_and_their_eigenvalues():
    values = LEVEL.values[0]
    yy, xx = (ndimage.correlate1d(values, [1, -2, 1], axis) for axis in (1, 2))
    xy = np.gradient(DOWN[0], axis=2)
    lower, higher = np.moveaxis(
        np.linalg.eigvalsh(np.moveaxis([[yy, xy], [xy, xx]], (0, 1), (-2, -1))), -1, 0
    )
    others = (np.abs(DOWN[1:]) + np.abs(ACROSS[1:])).sum(axis=0)
    expected = [
        2 * np.hypot(DOWN[0], ACROSS[0]),
        4 * higher,
        4 * lower,
        2 * DOWN[0],
        2 * ACROSS[0],
        2 * (xx - yy),
    ]
    assert_same_inside(derivatives(LEVEL, 2), GAIN * np.array([*expected, 2 * others]))


def test_structure_doubles_the_gradients_angle():
    size, valley, ridge, down, across = (responses := derivatives(LEVEL, 2))[:5]
    angle = 2 * np.arctan2(down, across)
    expected = [size, size * np.cos(angle), size * np.sin(angle), valley.clip(0), (-ridge).clip(0)]
    assert_same_inside(structure(responses), expected)


def test_oriented_edges_are_the_size_of_directional_derivatives():
    weights = np.array([1, 2, 2]).reshape(3, 1, 1, 1)
    changes = (ACROSS * np.cos(angle) + DOWN * np.sin(angle) for angle in np.radians([0, 45, 90, 135]))
    assert_same_inside(
        oriented_edges(LEVEL), [np.linalg.norm(weights * change, axis=0) for change in changes]
    )


def test_steering_reads_across_and_along_each_pixels_direction():
    rng = np.random.default_rng(0)
    values = rng.integers(256, size=(2, 20, 30), dtype=np.uint8)
    angles = rng.choice([0, 1 / 8, 1 / 4, 1 / 2, 3 / 4], values.shape) * np.pi
    found = steered(values, np.cos(2 * angles).astype(np.float32), np.sin(2 * angles).astype(np.float32))
    planes, rows, columns = np.indices(values.shape)
    for tap, distance, turn in ((2, 7, 0), (6, 14, np.pi / 2)):
        down, across = (np.rint(distance * part(angles + turn)).astype(int) for part in (np.sin, np.cos))
        pair = [
            values[planes, (rows + s * down).clip(0, 19), (columns + s * across).clip(0, 29)] for s in (1, -1)
        ]
        np.testing.assert_array_equal(found[2 * tap : 2 * tap + 2], np.sort(pair, axis=0))
