"""The model as users hold it."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import SimpleITK as sitk
from numpy.typing import ArrayLike

from shapeprior.errors import InputError
from shapeprior.geometry.points import GuidePoints
from shapeprior.inference.mask_fit import ShapeFit, fit_mask
from shapeprior.inference.options import SegmentOptions
from shapeprior.inference.pipeline import segment
from shapeprior.inference.result import Result
from shapeprior.io.labels import read_mask
from shapeprior.io.writing import check_output
from shapeprior.model.card import METHOD_TITLES, Card
from shapeprior.model.file import read_model, write_model
from shapeprior.model.trained import TrainedModel
from shapeprior.progress import Progress, Reporter

if TYPE_CHECKING:
    from vtkmodules.vtkCommonDataModel import vtkPolyData

_MOST_DEVIATIONS = 100  # far beyond any organ; more would only ask for a huge grid


@dataclass(frozen=True, repr=False)
class Model:
    """A trained model. Get one from `load_model`, `train_balls` or `train_levelset`. No call changes it.

    Attributes
    ----------
    trained : TrainedModel
        What it has learned. Its parts are not public.
    notes : tuple of str
        What training noticed. They name cases, so they are never saved.
    """

    trained: TrainedModel
    notes: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return f"<Model of the {self.card.name}: {METHOD_TITLES[self.card.method]}, {self.card.shapes} shapes>"

    @property
    def card(self) -> Card:
        """The organ's name, the training data, their licence, and what is known of the model's accuracy."""
        return self.trained.card

    @property
    def variances(self) -> np.ndarray:
        """The training shapes' variance along each mode, largest first."""
        return self.trained.prior.variances

    @property
    def total_variance(self) -> float:
        """Their whole variance, including what the modes leave out."""
        return self.trained.prior.total_variance

    def segment(
        self,
        image: str | Path | sitk.Image,
        near: ArrayLike | None = None,
        side: str | None = None,
        inside: ArrayLike = (),
        outside: ArrayLike = (),
        energy: str | None = None,
        refine: bool = True,
        seed: int = 0,
        progress: Progress | None = None,
    ) -> Result:
        """Outline the organ in a scan.

        Parameters
        ----------
        image : str, Path or SimpleITK.Image
            A file, a DICOM folder or an image in memory.
        near : array_like (3,), optional
            A point in or near the organ, in LPS mm. Without it the organ is searched for.
        side : {"left", "right", "both"}, optional
            For a paired organ. By default the side at `near`, or else those that the scan shows.
        inside, outside : array_like (n, 3)
            Points that the mask must hold, and must not, in LPS mm. `Result.corrected` adds more in less time.
        energy : {"learned", "region", "edge"}, optional
            What the shape is fitted to: the network's evidence, or one of the papers' intensity models. By default
            "learned" if the model was trained with images, and otherwise "region".
        refine : bool
            If false, the mask is the fitted member of the shape space itself.
        seed : int
            The same scan, model and seed give the same mask.
        progress : callable, optional
            Takes an `Update`. An exception raised in it cancels the work.

        Returns
        -------
        Result

        Raises
        ------
        InputError
            If the scan or an argument cannot be used.
        NotFoundError
            If the scan does not show the organ.
        """
        options = SegmentOptions(side, energy, refine, seed)
        return segment(self.trained, image, options, GuidePoints.of(near, inside, outside), Reporter(progress))

    def save(self, path: str | Path, overwrite: bool = False) -> None:
        """Write a model file.

        Parameters
        ----------
        path : str or Path
            By custom it ends in .spmodel.
        overwrite : bool
            Whether an existing file may be replaced.
        """
        check_output(path, overwrite=overwrite)
        write_model(self.trained, path)

    def shape(self, coefficients: ArrayLike = (), shrink: float | None = None) -> vtkPolyData:
        """A surface of the shape space, at the mean size and about the origin.

        Parameters
        ----------
        coefficients : array_like
            Standard deviations along the first modes. With none, it is the mean shape.
        shrink : float, optional
            For medial balls, the skin's shrink factor, above 0 and at most 1. Training uses 0.5.

        Returns
        -------
        vtkPolyData
            In LPS mm.
        """
        return self.trained.prior.shape(self._checked(coefficients), shrink).surface()

    def balls(self, coefficients: ArrayLike = ()) -> np.ndarray:
        """The medial balls whose skin is `shape(coefficients)`. A level-set model has none.

        Parameters
        ----------
        coefficients : array_like
            Standard deviations along the first modes.

        Returns
        -------
        ndarray (k, 4)
            Rows of x, y, z and radius, in LPS mm.
        """
        balls = self.trained.prior.balls(self._checked(coefficients))
        if balls is None:
            raise InputError("Only medial-ball models have balls.")
        return balls

    def fit(self, mask: str | Path | sitk.Image | vtkPolyData, modes: int | None = None) -> ShapeFit:
        """The member of the shape space that is nearest to a mask.

        Parameters
        ----------
        mask : str, Path, SimpleITK.Image or vtkPolyData
            A label map or a mesh of one organ.
        modes : int, optional
            Move only this many of the first modes.

        Returns
        -------
        ShapeFit
        """
        return fit_mask(self.trained, read_mask(mask), modes)

    def _checked(self, coefficients: ArrayLike) -> np.ndarray:
        values = np.asarray(coefficients, float)
        if values.ndim != 1 or len(values) > len(self.variances) or not np.all(np.abs(values) <= _MOST_DEVIATIONS):
            raise InputError(f"Give up to {len(self.variances)} coefficients, in standard deviations.")
        return values


def load_model(source: str | Path) -> Model:
    """Open a model.

    Parameters
    ----------
    source : str or Path
        A model file of this or any earlier version, or the name of a bundled model: "hippocampus" or "liver".

    Returns
    -------
    Model

    Raises
    ------
    InputError
        If the file is missing, damaged, or from a later version.
    """
    return Model(read_model(source))


def trained_of(model: Model | str | Path) -> TrainedModel:
    """For the functions that take a model, its file or a bundled model's name."""
    return read_model(model) if isinstance(model, str | Path) else model.trained
