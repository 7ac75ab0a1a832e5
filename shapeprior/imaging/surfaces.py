"""Surfaces from masks and fields, and masks from surfaces. All positions are LPS millimetres."""

import numpy as np
import SimpleITK as sitk
from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
from vtkmodules.vtkCommonCore import vtkPoints
from vtkmodules.vtkCommonDataModel import vtkCellArray, vtkImageData, vtkPolyData
from vtkmodules.vtkFiltersCore import vtkFlyingEdges3D, vtkWindowedSincPolyDataFilter

from shapeprior.imaging.geometry import index_to_lps
from shapeprior.imaging.masks import crop_mask, mask_from_array

VOXELS_ACROSS = 128  # of a surface voxelised with no reference


def points_of(surface: vtkPolyData) -> np.ndarray:
    """A copy of the vertices, (n, 3)."""
    if not surface.GetNumberOfPoints():
        return np.empty((0, 3))
    return vtk_to_numpy(surface.GetPoints().GetData()).astype(float)


def triangles_of(surface: vtkPolyData) -> np.ndarray:
    """A copy of a triangle mesh's vertex numbers, (m, 3)."""
    return vtk_to_numpy(surface.GetPolys().GetConnectivityArray()).astype(np.int64).reshape(-1, 3)


def make_surface(points: np.ndarray, triangles: np.ndarray) -> vtkPolyData:
    vertices = vtkPoints()
    vertices.SetData(numpy_to_vtk(np.asarray(points, dtype=float), deep=True))
    cells = vtkCellArray()
    cells.SetData(
        numpy_to_vtk(np.arange(0, triangles.size + 1, 3, dtype=np.int64), deep=True),
        numpy_to_vtk(triangles.astype(np.int64).ravel(), deep=True),
    )
    surface = vtkPolyData()
    surface.SetPoints(vertices)
    surface.SetPolys(cells)
    return surface


def contour(field: sitk.Image, level: float = 0.0) -> vtkPolyData:
    """The closed surface around the voxels where the field exceeds `level`, wound outwards."""
    return _placed(_contour_in_indices(sitk.GetArrayViewFromImage(field).astype(np.float32) - level), field)


def mask_to_surface(mask: sitk.Image) -> vtkPolyData:
    """The mask's closed surface, with the voxels' steps smoothed away."""
    mask = crop_mask(mask)
    stepped = _contour_in_indices(sitk.GetArrayViewFromImage(mask) - np.float32(0.5))
    if not stepped.GetNumberOfPoints():
        return _placed(stepped, mask)
    smoother = vtkWindowedSincPolyDataFilter()
    smoother.SetInputData(stepped)
    smoother.SetNumberOfIterations(20)
    smoother.SetPassBand(0.05)
    smoother.NormalizeCoordinatesOn()
    smoother.Update()
    return _placed(smoother.GetOutput(), mask)


def surface_to_mask(surface: vtkPolyData, reference: sitk.Image | None = None) -> sitk.Image:
    """The voxels inside the surface, on the reference's grid or else on one fine enough for the surface."""
    from vtkmodules.vtkImagingStencil import vtkImageStencilToImage, vtkPolyDataToImageStencil

    points = points_of(surface)
    if reference is None:
        extent = np.ptp(points, axis=0)
        spacing = extent.max() / VOXELS_ACROSS
        reference = sitk.Image([int(size) + 7 for size in extent / spacing], sitk.sitkUInt8)
        reference.SetSpacing([spacing] * 3)
        reference.SetOrigin(points.min(axis=0) - 2.5 * spacing)
    lps_to_index = np.linalg.inv(index_to_lps(reference))
    stencil = vtkPolyDataToImageStencil()
    stencil.SetInputData(make_surface(points @ lps_to_index[:3, :3].T + lps_to_index[:3, 3], triangles_of(surface)))
    stencil.SetOutputWholeExtent([end for size in reference.GetSize() for end in (0, size - 1)])
    painter = vtkImageStencilToImage()
    painter.SetInputConnection(stencil.GetOutputPort())
    painter.Update()
    inside = vtk_to_numpy(painter.GetOutput().GetPointData().GetScalars())
    return mask_from_array(inside.reshape(reference.GetSize()[::-1]), reference)


def _contour_in_indices(values: np.ndarray) -> vtkPolyData:
    # A border that mirrors the values closes the surface at the outer faces of the edge voxels.
    values = np.where(values == 0, -1e-6 * max(np.abs(values).max(), 1e-20), values)
    padded = -np.abs(np.pad(values, 1, mode="edge"))
    padded[1:-1, 1:-1, 1:-1] = values
    volume = vtkImageData()
    volume.SetDimensions(padded.shape[::-1])
    volume.SetOrigin(-1, -1, -1)
    volume.GetPointData().SetScalars(numpy_to_vtk(padded.ravel()))
    extractor = vtkFlyingEdges3D()
    extractor.SetInputData(volume)
    extractor.SetValue(0, 0.0)
    extractor.ComputeNormalsOff()
    extractor.ComputeScalarsOff()
    extractor.Update()
    return extractor.GetOutput()


def _placed(surface_in_indices: vtkPolyData, grid: sitk.Image) -> vtkPolyData:
    matrix = index_to_lps(grid)
    triangles = triangles_of(surface_in_indices)
    if np.linalg.det(matrix) < 0:
        triangles = triangles[:, ::-1]
    return make_surface(points_of(surface_in_indices) @ matrix[:3, :3].T + matrix[:3, 3], triangles)
