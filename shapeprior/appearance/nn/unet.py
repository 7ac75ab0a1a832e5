"""A small residual U-Net on arrays indexed [x, y, z, channel], with its back-propagation.

It changes scale by space-to-depth, which moves each 2 x 2 x 2 block of voxels into the channels of one, and by
depth-to-space. The first comes before any convolution, so nothing is computed at full resolution and no detail is lost.
"""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from shapeprior.appearance.nn.convolution import convolve, input_gradient, weight_gradient
from shapeprior.appearance.nn.mlp import sigmoid

STRIDE = 8  # the sides of the input must be multiples of this
COORDINATE_CHANNELS = 4  # x, y, z and the organ's intensity; they join on each step down, as in CoordConv
COORDINATE_STRIDE = 4  # voxels of the input along each side of one of theirs

_INITIAL_VARIANCE = 0.4  # times 1 / fan-in; below He's 2, since residual layers add up and nothing normalises them


class Layer(NamedTuple):
    kind: Literal["in", "residual", "down", "up", "out"]
    kernel_voxels: int  # not its width: a voxel alone (1), with its face neighbours (7), edges (19), or all (27)
    inputs: int
    outputs: int


_FINE, _MIDDLE, _COARSE = 32, 48, 64  # channels
# The fine level has the most voxels, so it gets the smallest kernels.
LAYERS = (
    Layer("in", 27, 8, _FINE),
    Layer("residual", 7, _FINE, _FINE),
    Layer("down", 1, 8 * _FINE + COORDINATE_CHANNELS, _MIDDLE),
    *[Layer("residual", 19, _MIDDLE, _MIDDLE)] * 2,
    Layer("down", 1, 8 * _MIDDLE + COORDINATE_CHANNELS, _COARSE),
    *[Layer("residual", 19, _COARSE, _COARSE)] * 3,
    Layer("up", 1, _COARSE, 8 * _MIDDLE),
    Layer("residual", 19, _MIDDLE, _MIDDLE),
    Layer("up", 1, _MIDDLE, 8 * _FINE),
    Layer("residual", 7, _FINE, _FINE),
    Layer("out", 1, _FINE, 8),
)


@dataclass(frozen=True)
class UNet:
    weights: tuple[np.ndarray, ...]
    biases: tuple[np.ndarray, ...]

    @classmethod
    def untrained(cls, rng: np.random.Generator) -> "UNet":
        weights = (
            rng.normal(0, np.sqrt(_INITIAL_VARIANCE / (layer.kernel_voxels * layer.inputs)), layer[1:]).astype(
                np.float32
            )
            for layer in LAYERS
        )
        return cls(tuple(weights), tuple(np.zeros(layer.outputs, np.float32) for layer in LAYERS))

    @property
    def parameters(self) -> tuple[np.ndarray, ...]:
        return self.weights + self.biases

    def __call__(
        self, values: np.ndarray, coordinates: np.ndarray, activations: list[np.ndarray] | None = None
    ) -> np.ndarray:
        """Logits for an [x, y, z] array. If `activations` is given, each layer's input is appended to it."""
        features = values[..., None]
        skips = []
        for layer, weights, bias in zip(LAYERS, self.weights, self.biases, strict=True):
            inputs = _space_to_depth(features) if layer.kind == "in" else np.maximum(features, 0)
            if layer.kind == "down":
                skips.append(features)
                inputs = np.concatenate([_space_to_depth(inputs), coordinates], axis=3)
                coordinates = coordinates[::2, ::2, ::2]
            if activations is not None:
                activations.append(inputs)
            outputs = convolve(inputs, weights)
            outputs += bias
            if layer.kind in ("up", "out"):
                outputs = _depth_to_space(outputs)
            if layer.kind in ("residual", "up"):
                outputs += features if layer.kind == "residual" else skips.pop()
            features = outputs
        return features[..., 0]

    def gradients(self, activations: list[np.ndarray], logit_gradient: np.ndarray) -> list[np.ndarray]:
        """Back-propagation: the gradient of the loss for each of `parameters`. `d_x` is its gradient for x."""
        d_features = logit_gradient[..., None]
        d_skips, d_weights, d_biases = [], [], []
        for layer, weights, inputs in zip(LAYERS[::-1], self.weights[::-1], activations[::-1], strict=True):
            d_outputs = _space_to_depth(d_features) if layer.kind in ("up", "out") else d_features
            d_weights.append(weight_gradient(inputs, layer.kernel_voxels, d_outputs))
            rows = d_outputs.reshape(-1, layer.outputs)
            d_biases.append(np.ones(len(rows), np.float32) @ rows)
            if layer.kind == "in":
                break
            d_inputs = input_gradient(weights, d_outputs)
            d_inputs *= inputs > 0
            if layer.kind == "up":
                d_skips.append(d_features)
            elif layer.kind == "down":
                d_inputs = _depth_to_space(d_inputs[..., :-COORDINATE_CHANNELS]) + d_skips.pop()
            elif layer.kind == "residual":
                d_inputs += d_features
            d_features = d_inputs
        return d_weights[::-1] + d_biases[::-1]

    def loss_gradients(self, values: np.ndarray, coordinates: np.ndarray, label: np.ndarray) -> list[np.ndarray]:
        """The gradients of the mean cross-entropy with a label, which may hold probabilities."""
        activations: list[np.ndarray] = []
        logits = self(values, coordinates, activations)
        return self.gradients(activations, (sigmoid(logits) - label) / logits.size)


def _space_to_depth(array: np.ndarray) -> np.ndarray:
    x, y, z = (count // 2 for count in array.shape[:3])
    return array.reshape(x, 2, y, 2, z, -1).transpose(0, 2, 4, 1, 3, 5).reshape(x, y, z, -1)


def _depth_to_space(array: np.ndarray) -> np.ndarray:
    x, y, z = array.shape[:3]
    return array.reshape(x, y, z, 2, 2, -1).transpose(0, 3, 1, 4, 2, 5).reshape(2 * x, 2 * y, 2 * z, -1)
