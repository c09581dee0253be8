from collections import namedtuple

import cv2
import numpy as np
import pytest
from scipy import linalg, ndimage
from skimage import data

from msmodels.descriptors.descriptor import Batch, shared
from msmodels.descriptors.jets import FLAT, Coherence, DerivativeCorrelations, LocalShapes
from msmodels.descriptors.local_patterns import LocalPatterns
from msmodels.descriptors.pyramid import MARGIN, SIGMAS
from msmodels.descriptors.turns import undirected

TEXTURES = [LocalShapes(), LocalPatterns(), DerivativeCorrelations(), Coherence()]
GRAVEL = data.gravel()[..., None] / np.float32(255)


Level = namedtuple("Level", "fine middle coarse step")


def slow_pyramid(image, count):
    """By OpenCV's filters."""
    plane = image.max(axis=2)
    planes = [cv2.GaussianBlur((plane - plane.mean()) / max(plane.std(), 1e-3), (5, 5), 0.65)]
    for index in range(1, count):
        source, factor, taps, sigma = (planes[0], 2**0.5, 3, 0.52) if index == 1 else (planes[-2], 2, 5, 1.02)
        size = [max(1, round(side / factor)) for side in source.shape[::-1]]
        planes.append(cv2.resize(cv2.GaussianBlur(source, (taps, taps), sigma), size))
    for plane in planes:
        fine = np.pad(plane, MARGIN, "symmetric")
        middle = cv2.GaussianBlur(fine, (11, 11), 1.6)
        yield Level(fine, middle, cv2.GaussianBlur(middle, (19, 19), 3.2), 1 + (plane.size > 2**14))


def read(plane, level):
    return plane[MARGIN : -MARGIN : level.step, MARGIN:-MARGIN].ravel()


def jets(level):
    """x, y, xx + yy, xx − yy and 2xy at each blur, by SciPy's filters."""
    for plane, sigma in zip(level[:3], SIGMAS, strict=True):
        plane = plane.astype(float)
        first = [ndimage.sobel(plane, axis) * sigma / 8 for axis in (1, 0)]
        stencils = [
            [[1, 0, 1], [0, -4, 0], [1, 0, 1]],
            [[0, -2, 0], [2, 0, 2], [0, -2, 0]],
            [[1, 0, -1], [0, 0, 0], [-1, 0, 1]],
        ]
        second = [ndimage.correlate(plane, stencil) * sigma**2 / 2 for stencil in stencils]
        yield np.array([read(response, level) for response in first + second])


def shares(codes, bins):
    return np.bincount(codes, minlength=bins) / len(codes)


def slow_shapes(level):
    a, b, c = jets(level)
    kinds = []
    for x, y, laplacian, stretch, shear in (a, b, c):
        saddle = np.hypot(stretch, shear)
        lines = (saddle - laplacian) / 2**0.5, (saddle + laplacian) / 2**0.5
        kinds.append(np.argmax([np.hypot(x, y), saddle, -laplacian, laplacian, *lines], axis=0))
    turns = []
    for k in (0, 3):
        for one, other in ((a, b), (b, c)):
            angle = np.abs(np.angle((one[k] + 1j * one[k + 1]) * (other[k] - 1j * other[k + 1]), deg=True))
            turns.append(2 - np.digitize(angle, [45, 135]))
    kept = np.abs(a[:3]).sum(axis=0) >= FLAT
    alignments = np.ravel_multi_index([a[2] > 0, b[2] > 0, *turns], (2, 2, 3, 3, 3, 3))
    shapes = np.ravel_multi_index(kinds, (6, 6, 6))
    return np.sqrt(np.r_[shares(shapes[kept], 216), shares(alignments[kept], 324)])


def slow_patterns(level):
    histograms = []
    for radius in (1, 3):
        code = 0
        for angle in np.arange(8) * np.pi / 4:
            offset = round(radius * np.sin(angle)), -round(radius * np.cos(angle))
            code = 2 * code + read(np.roll(level.fine, offset, (0, 1)) - level.fine > FLAT, level)
        histograms.append(shares(code, 256))
    return np.sqrt(histograms).ravel()


