"""Principal components of aligned signed distance maps: (3) of Platero et al."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shapeprior.geometry.affines import transform_points
from shapeprior.geometry.distances import signed_distance
from shapeprior.geometry.volume import Volume
from shapeprior.geometry.voxels import dice
from shapeprior.priors.levelset.density import KernelDensity
from shapeprior.priors.levelset.moments import SCALINGS, Moments, alignments

REACH = 6  # distances are clipped at this many voxels, so that the modes are spent on the boundary


@dataclass(frozen=True)
class MapSpace:
    mean: Volume  # in the reference frame: the average orientation and size, centred at the origin
    modes: np.ndarray  # (k, *grid); a coefficient of 1 moves the boundary by about a millimetre
    samples: np.ndarray  # (n, k): the training shapes' coefficients
    total_variance: float
    reference: Moments
    scaling: str

    @classmethod
    def learn(cls, aligned: Aligned, count: int) -> MapSpace:
        maps = aligned.maps.reshape(len(aligned.maps), -1)
        mean = maps.mean(0)
        centred = maps - mean
        variances, vectors = np.linalg.eigh((centred @ centred.T).astype(float))
        count = int(np.clip(np.sum(variances > 1e-6 * variances[-1]), 1, count))
        leading = vectors[:, ::-1][:, :count]
        leading = leading * np.sign(leading[np.abs(leading).argmax(0), np.arange(count)])
        lengths = np.sqrt(np.maximum(variances[::-1][:count], 1e-12))
        # The norm of a change of one millimetre all over the boundary.
        unit = np.sqrt(np.sum(np.abs(mean) < 0.8 * REACH * aligned.grid.spacing))
        modes = (leading * unit / lengths).T.astype(np.float32) @ centred
        shape = aligned.grid.array.shape
        return cls(
            aligned.grid.with_array(mean.reshape(shape)),
            modes.reshape(count, *shape).astype(np.float16),
            leading * lengths / unit,
            float(max(variances.sum(), np.sum(lengths**2)) / unit**2 / len(maps)),
            aligned.reference,
            aligned.scaling,
        )

    @cached_property
    def density(self) -> KernelDensity:
        return KernelDensity.of(self.samples)

    @cached_property
    def flat_modes(self) -> np.ndarray:
        return self.modes.reshape(len(self.modes), -1).astype(np.float32)

    @property
    def variances(self) -> np.ndarray:
        return np.mean(self.samples**2, axis=0)

    def map(self, coefficients: np.ndarray) -> Volume:
        change = coefficients.astype(np.float32) @ self.flat_modes[: len(coefficients)]
        return self.mean.with_array(self.mean.array + change.reshape(self.mean.array.shape))

    def project(self, aligned_map: np.ndarray) -> np.ndarray:
        return self.flat_modes @ (aligned_map - self.mean.array).ravel() / (np.sum(self.flat_modes**2, axis=1) + 1e-12)

    def first_pose(self, points: np.ndarray) -> np.ndarray:
        """The map into the reference frame for a shape given by its interior points."""
        return _best_pose(points, self.reference, self.scaling, self.mean)


@dataclass(frozen=True)
class Aligned:
    """Training shapes in the reference frame."""

    maps: np.ndarray  # (n, *grid) signed distances
    grid: Volume
    reference: Moments
    scaling: str

    @classmethod
    def of(cls, shares: Sequence[Volume], spacing: float, scaling: str | None = None) -> Aligned:
        """From occupancies. Without `scaling`, takes the one under which the shapes overlap most."""
        interiors = [volume.positions(volume.array > 0.5) for volume in shares]
        interiors = [points[:: 1 + len(points) // 20_000] for points in interiors]
        moments = [Moments.of(points) for points in interiors]
        spreads = np.log([np.linalg.eigvalsh(one.covariance) for one in moments])
        typical = int(np.abs(spreads - np.median(spreads, 0)).sum(1).argmin())
        # The average principal axes, and the average spread along each.
        axes = np.linalg.eigh(np.mean([one.covariance for one in moments], axis=0))[1]
        reference = Moments(np.zeros(3), (axes * np.exp(spreads.mean(0))) @ axes.T)

        def poses_under(name: str) -> list[np.ndarray]:
            guide_pose = alignments(moments[typical], reference, name)[0]
            guide = shares[typical].resample_to(
                _grid([transform_points(guide_pose, interiors[typical])], spacing), np.linalg.inv(guide_pose)
            )
            return [_best_pose(points, reference, name, signed_distance(guide)) for points in interiors]

        def warped(poses: list[np.ndarray], step: float) -> list[Volume]:
            grid = _grid(list(map(transform_points, poses, interiors)), step)
            return [
                volume.resample_to(grid, np.linalg.inv(pose), 0.0) for volume, pose in zip(shares, poses, strict=True)
            ]

        def overlap(name: str) -> float:
            masks = [volume.array > 0.5 for volume in warped(poses[name], 1.5 * spacing)]
            consensus = np.mean(masks, axis=0)
            return float(np.mean([dice(mask, consensus) for mask in masks]))

        poses = {name: poses_under(name) for name in ([scaling] if scaling else SCALINGS)}
        chosen = max(poses, key=overlap)
        volumes = warped(poses[chosen], spacing)
        return cls(np.array([clipped_distances(volume) for volume in volumes]), volumes[0], reference, chosen)


def clipped_distances(shares: Volume) -> np.ndarray:
    """Taken after warping, since a stretched distance map is not one."""
    return np.clip(signed_distance(shares).array, -REACH * shares.spacing, REACH * shares.spacing)


def _grid(point_sets: list[np.ndarray], spacing: float) -> Volume:
    low, high = np.min([p.min(0) for p in point_sets], 0), np.max([p.max(0) for p in point_sets], 0)
    return Volume.covering(low - 3 * spacing, high + 3 * spacing, spacing)


def _best_pose(points: np.ndarray, reference: Moments, scaling: str, guide: Volume) -> np.ndarray:
    """The alignment nearest the patient's axes, unless another leaves clearly less of the shape outside `guide`."""
    poses = alignments(Moments.of(points), reference, scaling)
    sample = points[:: 1 + len(points) // 2000]
    outside = np.array([np.mean(np.maximum(-guide.interpolate(transform_points(pose, sample)), 0)) for pose in poses])
    outside[0] *= 0.6
    return poses[int(outside.argmin())]
