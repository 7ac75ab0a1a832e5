"""A small perceptron and its optimiser.

scikit-learn's takes no soft or masked targets, and needs several times as many samples for the same loss.
"""

from dataclasses import dataclass

import numpy as np

from shapeprior.threads import kernel

BATCH = 512
RATE, DECAY = 4e-3, 0.05


@dataclass(frozen=True)
class Network:
    """ReLU layers. The last row of each matrix is its bias."""

    layers: tuple[np.ndarray, ...]

    @property
    def widths(self) -> tuple[int, ...]:
        inputs = [layer.shape[0] - 1 for layer in self.layers]
        if [layer.shape[1:] for layer in self.layers[:-1]] != [(count,) for count in inputs[1:]]:
            raise ValueError("the layers of a network do not match")
        return (*inputs, self.layers[-1].shape[1])

    def __call__(self, features: np.ndarray) -> np.ndarray:
        return self.activations(features)[-1]

    def activations(self, features: np.ndarray) -> list[np.ndarray]:
        outputs = [features]
        for number, layer in enumerate(self.layers, 1):
            outputs.append(outputs[-1] @ layer[:-1])
            _add_bias(outputs[-1], layer[-1], -np.inf if number == len(self.layers) else 0.0)
        return outputs

    def gradients(self, activations: list[np.ndarray], output_gradient: np.ndarray) -> list[np.ndarray]:
        """Back-propagation: the gradient of the loss for each layer."""
        gradients, delta = [], output_gradient
        for number in reversed(range(len(self.layers))):
            gradient = np.empty_like(self.layers[number])
            np.matmul(activations[number].T, delta, out=gradient[:-1])
            gradient[-1] = np.ones(len(delta), delta.dtype) @ delta
            gradients.append(gradient)
            if number:
                delta = delta @ self.layers[number][:-1].T
                delta *= activations[number] > 0
        return gradients[::-1]


@dataclass(frozen=True)
class Samples:
    """The first `logits` targets are probabilities, the others plain values; `weights` has the targets' shape."""

    features: np.ndarray
    targets: np.ndarray
    weights: np.ndarray
    logits: int


class Optimiser:
    """Adam in the eigenbasis of each layer's inputs, since neighbouring voxels are strongly correlated."""

    def __init__(self, widths: tuple[int, ...], steps: int, rng: np.random.Generator) -> None:
        layers = []
        for inputs, outputs in zip(widths, widths[1:], strict=False):
            layer = rng.normal(0, np.sqrt(1 / inputs), (inputs + 1, outputs)).astype(np.float32)
            layer[-1] = 0
            layers.append(layer)
        self.network = Network(tuple(layers))
        self._steps, self._step = steps, 0
        self._means = [np.zeros_like(layer) for layer in layers]
        self._squares = [np.zeros_like(layer) for layer in layers]
        self._moments = [np.zeros((len(layer), len(layer))) for layer in layers]
        self._bases = [np.eye(len(layer), dtype=np.float32) for layer in layers]

    def learn(self, samples: Samples, order: np.ndarray) -> None:
        """One step for each batch of samples, taken in the given order."""
        for start in range(0, len(order) - BATCH + 1, BATCH):
            batch = order[start : start + BATCH]
            activations = self.network.activations(samples.features[batch])
            if self._step % 20 == 0:
                self._track_inputs(activations)
            predicted = activations[-1]
            predicted[:, : samples.logits] = sigmoid(predicted[:, : samples.logits])
            error = np.clip(predicted - samples.targets[batch], -1, 1) * samples.weights[batch] / BATCH
            self._descend(self.network.gradients(activations, error))

    def _track_inputs(self, activations: list[np.ndarray]) -> None:
        for number, inputs in enumerate(activations[:-1]):
            extended = np.column_stack([inputs, np.ones(len(inputs), np.float32)])
            self._moments[number] = 0.85 * self._moments[number] + extended.T @ extended
            if self._step % 200 == 0 or self._step in (20, 60):
                basis = np.linalg.eigh(self._moments[number])[1].astype(np.float32)
                turn = basis.T @ self._bases[number]
                self._means[number] = turn @ self._means[number]
                self._squares[number] = turn**2 @ self._squares[number]
                self._bases[number] = basis

    def _descend(self, gradients: list[np.ndarray]) -> None:
        self._step += 1
        rate = RATE * min(self._step / 30, 1.0, max(0.01, 1.4 * (1 - self._step / self._steps)))
        size = rate * np.sqrt(1 - 0.99**self._step)
        for number, layer in enumerate(self.network.layers):
            step = self._bases[number].T @ gradients[number]
            _adam(step.ravel(), self._means[number].ravel(), self._squares[number].ravel(), np.float32(size))
            layer *= np.float32(1 - DECAY * rate)
            layer -= self._bases[number] @ step


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(0.5 * logits)


@kernel
def _add_bias(values: np.ndarray, bias: np.ndarray, floor: float) -> None:
    lowest = np.float32(floor)
    for row in range(values.shape[0]):
        for column in range(values.shape[1]):
            values[row, column] = max(values[row, column] + bias[column], lowest)


@kernel
def _adam(gradient: np.ndarray, mean: np.ndarray, square: np.ndarray, size: float) -> None:
    """Turns `gradient` into the step. The offset keeps idle weights' moments from becoming slow subnormal numbers."""
    for n in range(len(gradient)):
        value = gradient[n] + np.float32(1e-15)
        mean[n] += np.float32(0.1) * (value - mean[n])
        square[n] += np.float32(0.01) * (value * value - square[n])
        gradient[n] = size * mean[n] / (np.sqrt(square[n]) + np.float32(1e-8))
