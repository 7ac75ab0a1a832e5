"""The second evolution: shape coefficients under (12), with the pose taken from moments."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from shapeprior.geometry.affines import transform_points
from shapeprior.geometry.volume import Volume
from shapeprior.priors.levelset.moments import Moments, alignments
from shapeprior.priors.levelset.space import MapSpace

# The whole boundary counts as this many independent observations, however many voxels it has.
OBSERVATIONS = 60.0


@dataclass(frozen=True)
class PosedShape:
    space: MapSpace
    coefficients: np.ndarray
    to_reference: np.ndarray  # T, from the patient

    @classmethod
    def around(cls, space: MapSpace, interior: np.ndarray) -> PosedShape:
        return cls(space, np.zeros(len(space.modes)), space.first_pose(interior))

    @cached_property
    def map(self) -> Volume:
        return self.space.map(self.coefficients)

    @cached_property
    def interior(self) -> np.ndarray:
        """Points inside the shape, in the reference frame."""
        return self.map.positions(self.map.array > min(0, self.map.array.max() - 2 * self.map.spacing))

    @property
    def to_patient(self) -> np.ndarray:
        return np.linalg.inv(self.to_reference)

    @property
    def millimetres(self) -> float:
        """What a distance of one in the reference frame is in the patient, on average."""
        return float(np.linalg.det(self.to_reference) ** (-1 / 3))

    def distances(self, grid: Volume) -> Volume:
        return grid.with_array(self.map.resample_to(grid, self.to_reference).array * np.float32(self.millimetres))

    def following(self, contour: Moments) -> PosedShape:
        """Posed so that its own moments become the contour's."""
        pose = alignments(contour, Moments.of(self.interior), self.space.scaling, near=self.to_reference)[0]
        return replace(self, to_reference=pose)

    def data_gradient(self, log_odds: Volume) -> tuple[np.ndarray, np.ndarray]:
        """The first term of (12) per unit of area, and the matching mean of ψψᵀ.

        The Jacobian of T is constant, so it cancels against the area by which the integral is divided.
        """
        width = 1.5 * self.map.spacing
        near = np.abs(self.map.array) < width
        delta = 1 + np.cos(np.pi * self.map.array[near] / width)
        delta /= max(delta.sum(), 1e-9)
        modes = self.space.flat_modes[:, np.flatnonzero(near)]
        pulls = log_odds.interpolate(transform_points(self.to_patient, self.map.positions(near)))
        return modes @ (delta * pulls), (modes * delta) @ modes.T

    def stepped(self, log_odds: Volume) -> PosedShape:
        """One step of (12), scaled by its curvature so that every mode settles at the same pace."""
        pull, overlap = self.data_gradient(log_odds)
        density = self.space.density
        rise = 1.5 / self.map.spacing  # about how fast the mean log-odds change as the boundary moves
        weight = OBSERVATIONS / self.map.spacing
        curvature = weight * rise * overlap + np.eye(len(pull)) / density.variance
        step = np.linalg.solve(curvature, weight * pull + density.gradient(self.coefficients))
        return replace(self, coefficients=self.coefficients + step)
