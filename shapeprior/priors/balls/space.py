"""The shape space of balls in correspondence (Abhau et al., section 4)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import helmert

from shapeprior.geometry.affines import nearest_rotation

PROCRUSTES_STEPS = 20  # a step costs little, so a generous number replaces a test of convergence
NOISE_FLOOR = 1e-2  # of the total variance; a few similar shapes must not forbid every direction beyond their modes
SMALLEST_RADIUS = 0.1  # of the mean radius; far along a mode, radii would turn negative


def normalised(balls: np.ndarray) -> np.ndarray:
    """Centred, with centres of Frobenius norm 1."""
    centred = balls - np.append(balls[:, :3].mean(0), 0)
    return centred / np.linalg.norm(centred[:, :3])


def aligned_to(balls: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """The representative (15): normalised, and rotated onto the mean."""
    unit = normalised(balls)
    return np.column_stack([unit[:, :3] @ nearest_rotation(mean[:, :3].T @ unit[:, :3]).T, unit[:, 3]])


def procrustes_mean(shapes: list[np.ndarray]) -> np.ndarray:
    """Generalised Procrustes analysis (11), with the size fixed at 1, in about the first shape's orientation."""
    mean = normalised(shapes[0])
    for _ in range(PROCRUSTES_STEPS):
        mean = normalised(np.mean([aligned_to(shape, mean) for shape in shapes], axis=0))
    return mean


@dataclass(frozen=True)
class BallSpace:
    """Probabilistic PCA of tangent coordinates: principal modes, and one noise variance for all other directions."""

    mean: np.ndarray  # (k, 4), normalised
    modes: np.ndarray  # (m, 4k - 3), orthonormal
    variances: np.ndarray  # (m,)
    noise: float  # the variance along every other direction
    total_variance: float
    size: float  # the mean Frobenius norm of the training shapes' centres, in mm

    @classmethod
    def learn(cls, shapes: list[np.ndarray]) -> "BallSpace":
        mean = procrustes_mean(shapes)
        # In the average orientation of the training shapes, which is the one to expect in a new scan.
        upright = nearest_rotation(np.sum([normalised(shape)[:, :3].T @ mean[:, :3] for shape in shapes], axis=0))
        mean[:, :3] = mean[:, :3] @ upright.T
        mean[:, 3] = np.mean([normalised(shape)[:, 3] for shape in shapes], axis=0)
        size = float(np.mean([np.linalg.norm(shape[:, :3] - shape[:, :3].mean(0)) for shape in shapes]))
        mean_only = cls(mean, np.zeros((0, 0)), np.zeros(0), 0.0, 0.0, size)
        tangents = np.array([mean_only.tangent(shape) for shape in shapes])
        _, singular, modes = np.linalg.svd(tangents, full_matrices=False)
        variances = singular**2 / len(shapes)
        # What a shape holds beyond the span of the others is what a new shape will hold beyond the modes.
        unexplained = [
            np.sum((one - np.linalg.lstsq(others.T, one, rcond=1e-6)[0] @ others) ** 2)
            for one, others in ((tangents[n], np.delete(tangents, n, 0)[1:]) for n in range(len(shapes)))
        ]
        noise = float(max(np.mean(unexplained), NOISE_FLOOR * variances.sum(), 1e-6) / tangents.shape[1])
        kept = max(1, min(len(shapes) - 1, int(np.sum(variances > noise))))
        leading = np.maximum(variances[:kept], noise)
        return cls(mean, modes[:kept], leading, noise, float(max(variances.sum(), leading.sum())), size)

    @cached_property
    def _helmert(self) -> np.ndarray:
        return helmert(len(self.mean))

    @cached_property
    def _pole(self) -> np.ndarray:
        """vec(μ) of (18): the point of the pre-shape sphere at which the tangent space touches it."""
        return (self._helmert @ self.mean[:, :3]).ravel()

    def tangent(self, balls: np.ndarray) -> np.ndarray:
        """The tangent coordinates (18), less the mean radii, so that the mean is at zero."""
        unit = aligned_to(balls, self.mean)
        centres = (self._helmert @ unit[:, :3]).ravel()
        return np.concatenate([centres - (centres @ self._pole) * self._pole, unit[:, 3] - self.mean[:, 3]])

    def balls(self, tangent: np.ndarray) -> np.ndarray:
        """From tangent coordinates back to normalised balls (27)."""
        centres, radii = tangent[: len(self._pole)], tangent[len(self._pole) :]
        centres = centres + _height(centres) * self._pole
        radii = np.maximum(self.mean[:, 3] + radii, SMALLEST_RADIUS * self.mean[:, 3].mean())
        return np.column_stack([self._helmert.T @ centres.reshape(-1, 3), radii])

    def pull_back(self, tangent: np.ndarray, gradient: np.ndarray) -> np.ndarray:
        """A gradient with respect to `balls(tangent)`, as one with respect to `tangent`."""
        centres, by_centres = tangent[: len(self._pole)], (self._helmert @ gradient[:, :3]).ravel()
        by_centres = by_centres - (by_centres @ self._pole) * centres / _height(centres)
        return np.concatenate([by_centres, gradient[:, 3]])

    def coefficients(self, tangent: np.ndarray) -> np.ndarray:
        """Along each mode, in standard deviations."""
        return self.modes @ tangent / np.sqrt(self.variances)

    @cached_property
    def whitening(self) -> np.ndarray:
        """Rows: the modes, then the remainder's directions, each one standard deviation long.

        For `tangent = z @ whitening`, the squared Mahalanobis distance (21) is `z @ z`.
        """
        spanned = np.vstack([self.modes, np.append(self._pole, np.zeros(len(self.mean)))])
        remainder = np.linalg.svd(spanned)[2][len(spanned) :]
        return np.vstack([self.modes * np.sqrt(self.variances)[:, None], remainder * np.sqrt(self.noise)])


def _height(centres: np.ndarray) -> float:
    """The square root in (27), kept real and positive for coordinates that lie beyond the sphere."""
    return np.sqrt(max(1 - centres @ centres, 0.01))
