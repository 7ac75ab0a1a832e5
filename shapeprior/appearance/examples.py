"""Labelled scans, held in the form from which training samples are drawn."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

import numpy as np
import SimpleITK as sitk

from shapeprior.appearance.patches import Cube, Pyramid, Stencil
from shapeprior.appearance.preprocessing import PreparedScan, contrast_around
from shapeprior.geometry.conversion import occupancy, to_working_grid
from shapeprior.geometry.distances import signed_distance
from shapeprior.geometry.volume import Volume

Padding = Literal["reflect", "wrap"]


@dataclass(frozen=True)
class LabelledScan:
    scan: PreparedScan
    organ: Volume  # the share of each voxel that is organ

    @classmethod
    def of(cls, scan: PreparedScan, mask: sitk.Image, margin: float) -> LabelledScan:
        # On the scan's own grid, so that a label is blurred no more than its image.
        spacing = scan.values.spacing
        box = occupancy(mask, spacing, margin)
        grid = scan.values.crop(box.origin, box.far_corner, fill=0.0)
        if np.allclose(mask.GetSpacing(), spacing, rtol=0.3):
            return cls(scan, to_working_grid(mask, spacing).resample_to(grid, fill=0.0))
        return cls(
            scan, to_working_grid(mask, spacing / 2).resample(spacing / 2, blur=spacing).resample_to(grid, fill=0.0)
        )

    @property
    def centre(self) -> np.ndarray:
        return self.organ.positions(self.organ.array > 0.5).mean(0)

    @property
    def intensities(self) -> np.ndarray:
        return self.scan.values.interpolate(self.organ.positions(self.organ.array > 0.5))

    @property
    def is_crop(self) -> bool:
        """Whether the scan shows little but the organ."""
        low, high = self.organ.bounds(self.organ.array > 0.5)
        extent = self.scan.values.far_corner - self.scan.values.origin
        return bool(np.all(extent < high - low + 0.8 * (high - low).max()))

    def near_organ(self, margin: float) -> LabelledScan:
        return LabelledScan(self.scan.crop(self.organ.origin - margin, self.organ.far_corner + margin), self.organ)


@dataclass(frozen=True)
class PatchSource:
    """One scan as one network sees it."""

    pyramids: list[Pyramid]  # a crop has several, continued beyond its edge in different ways
    organ: Volume
    distance: Volume
    centre: np.ndarray
    level: float  # the organ's median intensity
    contrast: float  # of its surroundings
    nearby: np.ndarray  # (n, 3) points of the scan around the organ
    depths: np.ndarray  # their signed distances
    anywhere: np.ndarray  # (m, 3) points all over the scan

    @classmethod
    def of(cls, labelled: LabelledScan, stencil: Stencil | Cube, crop: bool, rng: np.random.Generator) -> PatchSource:
        values, seen = labelled.scan.values, labelled.scan.valid
        paddings: list[Padding] = ["reflect", "wrap"] if crop else []
        versions = [values] + [_continued(values, stencil.reach, padding) for padding in paddings]
        organ = labelled.organ
        distance = signed_distance(organ if organ.array.size < 500_000 else organ.resample(2 * organ.spacing))

        def seen_points(box: Volume, count: int) -> np.ndarray:
            low, high = np.maximum(box.origin, values.origin), np.minimum(box.far_corner, values.far_corner)
            points = rng.uniform(low, high, (count, 3))
            return points[seen.interpolate(points) > 0.5].astype(np.float32)

        nearby, anywhere = seen_points(organ, 600_000), seen_points(values, 100_000)
        # Air is easy, and would crowd out the tissue.
        anywhere = anywhere[(values.interpolate(anywhere) > 0.02) | (rng.random(len(anywhere)) < 0.15)]
        pyramids = [stencil.pyramid(version) for version in versions]
        level = float(np.median(labelled.intensities))
        contrast = contrast_around(values, *organ.bounds(organ.array >= organ.array.max() / 2))
        # Beyond the scan its last voxels are repeated, so those of the label must be too.
        organ = organ.crop(values.origin, values.far_corner)
        return cls(
            pyramids, organ, distance, labelled.centre, level, contrast, nearby, distance.interpolate(nearby), anywhere
        )


def _continued(values: Volume, reach: float, padding: Padding) -> Volume:
    """Users' scans go on where a training crop ends, so a network must not count on finding the edge."""
    width = int(reach / values.spacing) + 1
    return Volume(np.pad(values.array, width, mode=padding), values.origin - width * values.spacing, values.spacing)
