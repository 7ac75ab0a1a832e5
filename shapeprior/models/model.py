"""A trained model, as users hold it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import SimpleITK as sitk

from shapeprior.appearance.appearance import Appearance
from shapeprior.balls.prior import BallPrior
from shapeprior.balls.target import SHRINK
from shapeprior.errors import InputError
from shapeprior.imaging.distances import dice
from shapeprior.imaging.grids import MIRROR, mask_from_field, mirrored_image
from shapeprior.imaging.labels import read_mask
from shapeprior.imaging.masks import clean_mask, crop_mask, volume_ml
from shapeprior.imaging.writing import check_output
from shapeprior.levelset.prior import LevelSetPrior
from shapeprior.models.archive import write_archive
from shapeprior.models.card import Card
from shapeprior.models.request import Request
from shapeprior.models.result import Result, ShapeFit
from shapeprior.models.segmenting import segment
from shapeprior.progress import Progress, Reporter
from shapeprior.threads import serial_blas

if TYPE_CHECKING:
    from vtkmodules.vtkCommonDataModel import vtkPolyData


@dataclass(frozen=True, repr=False)
class Model:
    card: Card
    prior: BallPrior | LevelSetPrior
    appearance: Appearance | None  # None if it was trained without images
    one_sided: bool  # the training scans showed both sides of a pair, and only one was labelled
    training_dice: np.ndarray  # how well each training shape is rebuilt
    notes: tuple[str, ...] = field(default=(), compare=False)  # from training; they name cases, so are never saved

    def __post_init__(self) -> None:
        method = "balls" if isinstance(self.prior, BallPrior) else "levelset"
        if self.card.method != method or self.card.side not in (None, "left", "right"):
            raise ValueError("the card does not match the model")
        if self.training_dice.shape != self.training_coefficients.shape[:1]:
            raise ValueError("the training shapes do not match")

    def __repr__(self) -> str:
        return f"<Model of the {self.card.name}: {dict(self.card.rows())['Method']}>"

    def segment(
        self,
        image: Any,
        near: Sequence[float] | None = None,
        side: str | None = None,
        inside: Sequence[Sequence[float]] = (),
        outside: Sequence[Sequence[float]] = (),
        energy: str | None = None,
        refine: bool = True,
        seed: int = 0,
        progress: Progress | None = None,
    ) -> Result:
        """Outline the organ in a scan: a path, a DICOM folder or a `SimpleITK.Image`. Points are LPS millimetres.

        near: a point in or near the organ; without it the organ is searched for.
        side: "left", "right" or "both", for a paired organ.
        inside, outside: points that the mask must hold, and must not.
        energy: "learned" (the default, if the model saw images), or the papers' "region" or "edge".
        refine: if false, the mask is the fitted member of the shape space itself.

        Raises InputError for bad input, and NotFoundError if the scan does not show the organ.
        """
        request = Request.checked(self, near, side, inside, outside, energy, refine, seed)
        with serial_blas():
            return segment(self, image, request, Reporter(progress))

    def save(self, path: str | Path, overwrite: bool = False) -> None:
        check_output(path, overwrite=overwrite)
        write_archive(self, path)

    @property
    def variances(self) -> np.ndarray:
        return self.prior.variances

    @property
    def total_variance(self) -> float:
        return self.prior.total_variance

    @property
    def training_coefficients(self) -> np.ndarray:
        """(shapes, modes), in standard deviations."""
        return self.prior.training_coefficients

    @property
    def shrink(self) -> float:
        """The shrink factor with which medial balls were fitted in training."""
        return SHRINK

    def shape(self, coefficients: Sequence[float] | np.ndarray = (), shrink: float | None = None) -> vtkPolyData:
        """The surface so many standard deviations along the first modes, at the mean size, about the origin."""
        return self.prior.field(self._leading(coefficients), shrink).surface()

    def balls(self, coefficients: Sequence[float] | np.ndarray = ()) -> np.ndarray:
        """The rows (x, y, z, radius) whose skin is `shape(coefficients)`."""
        if not isinstance(self.prior, BallPrior):
            raise InputError("Only medial-ball models have balls.")
        return self.prior.balls(self._leading(coefficients))

    def fit(self, mask: Any, modes: int | None = None) -> ShapeFit:
        """The member of the shape space nearest to a mask, moving only the first `modes` if that is given."""
        from shapeprior.imaging.surfaces import points_of  # VTK is slow to import

        mask = read_mask(mask)
        organ = crop_mask(clean_mask(mask), 2)
        voxels = sitk.GetArrayViewFromImage(organ)
        usual = self.prior.volume / 1000
        if np.count_nonzero(voxels) < 8 or not usual / 20 < volume_ml(organ) < 20 * usual:
            raise InputError(
                f"The mask holds {volume_ml(organ):.4g} ml, and the model's average {self.card.name} {usual:.4g} ml. "
                "Check the mask, and its units."
            )
        if modes is not None and (not isinstance(modes, Integral) or modes < 0):
            raise InputError(f"The number of modes must be a whole number, 0 or more, not {modes!r}.")

        def fitted(mirrored: bool) -> tuple[float, ShapeFit]:
            coefficients, shape, carry = self.prior.fit_mask(mirrored_image(organ) if mirrored else organ, modes)
            shape, points = shape.mirrored() if mirrored else shape, carry(points_of(self.shape()))
            overlap = dice(sitk.GetArrayFromImage(mask_from_field(shape, organ)), voxels)
            fit = ShapeFit(
                coefficients, mask_from_field(shape, mask), points * MIRROR if mirrored else points, mirrored
            )
            return overlap, fit

        with serial_blas():
            sides = [False, True] if self.card.paired else [False]
            # A flexible space can bend into the other side too, but only by unlikely coefficients.
            return max(map(fitted, sides), key=lambda one: one[0] - 5e-4 * np.sum(one[1].coefficients ** 2))[1]

    def _leading(self, coefficients: Sequence[float] | np.ndarray) -> np.ndarray:
        values = np.asarray(coefficients, float)
        if values.ndim != 1 or len(values) > len(self.variances) or not np.all(np.abs(values) <= 100):
            raise InputError(f"Give up to {len(self.variances)} coefficients, in standard deviations.")
        return values
