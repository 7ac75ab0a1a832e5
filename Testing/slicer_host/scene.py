"""The real MRML scene, with the module logic and the view nodes that the application would give it."""

from types import SimpleNamespace

import slicer
from vtkmodules.util.misc import calldata_type
from vtkmodules.vtkCommonCore import VTK_OBJECT

_LOGIC = {
    "Data": "vtkSlicerDataModuleLogic",
    "Volumes": "vtkSlicerVolumesLogic",
    "Models": "vtkSlicerModelsLogic",
    "Markups": "vtkSlicerMarkupsLogic",
    "Plots": "vtkSlicerPlotsLogic",
    "Tables": "vtkSlicerTablesLogic",
    "Colors": "vtkSlicerColorLogic",
    "Sequences": "vtkSlicerSequencesLogic",
    "Segmentations": "vtkSlicerSegmentationsModuleLogic",
}


def create_scene():
    """Sets slicer.mrmlScene and slicer.modules, and returns the application logic."""
    scene = slicer.mrmlScene = slicer.vtkMRMLScene()
    application = slicer.vtkSlicerApplicationLogic()
    application.SetMRMLScene(scene)
    slicer.modules = SimpleNamespace()
    for name, class_name in _LOGIC.items():
        logic = getattr(slicer, class_name)()
        logic.SetMRMLApplicationLogic(application)
        logic.SetMRMLScene(scene)
        application.SetModuleLogic(name, logic)
        setattr(slicer.modules, name.lower(), SimpleNamespace(logic=lambda logic=logic: logic))
    _add_views(scene)
    scene.AddObserver(scene.NodeAddedEvent, _add_to_hierarchy)
    scene.AddObserver(scene.NodeAboutToBeRemovedEvent, _remove_from_hierarchy)
    return application


def _add_views(scene):
    slicer.vtkMRMLSliceNode.AddDefaultSliceOrientationPresets(scene)
    for name, orientation in (("Red", "Axial"), ("Green", "Coronal"), ("Yellow", "Sagittal")):
        for class_name in ("vtkMRMLSliceCompositeNode", "vtkMRMLSliceNode"):
            node = scene.CreateNodeByClass(class_name)
            node.UnRegister(None)
            node.SetLayoutName(name)
            scene.AddNode(node)
        node.SetOrientation(orientation)
    for node in (slicer.vtkMRMLCameraNode(), slicer.vtkMRMLLayoutNode()):
        node.SetSingletonTag("1")
        scene.AddNode(node)


@calldata_type(VTK_OBJECT)
def _add_to_hierarchy(scene, _event, node):
    """As Slicer's subject hierarchy plugins do."""
    if node.IsA("vtkMRMLStorableNode") and not node.GetHideFromEditors() and not scene.IsImporting():
        hierarchy = scene.GetSubjectHierarchyNode()
        hierarchy.CreateItem(hierarchy.GetSceneItemID(), node)


@calldata_type(VTK_OBJECT)
def _remove_from_hierarchy(scene, _event, node):
    hierarchy = scene.GetFirstNodeByClass("vtkMRMLSubjectHierarchyNode")
    if hierarchy is not None and node.IsA("vtkMRMLStorableNode") and (item := hierarchy.GetItemByDataNode(node)):
        hierarchy.RemoveItem(item, False, False)
