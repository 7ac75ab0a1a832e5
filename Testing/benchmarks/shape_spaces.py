"""Generalisation and specificity of both shape spaces, beside a plain PCA of aligned distance maps.

All three are measured alike. Generalisation is the mean surface distance from an unseen mask to its fit. Specificity
is that from a random shape to the nearest real training shape, once the two are aligned.
"""

import argparse
from itertools import product

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

import shapeprior
from shapeprior.datasets.cases import find_cases
from shapeprior.geometry.masks import crop_mask
from shapeprior.geometry.mesh import Mesh
from shapeprior.geometry.surfaces import mask_to_surface
from Testing.benchmarks.study_data import data_folder, hippocampi, hippocampus_file
from Testing.helpers import level_surface

MODES = (1, 3, 5, 9)
MAP_VOXELS = 80


def similarity(source, target):
    """The 4 x 4 similarity that takes one set of points nearest to the other, with a scale that is fair to both."""
    centred, aim = source - source.mean(axis=0), target - target.mean(axis=0)
    left, _, right = np.linalg.svd(aim.T @ centred)
    left[:, 2] *= np.linalg.det(left @ right)
    matrix = np.eye(4)
    matrix[:3, :3] = left @ right * np.linalg.norm(aim) / np.linalg.norm(centred)
    matrix[:3, 3] = target.mean(axis=0) - matrix[:3, :3] @ source.mean(axis=0)
    return matrix


def moved(points, matrix):
    return points @ matrix[:3, :3].T + matrix[:3, 3]


def register(moving, fixed, start=None, rounds=15):
    """Closest-point alignment, matching both ways. With no start, the best of the principal axes' four turns."""
    if start is None:
        tried = [register(moving, fixed, turn) for turn in axis_matches(moving, fixed)]
        return min(tried, key=lambda matrix: distance(moving, fixed, matrix))
    ours, theirs, matrix = moving.sample[::2], fixed.sample[::2], start
    for _ in range(rounds):
        source = np.vstack([ours, moving.project(moved(theirs, np.linalg.inv(matrix)))])
        matrix = similarity(source, np.vstack([fixed.project(moved(ours, matrix)), theirs]))
    return matrix


def axis_matches(moving, fixed):
    def frame(mesh):
        variances, axes = np.linalg.eigh(np.cov(mesh.sample.T))
        return mesh.sample.mean(axis=0), axes.T * np.linalg.det(axes) * np.sqrt(variances.sum())

    (centre, axes), (fixed_centre, fixed_axes) = frame(moving), frame(fixed)
    for first, second in product((1, -1), repeat=2):
        turned = axes * np.array([[first], [second], [first * second]])
        yield similarity(centre + np.vstack([turned, -turned]), fixed_centre + np.vstack([fixed_axes, -fixed_axes]))


def distance(moving, fixed, matrix):
    """In the fixed shape's millimetres."""
    there = np.abs(fixed.heights(moved(moving.sample, matrix))).mean()
    back = np.abs(moving.heights(moved(fixed.sample, np.linalg.inv(matrix)))).mean()
    return (there + back * np.cbrt(np.linalg.det(matrix))) / 2


def as_transform(matrix):
    return sitk.AffineTransform(matrix[:3, :3].ravel().tolist(), matrix[:3, 3].tolist())


