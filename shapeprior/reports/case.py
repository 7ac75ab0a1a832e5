"""A one-page report of one segmentation."""

from pathlib import Path

import SimpleITK as sitk

from shapeprior.formatting import four_digits
from shapeprior.geometry.masks import volume_ml
from shapeprior.reports.overlays import VIEWS, overlay_png
from shapeprior.reports.page import new_page


def write_case_report(
    path: str | Path, image: sitk.Image, mask: sitk.Image, *, name: str, volume_note: str = ""
) -> None:
    """The volume and three views of the organ called `name`. `volume_note` is a caveat, shown under the volume."""
    overlay = overlay_png(image, mask)
    with new_page(Path(path), f"Segmentation: {name}") as page:
        page.facts([("Volume", f"{four_digits(volume_ml(mask))} ml")])
        if volume_note:
            page.warning(volume_note)
        page.picture(overlay, VIEWS)
