"""Surfaces from masks and fields, and masks from surfaces. All positions are LPS millimetres."""

import numpy as np
import scipy
import SimpleITK as sitk
from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
from vtkmodules.vtkCommonCore import vtkPoints
from vtkmodules.vtkCommonDataModel import vtkCellArray, vtkImageData, vtkPolyData
from vtkmodules.vtkFiltersCore import vtkFlyingEdges3D, vtkTriangleFilter, vtkWindowedSincPolyDataFilter

from shapeprior.errors import InputError
from shapeprior.geometry.affines import transform_points
from shapeprior.geometry.grids import index_to_lps, indices_of
from shapeprior.geometry.masks import crop_mask, mask_from_array

VOXELS_FOR_A_SURFACE = 2e6  # in its box, where no grid is given
LARGEST_GAPS = 0.15  # of a surface's area; a wider opening leaves its inside to guesswork
_FARTHEST_SMOOTHING = 0.45  # voxels, so that thin parts and single voxels survive


def points_of(surface: vtkPolyData) -> np.ndarray:
    """A copy of the vertices, (n, 3)."""
    if not surface.GetNumberOfPoints():
        return np.empty((0, 3))
    return vtk_to_numpy(surface.GetPoints().GetData()).astype(float)


def triangles_of(surface: vtkPolyData) -> np.ndarray:
    """A copy of the triangles' vertex numbers, (m, 3)."""
    if surface.GetNumberOfStrips() or surface.GetPolys().GetMaxCellSize() > 3:
        surface = vtkTriangleFilter()(surface)
    return vtk_to_numpy(surface.GetPolys().GetConnectivityArray()).astype(np.int64).reshape(-1, 3)


def make_surface(points: np.ndarray, faces: np.ndarray) -> vtkPolyData:
    """A surface from (n, 3) points and (m, k) vertex numbers: triangles, or other faces of one size."""
    vertices = vtkPoints(data=numpy_to_vtk(np.asarray(points, dtype=float).reshape(-1, 3), deep=True))
    cells = vtkCellArray()
    cells.SetData(faces.shape[1], numpy_to_vtk(faces.astype(np.int64).ravel(), deep=True))
    return vtkPolyData(points=vertices, polys=cells)


def contour(values: np.ndarray, index_to_lps: np.ndarray) -> vtkPolyData:
    """The closed surface around the positive voxels of an array indexed [z, y, x], wound outwards."""
    surface = _contour_in_indices(values.astype(np.float32))
    return transformed_surface(index_to_lps, points_of(surface), triangles_of(surface))


def mask_to_surface(mask: sitk.Image) -> vtkPolyData:
    """The mask's closed surface, with the voxels' steps smoothed away and their volume kept."""
    mask = crop_mask(mask)
    inside = sitk.GetArrayViewFromImage(mask)
    stepped = _contour_in_indices(inside - np.float32(0.5))
    points, triangles = points_of(stepped), triangles_of(stepped)
    if len(points):
        # The pass band is low enough to remove the steps between thick slices.
        smoother = vtkWindowedSincPolyDataFilter(number_of_iterations=20, pass_band=0.05, normalize_coordinates=True)
        moves = points_of(smoother(stepped)) - points
        lengths = np.linalg.norm(moves, axis=1, keepdims=True)
        points += moves * (_FARTHEST_SMOOTHING / np.maximum(lengths, _FARTHEST_SMOOTHING))
        points = _inflated(points, triangles, float(np.count_nonzero(inside)))
    return transformed_surface(index_to_lps(mask), points, triangles)


def surface_to_mask(
    surface: vtkPolyData, reference: sitk.Image | None = None, *, name: str = "The surface"
) -> sitk.Image:
    """The voxels inside the surface, on the reference's grid or else on one fine enough for the surface.

    The winding is ignored and small gaps are closed. Pieces that overlap are joined; one within another is a cavity.
    """
    points, triangles = points_of(surface), triangles_of(surface)
    if reference is None:
        reference = _grid_around(points, name)
    inside = np.zeros(reference.GetSize()[::-1], dtype=bool)
    if len(triangles):
        points, triangles = _closed(points, triangles, name)
        indices = indices_of(points, reference)
        piece_of = _connected(triangles[:, :2], triangles[:, 1:], count=len(points))[triangles[:, 0]]
        order = np.argsort(piece_of, kind="stable")
        pieces = np.split(triangles[order], np.flatnonzero(np.diff(piece_of[order])) + 1)
        for piece in sorted(pieces, key=lambda piece: -np.ptp(indices[piece], axis=(0, 1)).sum()):
            _paint(inside, indices, piece)
    return mask_from_array(inside, reference)


def _contour_in_indices(values: np.ndarray) -> vtkPolyData:
    # An exact zero would put several vertices on one spot.
    values = np.where(values == 0, -1e-6 * max(np.abs(values).max(), 1e-20), values)
    # A border that mirrors the values closes the surface at the outer faces of the edge voxels.
    padded = -np.abs(np.pad(values, 1, mode="edge"))
    padded[1:-1, 1:-1, 1:-1] = values
    volume = vtkImageData(dimensions=padded.shape[::-1], origin=(-1, -1, -1))
    volume.GetPointData().SetScalars(numpy_to_vtk(padded.ravel()))
    extractor = vtkFlyingEdges3D(compute_normals=False, compute_scalars=False)
    extractor.SetValue(0, 0.0)
    return extractor(volume)


