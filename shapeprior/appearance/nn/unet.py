"""A small U-Net on arrays indexed [x, y, z, channel], with its back-propagation.

It changes scale by folding each 2 x 2 x 2 block of voxels into the channels of one, and back. The scan is folded
before the first convolution, so nothing is computed at full resolution and yet no detail is lost.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from shapeprior.appearance.nn.convolution import convolve, gradient_by_values, gradient_by_weights

STRIDE = 8  # the sides of the input must be multiples of this
HINTS = 4  # channels that join on each step down


class Layer(NamedTuple):
    move: Literal["in", "stay", "down", "up", "out"]
    taps: int
    inputs: int
    outputs: int


FINE, MIDDLE, COARSE = 32, 48, 64  # channels
# The fine level has the most voxels, so it gets the fewest taps.
LAYERS = (
    Layer("in", 27, 8, FINE),
    Layer("stay", 7, FINE, FINE),
    Layer("down", 1, 8 * FINE + HINTS, MIDDLE),
    *[Layer("stay", 19, MIDDLE, MIDDLE)] * 2,
    Layer("down", 1, 8 * MIDDLE + HINTS, COARSE),
    *[Layer("stay", 19, COARSE, COARSE)] * 3,
    Layer("up", 1, COARSE, 8 * MIDDLE),
    Layer("stay", 19, MIDDLE, MIDDLE),
    Layer("up", 1, MIDDLE, 8 * FINE),
    Layer("stay", 7, FINE, FINE),
    Layer("out", 1, FINE, 8),
)


@dataclass(frozen=True)
class UNet:
    weights: tuple[np.ndarray, ...]
    biases: tuple[np.ndarray, ...]

    @classmethod
    def untrained(cls, rng: np.random.Generator) -> UNet:
        weights = (rng.normal(0, np.sqrt(0.4 / (layer.taps * layer.inputs)), layer[1:]) for layer in LAYERS)
        biases = (np.zeros(layer.outputs, np.float32) for layer in LAYERS)
        return cls(tuple(one.astype(np.float32) for one in weights), tuple(biases))

    @property
    def parameters(self) -> tuple[np.ndarray, ...]:
        return self.weights + self.biases

    def __call__(self, values: np.ndarray, hints: np.ndarray, inputs: list[np.ndarray] | None = None) -> np.ndarray:
        """Logits for an [x, y, z] array. `hints` has a quarter of its resolution; `inputs` collects each layer's."""
        state, waiting = values[..., None], []
        for layer, weights, bias in zip(LAYERS, self.weights, self.biases, strict=True):
            given = _folded(state) if layer.move == "in" else np.maximum(state, 0)
            if layer.move == "down":
                waiting.append(state)
                given = np.concatenate([_folded(given), hints], axis=3)
                hints = hints[::2, ::2, ::2]
            if inputs is not None:
                inputs.append(given)
            result = convolve(given, weights)
            result += bias
            if layer.move in ("up", "out"):
                result = _unfolded(result)
            if layer.move in ("stay", "up"):
                result += state if layer.move == "stay" else waiting.pop()
            state = result
        return state[..., 0]

    def gradients(self, inputs: list[np.ndarray], by_logits: np.ndarray) -> list[np.ndarray]:
        """One for each parameter."""
        by_state, waiting, by_weights, by_biases = by_logits[..., None], [], [], []
        for layer, weights, given in zip(LAYERS[::-1], self.weights[::-1], inputs[::-1], strict=True):
            by_result = _folded(by_state) if layer.move in ("up", "out") else by_state
            by_weights.append(gradient_by_weights(given, layer.taps, by_result))
            rows = by_result.reshape(-1, layer.outputs)
            by_biases.append(np.ones(len(rows), np.float32) @ rows)
            if layer.move == "in":
                break
            by_given = gradient_by_values(weights, by_result)
            by_given *= given > 0
            if layer.move == "up":
                waiting.append(by_state)
            elif layer.move == "down":
                by_given = _unfolded(by_given[..., :-HINTS]) + waiting.pop()
            elif layer.move == "stay":
                by_given += by_state
            by_state = by_given
        return by_weights[::-1] + by_biases[::-1]


def _folded(array: np.ndarray) -> np.ndarray:
    x, y, z = (count // 2 for count in array.shape[:3])
    return array.reshape(x, 2, y, 2, z, -1).transpose(0, 2, 4, 1, 3, 5).reshape(x, y, z, -1)


def _unfolded(array: np.ndarray) -> np.ndarray:
    x, y, z = array.shape[:3]
    return array.reshape(x, y, z, 2, 2, -1).transpose(0, 3, 1, 4, 2, 5).reshape(2 * x, 2 * y, 2 * z, -1)
