"""Reading the organ out of a label map, a Slicer segmentation or a mesh."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk

from shapeprior.imaging.formats import MESH_EXTENSIONS, extension
from shapeprior.imaging.masks import mask_from_array
from shapeprior.imaging.reading import read_image

Label = int | str | Sequence[int | str] | None


def read_mask(source: Any, label: Label = None) -> sitk.Image:
    if not isinstance(source, sitk.Image | str | Path) or (
        not isinstance(source, sitk.Image) and extension(source) in MESH_EXTENSIONS
    ):
        from shapeprior.imaging.meshes import read_surface
        from shapeprior.imaging.surfaces import surface_to_mask

        return surface_to_mask(read_surface(source))
    image = read_image(source)
    values = sitk.GetArrayViewFromImage(image)
    return mask_from_array(values != 0 if label is None else np.isin(values, np.array(label, dtype=int)), image)
