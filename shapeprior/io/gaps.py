"""Slices that a DICOM series lacks. The image carries their places until the organ is known."""

import json
from collections.abc import Sequence

import numpy as np
import SimpleITK as sitk

from shapeprior.errors import InputError
from shapeprior.formatting import describe_point
from shapeprior.geometry.grids import centre_of
from shapeprior.geometry.masks import border_points

Gap = Sequence[float]  # the slices around it, as distances along the image's third axis from the LPS origin

_KEY = "shapeprior_gaps"


def mark_gaps(image: sitk.Image, gaps: list[Gap]) -> None:
    if gaps:
        image.SetMetaData(_KEY, json.dumps(gaps))


def gaps_in(image: sitk.Image) -> tuple[Gap, ...]:
    return tuple(json.loads(image.GetMetaData(_KEY))) if image.HasMetaDataKey(_KEY) else ()


def refuse_gaps(
    gaps: Sequence[Gap], image: sitk.Image, organ: sitk.Image | None = None, *, name: str = "The scan"
) -> None:
    """Raise if slices are missing through the organ or, with none given, anywhere."""
    if not gaps:
        return
    normal = np.reshape(image.GetDirection(), (3, 3))[:, 2]
    centre = centre_of(image)
    heights = np.array([-np.inf, np.inf]) if organ is None else border_points(organ) @ normal
    reach = image.GetSpacing()[2] / 2  # an organ that ends beside a gap may go on in it
    for low, high in gaps:
        if heights.size and heights.min() < high + reach and heights.max() > low - reach:
            where = describe_point(centre + ((low + high) / 2 - centre @ normal) * normal)
            raise InputError(
                f"{name} is missing slices{'' if organ is None else ' through the organ'}: "
                f"there is a gap of {high - low:.4g} mm at {where}. Copy or export the whole series again."
            )
