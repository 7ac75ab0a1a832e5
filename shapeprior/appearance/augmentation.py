"""Random changes to training patches, which stand in for the patients and scanners that twenty scans do not show.

Each patch is changed on its own as it is read, so no augmented scan is ever built. In the tables below, a pair is the
range of a uniform distribution, `sd` is the standard deviation of a normal one, and intensities are working
intensities. A level is the organ's median intensity.
"""

from dataclasses import dataclass
from functools import cache
from types import SimpleNamespace

import numpy as np
from scipy.spatial.transform import Rotation

from shapeprior.appearance.examples import PatchSource
from shapeprior.appearance.patches import Cube, Placement, Stencil

# Poses
_SLICE_AXIS = (0.15, 0.15, 0.7)  # the probability that slices are stacked along x, y and z: most scans are axial
_POSE = SimpleNamespace(
    shear_sd=0.05,  # of each element of the matrix, since organs differ in their proportions
    log_scale_sd=0.1,  # and in their size
    scan_ends=0.15,  # the probability that the scan ends near a patch, since it may cut the organ off
    mean_end_distance=0.3,  # organ radii from the patch's centre
)
_WRONG_POSE = SimpleNamespace(  # as a wrong header gives it
    probabilities=(0.2, 0.2, 0.32, 0.28),  # of being mirrored, otherwise flipped, rotated and rescaled
    flips=np.array([(1, -1, 1), (1, 1, -1), (-1, -1, 1), (-1, 1, -1), (1, -1, -1), (-1, -1, -1)]),
    angle=(1.3, np.pi),  # radians; well beyond what a patient's position gives
    scale=(2, 3.3),  # times larger or smaller; well beyond how organs differ
    isotropic=0.6,  # the probability that all axes are rescaled, and not the slices' alone
)

# Scanners
_INTENSITY = SimpleNamespace(
    curvature_sd=0.22,  # of a parabola that moves the middle greys and keeps 0 and 1, as a gamma does
    most_curvature=0.6,  # below 1, so that intensities keep their order
    log_gain_sd=0.22,
    bias_field_sd=0.03,  # the change of gain per organ radius, as a coil gives it in MRI
    level_sd=0.015,  # in use, the level is only estimated
)
_NOISE = SimpleNamespace(
    probability=0.5,
    mean_sd=0.035,  # at the finest scale; each patch draws its own from an exponential distribution
    pool=2**22,  # numbers that are drawn once, since fresh ones would cost more than all other changes
)
_WASHOUT = SimpleNamespace(  # a CT with less contrast agent
    probability=0.15,
    unenhanced=(0.3, 0.55),  # the intensity towards which brighter tissue fades
    remaining=(0.1, 0.6),  # the share of the enhancement that stays
    bone=0.98,  # an intensity above this may be bone, which takes no contrast agent
    bone_probability=0.5,  # or it may be a vessel, which does
    saturated_level=0.8,  # an organ that is brighter than this cannot be told from bone
)

# Pathology
_INFILTRATION = SimpleNamespace(  # the whole organ is darker or brighter, as with fat or iron
    probability=0.17,
    change=(-0.85, 0.35),  # of the level
)
_LESION = SimpleNamespace(  # a ball of another intensity, which still belongs to the organ
    probability=0.35,
    radius=(0.08, 0.55),  # organ radii
    inward_shift=0.6,  # lesion radii from the patch's centre, since lesions lie mostly within the organ
    shift_sd=0.45,  # lesion radii
    change=(-0.7, 0.1),  # of the level; most lesions are darker
)
_RESECTION = SimpleNamespace(  # the part of the organ within a ball is gone
    probability=0.07,
    radius=(1, 3),  # organ radii, so that the cut is nearly flat
    distance_sd=0.15,  # organ radii between the cut and the patch's centre
    margin=2,  # voxels beyond the label, so that no rim of the organ stays
    filling=(-0.1, 0.2),  # the intensity of the fat that takes its place; it is clipped at 0
)
_FLUID = SimpleNamespace(  # a layer around the organ, as with ascites
    probability=0.1,
    thickness=(0.05, 0.4),  # organ radii
    intensity=(0.2, 0.42),  # of the level
    displaces=0.5,  # the probability that it replaces brighter tissue too, and not only fat
)


@dataclass
class PatchBatch:
    """n patches of one scan with their labels. The augmentations change it in place."""

    stencil: Stencil | Cube
    intensities: np.ndarray  # (n, m), at the stencil's offsets
    labels: np.ndarray  # (n, k): the organ's occupancy at the stencil's label offsets
    levels: np.ndarray  # (n, 1)

    def occupancy(self, depth: np.ndarray) -> np.ndarray:
        """The share of each voxel that lies inside a surface, given its signed distance in mm."""
        return np.clip(0.5 + depth / self.stencil.voxel_sizes, 0, 1)


