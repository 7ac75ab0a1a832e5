"""Labelled scans, held in the form from which training patches are read."""

from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import SimpleITK as sitk

from shapeprior.appearance.patches import Cube, Pyramid, Stencil
from shapeprior.appearance.preprocessing import PreparedScan, contrast_around
from shapeprior.geometry.distances import signed_distance
from shapeprior.geometry.volume import Volume, occupancy, to_working_grid

_LABEL = SimpleNamespace(
    similar_spacing=0.3,  # relative; a label whose voxels differ more from the working ones is supersampled
    crop_margin=0.8,  # of the organ's length; a scan that exceeds the organ by less along every axis is a crop
    large=500_000,  # voxels; from here on, its distance map has half the resolution, to save time
)
# The random points from which patches take their centres.
_POINTS = SimpleNamespace(
    nearby=600_000,  # in the label's box
    anywhere=100_000,  # in the whole scan
    air=0.02,  # the working intensity up to which a point is air
    air_kept=0.15,  # air is easy, and all of it would crowd out the tissue
)


@dataclass(frozen=True)
class LabelledScan:
    scan: PreparedScan
    organ: Volume  # occupancy: the share of each voxel that is organ

    @classmethod
    def of(cls, scan: PreparedScan, mask: sitk.Image, margin: float) -> "LabelledScan":
        """Put the mask on the scan's grid, blurred no more than the scan is, with `margin` mm around the organ."""
        spacing = scan.values.spacing
        box = occupancy(mask, spacing, margin)
        grid = scan.values.crop(box.origin, box.far_corner, fill=0.0)
        if np.allclose(mask.GetSpacing(), spacing, rtol=_LABEL.similar_spacing):
            return cls(scan, to_working_grid(mask, spacing).resample_to(grid, fill=0.0))
        supersampled = to_working_grid(mask, spacing / 2).resample(spacing / 2, blur=spacing)
        return cls(scan, supersampled.resample_to(grid, fill=0.0))

    @property
    def centre(self) -> np.ndarray:
        return self.organ.positions(self.organ.array > 0.5).mean(0)

    @property
    def intensities(self) -> np.ndarray:
        return self.scan.values.interpolate(self.organ.positions(self.organ.array > 0.5))

    @property
    def contrast(self) -> float:
        return contrast_around(self.scan.values, *self.organ.bounds(self.organ.array >= self.organ.array.max() / 2))

    @property
    def is_crop(self) -> bool:
        """Whether the scan shows little but the organ."""
        low, high = self.organ.bounds(self.organ.array > 0.5)
        extent = self.scan.values.far_corner - self.scan.values.origin
        return bool(np.all(extent < high - low + _LABEL.crop_margin * (high - low).max()))

    def near_organ(self, margin: float) -> "LabelledScan":
        return LabelledScan(self.scan.crop(self.organ.origin - margin, self.organ.far_corner + margin), self.organ)


@dataclass(frozen=True)
class PatchSource:
    """One labelled scan, ready for one network's patches to be read from it. Positions are in LPS mm."""

    pyramids: list[Pyramid]  # the scan's, and for a crop also those of its padded copies
    organ: Volume  # occupancy
    distance: Volume  # to the organ's surface, in mm, and positive inside
    centre: np.ndarray  # of the organ
    level: float  # the organ's median intensity
    nearby: np.ndarray  # (n, 3) valid points in and around the organ
    depths: np.ndarray  # (n,) their signed distances
    anywhere: np.ndarray  # (m, 3) valid points all over the scan

    @classmethod
    def of(cls, labelled: LabelledScan, stencil: Stencil | Cube, pad: bool, rng: np.random.Generator) -> "PatchSource":
        """Use `pad` for a crop: users' scans go on where it ends, so a network must not count on finding its edge."""
        values = labelled.scan.values
        copies = [values]
        if pad:
            width = int(stencil.reach / values.spacing) + 1
            for padded in (np.pad(values.array, width, "reflect"), np.pad(values.array, width, "wrap")):
                copies.append(Volume(padded, values.origin - width * values.spacing, values.spacing))

        def valid_points(box: Volume, count: int) -> np.ndarray:
            low, high = np.maximum(box.origin, values.origin), np.minimum(box.far_corner, values.far_corner)
            points = rng.uniform(low, high, (count, 3))
            return points[labelled.scan.valid.interpolate(points) > 0.5].astype(np.float32)

        organ = labelled.organ
        nearby = valid_points(organ, _POINTS.nearby)
        anywhere = valid_points(values, _POINTS.anywhere)
        is_kept = (values.interpolate(anywhere) > _POINTS.air) | (rng.random(len(anywhere)) < _POINTS.air_kept)
        distance = signed_distance(organ if organ.array.size < _LABEL.large else organ.resample(2 * organ.spacing))
        return cls(
            pyramids=[stencil.pyramid(copy) for copy in copies],
            # Beyond the scan its last voxels are repeated, so those of the label must be too.
            organ=organ.crop(values.origin, values.far_corner),
            distance=distance,
            centre=labelled.centre,
            level=float(np.median(labelled.intensities)),
            nearby=nearby,
            depths=distance.interpolate(nearby),
            anywhere=anywhere[is_kept],
        )
