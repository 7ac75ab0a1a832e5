"""The self-test of both modules: synthesise, train, segment, and check the overlap and the position."""

import tempfile
from pathlib import Path

import numpy as np
import slicer
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleTest
from vtkmodules.vtkCommonTransforms import vtkTransform

from shapeprior.extension.logic import ShapePriorLogic
from shapeprior.extension.scene import Node, results, segments, views

_LEAST_DICE = 0.85


class ShapePriorTest(ScriptedLoadableModuleTest):
    logic_class: type[ShapePriorLogic]

    def runTest(self) -> None:
        slicer.mrmlScene.Clear(0)
        logic = self.logic_class()
        self.delayDisplay("Making synthetic scans")
        samples = logic.load_samples()
        _turn_and_shift(samples.scan, samples.reference)
        with tempfile.TemporaryDirectory() as folder:
            self.delayDisplay("Training")
            trained = logic.train(samples.labels, Path(folder, "test.spmodel"), name="test organ", effort=0.05).wait()
            self.delayDisplay("Segmenting")
            result = logic.segment(samples.scan, trained.path).wait()

        # Measured with Slicer's own functions, so that a mistake of ours cannot cancel itself.
        found, truth = (_on_scan(node, samples.scan) for node in (result, samples.reference))
        dice = 2 * (found & truth).sum() / (found.sum() + truth.sum())
        self.assertGreater(dice, _LEAST_DICE)
        samples.reference.CreateClosedSurfaceRepresentation()
        true_box, surface_box = views.world_box([samples.reference]), views.world_box(results.surfaces_of(result))
        self.assertLess(np.abs(surface_box - true_box).max(), 0.2 * np.ptp(true_box, axis=0).max())
        (row,) = logic.volumes(result)
        self.assertAlmostEqual(row.volume_ml, found.sum() * np.prod(samples.scan.GetSpacing()) / 1000, places=3)
        self.delayDisplay(f"Passed, with a Dice of {dice:.2f}")


def _turn_and_shift(*nodes: Node) -> None:
    motion = vtkTransform()
    motion.Translate(120, -45, 300)
    motion.RotateWXYZ(5, 1, 2, 3)
    transform = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLLinearTransformNode", "test motion")
    transform.SetMatrixTransformToParent(motion.GetMatrix())
    for node in nodes:
        node.SetAndObserveTransformNodeID(transform.GetID())


def _on_scan(segmentation: Node, scan: Node) -> np.ndarray:
    (segment_id,) = segments.segments_of(segmentation)
    return slicer.util.arrayFromSegmentBinaryLabelmap(segmentation, segment_id, scan) > 0