class PlainPca:
    def __init__(self, masks, meshes):
        self.reference = meshes[0]
        low, high = self.reference.points.min(axis=0), self.reference.points.max(axis=0)
        margin = 0.15 * (high - low).max()
        step = ((high - low).max() + 2 * margin) / MAP_VOXELS
        self.grid = sitk.Image([int(size) for size in (high - low + 2 * margin) / step], sitk.sitkUInt8)
        self.grid.SetOrigin(low - margin)
        self.grid.SetSpacing([step] * 3)
        self.learn(masks, meshes)
        self.reference = self.shape([])  # once more, aligned to the mean and not to one case
        self.learn(masks, meshes)

    def learn(self, masks, meshes):
        maps = np.array([self.aligned_map(mask, mesh)[0] for mask, mesh in zip(masks, meshes, strict=True)])
        self.mean = maps.mean(axis=0)
        _, singular, self.modes = np.linalg.svd(maps - self.mean, full_matrices=False)
        self.deviations = singular / np.sqrt(len(maps) - 1)

    def aligned_map(self, mask, mesh):
        to_reference = register(mesh, self.reference)
        smooth = sitk.Resample(
            mask, self.grid, as_transform(np.linalg.inv(to_reference)), sitk.sitkLinear, 0, sitk.sitkFloat32
        )
        share = sitk.GetArrayFromImage(smooth)
        depth = ndimage.distance_transform_edt(share >= 0.5) - ndimage.distance_transform_edt(share < 0.5)
        return np.where(np.abs(depth) <= 1, share - 0.5, depth - np.sign(depth) / 2).ravel(), to_reference

    def field(self, scores):
        values = self.mean + np.asarray(scores) @ self.modes[: len(scores)]
        field = sitk.GetImageFromArray(values.reshape(self.grid.GetSize()[::-1]))
        field.CopyInformation(self.grid)
        return field

    def shape(self, coefficients):
        return Mesh.of(level_surface(self.field(coefficients * self.deviations[: len(coefficients)])))

    def fits(self, mask):
        values, to_reference = self.aligned_map(mask, Mesh.of(mask_to_surface(mask)))
        scores = self.modes @ (values - self.mean)
        fields = (self.field(scores[:modes]) for modes in MODES)
        return [sitk.Resample(field, mask, as_transform(to_reference), sitk.sitkLinear, -1) > 0 for field in fields]


class Ours:
    def __init__(self, model):
        self.model = model

    def shape(self, coefficients):
        return Mesh.of(self.model.shape(coefficients[: len(self.model.variances)]))

    def fits(self, mask):
        return [self.model.fit(mask, modes=min(modes, len(self.model.variances))).mask for modes in MODES]


def measure(space, meshes, unseen, samples):
    generalisation = np.mean(
        [[shapeprior.score(fit, mask).mean_distance_mm for fit in space.fits(mask)] for mask in unseen], axis=0
    )
    mean = space.shape(np.zeros(0))
    poses = [register(mean, mesh) for mesh in meshes]

    def to_nearest(shape):
        pairs = zip(meshes, poses, strict=True)
        return min(distance(shape, mesh, register(shape, mesh, pose, rounds=4)) for mesh, pose in pairs)

    draws = np.random.default_rng(0).standard_normal((samples, max(MODES)))
    return generalisation, [np.mean([to_nearest(space.shape(draw[:modes])) for draw in draws]) for modes in MODES]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--unseen", type=int, default=15)
    parser.add_argument("--samples", type=int, default=15)
    arguments = parser.parse_args()
    training, others, _ = hippocampi()
    organs = {
        "hippocampus": [[hippocampus_file("labels", case) for case in cases] for cases in (training, others)],
        "vertebra": [sorted((data_folder() / "vertebra" / kind).iterdir()) for kind in ("meshes", "labels")],
    }
    for organ, (training_files, unseen_files) in organs.items():
        cases = list(find_cases(training_files).cases)
        unseen = [crop_mask(case.mask, 8) for case in find_cases(unseen_files[: arguments.unseen]).cases]
        meshes = [Mesh.of(mask_to_surface(case.mask)) for case in cases]
        print(f"{organ}: {len(cases)} training and {len(unseen)} unseen shapes; mm with {MODES} modes")
        spaces = {
            "medial balls": Ours(shapeprior.train_balls(cases)),
            "level set": Ours(shapeprior.train_levelset(cases)),
            "plain PCA": PlainPca([case.mask for case in cases], meshes),
        }
        for name, space in spaces.items():
            curves = (" ".join(f"{mm:.2f}" for mm in row) for row in measure(space, meshes, unseen, arguments.samples))
            print("  {:14}generalisation {}   specificity {}".format(name, *curves), flush=True)


if __name__ == "__main__":
    main()
