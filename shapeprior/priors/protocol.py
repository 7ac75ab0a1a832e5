"""What every shape prior offers. Only its learner and the model file's schema know a prior by its class."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, Protocol

import numpy as np
import SimpleITK as sitk

from shapeprior.appearance.appearance import Appearance
from shapeprior.appearance.evidence import Evidence
from shapeprior.appearance.preprocessing import PreparedScan
from shapeprior.geometry.volume import Volume
from shapeprior.progress import Reporter


@dataclass(frozen=True)
class PriorFit:
    """A prior's answer for one scan. Both fields lie on the evidence's grid, and are positive inside.

    Attributes
    ----------
    refined : Volume
        The boundary after it has left the shape space to follow the evidence.
    shape : Volume
        The signed distance from the fitted member of the shape space, in mm.
    evidence : Evidence
        What it was fitted to.
    """

    refined: Volume
    shape: Volume
    evidence: Evidence


@dataclass(frozen=True)
class MaskFit:
    """A prior's answer for a known mask.

    Attributes
    ----------
    coefficients : ndarray (modes,)
        In standard deviations.
    shape : Volume
        The fitted shape where the mask lies, positive inside.
    carry : callable
        Maps (n, 3) points of the mean shape's surface to the same places on the fitted shape.
    """

    coefficients: np.ndarray
    shape: Volume
    carry: Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class IntensityProblem:
    """A scan to be outlined from its intensities, as the papers do, without the segmenter.

    Attributes
    ----------
    scan : PreparedScan
    energy : {"region", "edge"}
    centre : ndarray (3,) or None
        Where the detector or the user has put the organ, in LPS mm.
    is_chosen : bool
        Whether `centre` chooses among structures that look alike, so that the fit must stay there.
    appearance : Appearance or None
        For the intensities that the organ had in training. None if the model saw no images.
    """

    scan: PreparedScan
    energy: str
    centre: np.ndarray | None
    is_chosen: bool
    appearance: Appearance | None


class Prior(Protocol):
    """A learned shape space, and how it is fitted. Fitting never changes the prior."""

    method: ClassVar[str]  # its name in commands and in the model file
    shrink: ClassVar[float | None]  # the default shrink factor of its skins, or None if it has no skins

    @property
    def volume(self) -> float:
        """Of an average training shape, in mm³."""

    @property
    def variances(self) -> np.ndarray:
        """Along each mode, largest first."""

    @property
    def total_variance(self) -> float:
        """Of the training shapes, including what the modes leave out."""

    @property
    def training_coefficients(self) -> np.ndarray:
        """(shapes, modes), in standard deviations."""

    def shape(self, coefficients: np.ndarray, shrink: float | None = None) -> Volume:
        """Build a shape from its first coefficients, in standard deviations. Mean size; positive inside."""

    def balls(self, coefficients: np.ndarray) -> np.ndarray | None:
        """That shape's rows (x, y, z, radius) in mm, or None if it is not made of balls."""

    def fit_mask(self, mask: sitk.Image, modes: int | None) -> MaskFit:
        """The shape nearest to a mask, moving only the first `modes` if that is given."""

    def fit_evidence(self, evidence: Evidence, seed: int, reporter: Reporter) -> PriorFit:
        """Fit to the segmenter's evidence. Raises NotFoundError if that shows no organ."""

    def fit_intensities(self, problem: IntensityProblem, seed: int, reporter: Reporter) -> PriorFit:
        """Fit with one of the paper's own energies."""
