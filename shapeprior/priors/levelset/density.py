"""The kernel density over shape coefficients: (4) of Platero et al."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import logsumexp, softmax


@dataclass(frozen=True)
class KernelDensity:
    samples: np.ndarray  # (n, k)
    variance: float

    @classmethod
    def of(cls, samples: np.ndarray) -> KernelDensity:
        """The variance is the mean squared distance to the nearest sample that is not a duplicate."""
        squared = cdist(samples, samples, "sqeuclidean")
        squared[squared <= 1e-9 * squared.max()] = np.inf
        nearest = squared.min(1)
        return cls(samples, float(nearest.mean()) if np.isfinite(nearest).all() else 1e-12)

    def log_density(self, point: np.ndarray) -> float:
        count, dimension = self.samples.shape
        return logsumexp(self._exponents(point)) - np.log(count) - dimension / 2 * np.log(2 * np.pi * self.variance)

    def gradient(self, point: np.ndarray) -> np.ndarray:
        """Of the log density: the second term of (12)."""
        return softmax(self._exponents(point)) @ (self.samples - point) / self.variance

    def _exponents(self, point: np.ndarray) -> np.ndarray:
        return -((self.samples - point) ** 2).sum(1) / (2 * self.variance)
