"""Synthetic cases for Sample Data and the self-tests. They need no download and no further package."""

from dataclasses import dataclass
from pathlib import Path

import slicer

from shapeprior.scene.coordinates import Node
from shapeprior.scene.pairing import REFERENCE_ATTRIBUTE
from shapeprior.scene.plain import Voxels
from shapeprior.scene.segments import add_segmentation
from shapeprior.scene.views import show_scan
from shapeprior.scene.volumes import add_volume

TRAINING_CASES = 8


@dataclass(frozen=True)
class Samples:
    labels: list[Node]  # for training; each refers to its scan
    scan: Node  # one more, to segment
    reference: Node  # its true outline


def load(kind: str) -> Samples:
    labels = [_add_case(kind, seed, f"{kind} {seed}", "label")[1] for seed in range(1, TRAINING_CASES + 1)]
    scan, reference = _add_case(kind, 100, "new scan", "reference")
    reference.SetAttribute(REFERENCE_ATTRIBUTE, "1")
    show_scan(scan)
    return Samples(labels, scan, reference)


def register(kind: str, thumbnail: Path) -> None:
    """Does nothing the second time, or where Slicer was built without Sample Data."""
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
    scan = add_volume(Voxels(sitk.GetArrayFromImage(image), index_to_lps(image), image.GetSize()), name)
    label = add_segmentation(scan, sitk.GetArrayFromImage(mask), f"{scan.GetName()} {role}", kind)
    label.SetDisplayVisibility(False)
    slicer.app.processEvents()
    return scan, label
