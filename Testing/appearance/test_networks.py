import numpy as np
import pytest
from scipy import ndimage

from shapeprior.appearance.nn import convolution
from shapeprior.appearance.nn.mlp import MLP, Samples, sigmoid
from shapeprior.appearance.nn.soap import SOAP
from shapeprior.appearance.nn.unet import COORDINATE_CHANNELS, LAYERS, UNet
from shapeprior.threads import serial_blas
from Testing.truths import finite_differences


def floats(rng, *shape):
    return rng.standard_normal(shape, np.float32)


def test_back_propagation():
    rng = np.random.default_rng(0)
    layers = [rng.normal(size=(a + 1, b)) for a, b in ((4, 6), (6, 5), (5, 2))]
    features, upstream = rng.normal(size=(9, 4)), rng.normal(size=(9, 2))
    network = MLP(tuple(layers))
    for number, gradient in enumerate(network.gradients(network.activations(features), upstream)):

        def loss(layer, number=number):
            return np.sum(MLP((*layers[:number], layer, *layers[number + 1 :]))(features) * upstream)

        assert gradient == pytest.approx(finite_differences(loss, layers[number]), abs=1e-5)


def test_a_network_learns_true_probabilities_and_ignores_masked_targets():
    rng, count = np.random.default_rng(0), 400 * 512
    features = floats(rng, count, 2)
    chance, counted = sigmoid(2 * features[:, 0] * features[:, 1]), rng.random(count) < 0.5
    targets = np.column_stack([rng.random(count) < chance, np.where(counted, features[:, 0], 99)]).astype(np.float32)
    samples = Samples(features, targets, np.column_stack([np.ones(count), counted]).astype(np.float32), 1)
    network = MLP.untrained((2, 32, 32, 2), rng)
    optimiser = SOAP(network.layers, 400)
    with serial_blas():
        for batch in np.arange(count).reshape(400, -1):
            optimiser.step(network.loss_gradients(samples, batch))
    outputs = network(features[:2000])
    assert np.abs(sigmoid(outputs[:, 0]) - chance[:2000]).mean() < 0.03
    assert np.abs(outputs[:, 1] - features[:2000, 0]).mean() < 0.05


@pytest.mark.parametrize("kernel_voxels", [1, 7, 19, 27])
@pytest.mark.parametrize("shape", [(1, 2, 3), (19, 23, 14)])
def test_convolution_agrees_with_scipy_and_its_gradients_are_its_adjoints(kernel_voxels, shape):
    rng = np.random.default_rng(kernel_voxels)
    values, weights, upstream = floats(rng, *shape, 3), floats(rng, kernel_voxels, 3, 2), floats(rng, *shape, 2)
    dense = np.zeros((3, 3, 3, 3, 2))
    dense[tuple(convolution.offsets(kernel_voxels).T + 1)] = weights
    result = convolution.convolve(values, weights)
    for output in range(2):
        expected = sum(ndimage.correlate(values[..., n], dense[..., n, output], mode="constant") for n in range(3))
        assert np.abs(result[..., output] - expected).max() < 1e-4
    loss = pytest.approx(np.sum(result * upstream), rel=1e-3, abs=1e-3)
    assert np.sum(convolution.input_gradient(weights, upstream) * values) == loss
    assert np.sum(convolution.weight_gradient(values, kernel_voxels, upstream) * weights) == loss


@pytest.mark.parametrize("number", range(2 * len(LAYERS)))
def test_the_u_nets_gradients_match_finite_differences(number):
    rng = np.random.default_rng(0)
    network, inputs = UNet.untrained(rng), []
    values, coordinates, upstream = (
        floats(rng, 16, 8, 24),
        floats(rng, 4, 2, 6, COORDINATE_CHANNELS),
        floats(rng, 16, 8, 24),
    )
    network(values, coordinates, inputs)
    gradient, parameter = network.gradients(inputs, upstream)[number], network.parameters[number]
    step = 2e-3 * gradient / np.linalg.norm(gradient)
    parameter += step
    ahead = network(values, coordinates)
    parameter -= 2 * step
    rise = np.sum((ahead - network(values, coordinates)) * upstream, dtype=float) / 2
    assert rise == pytest.approx(np.sum(gradient * step), rel=0.03)
