"""Aligned shapes as heights above their mean: the outcomes of the test for shape."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.linalg import orth

from shapeprior.geometry.mesh import Mesh

_ROUNDS = 8
_SMOOTHING = 0.5  # of the mean absolute residual; below it a residual counts by its square


@dataclass(frozen=True)
class Heights:
    values: np.ndarray  # (cases, n) mm along the mean's normals. Sliding along the surface changes no shape.
    motions: np.ndarray  # (n, m): the heights that a small change of pose makes
    mean: Mesh

    @classmethod
    def of(cls, aligned: np.ndarray, mean: Mesh, keep_size: bool) -> Heights:
        motions = [mean.normals, np.cross(mean.points, mean.normals)]
        if not keep_size:
            motions.append(np.einsum("pi,pi->p", mean.points, mean.normals))
        basis = orth(np.column_stack(motions))
        heights = np.einsum("cpi,pi->cp", aligned - mean.points, mean.normals)
        weighted = mean.areas[:, None] * basis
        return cls(heights - heights @ weighted @ np.linalg.solve(basis.T @ weighted, basis.T), basis, mean)

    def localised(self, differences: np.ndarray) -> np.ndarray:
        """Maps (b, n) of one group minus another, once the groups' means are aligned by least absolute distance.

        Least squares would flatten a bump and push the rest of the surface in, where that can pass for a finding.
        """
        seen, motions = differences[:, self.mean.sample_numbers], self.motions[self.mean.sample_numbers]
        # A sample that leans to one side would take uniform shrinkage for a shift.
        motions = motions - motions.mean(axis=0) + np.average(self.motions, axis=0, weights=self.mean.areas)
        products = np.einsum("pi,pj->pij", motions, motions)
        pose = np.zeros((len(seen), motions.shape[1]))
        for _ in range(_ROUNDS):
            residuals = np.abs(seen - pose @ motions.T)
            scale = _SMOOTHING * residuals.mean(axis=1, keepdims=True) + np.finfo(float).tiny
            weights = 1 / np.sqrt(1 + (residuals / scale) ** 2)
            pose = np.linalg.solve(np.tensordot(weights, products, 1), ((weights * seen) @ motions)[..., None])[..., 0]
        return differences - pose @ self.motions.T
