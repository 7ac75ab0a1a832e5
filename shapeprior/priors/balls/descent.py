"""Gradient descent for skins.

The skin's integrals are only piecewise smooth, which stalls line searches, so this is Adam with a fading step.
"""

from collections.abc import Callable

import numpy as np


def descend(
    gradient: Callable[[np.ndarray], np.ndarray], start: np.ndarray, pace: np.ndarray, steps: int
) -> np.ndarray:
    """`pace` is about how far each parameter may move in one step."""
    position, mean, square = start.astype(float), np.zeros(start.shape), np.zeros(start.shape)
    for step in range(1, steps + 1):
        slope = gradient(position) * pace
        mean += 0.25 * (slope - mean)
        square += 0.05 * (slope**2 - square)
        # The shared part keeps a parameter that hardly matters, such as a buried ball, from wandering.
        scale = np.sqrt((square + 0.3 * square.mean()) / (1 - 0.95**step)) + 1e-300
        position -= pace * min(1.0, 2 * (1 - (step - 1) / steps)) * mean / (1 - 0.75**step) / scale
    return position
