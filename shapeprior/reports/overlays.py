"""An outline on its scan in three planes. Pictures get shared, so they show the organ and little else."""

import numpy as np
import SimpleITK as sitk
from matplotlib.axes import Axes
from scipy import ndimage

from shapeprior.errors import InputError
from shapeprior.geometry.grids import corners_of
from shapeprior.geometry.masks import count_voxels, crop_mask, volume_ml
from shapeprior.reports.charts import new_figure, png_of

RESULT_COLOUR = "#ffb000"
TRUTH_COLOUR = "#00c8ff"
VIEWS = "Axial, coronal and sagittal; the patient's right is on the picture's left."

_PANEL_PIXELS = 240
_MOST_SAMPLES = 160  # along an axis, which bounds the time for a large organ
# What is shown around an outline: enough to judge it by, and too little to show a face.
_MARGIN_OF_SIZE = 0.4
_WIDEST_MARGIN_MM = 15.0
_SILHOUETTE_GREY = 0.45  # of an organ that has no scan

# For each axis of an [S, P, L] array: the letters at the top and left of the plane across it, and its first row.
_PLANES = (("A", "R", "upper"), ("S", "R", "lower"), ("S", "A", "lower"))


def overlay_png(image: sitk.Image | None, mask: sitk.Image, truth: sitk.Image | None = None) -> bytes:
    """The mask (amber) and the truth (dashed blue) in the three planes where the organ is largest.

    The three may lie on different grids. Whatever is further than a narrow margin from an outline is black, so that
    no face shows, even beside a wrong outline.
    """
    outlines = [mask] if truth is None else [mask, truth]
    grid, margin = _grid_around(outlines)
    step = grid.GetSpacing()[0]
    fractions = [_sample(outline != 0, grid, 0.0) for outline in outlines]
    organ = np.max(fractions, axis=0) >= 0.5
    grey = np.where(organ, _SILHOUETTE_GREY, 0.0) if image is None else _sample(image, grid, np.nan)

    planes = []
    for axis in range(3):
        index = int(np.moveaxis(organ, axis, 0).sum(axis=(1, 2)).argmax())
        near = ndimage.distance_transform_edt(~organ.take(index, axis), sampling=step) <= margin
        shown = np.where(near & organ.any(), grey.take(index, axis), np.nan)
        planes.append((shown, [fraction.take(index, axis) for fraction in fractions]))
    window = (0.0, 1.0) if image is None else _grey_range([shown for shown, _ in planes])

    figure = new_figure(3 * _PANEL_PIXELS, _PANEL_PIXELS, "black")
    for axis, (shown, sections) in enumerate(planes):
        axes = figure.add_axes((axis / 3, 0, 1 / 3, 1))
        _draw_plane(axes, shown, sections, window, _PLANES[axis], max(organ.shape))
    return png_of(figure)


def _grid_around(outlines: list[sitk.Image]) -> tuple[sitk.Image, float]:
    """An isotropic grid along the patient's axes that holds the outlines and a margin, and that margin in mm."""
    corners = [corner for outline in outlines if count_voxels(outline) for corner in corners_of(crop_mask(outline, 1))]
    if not corners:
        raise InputError("The mask is empty, so there is no outline to show.")

    size_mm = 10 * max(volume_ml(outline) for outline in outlines) ** (1 / 3)
    margin = min(_MARGIN_OF_SIZE * size_mm, _WIDEST_MARGIN_MM)
    low, high = np.min(corners, axis=0) - margin, np.max(corners, axis=0) + margin
    step = max(min(outlines[0].GetSpacing()) / 2, float((high - low).max()) / _MOST_SAMPLES)
    grid = sitk.Image([int(count) + 2 for count in (high - low) / step], sitk.sitkUInt8)
    grid.SetOrigin(low.tolist())
    grid.SetSpacing([step] * 3)
    return grid, margin


def _sample(image: sitk.Image, grid: sitk.Image, beyond: float) -> np.ndarray:
    return sitk.GetArrayFromImage(
        sitk.Resample(image, grid, sitk.Transform(), sitk.sitkLinear, beyond, sitk.sitkFloat32)
    )


def _grey_range(planes: list[np.ndarray]) -> tuple[float, float]:
    values = np.concatenate([plane[np.isfinite(plane)] for plane in planes])
    if values.size == 0:
        return 0.0, 1.0
    lowest, lower, upper, highest = np.percentile(values, [0.5, 25, 75, 99.5])
    reach = 2 * (upper - lower) or np.inf  # air or bone beside an organ would flatten its contrast
    return max(lowest, lower - reach), min(highest, upper + reach)


def _draw_plane(
    axes: Axes,
    grey: np.ndarray,
    sections: list[np.ndarray],
    window: tuple[float, float],
    plane: tuple[str, str, str],
    width: int,
) -> None:
    top, left, first_row = plane
    axes.imshow(grey, cmap="gray", vmin=window[0], vmax=window[1], interpolation="nearest")
    for section, colour, style in zip(sections, (RESULT_COLOUR, TRUTH_COLOUR), ("solid", "dashed"), strict=False):
        if section.max() > 0.5:
            axes.contour(section, [0.5], colors=colour, linewidths=1.0, linestyles=style)
    rows, columns = grey.shape
    half = 0.53 * width  # a little over half, which leaves a gap between the planes
    upward = half if first_row == "lower" else -half
    axes.set(xlim=(columns / 2 - half, columns / 2 + half), ylim=(rows / 2 - upward, rows / 2 + upward))
    axes.set_axis_off()
    axes.text(0.5, 0.99, top, color="white", size=8, ha="center", va="top", transform=axes.transAxes)
    axes.text(0.02, 0.5, left, color="white", size=8, va="center", transform=axes.transAxes)