@dataclass(frozen=True)
class Augmenter:
    """Places patches at random and reads them with random changes."""

    radius: float  # of the organ, in mm
    calibrated: bool  # intensities mean the same in every scan, as in CT
    upright: bool  # the organ lay alike in all training scans, so another orientation is wrong
    pathology: bool  # the organ is many voxels thick, so there is room for lesions and resections

    def random_placement(self, centres: np.ndarray, rotation_sd: float, rng: np.random.Generator) -> Placement:
        """Patches that are rotated by about `rotation_sd` radians, sheared and scaled. Near a few, the scan ends."""
        count = len(centres)
        matrices = Rotation.from_rotvec(rng.normal(0, rotation_sd if self.upright else np.pi, (count, 3))).as_matrix()
        matrices = matrices @ (np.eye(3) + rng.normal(0, _POSE.shear_sd, (count, 3, 3)))
        matrices *= np.exp(rng.normal(0, _POSE.log_scale_sd, (count, 1, 1)))

        bounds = Placement.axis_aligned(centres).bounds
        rows = np.flatnonzero(rng.random(count) < _POSE.scan_ends)
        end = rng.integers(2, size=len(rows))
        axis = rng.choice(3, len(rows), p=_SLICE_AXIS)
        distance = rng.exponential(_POSE.mean_end_distance * self.radius, len(rows))
        bounds[rows, end, axis] = centres[rows, axis] + np.where(end, distance, -distance)
        return Placement(centres.astype(float), matrices, bounds)

    def wrong_poses(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """(count, 3, 3) matrices that make the right anatomy look wrong. Unless it is upright, only its size can."""
        kind = rng.choice(4, count, p=_WRONG_POSE.probabilities if self.upright else (0, 0, 0, 1))
        mirrored, flipped, rotated, rescaled = (kind == number for number in range(4))
        matrices = np.tile(np.eye(3), (count, 1, 1))
        matrices[mirrored, 0, 0] = -1
        matrices[flipped] *= rng.choice(_WRONG_POSE.flips, flipped.sum())[:, None]

        axes = Rotation.random(count, rng).apply([1, 0, 0])
        rotations = Rotation.from_rotvec(axes * _uniform(rng, _WRONG_POSE.angle, (count, 1))).as_matrix()
        rotations[:, :, 0] *= rng.choice([-1, 1], (count, 1))  # half of them are mirrored too
        matrices[rotated] = rotations[rotated]

        is_isotropic = rng.random((count, 1)) < _WRONG_POSE.isotropic
        scaled_axes = np.where(is_isotropic, 1, np.eye(3)[rng.choice(3, count, p=_SLICE_AXIS)])
        factors = _uniform(rng, _WRONG_POSE.scale, (count, 1)) ** (rng.choice([-1, 1], (count, 1)) * scaled_axes)
        matrices[rescaled] *= factors[rescaled, None]
        return matrices

    def read(
        self, source: PatchSource, stencil: Stencil | Cube, placement: Placement, rng: np.random.Generator
    ) -> PatchBatch:
        """Read the patches and their labels, add pathology to some, and vary the scanner."""
        count = len(placement.centres)
        batch = PatchBatch(
            stencil,
            intensities=stencil.read(source.pyramids[rng.integers(len(source.pyramids))], placement),
            labels=placement.read(source.organ, stencil.label_offsets),
            levels=np.full((count, 1), source.level, np.float32),
        )
        if self.pathology:
            for add, probability in (
                (self.add_infiltration, _INFILTRATION.probability),
                (self.add_lesion, _LESION.probability),
                (self.add_resection, _RESECTION.probability),
                (self.add_fluid, _FLUID.probability),
            ):
                rows = np.flatnonzero(rng.random(count) < probability)
                if len(rows):
                    add(batch, rows, placement[rows].read(source.distance, stencil.offsets), rng)
        if self.calibrated:
            self.wash_out(batch, np.flatnonzero(rng.random(count) < _WASHOUT.probability), rng)
        self.vary_scanner(batch, rng)
        return batch

    # These change only the patches `rows`. `depth` is their voxels' signed distance in the organ, in mm.

    def add_infiltration(
        self, batch: PatchBatch, rows: np.ndarray, depth: np.ndarray, rng: np.random.Generator
    ) -> None:
        change = _column(_uniform(rng, _INFILTRATION.change, len(rows))) * batch.levels[rows]
        batch.intensities[rows] += change * batch.occupancy(depth)
        batch.levels[rows] += change

    def add_lesion(self, batch: PatchBatch, rows: np.ndarray, depth: np.ndarray, rng: np.random.Generator) -> None:
        radii = _uniform(rng, _LESION.radius, len(rows)) * self.radius
        inward = (depth @ batch.stencil.offsets).astype(float)  # along the depth's gradient
        inward /= np.linalg.norm(inward, axis=1, keepdims=True) + 1e-6
        centres = (_LESION.inward_shift * inward + rng.normal(0, _LESION.shift_sd, inward.shape)) * radii[:, None]
        lesion = batch.occupancy(_depth_in_balls(batch.stencil.offsets, centres, radii))
        change = _column(_uniform(rng, _LESION.change, len(rows))) * batch.levels[rows]
        batch.intensities[rows] += change * batch.occupancy(depth) * lesion

    def add_resection(self, batch: PatchBatch, rows: np.ndarray, depth: np.ndarray, rng: np.random.Generator) -> None:
        stencil = batch.stencil
        radii = _uniform(rng, _RESECTION.radius, len(rows)) * self.radius
        directions = Rotation.random(len(rows), rng).apply([1, 0, 0])
        centres = directions * (radii + rng.normal(0, _RESECTION.distance_sd * self.radius, len(rows)))[:, None]
        ball = batch.occupancy(_depth_in_balls(stencil.offsets, centres, radii))
        removed = ball * batch.occupancy(depth + _RESECTION.margin * stencil.spacing)
        filling = _column(_uniform(rng, _RESECTION.filling, len(rows)).clip(0))
        batch.intensities[rows] += removed * (filling - batch.intensities[rows])
        batch.labels[rows] *= np.clip(
            0.5 - _depth_in_balls(stencil.label_offsets, centres, radii) / stencil.spacing, 0, 1
        )

    def add_fluid(self, batch: PatchBatch, rows: np.ndarray, depth: np.ndarray, rng: np.random.Generator) -> None:
        thickness = _column(_uniform(rng, _FLUID.thickness, len(rows))) * self.radius
        layer = batch.occupancy(depth + thickness) - batch.occupancy(depth)
        fluid = _column(_uniform(rng, _FLUID.intensity, len(rows))) * batch.levels[rows]
        most_darkening = _column(rng.random(len(rows)) < _FLUID.displaces)  # 1 or 0
        batch.intensities[rows] += layer * np.maximum(fluid - batch.intensities[rows], -most_darkening)

    def wash_out(self, batch: PatchBatch, rows: np.ndarray, rng: np.random.Generator) -> None:
        unenhanced = _column(_uniform(rng, _WASHOUT.unenhanced, len(rows)))
        lost = 1 - _column(_uniform(rng, _WASHOUT.remaining, len(rows)))
        is_bone = (
            (batch.intensities[rows] > _WASHOUT.bone)
            & (batch.levels[rows] < _WASHOUT.saturated_level)
            & (rng.random((len(rows), 1)) < _WASHOUT.bone_probability)
        )
        batch.intensities[rows] -= lost * np.maximum(batch.intensities[rows] - unenhanced, 0) * ~is_bone
        batch.levels[rows] -= lost * np.maximum(batch.levels[rows] - unenhanced, 0)

    def vary_scanner(self, batch: PatchBatch, rng: np.random.Generator) -> None:
        """Change every patch's contrast, gain, bias field and noise."""
        count = len(batch.levels)
        curvature = _column(
            rng.normal(0, _INTENSITY.curvature_sd, count).clip(-_INTENSITY.most_curvature, _INTENSITY.most_curvature)
        )
        gain = _column(np.exp(rng.normal(0, _INTENSITY.log_gain_sd, count)))
        for values in (batch.intensities, batch.levels):
            grey = np.clip(values, 0, 1)
            values += curvature * grey * (1 - grey)
            values *= gain
        if not self.calibrated:
            slopes = rng.normal(0, _INTENSITY.bias_field_sd / self.radius, (count, 3)).astype(np.float32)
            batch.intensities *= 1 + slopes @ batch.stencil.offsets.T

        noise_sd = _column(rng.exponential(_NOISE.mean_sd, count) * (rng.random(count) < _NOISE.probability))
        start = rng.integers(_NOISE.pool - batch.intensities.size)
        noise = _white_noise()[start : start + batch.intensities.size].reshape(batch.intensities.shape)
        # Noise falls with the square root of the volume over which it is averaged.
        batch.intensities += noise_sd * noise * (batch.stencil.voxel_sizes[0] / batch.stencil.voxel_sizes) ** 1.5
        batch.levels += _column(rng.normal(0, _INTENSITY.level_sd, count))
        if self.calibrated:  # as the window does
            np.clip(batch.intensities, 0, 1, out=batch.intensities)
            np.clip(batch.levels, 0, 1, out=batch.levels)


def _depth_in_balls(offsets: np.ndarray, centres: np.ndarray, radii: np.ndarray) -> np.ndarray:
    """The (n, m) signed distances of m offsets in n balls, positive inside."""
    squared = _column((centres**2).sum(1)) - 2 * centres.astype(np.float32) @ offsets.T + (offsets**2).sum(1)
    return _column(radii) - np.sqrt(np.maximum(squared, 0))


def _uniform(rng: np.random.Generator, limits: tuple[float, float], size: int | tuple[int, int]) -> np.ndarray:
    return rng.uniform(*limits, size)


def _column(values: np.ndarray) -> np.ndarray:
    return values.astype(np.float32)[:, None]


@cache
def _white_noise() -> np.ndarray:
    return np.random.default_rng(0).standard_normal(_NOISE.pool, np.float32)