def transformed_surface(matrix: np.ndarray, points: np.ndarray, triangles: np.ndarray) -> vtkPolyData:
    """A surface moved by a 4 x 4 matrix. It stays wound outwards, also where the matrix reflects."""
    return make_surface(
        transform_points(matrix, points), triangles[:, ::-1] if np.linalg.det(matrix) < 0 else triangles
    )


def area_vectors(points: np.ndarray, triangles: np.ndarray) -> np.ndarray:
    """Each triangle's normal, as long as its area."""
    a, b, c = points[triangles.T]
    return np.cross(b - a, c - a) / 2


def share_among_vertices(per_triangle: np.ndarray, triangles: np.ndarray, vertices: int) -> np.ndarray:
    """Give each vertex a third of the (m, k) values of each of its triangles."""
    sums = [np.bincount(triangles.ravel(), np.repeat(column, 3), vertices) for column in per_triangle.T]
    return np.column_stack(sums) / 3


def _inflated(points: np.ndarray, triangles: np.ndarray, volume: float) -> np.ndarray:
    """The points, moved equally along their normals until they enclose the volume."""
    for _ in range(2):
        areas = area_vectors(points, triangles)
        gradient = share_among_vertices(areas, triangles, len(points))
        lengths = np.maximum(np.linalg.norm(gradient, axis=1, keepdims=True), 1e-12)
        step = (volume - (areas * points[triangles[:, 0]]).sum() / 3) / lengths.sum()
        points = points + np.clip(step, -_FARTHEST_SMOOTHING, _FARTHEST_SMOOTHING) * gradient / lengths
    return points


def _grid_around(points: np.ndarray, name: str) -> sitk.Image:
    extent = np.ptp(points, axis=0) if len(points) else np.zeros(3)
    if extent.min() <= 1e-4 * extent.max():
        raise InputError(f"{name} is flat or empty, and a closed surface is needed.")
    spacing = float(np.cbrt(extent.prod() / VOXELS_FOR_A_SURFACE))
    size = np.ceil(extent / spacing).astype(int) + 4
    grid = sitk.Image(size.tolist(), sitk.sitkUInt8)
    grid.SetSpacing([spacing] * 3)
    grid.SetOrigin((points.min(axis=0) + (extent - (size - 1) * spacing) / 2).tolist())
    return grid


def _connected(*edges: np.ndarray, count: int) -> np.ndarray:
    """For each of `count` points, the number of the part that the (n, 2) edges join it to."""
    ends = np.concatenate(edges).T
    graph = scipy.sparse.coo_matrix((np.ones(ends.shape[1]), ends), (count, count))
    return scipy.sparse.csgraph.connected_components(graph, directed=False)[1]


def _closed(points: np.ndarray, triangles: np.ndarray, name: str) -> tuple[np.ndarray, np.ndarray]:
    """Fill each gap with a fan of triangles around its centre."""
    edges = np.sort(triangles[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2), axis=1)
    codes, uses = np.unique(edges[:, 0] * len(points) + edges[:, 1], return_counts=True)
    rim = np.column_stack(np.divmod(codes[uses % 2 == 1], len(points)))
    if not len(rim):
        return points, triangles
    _, gap = np.unique(_connected(rim, count=len(points))[rim[:, 0]], return_inverse=True)
    centres = (
        np.column_stack([np.bincount(gap, part) for part in points[rim].mean(axis=1).T]) / np.bincount(gap)[:, None]
    )
    fans = np.column_stack([rim, len(points) + gap])
    points = np.vstack([points, centres])
    open_area, area = (np.linalg.norm(area_vectors(points, part), axis=1).sum() for part in (fans, triangles))
    if open_area > LARGEST_GAPS * area:
        raise InputError(
            f"{name} is open: its gaps are {open_area / area:.0%} of its area. Close it, or use a label map."
        )
    return points, np.vstack([triangles, fans])


def _paint(inside: np.ndarray, indices: np.ndarray, triangles: np.ndarray) -> None:
    """Add one closed piece to the voxels, or take it away if it lies within what is there."""
    from vtkmodules.vtkImagingStencil import vtkImageStencilToImage, vtkPolyDataToImageStencil

    used, renumbered = np.unique(triangles, return_inverse=True)
    indices = indices[used]
    start = np.maximum(np.ceil(indices.min(axis=0)), 0).astype(int)
    stop = np.minimum(np.floor(indices.max(axis=0)) + 1, inside.shape[::-1]).astype(int)
    if (stop <= start).any():
        return
    stencil = vtkPolyDataToImageStencil(output_whole_extent=np.column_stack([start, stop - 1]).ravel().tolist())
    painted = vtkImageStencilToImage()(stencil(make_surface(indices, renumbered.reshape(-1, 3))))
    box = inside[tuple(map(slice, start[::-1], stop[::-1]))]
    piece = vtk_to_numpy(painted.GetPointData().GetScalars()).reshape(box.shape) > 0
    box[piece] = not box[piece].all()
