"""From masks to numbers that can be compared: corresponding points, aligned, as heights above their mean."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import orth

from shapeprior.analysis.metrics import score
from shapeprior.datasets.cases import Case
from shapeprior.geometry.affines import MIRROR, mirror_if, nearest_rotation
from shapeprior.geometry.masks import volume_ml
from shapeprior.geometry.mesh import Mesh
from shapeprior.geometry.surfaces import mask_to_surface
from shapeprior.inference.mask_fit import fit_mask
from shapeprior.model.trained import TrainedModel

# Both iterations start near their answers, and a fixed count treats every permutation alike.
_PROCRUSTES_ROUNDS = 4
_REWEIGHTING_ROUNDS = 8
_SMOOTHING = 0.5  # of the mean absolute residual; below it a residual counts by its square


@dataclass(frozen=True)
class FittedCase:
    points: np.ndarray  # (n, 3) LPS mm, on the mask's own surface
    coefficients: np.ndarray  # in standard deviations
    mirrored: bool
    volume_ml: float
    fit_dice: float


def fit_case(model: TrainedModel, case: Case) -> FittedCase:
    """Fit the model, and project its points onto the mask's surface, so that detail beyond the modes is kept."""
    fit = fit_mask(model, case.mask)
    points = Mesh.of(mask_to_surface(case.mask)).project(fit.points)
    return FittedCase(
        points, fit.coefficients, bool(fit.mirrored), volume_ml(case.mask), score(fit.mask, case.mask).dice
    )


def align(shapes: list[FittedCase], template: Mesh, keep_size: bool) -> tuple[np.ndarray, Mesh]:
    """The (cases, n, 3) points with their poses removed by generalised Procrustes analysis, and their mean.

    They are rotated like the template, and mirrored to its side unless all show the other. Unless `keep_size`, every
    shape is scaled to the mean size.
    """
    weights = template.areas / template.areas.sum()
    points = np.array([mirror_if(shape.mirrored, shape.points) for shape in shapes])
    points -= (weights @ points)[:, None]
    if not keep_size:
        sizes = np.sqrt(np.einsum("cpi,cpi,p->c", points, points, weights))
        points *= (sizes.mean() / sizes)[:, None, None]
    target = template.points
    for _ in range(_PROCRUSTES_ROUNDS):
        points = np.array([shape @ nearest_rotation(shape.T @ (weights[:, None] * target)) for shape in points])
        target = points.mean(axis=0)
    if all(shape.mirrored for shape in shapes):
        return points * MIRROR, Mesh(target * MIRROR, template.triangles[:, ::-1])
    return points, Mesh(target, template.triangles)


@dataclass(frozen=True)
class Heights:
    """Aligned shapes as displacements along their mean's normals. Sliding along the surface changes no shape."""

    values: np.ndarray  # (cases, n) mm
    pose_basis: np.ndarray  # (n, m): spans the heights that a small change of pose makes
    mean: Mesh

    @classmethod
    def of(cls, aligned: np.ndarray, mean: Mesh, keep_size: bool) -> "Heights":
        motions = [mean.normals, np.cross(mean.points, mean.normals)]  # translations and rotations
        if not keep_size:
            motions.append(np.einsum("pi,pi->p", mean.points, mean.normals))
        basis = orth(np.column_stack(motions))
        heights = np.einsum("cpi,pi->cp", aligned - mean.points, mean.normals)
        weighted = mean.areas[:, None] * basis
        return cls(heights - heights @ weighted @ np.linalg.solve(basis.T @ weighted, basis.T), basis, mean)

    def robustly_aligned(self, differences: np.ndarray) -> np.ndarray:
        """Maps (b, n) of one group minus another, once the groups' means are aligned by least absolute distance.

        Least squares would flatten a bump and push the rest of the surface in, where that can pass for a finding.
        """
        sampled, basis = differences[:, self.mean.sample_numbers], self.pose_basis[self.mean.sample_numbers]
        # A sample that leans to one side would take uniform shrinkage for a shift.
        basis = basis - basis.mean(axis=0) + np.average(self.pose_basis, axis=0, weights=self.mean.areas)
        products = np.einsum("pi,pj->pij", basis, basis)
        pose = np.zeros((len(sampled), basis.shape[1]))
        for _ in range(_REWEIGHTING_ROUNDS):
            residuals = np.abs(sampled - pose @ basis.T)
            scale = _SMOOTHING * residuals.mean(axis=1, keepdims=True) + np.finfo(float).tiny
            weights = 1 / np.sqrt(1 + (residuals / scale) ** 2)
            pose = np.linalg.solve(np.tensordot(weights, products, 1), ((weights * sampled) @ basis)[..., None])[..., 0]
        return differences - pose @ self.pose_basis.T
