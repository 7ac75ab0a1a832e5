"""Corresponding points on many masks, and their alignment."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from shapeprior.analysis.metrics import score
from shapeprior.geometry.masks import volume_ml
from shapeprior.geometry.mesh import Mesh
from shapeprior.geometry.surfaces import mask_to_surface

if TYPE_CHECKING:
    from shapeprior.api.model import Model
    from shapeprior.datasets.cases import Case

_ALIGNMENT_ROUNDS = 4
_MIRROR = (-1, 1, 1)


@dataclass(frozen=True)
class FittedCase:
    """One case, in the model's terms."""

    points: np.ndarray  # (n, 3) LPS, on the case's own surface
    coefficients: np.ndarray
    mirrored: bool
    volume_ml: float
    fit_dice: float


def describe(model: Model, case: Case) -> FittedCase:
    """The model says which point is which. The mask says where it lies, so detail beyond the modes is kept."""
    fit = model.fit(case.mask)
    points = Mesh.of(mask_to_surface(case.mask)).project(fit.points)
    return FittedCase(
        points, fit.coefficients, bool(fit.mirrored), volume_ml(case.mask), score(fit.mask, case.mask).dice
    )


def align(shapes: list[FittedCase], template: Mesh, keep_size: bool) -> tuple[np.ndarray, Mesh]:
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
