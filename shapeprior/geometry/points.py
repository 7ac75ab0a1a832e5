"""The points with which a user guides a segmentation."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
from numpy.typing import ArrayLike

from shapeprior.errors import InputError, Parameter
from shapeprior.formatting import describe_point
from shapeprior.geometry.affines import as_points, swap_ras_lps
from shapeprior.geometry.grids import indices_of, voxels_of

Point = tuple[float, ...]

_NEAR_SLACK = 0.1  # of the scan's size, since an organ that is cut off may have its centre beyond the scan


@dataclass(frozen=True)
class GuidePoints:
    """Positions in LPS mm: one in or near the organ, and those that must end inside and outside its outline."""

    near: Point | None = None
    inside: tuple[Point, ...] = ()
    outside: tuple[Point, ...] = ()

    @classmethod
    def of(
        cls, near: ArrayLike | None = None, inside: ArrayLike = (), outside: ArrayLike = (), ras: bool = False
    ) -> GuidePoints:
        """Check what a user gave, which is in RAS if `ras`."""

        def checked(value: ArrayLike | None, parameter: str) -> tuple[Point, ...]:
            points = as_points(value, parameter)
            return tuple(map(tuple, (swap_ras_lps(points) if ras else points).tolist()))

        clicks = checked(near, "near")
        if len(clicks) > 1:
            raise InputError(Parameter("near"), f" must be one point, not {len(clicks)}.")
        return cls(clicks[0] if clicks else None, checked(inside, "inside"), checked(outside, "outside"))

    def __add__(self, other: GuidePoints) -> GuidePoints:
        """Both sets of points. Where each has a `near`, the second wins."""
        return GuidePoints(other.near or self.near, self.inside + other.inside, self.outside + other.outside)

    def check_within(self, image: sitk.Image) -> None:
        """Raise InputError if a point lies beyond the scan, or if two contradict each other."""
        size = np.array(image.GetSize())
        for name, points in vars(self).items():
            slack = 0.5 + (_NEAR_SLACK * size if name == "near" else 0)
            for point in as_points(points, name):
                index = indices_of(point, image)
                if np.any((index < -slack) | (index >= size - 1 + slack)):
                    raise InputError(Parameter(name), f": the point {describe_point(point)} lies beyond the scan.")
        for point in self.inside:
            if shares_a_voxel(point, self.outside, image):
                raise InputError(f"The voxel at {describe_point(point)} is marked both inside and outside.")


def shares_a_voxel(point: Point, others: tuple[Point, ...], image: sitk.Image) -> bool:
    own, *theirs = voxels_of(np.array([point, *others]), image)
    return own in theirs
