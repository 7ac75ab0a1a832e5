"""Corresponding points on many masks, and their alignment."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from shapeprior.imaging.masks import volume_ml
from shapeprior.imaging.surfaces import mask_to_surface
from shapeprior.study.measures import score
from shapeprior.study.meshes import Mesh

if TYPE_CHECKING:
    from shapeprior.imaging.cases import Case
    from shapeprior.models.model import Model

_ALIGNMENT_ROUNDS = 4
_MIRROR = (-1, 1, 1)


@dataclass(frozen=True)
class Shape:
    """One case, in the model's terms."""

    points: np.ndarray  # (n, 3) LPS, on the case's own surface
    coefficients: np.ndarray
    mirrored: bool
    volume_ml: float
    fit_dice: float


def describe(model: Model, case: Case) -> Shape:
    """The model says which point is which. The mask says where it lies, so detail beyond the modes is kept."""
    fit = model.fit(case.mask)
    points = Mesh.of(mask_to_surface(case.mask)).project(fit.points)
    return Shape(points, fit.coefficients, bool(fit.mirrored), volume_ml(case.mask), score(fit.mask, case.mask).dice)


def align(shapes: list[Shape], template: Mesh, keep_size: bool) -> tuple[np.ndarray, Mesh]:
    """The (cases, n, 3) points with their poses removed by generalised Procrustes analysis, and their mean.

    They are turned like the template, and mirrored to its side unless all show the other. Unless `keep_size`, every
    shape is scaled to the mean size.
    """
    weights = template.areas / template.areas.sum()
    points = np.array([shape.points * _MIRROR if shape.mirrored else shape.points for shape in shapes])
    points -= (weights @ points)[:, None]
    if not keep_size:
        sizes = np.sqrt(np.einsum("cpi,cpi,p->c", points, points, weights))
        points *= (sizes.mean() / sizes)[:, None, None]
    target = template.points
    for _ in range(_ALIGNMENT_ROUNDS):
        left, _, right = np.linalg.svd(points.transpose(0, 2, 1) @ (weights[:, None] * target))
        left[:, :, 2] *= np.linalg.det(left @ right)[:, None]
        points = points @ (left @ right)
        target = points.mean(axis=0)
    if all(shape.mirrored for shape in shapes):
        return points * _MIRROR, Mesh(target * _MIRROR, template.triangles[:, ::-1])
    return points, Mesh(target, template.triangles)
