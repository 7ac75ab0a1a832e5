"""The way from a scan to a result: read, detect, outline each organ, and draw the masks."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from shapeprior.errors import NotFoundError
from shapeprior.geometry.points import GuidePoints
from shapeprior.inference.detection import AmbiguousError, detect_organs
from shapeprior.inference.options import SegmentOptions
from shapeprior.inference.organ import RawSegmentation, outline_organ
from shapeprior.inference.result import Basis, Result, make_result
from shapeprior.io.gaps import gaps_in
from shapeprior.io.reading import read_image
from shapeprior.model.trained import TrainedModel
from shapeprior.progress import SILENT, Reporter
from shapeprior.threads import serial_blas


def segment(
    model: TrainedModel,
    scan: str | Path | sitk.Image,
    options: SegmentOptions,
    points: GuidePoints,
    reporter: Reporter = SILENT,
) -> Result:
    """Outline the model's organ in one scan. No state survives the call.

    Parameters
    ----------
    model : TrainedModel
    scan : str, Path or SimpleITK.Image
    options : SegmentOptions
    points : GuidePoints
        The user's points, in LPS mm.
    reporter : Reporter

    Raises
    ------
    InputError
        If the scan, an option or a point cannot be used.
    NotFoundError
        If the scan does not show the organ, or no outline of it is plausible.
    """
    options.check_against(model)
    reporter(0, "Reading the scan")
    image = read_image(scan, bridge_gaps=True)
    points.check_within(image)

    with serial_blas():
        organs = _outline_organs(model, image, options, points, reporter.part(0.1, 0.9))
        reporter(0.9, "Drawing the mask")
        path = None if isinstance(scan, sitk.Image) else Path(scan).absolute()
        result = make_result(Basis(model.card, organs, replace(points, near=None), path, gaps_in(image)), image)
    reporter(1, "Done")
    return result


def _outline_organs(
    model: TrainedModel, image: sitk.Image, options: SegmentOptions, points: GuidePoints, reporter: Reporter
) -> tuple[RawSegmentation, ...]:
    """The organ, or both sides of a pair, before the user's corrections."""
    reporter(0, f"Looking for the {model.card.name}")
    try:
        candidates = detect_organs(model, image, options.side, None if points.near is None else np.array(points.near))
    except AmbiguousError:
        if not points.inside:
            raise
        candidates = detect_organs(model, image, options.side, np.mean(points.inside, axis=0))

    organs, refusals = [], []
    for number, candidate in enumerate(candidates):
        share = reporter.part(0.2, 1).part(number / len(candidates), (number + 1) / len(candidates))
        try:
            organs.append(outline_organ(model, candidate, options, share))
        except NotFoundError as refusal:
            refusals.append(refusal)
    # One side may be missing, as after surgery, unless it was asked for.
    if refusals and (options.side or not organs):
        raise refusals[0]
    return tuple(organs)
