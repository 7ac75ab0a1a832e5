"""Reading a scan, whatever its format."""

from collections.abc import Sequence
from pathlib import Path

import SimpleITK as sitk

from shapeprior.errors import InputError


def read_image(
    source: str | Path | sitk.Image, *, series: int | None = None, spacing: Sequence[float] | None = None
) -> sitk.Image:
    """A 3D scalar image from a file, a DICOM folder or an image in memory."""
    if isinstance(source, sitk.Image):
        return source
    if not Path(source).exists():
        raise InputError(f"{source} does not exist.")
    try:
        if Path(source).is_dir():
            return sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(source)))
        return sitk.ReadImage(str(source))
    except RuntimeError as error:
        raise InputError(f"{source} cannot be read as an image.") from error
