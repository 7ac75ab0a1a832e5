"""Patches, the networks' inputs: a scan's intensities at fixed offsets from a point.

`Stencil` and `Cube` are the two patterns of offsets, and a `Placement` says where in a scan they are read.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shapeprior.geometry.resampling import interpolate
from shapeprior.geometry.volume import Volume
from shapeprior.threads import kernel

Pyramid = list[Volume]  # one scan at each of a pattern's scales, the finest first

_CONTROL_POINTS = 4  # along each side of an elastic deformation; so few keep it smooth


def ball_offsets(squared_radius: int) -> np.ndarray:
    """The (n, 3) whole-number offsets within a ball, in lexicographic order."""
    reach = int(np.sqrt(squared_radius))
    offsets = np.argwhere(np.ones((2 * reach + 1,) * 3)) - reach
    return offsets[(offsets**2).sum(1) <= squared_radius]


@dataclass(frozen=True)
class Stencil:
    """The detector's sparse patch, which is fine near its centre and coarse further out.

    Scale n has the offsets `ball_offsets(squared_reaches[n])`, in steps of `spacing * 2**n` mm, and reads a scan that
    is blurred by one such step.
    """

    spacing: float
    squared_reaches: tuple[int, ...]

    label_offsets = np.zeros((1, 3), np.float32)  # the detector classifies the centre alone

    @cached_property
    def offsets_by_scale(self) -> list[np.ndarray]:
        return [ball_offsets(reach) * self.spacing * 2**scale for scale, reach in enumerate(self.squared_reaches)]

    @cached_property
    def offsets(self) -> np.ndarray:
        return np.concatenate(self.offsets_by_scale).astype(np.float32)

    @cached_property
    def voxel_sizes(self) -> np.ndarray:
        """Over how many mm the intensity at each offset is averaged."""
        steps = self.spacing * 2.0 ** np.arange(len(self.squared_reaches))
        return np.repeat(steps, [len(offsets) for offsets in self.offsets_by_scale]).astype(np.float32)

    @property
    def reach(self) -> float:
        return float(np.abs(self.offsets).max() + self.voxel_sizes.max() / 2)

    def pyramid(self, values: Volume) -> Pyramid:
        pyramid = [values if values.spacing == self.spacing else values.resample(self.spacing)]
        for scale in range(1, len(self.squared_reaches)):
            step = self.spacing * 2**scale
            pyramid.append(pyramid[-1].resample(step / 2, blur=step))
        return pyramid

    def read(self, pyramid: Pyramid, placement: "Placement") -> np.ndarray:
        return np.hstack(list(map(placement.read, pyramid, self.offsets_by_scale)))


@dataclass(frozen=True)
class Cube:
    """The segmenter's dense patch, with an offset for each voxel of a cube. It is used as a `Stencil` is."""

    spacing: float
    side: int  # in voxels
    offsets: np.ndarray  # (side³, 3), in mm

    @classmethod
    def of(cls, spacing: float, side: int) -> "Cube":
        indices = np.indices((side,) * 3, np.float32).reshape(3, -1).T
        return cls(spacing, side, np.ascontiguousarray((indices - (side - 1) / 2) * spacing, np.float32))

    @property
    def label_offsets(self) -> np.ndarray:
        return self.offsets

    @property
    def voxel_sizes(self) -> np.ndarray:
        return np.full(1, self.spacing, np.float32)

    @property
    def reach(self) -> float:
        return float(self.offsets.max())

    def deformed(self, deviation: float, rng: np.random.Generator) -> "Cube":
        """A random elastic deformation: control points move by `deviation` mm, and the rest is interpolated."""
        distances = np.abs(np.linspace(0, _CONTROL_POINTS - 1, self.side) - np.arange(_CONTROL_POINTS)[:, None])
        linear_weights = np.maximum(1 - distances, 0, dtype=np.float32)
        displacements = rng.normal(0, deviation, (_CONTROL_POINTS,) * 3 + (3,)).astype(np.float32)
        for _ in range(3):  # each product interpolates along the first axis, and moves that to the end
            displacements = displacements.reshape(_CONTROL_POINTS, -1).T @ linear_weights
        return Cube(self.spacing, self.side, self.offsets + displacements.reshape(3, -1).T)

    def pyramid(self, values: Volume) -> Pyramid:
        return [values]

    def read(self, pyramid: Pyramid, placement: "Placement") -> np.ndarray:
        return placement.read(pyramid[0], self.offsets)


@dataclass(frozen=True)
class Placement:
    """Where n patches lie. Patch i reads an offset at `centres[i] + matrices[i] @ offset`, clamped to `bounds[i]`."""

    centres: np.ndarray  # (n, 3), in LPS mm
    matrices: np.ndarray  # (n, 3, 3)
    bounds: np.ndarray  # (n, 2, 3): the lowest and the highest corner, at which the scan seems to end

    @classmethod
    def axis_aligned(cls, centres: np.ndarray) -> "Placement":
        unbounded = np.array([[-np.inf] * 3, [np.inf] * 3])
        return cls(centres, np.tile(np.eye(3), (len(centres), 1, 1)), np.tile(unbounded, (len(centres), 1, 1)))

    def __getitem__(self, chosen: np.ndarray) -> "Placement":
        return Placement(self.centres[chosen], self.matrices[chosen], self.bounds[chosen])

    def to_patch_axes(self, vectors: np.ndarray) -> np.ndarray:
        """Each of (n, 3) vectors in the patient, in the axes of its patch."""
        return np.linalg.solve(self.matrices, vectors[..., None])[..., 0]

    def read(self, volume: Volume, offsets: np.ndarray) -> np.ndarray:
        """The (n, m) trilinear values at (m, 3) offsets."""
        return _read(
            volume.array,
            np.ascontiguousarray(volume.index(self.centres)),
            np.ascontiguousarray(self.matrices / volume.spacing),
            volume.index(self.bounds),
            np.ascontiguousarray(offsets, np.float64),
        )


@kernel
def _read(
    array: np.ndarray, centres: np.ndarray, matrices: np.ndarray, bounds: np.ndarray, offsets: np.ndarray
) -> np.ndarray:
    values = np.empty((len(centres), len(offsets)), np.float32)
    for n in range(len(centres)):
        for m in range(len(offsets)):
            a, b, c = offsets[m, 0], offsets[m, 1], offsets[m, 2]
            x = centres[n, 0] + matrices[n, 0, 0] * a + matrices[n, 0, 1] * b + matrices[n, 0, 2] * c
            y = centres[n, 1] + matrices[n, 1, 0] * a + matrices[n, 1, 1] * b + matrices[n, 1, 2] * c
            z = centres[n, 2] + matrices[n, 2, 0] * a + matrices[n, 2, 1] * b + matrices[n, 2, 2] * c
            values[n, m] = interpolate(
                array,
                min(max(x, bounds[n, 0, 0]), bounds[n, 1, 0]),
                min(max(y, bounds[n, 0, 1]), bounds[n, 1, 1]),
                min(max(z, bounds[n, 0, 2]), bounds[n, 1, 2]),
            )
    return values
