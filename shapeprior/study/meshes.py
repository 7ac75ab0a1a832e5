"""Surfaces as arrays, for measuring between shapes and moving points onto them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from scipy.spatial import KDTree

from shapeprior.imaging.surfaces import points_of, triangles_of

if TYPE_CHECKING:
    from vtkmodules.vtkCommonDataModel import vtkPolyData

_SAMPLE_SIZE = 500


@dataclass(frozen=True, eq=False)
class Mesh:
    """A closed, finely meshed surface whose triangles are wound outwards."""

    points: np.ndarray  # (n, 3)
    triangles: np.ndarray  # (m, 3)

    @classmethod
    def of(cls, surface: vtkPolyData) -> Mesh:
        return cls(points_of(surface), triangles_of(surface))

    @cached_property
    def normals(self) -> np.ndarray:
        """Outward unit normals at the vertices."""
        summed = self._sum_at_vertices(self._area_vectors)
        return summed / np.maximum(np.linalg.norm(summed, axis=1, keepdims=True), np.finfo(float).tiny)

    @cached_property
    def areas(self) -> np.ndarray:
        """Each vertex's share of the area."""
        return self._sum_at_vertices(np.linalg.norm(self._area_vectors, axis=1)) / 3

    def heights(self, points: np.ndarray) -> np.ndarray:
        """Signed distances from the surface, positive outside."""
        return self._above(points)[0]

    def project(self, points: np.ndarray) -> np.ndarray:
        """The nearest places on the surface."""
        heights, normals = self._above(points)
        return points - heights[:, None] * normals

    def distance_to(self, other: Mesh) -> float:
        """The mean surface distance, taken both ways."""
        return float(np.abs(other.heights(self.sample)).mean() + np.abs(self.heights(other.sample)).mean()) / 2

    def _above(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        # Measuring from the nearest vertex's tangent plane removes the error of the vertices' spacing.
        nearest = self._tree.query(points)[1]
        normals = self.normals[nearest]
        return np.einsum("ij,ij->i", points - self.points[nearest], normals), normals

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(self.points)

    def spread(self, count: int) -> np.ndarray:
        """The numbers of vertices spread evenly by area, and over the directions that the surface faces."""
        order = np.lexsort(np.round(2 * self.normals).T)
        shares = (np.arange(count) + 0.5) / count
        return order[np.searchsorted(np.cumsum(self.areas[order]), shares * self.areas.sum())]

    @cached_property
    def sample_numbers(self) -> np.ndarray:
        return self.spread(_SAMPLE_SIZE)

    @property
    def sample(self) -> np.ndarray:
        return self.points[self.sample_numbers]

    @property
    def _area_vectors(self) -> np.ndarray:
        first, second, third = self.points[self.triangles.T]
        return np.cross(second - first, third - first) / 2

    def _sum_at_vertices(self, per_triangle: np.ndarray) -> np.ndarray:
        summed = np.zeros((len(self.points), *per_triangle.shape[1:]))
        np.add.at(summed, self.triangles, per_triangle[:, None])
        return summed
