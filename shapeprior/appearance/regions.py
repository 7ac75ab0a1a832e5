"""The papers' own intensity models: Gaussian regions (Platero et al.) and a band of intensities (Abhau et al.)."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from shapeprior.geometry.volume import Volume

BAND = 1.4  # half the width of the organ's band, in standard deviations
FINEST = 0.01  # no spread of working intensities counts as less


@dataclass(frozen=True)
class Gaussian:
    mean: float
    deviation: float

    @classmethod
    def of(cls, values: np.ndarray) -> Gaussian:
        return cls(float(values.mean()), max(float(values.std()), FINEST))

    @classmethod
    def of_most(cls, values: np.ndarray) -> Gaussian:
        """From the quartiles, so that vessels, lesions and a little background do not count."""
        low, middle, high = np.percentile(values, [25, 50, 75])
        return cls(float(middle), max(float(high - low) / 1.349, FINEST))

    @classmethod
    def of_organ(cls, values: np.ndarray, guess: np.ndarray) -> Gaussian:
        """From a guess at the organ's voxels. Where the guess is poor, those unlike the surroundings count most."""
        if guess.all() or not guess.any():
            return cls.of_most(values)
        edges = np.linspace(values.min(), values.max() + FINEST, 33)
        own, around = (np.histogram(values[part], edges)[0] / part.sum() for part in (guess, ~guess))
        excess = (own > around)[np.digitize(values[guess], edges) - 1]
        return cls.of_most(values[guess][excess] if excess.any() else values[guess])

    def log_density(self, values: np.ndarray) -> np.ndarray:
        return -0.5 * ((values - self.mean) / self.deviation) ** 2 - np.float32(np.log(self.deviation))


def log_odds(values: Volume, inside: Gaussian, outside: Gaussian, limit: float = 4.0) -> Volume:
    """The region model of Platero's (8)."""
    return values.with_array(
        np.clip(inside.log_density(values.array) - outside.log_density(values.array), -limit, limit)
    )


def likeness(values: Volume, organ: Gaussian) -> Volume:
    """The image thresholded, softly, to the organ's band of intensities: 1 within it and 0 beyond."""
    return values.with_array(1 / (1 + ((values.array - organ.mean) / (BAND * organ.deviation)) ** 4))


def contrast(values: np.ndarray) -> float:
    """The range of intensities around an organ, by which its own spread is measured."""
    return max(float(np.ptp(np.percentile(values, [5, 95]))), FINEST)


def morphological_gradient(values: Volume) -> Volume:
    cross = ndimage.generate_binary_structure(3, 1)
    return values.with_array(ndimage.morphological_gradient(values.array, footprint=cross))
