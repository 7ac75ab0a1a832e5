"""Finding the scan that a label in the scene was drawn on."""

import slicer

from shapeprior.datasets import naming
from shapeprior.errors import InputError
from shapeprior.extension.scene import Node, results
from shapeprior.io.formats import stem

REFERENCE_ATTRIBUTE = "ShapePrior.Reference"  # marks a label that is kept for scoring


def is_for_training(label: Node) -> bool:
    """False for what ShapePrior itself has made, which it must not learn from unasked."""
    made = any(label is result or label in results.surfaces_of(result) for result in results.all_results())
    return not made and bool(label.GetSaveWithScene()) and label.GetAttribute(REFERENCE_ATTRIBUTE) is None


def case_name(node: Node) -> str:
    """The name of the node's file if it has one, since Slicer renames the second of two nodes with one name."""
    storage = node.GetStorageNode()
    return stem(storage.GetFileName()) if storage is not None and storage.GetFileName() else node.GetName()


def scan_for(label: Node) -> Node | None:
    """The volume that the label refers to, or else the one with its name."""
    scans = [
        node
        for node in slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode")
        if not node.IsA("vtkMRMLLabelMapVolumeNode")
    ]
    referred = (
        label.GetNodeReferenceID(slicer.vtkMRMLSegmentationNode.GetReferenceImageGeometryReferenceRole()),
        label.GetNodeReferenceID("AssociatedNodeID"),
        label.GetAttribute("AssociatedNodeID"),
    )
    found = [scan for scan in scans if scan.GetID() in referred]
    found = found or [scan for scan in scans if _words(scan.GetName()) == _words(label.GetName())]
    found = found or [scan for scan in scans if _words(case_name(scan)) == _words(case_name(label))]
    if len(found) > 1:
        names = " and ".join(scan.GetName() for scan in found)
        raise InputError(f"{label.GetName()} could belong to {names}. Give it the name of one of them alone.")
    return found[0] if found else None


def _words(name: str) -> tuple[str, ...]:
    return naming.words(naming.core(naming.without_channel(name)))