def slow_correlations(level):
    values = []
    for x, y, laplacian, stretch, shear in list(jets(level))[:2]:
        values += [*np.abs([x, y, laplacian + stretch, laplacian - stretch, shear]), laplacian]
    values = np.array([*values, read(level.fine, level)])
    covariance, deviations = np.cov(values, bias=True), values.std(axis=1) + 1e-3
    logarithm = linalg.logm(covariance / np.outer(deviations, deviations) + 3e-4 * np.eye(13))
    return (logarithm * np.sqrt(2 - np.eye(13)))[np.triu_indices(13)]


def slow_coherence(level):
    x, y, laplacian, stretch, shear = next(jets(level._replace(step=1)))
    rows, columns = np.indices(np.subtract(level.fine.shape, 2 * MARGIN)).reshape(2, -1)
    agreement, unevenness = [], []
    for side in (4, 8, 16, 32, 1000):
        cells = np.unique(rows // side * 1000 + columns // side, return_inverse=True)[1]
        for field in ((x + 1j * y) ** 2, (stretch + 1j * shear) * laplacian):
            strength, direction = np.abs(field) ** 0.5, np.exp(1j * np.angle(field))
            means = []
            for values in (strength * direction, strength * direction**2, strength + 0j):
                sums = np.bincount(cells, values.real) + 1j * np.bincount(cells, values.imag)
                lengths = np.abs(sums / np.bincount(cells))[cells] / (strength.mean() + FLAT)
                means.append([np.mean(lengths**power) ** (1 / power) for power in (0.5, 1, 2)])
            agreement += [*means[0][1:], *means[1][1:]]
            unevenness += list(np.diff(means[2])) if side < 1000 else []
    return np.sqrt(agreement + unevenness)


@pytest.mark.parametrize(
    ("descriptor", "twin"),
    list(zip(TEXTURES, [slow_shapes, slow_patterns, slow_correlations, slow_coherence], strict=True)),
)
def test_a_kernel_agrees_with_its_slow_twin(descriptor, twin):
    image = GRAVEL[:150, :131].copy()
    image[:30, :40] = 0.5
    expected = [twin(level) for level in slow_pyramid(image, 3)]
    np.testing.assert_allclose(descriptor.describe_batch([image])[0, :3], expected, atol=0.015)


@pytest.mark.parametrize("descriptor", TEXTURES)
def test_exposure_drops_out(descriptor):
    usual, dim = descriptor.describe_batch([GRAVEL[:96, :96], 0.3 * GRAVEL[:96, :96] + 0.2])
    np.testing.assert_allclose(usual, dim, atol=0.02)


@pytest.mark.parametrize("change", [np.rot90, np.fliplr])
@pytest.mark.parametrize("descriptor", TEXTURES)
def test_an_undirected_texture_ignores_a_quarter_turn_and_a_mirror(descriptor, change):
    brick = data.brick()[:96, :96, None] / np.float32(255)
    usual, turned = undirected(descriptor).describe_batch([brick, change(brick)])[:, 0]
    np.testing.assert_allclose(usual, turned, atol=0.01)


@pytest.mark.parametrize("descriptor", TEXTURES)
def test_enlarging_an_image_moves_its_vectors_one_scale_up(descriptor):
    image = GRAVEL[:200, :200]
    enlarged = cv2.resize(image, (283, 283), interpolation=cv2.INTER_CUBIC)[..., None]
    usual, larger = descriptor.describe_batch([image, enlarged]).astype(float)
    assert np.linalg.norm(larger[1] - usual[0]) < 0.6 * np.linalg.norm(larger[0] - usual[0])


def test_a_batch_does_shared_work_once_for_each_setting():
    calls = []

    def scaled(images, factor):
        calls.append(factor)
        return factor * images[0]

    batch = Batch([np.ones(1)])
    assert [shared(batch, scaled, factor)[0] for factor in (2, 3, 2)] == [2, 3, 2]
    assert calls == [2, 3]
