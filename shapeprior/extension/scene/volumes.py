"""Reading a volume node for the worker, and remembering where its results belong."""

from dataclasses import dataclass

import numpy as np
import slicer
from numpy.typing import ArrayLike
from vtkmodules.util.numpy_support import vtk_to_numpy

from shapeprior.errors import InputError
from shapeprior.extension.scene import Node, coordinates, frames
from shapeprior.extension.worker.exchange import VoxelArrays
from shapeprior.geometry.affines import RAS_TO_LPS, affine


@dataclass(frozen=True)
class ScanFrame:
    """One frame of a volume node, as it lay when a job began."""

    node: Node
    frame: int
    voxels: VoxelArrays
    ijk_to_ras: np.ndarray  # of the node itself
    transform_id: str | None

    @property
    def name(self) -> str:
        if frames.frame_count(self.node) > 1:
            return f"{self.node.GetName()} frame {self.frame}"
        return self.node.GetName()

    @property
    def result_transform_id(self) -> str | None:
        """A result follows the scan's transform, but a straightened one lies in the world, where it can be edited."""
        return self.transform_id if self.voxels.warp is None else None

    @property
    def result_ijk_to_ras(self) -> np.ndarray:
        return self.ijk_to_ras if self.voxels.warp is None else RAS_TO_LPS @ self.voxels.ijk_to_lps

    @property
    def lps_to_result(self) -> np.ndarray:
        return self.result_ijk_to_ras @ np.linalg.inv(self.voxels.ijk_to_lps)

    def check_unmoved(self) -> None:
        same_frame = frames.current_frame(self.node) == self.frame
        regridded = same_frame and not np.allclose(
            coordinates.matrix_from(self.node.GetIJKToRASMatrix), self.ijk_to_ras
        )
        if regridded or self.node.GetTransformNodeID() != self.transform_id:
            raise InputError(f"{self.name} was moved while it was being segmented. Run again.")


def read_scan(node: Node, frame: int | None = None) -> ScanFrame:
    """The given frame, which is then shown, or else the frame that is shown now."""
    if not is_a(node, "vtkMRMLVolumeNode", "vtkMRMLSequenceNode"):
        raise InputError("The scan must be a volume node or a sequence of volumes.")
    volume = frames.shown_volume(node)
    if frame is not None:
        frames.show_frame(volume, frame)
    return ScanFrame(
        volume,
        frames.current_frame(volume),
        volume_voxels(volume),
        coordinates.matrix_from(volume.GetIJKToRASMatrix),
        volume.GetTransformNodeID(),
    )


def volume_voxels(volume: Node) -> VoxelArrays:
    image = volume.GetImageData()
    if image is None or image.GetPointData().GetScalars() is None:
        raise InputError(f"{volume.GetName()} holds no image.")
    components = array_of(image)
    if components.shape[-1] > 1 and not frames.is_multivolume(volume):
        raise InputError(
            f"{volume.GetName()} has {components.shape[-1]} values in each voxel, and a scan has one. "
            "Convert it with the Vector to Scalar Volume module."
        )
    array = components[..., frames.current_frame(volume) if frames.is_multivolume(volume) else 0]
    return coordinates.world_voxels(
        volume, array, coordinates.matrix_from(volume.GetIJKToRASMatrix) @ shift(image.GetExtent()[::2])
    )


def array_of(image: Node) -> np.ndarray:
    """A view [k, j, i, component] of a VTK image."""
    return vtk_to_numpy(image.GetPointData().GetScalars()).reshape(*image.GetDimensions()[::-1], -1)


def shift(offset: ArrayLike) -> np.ndarray:
    return affine(np.eye(3), np.asarray(offset))


def is_a(node: object, *class_names: str) -> bool:
    """Whether something that a script passed is a node of one of these classes."""
    return isinstance(node, slicer.vtkMRMLNode) and any(node.IsA(name) for name in class_names)
