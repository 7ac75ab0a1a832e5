"""Training shapes."""

from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk

from shapeprior.priors.balls.target import Target


@dataclass(frozen=True)
class TrainingShape:
    """One whole organ, under the name by which messages call it."""

    name: str
    mask: sitk.Image


def interior_balls_of(mask: sitk.Image) -> np.ndarray:
    """Rows (x, y, z, radius) of balls that fill a mask evenly, in LPS mm. `registration` aligns shapes by them."""
    return Target.of(mask).sketch


def most_typical(descriptors: np.ndarray) -> int:
    """The number of the row that is nearest to the columns' medians."""
    return int(np.abs(descriptors - np.median(descriptors, 0)).sum(1).argmin())
