"""The shape space of labelled balls (Abhau et al., section 4)."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import helmert

from shapeprior.geometry.affines import nearest_rotation

SMALLEST_RADIUS = 0.1  # of the mean radius


def normalised(balls: np.ndarray) -> np.ndarray:
    """Centred, with centres of Frobenius norm 1."""
    centred = balls - np.append(balls[:, :3].mean(0), 0)
    return centred / np.linalg.norm(centred[:, :3])


def representative(balls: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """(15): normalised, and rotated onto the mean."""
    unit = normalised(balls)
    return np.column_stack([unit[:, :3] @ nearest_rotation(mean[:, :3].T @ unit[:, :3]).T, unit[:, 3]])


def procrustes_mean(shapes: list[np.ndarray]) -> np.ndarray:
    """(11), with the size fixed at 1, in about the first shape's orientation."""
    mean = normalised(shapes[0])
    for _ in range(20):
        mean = normalised(np.mean([representative(shape, mean) for shape in shapes], axis=0))
    return mean


@dataclass(frozen=True)
class BallSpace:
    """A Gaussian over tangent coordinates: principal modes, and one noise variance for all other directions."""

    mean: np.ndarray  # (k, 4), normalised
    modes: np.ndarray  # (m, 4k - 3), orthonormal
    variances: np.ndarray
    noise: float
    total_variance: float
    size: float  # the training shapes' mean norm in millimetres

    @classmethod
    def learn(cls, shapes: list[np.ndarray]) -> BallSpace:
        mean = procrustes_mean(shapes)
        # In the average orientation of the training shapes, which is the one to expect in a new scan.
        upright = nearest_rotation(np.sum([normalised(shape)[:, :3].T @ mean[:, :3] for shape in shapes], axis=0))
        mean[:, :3] = mean[:, :3] @ upright.T
        mean[:, 3] = np.mean([normalised(shape)[:, 3] for shape in shapes], axis=0)
        size = float(np.mean([np.linalg.norm(shape[:, :3] - shape[:, :3].mean(0)) for shape in shapes]))
        flat = cls(mean, np.zeros((0, 0)), np.zeros(0), 0.0, 0.0, size)
        tangents = np.array([flat.tangent(shape) for shape in shapes])
        _, singular, modes = np.linalg.svd(tangents, full_matrices=False)
        variances = singular**2 / len(shapes)
        # What a shape holds beyond the span of the others is what a new shape will hold beyond the modes.
        unexplained = [
            np.sum((one - np.linalg.lstsq(others.T, one, rcond=1e-6)[0] @ others) ** 2)
            for one, others in ((tangents[n], np.delete(tangents, n, 0)[1:]) for n in range(len(shapes)))
        ]
        floor = max(1e-2 * variances.sum(), 1e-6)
        noise = float(max(np.mean(unexplained), floor) / tangents.shape[1])
        kept = max(1, min(len(shapes) - 1, int(np.sum(variances > noise))))
        leading = np.maximum(variances[:kept], noise)
        return cls(mean, modes[:kept], leading, noise, float(max(variances.sum(), leading.sum())), size)

    @cached_property
    def _helmert(self) -> np.ndarray:
        return helmert(len(self.mean))

    @cached_property
    def _pole(self) -> np.ndarray:
        return (self._helmert @ self.mean[:, :3]).ravel()

    def tangent(self, balls: np.ndarray) -> np.ndarray:
        """(18), less the mean radii, so that the mean is at zero."""
        unit = representative(balls, self.mean)
        centres = (self._helmert @ unit[:, :3]).ravel()
        return np.concatenate([centres - (centres @ self._pole) * self._pole, unit[:, 3] - self.mean[:, 3]])

    def balls(self, tangent: np.ndarray) -> np.ndarray:
        """(27): back to normalised balls."""
        centres, radii = tangent[: len(self._pole)], tangent[len(self._pole) :]
        centres = centres + np.sqrt(max(1 - centres @ centres, 0.01)) * self._pole
        radii = np.maximum(self.mean[:, 3] + radii, SMALLEST_RADIUS * self.mean[:, 3].mean())
        return np.column_stack([self._helmert.T @ centres.reshape(-1, 3), radii])

    def pull_back(self, tangent: np.ndarray, gradient: np.ndarray) -> np.ndarray:
        """A gradient with respect to `balls(tangent)`, as one with respect to `tangent`."""
        centres, by_centres = tangent[: len(self._pole)], (self._helmert @ gradient[:, :3]).ravel()
        by_centres = by_centres - (by_centres @ self._pole) * centres / np.sqrt(max(1 - centres @ centres, 0.01))
        return np.concatenate([by_centres, gradient[:, 3]])

    def coefficients(self, tangent: np.ndarray) -> np.ndarray:
        """In standard deviations."""
        return self.modes @ tangent / np.sqrt(self.variances)

    @cached_property
    def whitening(self) -> np.ndarray:
        """Rows: the modes, then the remainder's directions, each one standard deviation long.

        For `tangent = z @ whitening`, the squared Mahalanobis distance (21) is `z @ z`.
        """
        taken = np.vstack([self.modes, np.append(self._pole, np.zeros(len(self.mean)))])
        remainder = np.linalg.svd(taken)[2][len(taken) :]
        return np.vstack([self.modes * np.sqrt(self.variances)[:, None], remainder * np.sqrt(self.noise)])
