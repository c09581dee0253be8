import cv2
import numpy as np
import pytest
from skimage import data

from msmodels.descriptors.gradient_layout import DIRECTIONS, GradientLayout
from msmodels.descriptors.outline import POINTS, Outline, _spread, contours

HORSE = np.pad(~data.horse()[::3, ::3], 30).astype(np.float32)


def distance(descriptor, one, other):
    vectors = descriptor.describe_batch([one[..., None].copy(), other[..., None].copy()]).astype(float)
    return np.linalg.norm(vectors[0] - vectors[1])


def written(text, slant=0.0, left=8, size=1.0):
    page = cv2.putText(np.zeros((48, 48), np.uint8), text, (left, 38), cv2.FONT_HERSHEY_SIMPLEX, size, 255, 2)
    return cv2.warpAffine(page / np.float32(255), np.array([[1, slant, -24 * slant], [0, 1, 0]]), (48, 48))


@pytest.mark.parametrize(
    "changed", [np.rot90(HORSE), HORSE[:, ::-1], 1 - HORSE, cv2.resize(HORSE, None, fx=2.3, fy=2.3)]
)
def test_an_outline_ignores_rotation_mirroring_polarity_and_size(changed):
    disc = cv2.circle(np.zeros_like(HORSE), (80, 80), 50, 1, -1)
    assert distance(Outline(), HORSE, changed) < 0.2 * distance(Outline(), HORSE, disc)


def test_the_contour_of_a_disc_is_an_evenly_divided_circle():
    (points,) = contours(cv2.circle(np.zeros((100, 100), np.float32), (50, 50), 40, 1, -1)[None])
    np.testing.assert_allclose(np.abs(points - (50 + 50j)), 40, atol=1)
    np.testing.assert_allclose(np.abs(np.diff(points)), 2 * np.pi * 40 / POINTS, rtol=0.1)


def test_chords_are_spread_by_trilinear_weights():
    random = np.random.default_rng(0)
    angles, lengths = (
        random.uniform(4, 12, (2, 1, POINTS)).astype(np.float32),
        random.uniform(0, 4, (1, POINTS)),
    )
    counts = np.zeros((1, 8, 8, 5), np.float32)
    _spread(angles, lengths, counts)
    first, second = (1 - np.abs((angles[:, 0, :, None] - np.arange(8) + 4) % 8 - 4)).clip(0)
    third = (1 - np.abs(lengths.T - np.arange(5))).clip(0)
    np.testing.assert_allclose(counts[0], np.einsum("pi,pj,pk->ijk", first, second, third), atol=1e-5)


def test_an_upright_layout_ignores_position_size_and_slant():
    usual, moved, other = written("2"), written("2", 0.3, 16, 1.2), written("7")
    assert distance(GradientLayout(), usual, moved) < 0.6 * distance(GradientLayout(), usual, other)


@pytest.mark.parametrize("direction", range(DIRECTIONS))
def test_a_ramp_falls_into_its_direction(direction):
    rows, columns = np.mgrid[:32, :32] / np.float32(64)
    angle = direction * 2 * np.pi / DIRECTIONS
    ramp = (np.cos(angle) * columns + np.sin(angle) * rows).astype(np.float32)
    vector = GradientLayout((4,), upright=False).describe(ramp[..., None]).astype(float)
    assert (vector.reshape(DIRECTIONS, -1)[direction] ** 2).sum() > 0.85
