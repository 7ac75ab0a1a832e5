"""Choosing one frame of a Sequence or a MultiVolume. An ordinary volume has a single frame."""

import slicer

from shapeprior.errors import InputError
from shapeprior.extension.scene import Node


def shown_volume(node: Node) -> Node:
    """The volume through which the views show the node. A Sequence that has none is given one."""
    if not node.IsA("vtkMRMLSequenceNode"):
        return node
    if not node.GetNumberOfDataNodes() or not node.GetNthDataNode(0).IsA("vtkMRMLScalarVolumeNode"):
        raise InputError(f"The sequence {node.GetName()} holds no volumes.")
    sequences = slicer.modules.sequences.logic()
    browser = sequences.GetFirstBrowserNodeForSequenceNode(node)
    if browser is None:
        browser = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSequenceBrowserNode", f"{node.GetName()} browser")
        browser.SetAndObserveMasterSequenceNodeID(node.GetID())
    if browser.GetProxyNode(node) is None:
        sequences.UpdateProxyNodesFromSequences(browser)
    return browser.GetProxyNode(node)


def frame_keeper(node: Node) -> Node | None:
    """The node that remembers which frame is shown, if there are frames."""
    if is_multivolume(node):
        return node.GetDisplayNode()
    sequences = slicer.modules.sequences.logic()
    if node.IsA("vtkMRMLSequenceNode"):
        return sequences.GetFirstBrowserNodeForSequenceNode(node)
    return sequences.GetFirstBrowserNodeForProxyNode(node)


def is_multivolume(node: Node) -> bool:
    return bool(node.IsA("vtkMRMLMultiVolumeNode"))


def frame_count(node: Node) -> int:
    if is_multivolume(node):
        return node.GetImageData().GetNumberOfScalarComponents() if node.GetImageData() else 1
    browser = frame_keeper(node)
    if browser is not None:
        return browser.GetNumberOfItems()
    return node.GetNumberOfDataNodes() if node.IsA("vtkMRMLSequenceNode") else 1


def current_frame(node: Node) -> int:
    keeper = frame_keeper(node)
    if keeper is None:
        return 0
    return keeper.GetFrameComponent() if is_multivolume(node) else max(keeper.GetSelectedItemNumber(), 0)


def show_frame(node: Node, frame: int) -> None:
    count = frame_count(node)
    if not 0 <= frame < count:
        raise InputError(f"{node.GetName()} has no frame {frame}. Its frames are numbered 0 to {count - 1}.")
    if count == 1:
        return
    volume = shown_volume(node)
    if is_multivolume(volume):
        volume.CreateDefaultDisplayNodes()
        volume.GetDisplayNode().SetFrameComponent(frame)
    else:
        browser = slicer.modules.sequences.logic().GetFirstBrowserNodeForProxyNode(volume)
        browser.SetPlaybackActive(False)
        browser.SetSelectedItemNumber(frame)
