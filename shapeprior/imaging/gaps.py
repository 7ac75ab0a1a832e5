"""Slices that a DICOM series lacks. The image carries their places until the organ is known."""

import json

import numpy as np
import SimpleITK as sitk

from shapeprior.errors import InputError
from shapeprior.imaging.geometry import apply, index_to_lps
from shapeprior.imaging.masks import border_points
from shapeprior.imaging.points import describe_point

_KEY = "shapeprior_gaps"


def mark_gaps(image: sitk.Image, gaps: list[tuple[float, float]]) -> None:
    """Each gap is given by the slices around it, as distances along the image's third axis from the LPS origin."""
    if gaps:
        image.SetMetaData(_KEY, json.dumps(gaps))


def refuse_gaps(image: sitk.Image, organ: sitk.Image | None = None, *, name: str = "The scan") -> None:
    """Raise if slices are missing through the organ or, with none given, anywhere."""
    if not image.HasMetaDataKey(_KEY):
        return
    normal = np.reshape(image.GetDirection(), (3, 3))[:, 2]
    centre = apply(index_to_lps(image), (np.array(image.GetSize()) - 1) / 2)
    heights = np.array([-np.inf, np.inf]) if organ is None else border_points(organ) @ normal
    reach = image.GetSpacing()[2] / 2  # an organ that ends beside a gap may go on in it
    for low, high in json.loads(image.GetMetaData(_KEY)):
        if heights.size and heights.min() < high + reach and heights.max() > low - reach:
            where = describe_point(centre + ((low + high) / 2 - centre @ normal) * normal)
            raise InputError(
                f"{name} is missing slices{'' if organ is None else ' through the organ'}: "
                f"there is a gap of {high - low:.4g} mm at {where}. Copy or export the whole series again."
            )
