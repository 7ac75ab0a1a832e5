"""Surfaces as arrays, for measuring between shapes and moving points onto them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree
from vtkmodules.vtkCommonDataModel import vtkPolyData

from shapeprior.geometry.surfaces import area_vectors, points_of, share_among_vertices, triangles_of

_SAMPLE_SIZE = 500  # vertices that stand for the whole surface in a mean distance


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
        summed = share_among_vertices(area_vectors(self.points, self.triangles), self.triangles, len(self.points))
        return summed / np.maximum(np.linalg.norm(summed, axis=1, keepdims=True), np.finfo(float).tiny)

    @cached_property
    def areas(self) -> np.ndarray:
        """Each vertex's share of the area."""
        areas = np.linalg.norm(area_vectors(self.points, self.triangles), axis=1, keepdims=True)
        return share_among_vertices(areas, self.triangles, len(self.points))[:, 0]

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
