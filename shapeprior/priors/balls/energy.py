"""The data terms that a skin is fitted to (Abhau et al., section 5.2).

Each is divided by the voxels of an average organ and made from a field between -1 and 1, so that one β means
the same on any image.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from shapeprior.appearance.evidence import Evidence
from shapeprior.appearance.regions import morphological_gradient
from shapeprior.geometry.volume import Volume
from shapeprior.priors.balls.skin import BODY, SURFACE, VOLUME, Integrands

AREA_WEIGHT = 1.4  # α of (31), in average edge strengths; above 1, so that a skin earns nothing by merely growing


class Energy(Protocol):
    def __call__(self, balls: np.ndarray, shrink: float, gradient: bool = False) -> tuple[float, np.ndarray]:
        """The energy and, if asked for, its gradient over the balls' rows and the shrink factor."""


@dataclass(frozen=True)
class LinearEnergy:
    """A body integral, plus a surface integral that has no gradient and so is left to CMA-ES."""

    integrands: Integrands
    organ_voxels: float

    def __call__(self, balls: np.ndarray, shrink: float, gradient: bool = False) -> tuple[float, np.ndarray]:
        integrals, gradients = self.integrands.integrate(balls, shrink, gradient)
        return (integrals[BODY] + integrals[SURFACE]) / self.organ_voxels, gradients[BODY] / self.organ_voxels


@dataclass(frozen=True)
class RegionEnergy:
    """The simplified Mumford-Shah (Chan-Vese) functional (30), less its value for no organ at all."""

    integrands: Integrands  # of the image less its mean, so that its sum outside the skin is minus that inside
    organ_voxels: float

    def __call__(self, balls: np.ndarray, shrink: float, gradient: bool = False) -> tuple[float, np.ndarray]:
        (volume, total, _), gradients = self.integrands.integrate(balls, shrink, gradient)
        mean_inside = total / (volume + 1e-6)
        mean_outside = -total / max(self.integrands.surface.size - volume, 1.0)
        contrast = mean_inside - mean_outside
        slope = (mean_inside**2 - mean_outside**2) * gradients[VOLUME] - 2 * contrast * gradients[BODY]
        return -total * contrast / self.organ_voxels, slope / self.organ_voxels


def region_energy(image: Volume, organ_voxels: float) -> RegionEnergy:
    return RegionEnergy(Integrands.of(image.with_array(image.array - image.array.mean())), organ_voxels)


def edge_energy(image: Volume, organ_voxels: float) -> LinearEnergy:
    """The snakes energy (31): the skin's area, less the edge strength on it."""
    edges = morphological_gradient(image).array
    return LinearEnergy(
        Integrands.of(body=image.with_array(np.zeros_like(edges)), surface=AREA_WEIGHT * edges.mean() - edges),
        organ_voxels,
    )


def evidence_energy(evidence: Evidence, organ_voxels: float) -> LinearEnergy:
    """The expected number of wrong voxels, up to a constant."""
    misfit = -np.tanh(evidence.log_odds.array / 2) * evidence.valid.array  # p(outside) - p(inside)
    return LinearEnergy(Integrands.of(evidence.log_odds.with_array(misfit)), organ_voxels)
