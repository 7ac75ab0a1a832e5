"""What a user asks of `segment`, checked before any work starts."""

from __future__ import annotations

from dataclasses import dataclass
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
import SimpleITK as sitk

from shapeprior.appearance.evidence import ENERGIES
from shapeprior.errors import InputError
from shapeprior.imaging.geometry import indices_of
from shapeprior.imaging.points import describe_point

if TYPE_CHECKING:
    from shapeprior.models.model import Model


@dataclass(frozen=True)
class Request:
    near: np.ndarray | None
    side: str | None
    inside: np.ndarray  # (n, 3)
    outside: np.ndarray
    energy: str
    refine: bool
    seed: int

    @classmethod
    def checked(
        cls,
        model: Model,
        near: Any,
        side: str | None,
        inside: Any,
        outside: Any,
        energy: str | None,
        refine: bool,
        seed: int,
    ) -> Request:
        energy = energy or ("learned" if model.appearance else "region")
        if energy not in ENERGIES:
            raise InputError(f"The energy must be one of {', '.join(ENERGIES)}, not {energy!r}.")
        if energy == "learned" and not model.appearance:
            raise InputError("This model was trained without images, so it has only the region and edge energies.")
        if side not in (None, "left", "right", "both"):
            raise InputError(f"The side must be left, right or both, not {side!r}.")
        if side and not model.card.paired:
            raise InputError(f"This model's {model.card.name} is not paired. Give no side, or train it with --paired.")
        if side == "both" and not model.appearance:
            raise InputError("A model trained without images cannot search for both sides. Give one side and a point.")
        if not isinstance(seed, Integral) or seed < 0:
            raise InputError(f"The seed must be a whole number, 0 or more, not {seed!r}.")
        clicks = _points(near, "near")
        if len(clicks) > 1:
            raise InputError(f"near must be one point, not {len(clicks)}.")
        click = clicks[0] if len(clicks) else None
        return cls(click, side, _points(inside, "inside"), _points(outside, "outside"), energy, bool(refine), int(seed))

    def check_points(self, image: sitk.Image) -> None:
        for name, points in (("near", self.near), ("inside", self.inside), ("outside", self.outside)):
            for point in _points(points, name):
                index = indices_of(point, image)
                slack = 0.5 + (0.1 * np.array(image.GetSize()) if name == "near" else 0)
                if np.any((index < -slack) | (index >= np.array(image.GetSize()) - 1 + slack)):
                    raise InputError(
                        f"The {name} point {describe_point(point)} lies beyond the scan. "
                        "Typed points are LPS millimetres, or RAS with --ras."
                    )
        voxels = [[tuple(np.floor(index + 0.5)) for index in indices_of(p, image)] for p in (self.inside, self.outside)]
        for point, voxel in zip(self.inside, voxels[0], strict=True):
            if voxel in voxels[1]:
                raise InputError(f"The voxel at {describe_point(point)} is marked both inside and outside.")


def _points(value: Any, name: str) -> np.ndarray:
    problem = InputError(f"{name} takes points of three finite numbers each, not {value!r}.")
    try:
        points = np.atleast_2d(np.asarray(() if value is None else value, float))
    except (TypeError, ValueError):
        raise problem from None
    if points.size and (points.shape[1:] != (3,) or not np.isfinite(points).all()):
        raise problem
    return points.reshape(-1, 3)
