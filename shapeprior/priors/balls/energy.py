"""The data terms that a skin is fitted to (Abhau et al., section 5.2).

Each is divided by the size of an average organ and made from a field between -1 and 1, so that one β means
the same on any image.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from shapeprior.appearance.evidence import Evidence
from shapeprior.appearance.regions import morphological_gradient
from shapeprior.geometry.volume import Volume
from shapeprior.priors.balls.skin import Integrands

AREA = 1.4  # α of (31), in average edge strengths


class Energy(Protocol):
    def __call__(self, balls: np.ndarray, shrink: float, gradient: bool = False) -> tuple[float, np.ndarray]:
        """The energy and, if asked for, its gradient over the balls' rows and the shrink factor."""


@dataclass(frozen=True)
class LinearEnergy:
    """A body integral, plus a surface integral that has no gradient and so is left to CMA-ES."""

    integrands: Integrands
    organ_voxels: float

    def __call__(self, balls: np.ndarray, shrink: float, gradient: bool = False) -> tuple[float, np.ndarray]:
        sums, gradients = self.integrands.integrate(balls, shrink, gradient)
        return (sums[1] + sums[2]) / self.organ_voxels, gradients[1] / self.organ_voxels


@dataclass(frozen=True)
class RegionEnergy:
    """The simplified Mumford-Shah functional (30), less its value for no organ at all."""

    integrands: Integrands  # of the image less its mean
    organ_voxels: float

    @classmethod
    def of(cls, image: Volume, organ_voxels: float) -> RegionEnergy:
        return cls(Integrands.of(image.with_array(image.array - image.array.mean())), organ_voxels)

    def __call__(self, balls: np.ndarray, shrink: float, gradient: bool = False) -> tuple[float, np.ndarray]:
        (volume, total, _), gradients = self.integrands.integrate(balls, shrink, gradient)
        inside, outside = volume + 1e-6, max(self.integrands.surface.size - volume, 1.0)
        contrast = total / inside + total / outside
        by_volume = (total / inside) ** 2 - (total / outside) ** 2
        slope = by_volume * gradients[0] - 2 * contrast * gradients[1]
        return -total * contrast / self.organ_voxels, slope / self.organ_voxels


def edge_energy(image: Volume, organ_voxels: float) -> LinearEnergy:
    """(31). Area costs more than an average edge gains, so a skin earns nothing by merely growing."""
    edges = morphological_gradient(image).array
    return LinearEnergy(
        Integrands.of(image.with_array(np.zeros_like(edges)), AREA * edges.mean() - edges), organ_voxels
    )


def evidence_energy(evidence: Evidence, organ_voxels: float) -> LinearEnergy:
    """The expected number of wrong voxels, up to a constant."""
    misfit = -np.tanh(evidence.log_odds.array / 2) * evidence.valid.array
    return LinearEnergy(Integrands.of(evidence.log_odds.with_array(misfit)), organ_voxels)
