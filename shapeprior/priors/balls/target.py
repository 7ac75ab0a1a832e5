"""A known shape, prepared for fitting balls to it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import SimpleITK as sitk
from scipy import ndimage
from scipy.spatial.distance import cdist

from shapeprior.geometry.components import fill_cavities, largest_component
from shapeprior.geometry.conversion import occupancy
from shapeprior.geometry.distances import signed_distance
from shapeprior.geometry.masks import volume_ml
from shapeprior.geometry.volume import Volume
from shapeprior.geometry.voxels import dice, equivalent_radius
from shapeprior.priors.balls import skin
from shapeprior.priors.balls.descent import descend

SHRINK = 0.5
POROUS = 8  # more holes than an organ has


@dataclass(frozen=True)
class Target:
    distance: Volume
    misfit: skin.Integrands  # its body integral is least for the shape itself
    holes: int
    porous: bool

    @classmethod
    def of(cls, mask: sitk.Image) -> Target:
        radius = equivalent_radius(1000 * volume_ml(mask))
        shares = occupancy(mask, max(radius / 40, min(mask.GetSpacing())), 0.3 * radius)
        envelope = _envelope(shares, radius) if count_holes(shares.array > 0.5) > POROUS else None
        if envelope is not None:
            shares, radius = envelope, equivalent_radius(envelope.array.sum() * envelope.spacing**3)
        area = np.linalg.norm(np.gradient(shares.array), axis=0).sum()
        thickness = shares.array.sum() / area * shares.spacing
        # Thin parts must span a few voxels; beyond that, finer only costs time.
        spacing = float(np.clip(thickness / 2, radius / 16, radius / 9))
        shares = shares.resample(spacing)
        distance = signed_distance(shares)
        misfit = skin.Integrands.of(distance.with_array(np.clip(-distance.array / spacing, -1.5, 1.5)))
        # Holes narrower than a voxel or two are noise in the outline.
        holes = min(count_holes(distance.array > level * spacing) for level in (0, -0.7))
        return cls(distance, misfit, holes, envelope is not None)

    @property
    def spacing(self) -> float:
        return self.distance.spacing

    @property
    def interior(self) -> np.ndarray:
        return self.distance.positions(self.distance.array > 0)

    @cached_property
    def sketch(self) -> np.ndarray:
        return sketch(self.distance)

    def dice(self, balls: np.ndarray, shrink: float = SHRINK) -> float:
        return dice(skin.depth(balls, shrink, self.distance, self.spacing).array > 0, self.distance.array > 0)

    def holes_lost(self, balls: np.ndarray) -> int:
        return max(0, self.holes - count_holes(skin.depth(balls, SHRINK, self.distance, self.spacing).array > 0))

    def refit(self, balls: np.ndarray, stiffness: float = 0.0, steps: int = 60) -> np.ndarray:
        """Move balls until their skin matches. With `stiffness`, neighbours move together and keep their places."""
        together = np.eye(len(balls))
        if stiffness:
            apart = np.linalg.norm(balls[:, None, :3] - balls[:, :3], axis=2)
            together = np.exp(-0.5 * (apart / (0.35 * apart.mean())) ** 2) + 0.15 * together
            together /= np.linalg.norm(together, axis=1, keepdims=True)

        def moved(moves: np.ndarray) -> np.ndarray:
            placed = balls + together @ moves
            placed[:, 3] = np.maximum(placed[:, 3], 0.4 * self.spacing)
            return placed

        def gradient(moves: np.ndarray) -> np.ndarray:
            slope = self.misfit.integrate(moved(moves), SHRINK, gradient=True)[1][1, :-1].reshape(-1, 4)
            return together.T @ slope + stiffness * moves / self.spacing**2

        pace = np.full(balls.shape, self.spacing * (0.08 if stiffness else 0.2))
        return moved(descend(gradient, np.zeros(balls.shape), pace, steps))


def spread_out(points: np.ndarray, count: int) -> np.ndarray:
    """An even subset, by taking the farthest point each time."""
    chosen, gaps = [0], np.full(len(points), np.inf)
    for _ in range(min(count, len(points)) - 1):
        np.minimum(gaps, cdist(points[chosen[-1:]], points, "sqeuclidean")[0], out=gaps)
        chosen.append(int(gaps.argmax()))
    return points[chosen]


def sketch(distance: Volume) -> np.ndarray:
    """Balls that fill a shape evenly, each as large as it is deep: steadier to register than medial ones."""
    interior = distance.positions(distance.array > 0)
    points = spread_out(interior, 130)
    for _ in range(4):  # Lloyd's steps move them off the surface
        owner = cdist(interior, points, "sqeuclidean").argmin(1)
        points = np.array([interior[owner == n].mean(0) for n in np.unique(owner)])
    return np.column_stack([points, np.maximum(distance.interpolate(points), 0)])


def count_holes(inside: np.ndarray) -> int:
    """The genus of the largest piece, from its Euler number as a 6-connected cubical complex."""
    cells, signs = [fill_cavities(largest_component(inside))], [1]
    for axis in range(3):
        ahead, behind = (slice(None),) * axis + (slice(1, None),), (slice(None),) * axis + (slice(-1),)
        cells += [cell[ahead] & cell[behind] for cell in cells]
        signs += [-sign for sign in signs]
    return max(0, 1 - sum(sign * int(cell.sum()) for sign, cell in zip(signs, cells, strict=True)))


def _envelope(shares: Volume, radius: float) -> Volume:
    """Closed with the smallest ball that leaves no more than a few holes."""
    outside = ndimage.distance_transform_edt(shares.array <= 0.5)
    for reach in np.geomspace(1, max(1.5, 0.3 * radius / shares.spacing), 6):
        closed = fill_cavities(ndimage.distance_transform_edt(outside <= reach) > reach)
        if count_holes(closed) <= 2:
            break
    return shares.with_array(closed.astype(np.float32))
