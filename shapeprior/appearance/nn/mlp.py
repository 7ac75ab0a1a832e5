"""A small multilayer perceptron. scikit-learn's takes no soft or masked targets, and no other optimiser."""

from dataclasses import dataclass

import numpy as np

from shapeprior.threads import kernel


@dataclass(frozen=True)
class Samples:
    """The first `logits` targets are probabilities, the others plain values; `weights` has the targets' shape."""

    features: np.ndarray
    targets: np.ndarray
    weights: np.ndarray
    logits: int


@dataclass(frozen=True)
class MLP:
    """ReLU layers. The last row of each matrix is its bias."""

    layers: tuple[np.ndarray, ...]

    @classmethod
    def untrained(cls, widths: tuple[int, ...], rng: np.random.Generator) -> "MLP":
        layers = (
            np.vstack([rng.normal(0, np.sqrt(1 / inputs), (inputs, outputs)), np.zeros(outputs)], dtype=np.float32)
            for inputs, outputs in zip(widths, widths[1:], strict=False)
        )
        return cls(tuple(layers))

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

    def loss_gradients(self, samples: Samples, batch: np.ndarray) -> list[np.ndarray]:
        """For the rows `batch`: the gradients of the cross-entropy of the logits plus the Huber loss of the rest."""
        activations = self.activations(samples.features[batch])
        predicted = activations[-1]
        predicted[:, : samples.logits] = sigmoid(predicted[:, : samples.logits])
        error = np.clip(predicted - samples.targets[batch], -1, 1) * samples.weights[batch] / len(batch)
        return self.gradients(activations, error)


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(0.5 * logits)


@kernel
def _add_bias(values: np.ndarray, bias: np.ndarray, floor: float) -> None:
    lowest = np.float32(floor)
    for row in range(values.shape[0]):
        for column in range(values.shape[1]):
            values[row, column] = max(values[row, column] + bias[column], lowest)
