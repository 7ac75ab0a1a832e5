import numpy as np
import pytest
from scipy import ndimage

from shapeprior.appearance.nn import convolution
from shapeprior.appearance.nn.mlp import MLP, Samples, sigmoid
from shapeprior.appearance.nn.soap import SOAP
from shapeprior.appearance.nn.unet import HINTS, LAYERS, UNet
from Testing.truths import finite_differences


def floats(rng, *shape):
    return rng.standard_normal(shape, np.float32)


def test_back_propagation():
    rng = np.random.default_rng(0)
    layers = [rng.normal(size=(a + 1, b)) for a, b in ((4, 6), (6, 5), (5, 2))]
    features, pull = rng.normal(size=(9, 4)), rng.normal(size=(9, 2))
    network = MLP(tuple(layers))
    for number, gradient in enumerate(network.gradients(network.activations(features), pull)):

        def loss(layer, number=number):
            return np.sum(MLP((*layers[:number], layer, *layers[number + 1 :]))(features) * pull)

        assert gradient == pytest.approx(finite_differences(loss, layers[number]), abs=1e-5)


def test_a_network_learns_true_probabilities_and_ignores_masked_targets():
    rng, count = np.random.default_rng(0), 400 * 512
    features = floats(rng, count, 2)
    chance, counted = sigmoid(2 * features[:, 0] * features[:, 1]), rng.random(count) < 0.5
    targets = np.column_stack([rng.random(count) < chance, np.where(counted, features[:, 0], 99)]).astype(np.float32)
    samples = Samples(features, targets, np.column_stack([np.ones(count), counted]).astype(np.float32), 1)
    network = MLP.untrained((2, 32, 32, 2), rng)
    optimiser = SOAP(network.layers, 400)
    for batch in np.arange(count).reshape(400, -1):
        optimiser.descend(network.gradients_on(samples, batch))
    outputs = network(features[:2000])
    assert np.abs(sigmoid(outputs[:, 0]) - chance[:2000]).mean() < 0.03
    assert np.abs(outputs[:, 1] - features[:2000, 0]).mean() < 0.05


@pytest.mark.parametrize("taps", [1, 7, 19, 27])
@pytest.mark.parametrize("shape", [(1, 2, 3), (19, 23, 14)])
def test_convolution_agrees_with_scipy_and_its_gradients_are_its_adjoints(taps, shape):
    rng = np.random.default_rng(taps)
    values, weights, pull = floats(rng, *shape, 3), floats(rng, taps, 3, 2), floats(rng, *shape, 2)
    dense = np.zeros((3, 3, 3, 3, 2))
    dense[tuple(convolution.offsets(taps).T + 1)] = weights
    result = convolution.convolve(values, weights)
    for output in range(2):
        expected = sum(ndimage.correlate(values[..., n], dense[..., n, output], mode="constant") for n in range(3))
        assert np.abs(result[..., output] - expected).max() < 1e-4
    loss = pytest.approx(np.sum(result * pull), rel=1e-3, abs=1e-3)
    assert np.sum(convolution.gradient_by_values(weights, pull) * values) == loss
    assert np.sum(convolution.gradient_by_weights(values, taps, pull) * weights) == loss


@pytest.mark.parametrize("number", range(2 * len(LAYERS)))
def test_the_u_nets_gradients_match_finite_differences(number):
    rng = np.random.default_rng(0)
    network, inputs = UNet.untrained(rng), []
    values, hints, pull = floats(rng, 16, 8, 24), floats(rng, 4, 2, 6, HINTS), floats(rng, 16, 8, 24)
    network(values, hints, inputs)
    gradient, parameter = network.gradients(inputs, pull)[number], network.parameters[number]
    step = 2e-3 * gradient / np.linalg.norm(gradient)
    parameter += step
    ahead = network(values, hints)
    parameter -= 2 * step
    rise = np.sum((ahead - network(values, hints)) * pull, dtype=float) / 2
    assert rise == pytest.approx(np.sum(gradient * step), rel=0.03)
