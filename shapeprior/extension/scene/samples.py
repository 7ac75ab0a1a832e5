"""Synthetic cases for Sample Data and the self-tests. They need no download and no further package."""

from dataclasses import dataclass
from pathlib import Path

import slicer

from shapeprior.extension.scene import Node, pairing, segments, views
from shapeprior.geometry.affines import RAS_TO_LPS

TRAINING_CASES = 8


@dataclass(frozen=True)
class SampleCases:
    labels: list[Node]  # for training; each refers to its scan
    scan: Node  # one more, to segment
    reference: Node  # its true outline


def load(kind: str) -> SampleCases:
    labels = [_add_case(kind, seed, f"{kind} {seed}", "label")[1] for seed in range(1, TRAINING_CASES + 1)]
    scan, reference = _add_case(kind, 100, "new scan", "reference")
    reference.SetAttribute(pairing.REFERENCE_ATTRIBUTE, "1")
    views.show_scan(scan)
    return SampleCases(labels, scan, reference)


def register(kind: str, thumbnail: Path) -> None:
    """Add the cases to Sample Data. It does nothing the second time, or where Slicer was built without Sample Data."""
    if not hasattr(slicer.modules, "sampledata"):
        return
    import SampleData

    name = f"Synthetic {kind}s"
    if all(
        source.sampleName != name for source in SampleData.SampleDataLogic.sampleDataSourcesByCategory("ShapePrior")
    ):
        SampleData.SampleDataLogic.registerCustomSampleDataSource(
            category="ShapePrior",
            sampleName=name,
            uris="",
            nodeNames="new scan",
            customDownloader=lambda _source: load(kind),
            thumbnailFileName=str(thumbnail),
        )


def _add_case(kind: str, seed: int, name: str, role: str) -> tuple[Node, Node]:
    import SimpleITK as sitk  # slow, and Slicer imports this file when it starts

    from shapeprior.geometry.grids import index_to_lps
    from shapeprior.synthetic import make_case

    image, mask = make_case(kind, seed)
    ijk_to_ras = RAS_TO_LPS @ index_to_lps(image)
    scan = slicer.util.addVolumeFromArray(
        sitk.GetArrayFromImage(image), ijk_to_ras, slicer.mrmlScene.GenerateUniqueName(name)
    )
    label = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentationNode", f"{scan.GetName()} {role}")
    label.CreateDefaultDisplayNodes()
    label.SetReferenceImageGeometryParameterFromVolumeNode(scan)
    segment_id = label.GetSegmentation().AddEmptySegment("", kind, [0.95, 0.85, 0.3])
    segments.write_segment(label, segment_id, sitk.GetArrayFromImage(mask), (0, 0, 0), ijk_to_ras)
    label.SetDisplayVisibility(False)
    slicer.app.processEvents()
    return scan, label
