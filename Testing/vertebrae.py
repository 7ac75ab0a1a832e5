"""What a medial-ball model of the ten vertebra meshes must keep."""

import json

import numpy as np
from scipy.spatial.distance import cdist

from shapeprior.geometry.masks import clean_mask
from shapeprior.io.labels import read_mask
from shapeprior.priors.balls.learning import correspond
from shapeprior.priors.balls.medial import medial_balls
from shapeprior.priors.balls.target import Target
from shapeprior.priors.shapes import genus_of
from shapeprior.progress import SILENT

NEIGHBOURS = 6


def canals_kept(model):
    """For the mean, and for ±2 SD of the first three modes."""
    poses = [[]] + [[0] * mode + [steps] for mode in range(3) for steps in (-2, 2)]
    return [genus_of(model.trained.prior.shape(np.array(pose, float)).array > 0) >= 1 for pose in poses]


def landmark_balls(folder, count):
    """Two (cases, landmarks) arrays about the ball nearest each landmark and the one that usually is.

    The first is n where it is the usual one's nth neighbour, and the second whether the two overlap.
    """
    meshes = sorted((folder / "meshes").glob("*.ply"))
    targets = [Target.of(clean_mask(read_mask(mesh))) for mesh in meshes]
    shapes = correspond(targets, [medial_balls(target, count) for target in targets], SILENT)
    nearest = []
    for mesh, balls in zip(meshes, shapes, strict=True):
        marks = sorted(json.loads((folder / "landmarks" / f"{mesh.stem}.json").read_text()), key=lambda m: m["id"])
        nearest.append((cdist([mark["coordinates"] for mark in marks], balls[:, :3]) - balls[:, 3]).argmin(1))
    apart = np.mean([cdist(balls[:, :3], balls[:, :3]) for balls in shapes], axis=0)
    ranks = apart.argsort(1).argsort(1)
    usual = [min(column, key=lambda ball: ranks[ball, column].max()) for column in np.transpose(nearest)]
    overlap = [
        np.linalg.norm(balls[usual, :3] - balls[own, :3], axis=1) < balls[usual, 3] + balls[own, 3]
        for balls, own in zip(shapes, nearest, strict=True)
    ]
    return ranks[usual, np.array(nearest)], np.array(overlap)
