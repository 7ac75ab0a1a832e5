"""What segmenting a scan and fitting a mask return."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import SimpleITK as sitk

if TYPE_CHECKING:
    from vtkmodules.vtkCommonDataModel import vtkPolyData


@dataclass(frozen=True)
class Disagreement:
    """A place where the image and the shape prior differ."""

    position: tuple[float, float, float]  # LPS mm
    volume_ml: float
    image_says: str  # "inside" or "outside"


@dataclass(frozen=True)
class Diagnostics:
    quality: float  # an estimate of the Dice against an expert's outline
    partial: bool  # the organ runs out of the scan, so the volume is too small
    energy: str
    disagreements: tuple[Disagreement, ...] = ()  # largest first


@dataclass(frozen=True)
class Result:
    """A segmentation. Where both sides of a paired organ were found, this is their union and `sides` holds each."""

    mask: sitk.Image  # uint8, 0 or 1, on the scan's grid
    volume_ml: float
    diagnostics: Diagnostics
    side: str | None = None  # "left", "right", "both", or None where the organ has no known side
    sides: tuple[Result, ...] = ()

    @cached_property
    def surface(self) -> vtkPolyData:
        """The mask's closed surface, in LPS."""
        from shapeprior.imaging.surfaces import mask_to_surface  # VTK is slow to import

        return mask_to_surface(self.mask)


@dataclass(frozen=True)
class ShapeFit:
    """The member of a shape space that is nearest to a given mask."""

    coefficients: np.ndarray  # one per mode, in standard deviations
    mask: sitk.Image  # the fitted shape, on the given mask's grid
    points: np.ndarray  # (n, 3) LPS: where the vertices of `model.shape()` lie on the fitted shape
    mirrored: bool  # the mask shows the other side of a paired organ
