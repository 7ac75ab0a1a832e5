"""The shape space of Platero et al.: PCA of aligned signed distance maps (3), and a kernel density over it (4)."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import softmax

from shapeprior.geometry.affines import transform_points
from shapeprior.geometry.distances import signed_distance
from shapeprior.geometry.volume import Volume
from shapeprior.priors.levelset.moments import Moments, alignments
from shapeprior.priors.shapes import subsample

TRUNCATION = 6  # voxels; distances are clipped here, so that the modes are spent on the boundary
UNTURNED_DISCOUNT = 0.6  # on the misfit of the alignment that turns least, since patients mostly lie alike
OBSERVATIONS = 60.0  # the whole boundary counts as this many independent ones, however many voxels it has
DELTA_WIDTH = 1.5  # voxels on either side of the boundary over which δ is spread, as is usual for level sets
EVIDENCE_SLOPE = 1.5  # log-odds per voxel: about how fast their mean changes as the boundary moves


@dataclass(frozen=True)
class AlignedShapes:
    """Training shapes in the reference frame: the average orientation and size, centred at the origin."""

    maps: np.ndarray  # (n, *grid), from `truncated_distances`
    grid: Volume
    reference: Moments
    scaling: str  # one of `moments.SCALINGS`


@dataclass(frozen=True)
class MapSpace:
    mean: Volume  # φ̃₀, in the reference frame
    modes: np.ndarray  # ψ̃, (k, *grid); a coefficient of 1 moves the boundary by about a millimetre
    samples: np.ndarray  # αᵢ, (n, k): the training shapes' coefficients
    total_variance: float
    reference: Moments
    scaling: str

    @classmethod
    def learn(cls, aligned: AlignedShapes, count: int) -> "MapSpace":
        """At most `count` modes, from the shapes' Gram matrix, since there are far fewer shapes than voxels."""
        maps = aligned.maps.reshape(len(aligned.maps), -1)
        mean = maps.mean(0)
        centred = maps - mean
        eigenvalues, vectors = np.linalg.eigh((centred @ centred.T).astype(float))
        count = int(np.clip(np.sum(eigenvalues > 1e-6 * eigenvalues[-1]), 1, count))  # the rest is float32 rounding
        leading = vectors[:, ::-1][:, :count]
        leading = leading * np.sign(leading[np.abs(leading).argmax(0), np.arange(count)])  # eigh leaves signs open
        singular = np.sqrt(np.maximum(eigenvalues[::-1][:count], 1e-12))
        # The norm of a change by one millimetre wherever the mean lies well within the truncation.
        unit = np.sqrt(np.sum(np.abs(mean) < 0.8 * TRUNCATION * aligned.grid.spacing))
        modes = (leading * unit / singular).T.astype(np.float32) @ centred
        return cls(
            mean=aligned.grid.with_array(mean.reshape(aligned.grid.shape)),
            modes=modes.reshape(count, *aligned.grid.shape).astype(np.float16),
            samples=leading * singular / unit,
            total_variance=float(max(eigenvalues.sum(), np.sum(singular**2)) / unit**2 / len(maps)),
            reference=aligned.reference,
            scaling=aligned.scaling,
        )

    @cached_property
    def flat_modes(self) -> np.ndarray:
        return self.modes.reshape(len(self.modes), -1).astype(np.float32)

    @property
    def variances(self) -> np.ndarray:
        return np.mean(self.samples**2, axis=0)

    @cached_property
    def kernel_variance(self) -> float:
        """σ² of (4): the mean squared distance from a sample to the nearest one that is not its duplicate."""
        squared = cdist(self.samples, self.samples, "sqeuclidean")
        squared[squared <= 1e-9 * squared.max()] = np.inf
        nearest = squared.min(1)
        return float(nearest.mean()) if np.isfinite(nearest).all() else 1e-12

    def log_density_gradient(self, coefficients: np.ndarray) -> np.ndarray:
        """The gradient of the logarithm of (4), which is the second term of (12)."""
        offsets = self.samples - coefficients
        return softmax(-(offsets**2).sum(1) / (2 * self.kernel_variance)) @ offsets / self.kernel_variance

    def map(self, coefficients: np.ndarray) -> Volume:
        """φ̃_α of (3), for coefficients in mm."""
        change = coefficients.astype(np.float32) @ self.flat_modes[: len(coefficients)]
        return self.mean.with_array(self.mean.array + change.reshape(self.mean.array.shape))

    def project(self, aligned_map: np.ndarray) -> np.ndarray:
        return self.flat_modes @ (aligned_map - self.mean.array).ravel() / (np.sum(self.flat_modes**2, axis=1) + 1e-12)

    def pose_of(self, interior: np.ndarray) -> np.ndarray:
        """The 4 x 4 map into the reference frame, for a shape given by the positions of its voxels."""
        return best_alignment(interior, self.reference, self.scaling, self.mean)


