"""Fits a model's shape space to a known mask."""

from dataclasses import dataclass
from numbers import Integral

import numpy as np
import SimpleITK as sitk

from shapeprior.errors import InputError, Parameter
from shapeprior.geometry.affines import mirror_if
from shapeprior.geometry.grids import mirrored_image
from shapeprior.geometry.masks import clean_mask, count_voxels, crop_mask, volume_ml
from shapeprior.geometry.volume import mask_from_field
from shapeprior.geometry.voxels import dice
from shapeprior.model.trained import TrainedModel
from shapeprior.threads import serial_blas

_SIZE_RATIO = 20  # a mask this many times larger or smaller than the average is in other units
# Dice per squared standard deviation. A flexible space can bend into the other side too, but only by an unlikely shape.
_UNLIKELINESS = 5e-4


@dataclass(frozen=True)
class ShapeFit:
    """The member of a shape space that is nearest to a given mask.

    Attributes
    ----------
    coefficients : ndarray (modes,)
        In standard deviations.
    mask : SimpleITK.Image
        The fitted shape, on the given mask's grid.
    points : ndarray (n, 3)
        Where the vertices of the mean shape's surface lie on the fitted shape, in LPS mm.
    mirrored : bool
        The mask shows the other side of a paired organ.
    """

    coefficients: np.ndarray
    mask: sitk.Image
    points: np.ndarray
    mirrored: bool


def fit_mask(model: TrainedModel, mask: sitk.Image, modes: int | None = None) -> ShapeFit:
    """Fit to a mask of 0 and 1, on whichever side of a paired organ it shows. See `api.model.Model.fit`."""
    from shapeprior.geometry.surfaces import points_of  # VTK is slow to import

    organ = crop_mask(clean_mask(mask), 2)
    usual_ml = model.prior.volume / 1000
    if count_voxels(organ) < 8 or not usual_ml / _SIZE_RATIO < volume_ml(organ) < _SIZE_RATIO * usual_ml:
        raise InputError(
            f"The mask holds {volume_ml(organ):.4g} ml, and the model's average {model.card.name} {usual_ml:.4g} ml. "
            "Check the mask, and its units."
        )
    if modes is not None and (not isinstance(modes, Integral) or modes < 0):
        raise InputError(Parameter("modes"), f" must be a whole number, 0 or more, not {modes!r}.")

    fits = {}  # by how well they do
    with serial_blas():
        mean_points = points_of(model.prior.shape(np.zeros(0)).surface())
        for mirrored in (True, False) if model.card.paired else (False,):
            fit = model.prior.fit_mask(mirrored_image(organ) if mirrored else organ, modes)
            shape = fit.shape.mirrored() if mirrored else fit.shape
            overlap = dice(sitk.GetArrayFromImage(mask_from_field(shape, organ)), sitk.GetArrayViewFromImage(organ))
            points = mirror_if(mirrored, fit.carry(mean_points))
            merit = overlap - _UNLIKELINESS * np.sum(fit.coefficients**2)
            fits[merit] = ShapeFit(fit.coefficients, mask_from_field(shape, mask), points, mirrored)
    return fits[max(fits)]
