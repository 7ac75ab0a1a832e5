"""What segmenting a scan returns, and how it is corrected and saved."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import SimpleITK as sitk
from numpy.typing import ArrayLike

from shapeprior.geometry.masks import volume_ml
from shapeprior.geometry.points import GuidePoints, shares_a_voxel
from shapeprior.inference.correction import draw_mask
from shapeprior.inference.organ import RawSegmentation
from shapeprior.inference.quality import Diagnostics
from shapeprior.io.gaps import Gap, refuse_gaps
from shapeprior.io.terminology import terminology
from shapeprior.io.writing import Outputs, check_output, write_mask, write_surface
from shapeprior.model.card import Card

if TYPE_CHECKING:
    from vtkmodules.vtkCommonDataModel import vtkPolyData


@dataclass(frozen=True)
class Basis:
    """What a result is drawn from. A result keeps it, so that a correction need not segment the scan again."""

    card: Card
    organs: tuple[RawSegmentation, ...]  # one, or the left and the right
    points: GuidePoints  # the corrections so far
    scan_path: Path | None
    gaps: tuple[Gap, ...]  # slices that the scan lacks


@dataclass(frozen=True)
class Result:
    """The segmentation of one scan.

    Attributes
    ----------
    mask : SimpleITK.Image
        0 or 1, on exactly the scan's grid. Where both sides of a paired organ were found, their union.
    volume_ml : float
        The mask's volume.
    diagnostics : Diagnostics
        The estimated Dice, whether the organ is cut off, and the places to check.
    side : {"left", "right", "both", None}
        None where the organ has no known side.
    sides : tuple of Result
        With both sides, the left and the right. Otherwise empty.
    """

    mask: sitk.Image = field(repr=False)
    volume_ml: float
    diagnostics: Diagnostics
    side: str | None
    sides: tuple[Result, ...]
    _basis: Basis = field(repr=False, compare=False)

    @cached_property
    def surface(self) -> vtkPolyData:
        """The mask's closed, smoothed surface, in LPS mm."""
        from shapeprior.geometry.surfaces import mask_to_surface  # VTK is slow to import

        return mask_to_surface(self.mask)

    def corrected(self, inside: ArrayLike = (), outside: ArrayLike = ()) -> Result:
        """A new result that also honours these points. This one stays as it is.

        The scan is not segmented again, and the mask is the one that `Model.segment` gives for all the points so
        far. A point replaces an earlier one of the other kind in the same voxel. The diagnostics stay those of the
        outline before any correction.

        Parameters
        ----------
        inside, outside : array_like (n, 3)
            Points that the mask must hold, and must not, in LPS mm. Put each in the middle of an error.

        Raises
        ------
        InputError
            If a point lies beyond the scan, or in one voxel with a new point of the other kind.
        """
        new, old = GuidePoints.of(None, inside, outside), self._basis.points
        new.check_within(self.mask)
        kept = GuidePoints(
            inside=tuple(point for point in old.inside if not shares_a_voxel(point, new.outside, self.mask)),
            outside=tuple(point for point in old.outside if not shares_a_voxel(point, new.inside, self.mask)),
        )
        return make_result(replace(self._basis, points=kept + new), self.mask)

    def save(self, path: str | Path, overwrite: bool = False, *, surface: str | None = None) -> list[Path]:
        """Write the mask, as the command line does. Both sides are also written apart, as `<name>_left` and so on.

        Parameters
        ----------
        path : str or Path
            Ends in .nii.gz, .nii, .nrrd or .mha, or in .seg.nrrd to keep the organ's name, colour and terminology.
        overwrite : bool
            Whether existing files may be replaced. The scan's own file never is.
        surface : {"stl", "ply", "vtp"}, optional
            Also write each mask's surface, under the mask's name.

        Returns
        -------
        list of Path
            The files written.
        """
        outputs, card = Outputs(Path(path), surface), self._basis.card
        paths = outputs.paths(both_sides=bool(self.sides))
        for planned in paths:
            check_output(planned, overwrite=overwrite, inputs=[self._basis.scan_path])
        for part in (self, *self.sides):
            mask_path, *surface_paths = outputs.paths_of(None if part is self else part.side)
            entry = terminology(card.name, card.sct_code, part.side)
            write_mask(part.mask, mask_path, name=card.organ_name(part.side), colour=card.colour, terminology=entry)
            for surface_path in surface_paths:
                write_surface(part.surface, surface_path)
        return paths


def make_result(basis: Basis, grid: sitk.Image) -> Result:
    """Draw the organs on the scan's grid, with the user's corrections. `grid` is any image on that grid."""
    if len(basis.organs) == 1:
        (organ,) = basis.organs
        inside, outside = np.reshape(basis.points.inside, (-1, 3)), np.reshape(basis.points.outside, (-1, 3))
        mask = draw_mask(organ, inside, outside, grid)
        refuse_gaps(basis.gaps, grid, mask)
        return Result(mask, volume_ml(mask), organ.diagnostics, organ.candidate.side, (), basis)

    left, right = (make_result(_one_side(basis, organ), grid) for organ in basis.organs)
    places = left.diagnostics.disagreements + right.diagnostics.disagreements
    diagnostics = Diagnostics(
        min(left.diagnostics.quality, right.diagnostics.quality),
        left.diagnostics.partial or right.diagnostics.partial,
        left.diagnostics.energy,
        tuple(sorted(places, key=lambda place: -place.volume_ml)),
    )
    mask = left.mask | right.mask
    return Result(mask, volume_ml(mask), diagnostics, "both", (left, right), basis)


def _one_side(basis: Basis, organ: RawSegmentation) -> Basis:
    """An inside point belongs to the nearer side, and an outside point to both."""
    inside = tuple(
        point
        for point in basis.points.inside
        if organ is min(basis.organs, key=lambda side: np.linalg.norm(side.candidate.position - point))
    )
    return replace(basis, organs=(organ,), points=replace(basis.points, inside=inside))
