"""Records of version 1, which ShapePrior 0.1.0 wrote.

Their digests are of Python's `repr`, so they can be recognised only by building the same text again.
"""

from contextlib import suppress
from dataclasses import replace
from itertools import product

import numpy as np
import SimpleITK as sitk

from shapeprior.batch import ledger
from shapeprior.geometry.grids import index_to_lps
from shapeprior.geometry.points import GuidePoints
from shapeprior.inference.options import SegmentOptions

_HEADER_PRECISION = 1e-5  # NIfTI stores its geometry in float32, and twice: as a matrix and as a quaternion


def migrated(
    record: ledger.CaseRecord,
    image: sitk.Image,
    path: str | None,
    model_digest: str,
    options: SegmentOptions,
    points: GuidePoints,
) -> ledger.CaseRecord:
    """The record in the present version, if it is of this scan and these settings.

    A digest that is not recognised stays, and so does the version, since a later run may bring the right inputs.
    """
    if record.scan_digest in _scan_digests(image, path):
        record = replace(record, scan_digest=ledger.scan_digest(image), scan_to_lps=index_to_lps(image).tolist())
    settings = (
        f"({model_digest!r}, "
        f"_Settings(side={options.side!r}, energy={options.energy!r}, refine={options.refine!r}, "
        f"seed={options.seed!r}), Hints(near={points.near!r}, inside={points.inside!r}, outside={points.outside!r}))"
    )
    if record.scan_to_lps and record.settings_digest == ledger.digest(settings.encode()):
        return replace(record, settings_digest=ledger.settings_digest(model_digest, options, points), version=2)
    return record


def _scan_digests(image: sitk.Image, path: str | None) -> list[str]:
    """Version 1 read most files with SimpleITK, whose geometry may differ from the image's in its last digits."""
    geometry = [[image.GetSpacing()], [image.GetOrigin()], [image.GetDirection()]]
    with suppress(RuntimeError):  # what SimpleITK cannot open, version 1 read in another way too
        header = sitk.ImageFileReader()
        header.SetFileName(path or "")
        header.ReadImageInformation()
        others = (header.GetSpacing(), header.GetOrigin(), header.GetDirection())
        for readings, other in zip(geometry, others, strict=True):
            if len(other) == len(readings[0]) and np.allclose(other, readings[0], atol=_HEADER_PRECISION):
                readings.append(other)
    voxels = sitk.Hash(image)
    return [ledger.digest(repr((voxels, image.GetSize(), *reading)).encode()) for reading in product(*geometry)]
