import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from msmodels.stacking.unet.convolution import convolve, input_gradient, padded, weight_gradient


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def windows(maps, side, stride):
    return sliding_window_view(maps.astype(float), (side, side), (1, 2))[:, ::stride, ::stride]


@pytest.mark.parametrize(
    ("side", "stride", "inputs", "outputs"), [(3, 1, 48, 32), (6, 2, 3, 16), (1, 1, 5, 48)]
)
def test_responses_and_weight_gradients_equal_sums_over_windows(side, stride, inputs, outputs):
    maps, weights = padded(normal(2, 14, 22, inputs), side), normal(side, side, inputs, outputs)
    expected = np.einsum("nrcidw,dwio->nrco", windows(maps, side, stride), weights)
    np.testing.assert_allclose(convolve(maps, weights, stride), expected, atol=1e-3)
    gradient = normal(*expected.shape)
    expected = np.einsum("nrcidw,nrco->dwio", windows(maps, side, stride), gradient)
    np.testing.assert_allclose(weight_gradient(maps, gradient, side, stride), expected, atol=1e-3)


def test_the_input_gradient_is_the_adjoint_of_the_convolution():
    maps, weights, gradient = normal(1, 5, 7, 16), normal(3, 3, 16, 32), normal(1, 5, 7, 32)
    forward = np.vdot(convolve(padded(maps, 3), weights), gradient)
    assert np.vdot(maps, input_gradient(gradient, weights)) == pytest.approx(forward, rel=1e-4)


@pytest.mark.parametrize("weights", [(3, 3, 4, 16), (3, 3, 5, 8)])
def test_filters_that_the_kernel_would_read_past_are_refused(weights):
    with pytest.raises(ValueError, match="do not fit"):
        convolve(normal(1, 4, 4, 5), normal(*weights))
