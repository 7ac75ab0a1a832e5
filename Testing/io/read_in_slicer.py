"""Read each file of a folder with Slicer's own storage nodes, and note the RAS centre of what it holds."""

import json
import sys
from pathlib import Path

import numpy as np
import slicer
import vtk
from vtk.util.numpy_support import vtk_to_numpy


def load(scene, kind, path):
    node = scene.AddNewNodeByClass(kind)
    node.AddDefaultStorageNode(str(path))
    assert node.GetStorageNode().ReadData(node), path
    return node


def centre_of(voxels, get_index_to_ras):
    matrix = vtk.vtkMatrix4x4()
    get_index_to_ras(matrix)
    inside = np.argwhere(vtk_to_numpy(voxels.GetPointData().GetScalars()).reshape(voxels.GetDimensions()[::-1]))
    return matrix.MultiplyPoint([*(inside.mean(axis=0)[::-1] + voxels.GetExtent()[::2]), 1])[:3]


def main(folder):
    scene, found = slicer.vtkMRMLScene(), {}
    for path in folder.iterdir():
        if path.suffix in (".stl", ".ply", ".vtp"):
            points = load(scene, "vtkMRMLModelNode", path).GetPolyData().GetPoints()
            found[path.name] = vtk_to_numpy(points.GetData()).mean(axis=0, dtype=float).tolist()
        elif path.name.endswith(".seg.nrrd"):
            segment = load(scene, "vtkMRMLSegmentationNode", path).GetSegmentation().GetNthSegment(0)
            voxels = segment.GetRepresentation("Binary labelmap")
            found[path.name] = centre_of(voxels, voxels.GetImageToWorldMatrix)
            entry = vtk.reference("")
            segment.GetTag(segment.GetTerminologyEntryTagName(), entry)
            found["segment"] = [segment.GetName(), segment.GetColor(), str(entry)]
        else:
            volume = load(scene, "vtkMRMLLabelMapVolumeNode", path)
            found[path.name] = centre_of(volume.GetImageData(), volume.GetIJKToRASMatrix)
    (folder / "found.json").write_text(json.dumps(found))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
