"""The papers' own intensity models: Gaussian regions (Platero et al.) and a band of intensities (Abhau et al.)."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from shapeprior.geometry.volume import Volume

BAND = 1.4  # half the width of the organ's band, in standard deviations
FINEST = 0.01  # the least spread of working intensities, so that a uniform region can be divided by

_BINS = 32  # of a histogram; few enough that a small organ fills them
_MOST_LOG_ODDS = 4.0  # Gaussian tails are too thin, so an outlier would otherwise outweigh its neighbours


@dataclass(frozen=True)
class Gaussian:
    mean: float
    deviation: float

    @classmethod
    def of(cls, values: np.ndarray) -> "Gaussian":
        return cls(float(values.mean()), max(float(values.std()), FINEST))

    @classmethod
    def of_most(cls, values: np.ndarray) -> "Gaussian":
        """A robust fit, from the quartiles, so that vessels, lesions and a little background do not count."""
        low, middle, high = np.percentile(values, [25, 50, 75])
        return cls(float(middle), max(float(high - low) / 1.349, FINEST))  # a Gaussian's IQR is 1.349 sd

    @classmethod
    def of_organ(cls, values: np.ndarray, guess: np.ndarray) -> "Gaussian":
        """A robust fit to a rough mask of the organ, from the intensities that are commoner in it than around it."""
        if guess.all() or not guess.any():
            return cls.of_most(values)
        edges = np.linspace(values.min(), values.max() + FINEST, _BINS + 1)
        own, around = (np.histogram(values[part], edges)[0] / part.sum() for part in (guess, ~guess))
        excess = (own > around)[np.digitize(values[guess], edges) - 1]
        return cls.of_most(values[guess][excess] if excess.any() else values[guess])

    def log_density(self, values: np.ndarray) -> np.ndarray:
        return -0.5 * ((values - self.mean) / self.deviation) ** 2 - np.float32(np.log(self.deviation))


def log_odds(values: Volume, inside: Gaussian, outside: Gaussian) -> Volume:
    """The region model, equation (8) of Platero et al."""
    ratio = inside.log_density(values.array) - outside.log_density(values.array)
    return values.with_array(np.clip(ratio, -_MOST_LOG_ODDS, _MOST_LOG_ODDS))


def likeness(values: Volume, organ: Gaussian) -> Volume:
    """A soft threshold (a second-order Butterworth curve): 1 within the organ's band of intensities, and 0 beyond."""
    return values.with_array(1 / (1 + ((values.array - organ.mean) / (BAND * organ.deviation)) ** 4))


def contrast(values: np.ndarray) -> float:
    """The range of the central 90 % of the intensities around an organ."""
    return max(float(np.ptp(np.percentile(values, [5, 95]))), FINEST)


def morphological_gradient(values: Volume) -> Volume:
    cross = ndimage.generate_binary_structure(3, 1)
    return values.with_array(ndimage.morphological_gradient(values.array, footprint=cross))
