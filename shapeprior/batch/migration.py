"""Records of version 1, which ShapePrior 0.1.0 wrote.

Their digests are of Python's `repr`, so they can be recognised only by building the same text again.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path

import nibabel as nib
import SimpleITK as sitk

from shapeprior.batch import ledger
from shapeprior.geometry.affines import RAS_TO_LPS
from shapeprior.geometry.grids import GRID_TOLERANCE, index_to_lps, set_index_to_lps, voxels_apart
from shapeprior.geometry.points import GuidePoints
from shapeprior.inference.options import SegmentOptions

_MM_PER_UNIT = (1.0, 10.0, 1e3, 1e-3, 1e-6)  # all the units that version 1 knew


def migrated(
    record: ledger.CaseRecord,
    image: sitk.Image,
    path: str | None,
    spacing: Sequence[float] | None,
    model_digest: str,
    options: SegmentOptions,
    points: GuidePoints,
) -> ledger.CaseRecord:
    """The record in the present version, if it is of this scan and these settings.

    A digest that is not recognised stays, and so does the version, since a later run may bring the right inputs.
    """
    if record.scan_digest in _scan_digests(image, path, spacing):
        record = replace(record, scan_digest=ledger.scan_digest(image), scan_to_lps=index_to_lps(image).tolist())
    settings = (
        f"({model_digest!r}, "
        f"_Settings(side={options.side!r}, energy={options.energy!r}, refine={options.refine!r}, "
        f"seed={options.seed!r}), Hints(near={points.near!r}, inside={points.inside!r}, outside={points.outside!r}))"
    )
    if record.scan_to_lps and record.settings_digest == ledger.digest(settings.encode()):
        return replace(record, settings_digest=ledger.settings_digest(model_digest, options, points), version=2)
    return record


def _scan_digests(image: sitk.Image, path: str | None, spacing: Sequence[float] | None) -> Iterator[str]:
    voxels, size = sitk.Hash(image), image.GetSize()
    is_file = path is not None and Path(path).is_file() and path.isprintable()  # SimpleITK takes only valid Unicode
    for grid in chain([sitk.Image(image)], _released_grids(str(path)) if is_file else ()):
        if spacing is not None:
            grid.SetSpacing(image.GetSpacing())
        if voxels_apart(index_to_lps(grid), index_to_lps(image), size) < GRID_TOLERANCE:
            yield ledger.digest(repr((voxels, size, grid.GetSpacing(), grid.GetOrigin(), grid.GetDirection())).encode())


def _released_grids(path: str) -> Iterator[sitk.Image]:
    """The file's geometry in each way that version 1 may have read it, to the last digit, as images of one voxel."""
    matrices = []
    with suppress(RuntimeError):  # not a file for SimpleITK
        header = sitk.ImageFileReader()
        header.SetFileName(path)
        header.ReadImageInformation()
        matrices.append(index_to_lps(header))
        for scale in _MM_PER_UNIT if header.GetDimension() == 3 else ():
            grid = sitk.Image(1, 1, 1, sitk.sitkUInt8)
            grid.SetSpacing([scale * step for step in header.GetSpacing()])
            grid.SetOrigin([scale * position for position in header.GetOrigin()])
            grid.SetDirection(header.GetDirection())
            yield grid
    with suppress(nib.filebasedimages.ImageFileError):  # not a file for nibabel
        matrices.append(RAS_TO_LPS @ nib.load(path).affine)  # type: ignore[attr-defined]
    for matrix in matrices:
        for scale in _MM_PER_UNIT:
            grid = sitk.Image(1, 1, 1, sitk.sitkUInt8)
            set_index_to_lps(grid, matrix * scale)
            yield grid
