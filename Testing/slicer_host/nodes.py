"""What a user would do in the application, done with Slicer's own code and none of ShapePrior's."""

import numpy as np
import SimpleITK as sitk
import slicer
from vtkmodules.vtkCommonCore import VTK_DOUBLE
from vtkmodules.vtkCommonDataModel import vtkImageData
from vtkmodules.vtkCommonMath import vtkMatrix4x4

FLIP = np.diag([-1.0, -1.0, 1.0, 1.0])


def load_volume(path, class_name="vtkMRMLScalarVolumeNode"):
    return _load(path, class_name, "vtkMRMLVolumeArchetypeStorageNode")


def load_segmentation(path):
    return _load(path, "vtkMRMLSegmentationNode", "vtkMRMLSegmentationStorageNode")


def add_volume(image, name="scan", class_name="vtkMRMLScalarVolumeNode"):
    ijk_to_lps = np.eye(4)
    ijk_to_lps[:3, :3] = np.reshape(image.GetDirection(), (3, 3)) * image.GetSpacing()
    ijk_to_lps[:3, 3] = image.GetOrigin()
    return slicer.util.addVolumeFromArray(sitk.GetArrayFromImage(image), FLIP @ ijk_to_lps, name, class_name)


def add_segmentation(volume, name="labels", **masks):
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentationNode", name)
    node.CreateDefaultDisplayNodes()
    node.SetAndObserveTransformNodeID(volume.GetTransformNodeID())
    node.SetReferenceImageGeometryParameterFromVolumeNode(volume)
    for segment_name, mask in masks.items():
        segment_id = node.GetSegmentation().AddEmptySegment("", segment_name)
        slicer.util.updateSegmentBinaryLabelmapFromArray(mask.astype(np.uint8), node, segment_id, volume)
    return node


def add_sequence(images, name="series"):
    sequence = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSequenceNode", name)
    for number, image in enumerate(images):
        volume = add_volume(image)
        sequence.SetDataNodeAtValue(volume, str(number))
        slicer.mrmlScene.RemoveNode(volume)
    return sequence


def put_under(matrix, *nodes):
    transform = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLLinearTransformNode")
    slicer.util.updateTransformMatrixFromArray(transform, np.asarray(matrix, dtype=float))
    for node in nodes:
        node.SetAndObserveTransformNodeID(transform.GetID())
    return transform


def displace_slices(volume, ras_shifts):
    """Puts the volume under a grid transform that moves each slice, as Slicer loads a tilted or uneven series."""
    columns, rows, slices = volume.GetImageData().GetDimensions()
    grid = vtkImageData()
    grid.SetOrigin(volume.GetOrigin())
    grid.SetDimensions(2, 2, slices)
    grid.SetSpacing(np.array(volume.GetSpacing()) * (columns, rows, 1))
    grid.AllocateScalars(VTK_DOUBLE, 3)
    directions = vtkMatrix4x4()
    volume.GetIJKToRASDirectionMatrix(directions)
    displacement = slicer.vtkOrientedGridTransform()
    displacement.SetGridDirectionMatrix(directions)
    displacement.SetDisplacementGridData(grid)
    transform = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLGridTransformNode")
    transform.SetAndObserveTransformToParent(displacement)
    slicer.util.arrayFromGridTransform(transform)[:] = np.asarray(ras_shifts)[:, None, None]
    slicer.util.arrayFromGridTransformModified(transform)
    volume.SetAndObserveTransformNodeID(transform.GetID())


def segment_array(segmentation, volume, number=0):
    segment_id = segmentation.GetSegmentation().GetNthSegmentID(number)
    return slicer.util.arrayFromSegmentBinaryLabelmap(segmentation, segment_id, volume) > 0


def paint(segmentation, volume, array, number=0):
    segment_id = segmentation.GetSegmentation().GetNthSegmentID(number)
    slicer.util.updateSegmentBinaryLabelmapFromArray(array.astype(np.uint8), segmentation, segment_id, volume)


def world_positions(volume, mask):
    """The RAS centres of the mask's voxels, each through Slicer's own transform."""
    matrix = vtkMatrix4x4()
    volume.GetIJKToRASMatrix(matrix)
    positions = np.zeros((np.count_nonzero(mask), 3))
    for position, (k, j, i) in zip(positions, np.argwhere(mask), strict=True):
        volume.TransformPointToWorld(matrix.MultiplyPoint((i, j, k, 1))[:3], position)
    return positions


def world_box(node):
    bounds = np.zeros(6)
    node.GetRASBounds(bounds)
    return bounds.reshape(3, 2)


def slice_centre():
    """Where the three slice views cross."""
    views = [slicer.mrmlScene.GetSingletonNode(name, "vtkMRMLSliceNode") for name in ("Yellow", "Green", "Red")]
    return np.array([view.GetSliceToRAS().GetElement(axis, 3) for axis, view in enumerate(views)])


def table_rows(table):
    columns = range(table.GetNumberOfColumns())
    return [
        {table.GetColumnName(column): table.GetCellText(row, column) for column in columns}
        for row in range(table.GetNumberOfRows())
    ]


def save_and_reload(folder):
    """Saves the scene with its data, closes it and loads it again."""
    scene = slicer.mrmlScene
    bundle = folder / "saved"
    bundle.mkdir()
    assert scene.SaveSceneToSlicerDataBundleDirectory(str(bundle))
    open_scene(bundle / "saved.mrml")


def open_scene(path):
    slicer.mrmlScene.Clear(0)
    slicer.mrmlScene.SetURL(str(path))
    slicer.mrmlScene.Import()


def scene_names():
    slicer.mrmlScene.GetSubjectHierarchyNode()  # which is made on first use
    return sorted(node.GetName() or "" for node in slicer.mrmlScene.GetNodes() if not node.GetSingletonTag())


def _load(path, class_name, storage_class_name):
    node = slicer.mrmlScene.AddNewNodeByClass(class_name, path.name.split(".")[0])
    storage = slicer.mrmlScene.AddNewNodeByClass(storage_class_name)
    storage.SetFileName(str(path))
    if storage.IsA("vtkMRMLVolumeArchetypeStorageNode"):
        storage.SetSingleFile(True)
    node.SetAndObserveStorageNodeID(storage.GetID())
    assert storage.ReadData(node)
    node.CreateDefaultDisplayNodes()
    return node