@dataclass(frozen=True)
class PosedShape:
    """φ̃_α(T(x)) of (7): a member of the shape space, placed in the patient."""

    space: MapSpace
    coefficients: np.ndarray  # α, in mm
    to_reference: np.ndarray  # T, from the patient

    @cached_property
    def map(self) -> Volume:
        return self.space.map(self.coefficients)

    @cached_property
    def interior(self) -> np.ndarray:
        """Points inside the shape, in the reference frame. Its deepest two voxels count even if it has vanished."""
        return self.map.positions(self.map.array > min(0, self.map.array.max() - 2 * self.map.spacing))

    @property
    def to_patient(self) -> np.ndarray:
        return np.linalg.inv(self.to_reference)

    @property
    def scale(self) -> float:
        """What a millimetre of the reference frame is in the patient, on average."""
        return float(np.linalg.det(self.to_reference) ** (-1 / 3))

    def distances(self, grid: Volume) -> Volume:
        return grid.with_array(self.map.resample_to(grid, self.to_reference).array * np.float32(self.scale))

    def aligned_to(self, contour: Moments) -> "PosedShape":
        """Posed so that its own moments become the contour's."""
        poses = alignments(contour, Moments.of(self.interior), self.space.scaling, near=self.to_reference)
        return replace(self, to_reference=poses[0])

    def stepped(self, log_odds: Volume) -> "PosedShape":
        """After one Gauss-Newton step of (12), which settles every mode at the same pace."""
        # The first term is taken per unit of area, against which the constant Jacobian of T cancels.
        width = DELTA_WIDTH * self.map.spacing
        boundary = np.abs(self.map.array) < width
        delta = 1 + np.cos(np.pi * self.map.array[boundary] / width)
        delta /= max(delta.sum(), 1e-9)
        modes = self.space.flat_modes[:, np.flatnonzero(boundary)]
        on_boundary = log_odds.interpolate(transform_points(self.to_patient, self.map.positions(boundary)))

        weight = OBSERVATIONS / self.map.spacing
        gradient = weight * (modes @ (delta * on_boundary)) + self.space.log_density_gradient(self.coefficients)
        data_hessian = weight * (EVIDENCE_SLOPE / self.map.spacing) * ((modes * delta) @ modes.T)
        step = np.linalg.solve(data_hessian + np.eye(len(modes)) / self.space.kernel_variance, gradient)
        return replace(self, coefficients=self.coefficients + step)


def best_alignment(interior: np.ndarray, reference: Moments, scaling: str, template: Volume) -> np.ndarray:
    """Of a shape's `alignments`, the one that leaves least of it outside the signed distance map `template`."""
    poses = alignments(Moments.of(interior), reference, scaling)
    sample = subsample(interior, most=2000)  # enough to tell a wrong pose
    misfits = [np.mean(np.maximum(-template.interpolate(transform_points(pose, sample)), 0)) for pose in poses]
    misfits[0] *= UNTURNED_DISCOUNT
    return poses[int(np.argmin(misfits))]


def truncated_distances(occupancy: Volume) -> np.ndarray:
    """Taken after warping, since a stretched distance map no longer holds distances."""
    return np.clip(signed_distance(occupancy).array, -TRUNCATION * occupancy.spacing, TRUNCATION * occupancy.spacing)
