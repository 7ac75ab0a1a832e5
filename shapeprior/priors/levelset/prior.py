"""A trained level-set shape space, and its use on masks and scans."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from shapeprior.appearance import regions
from shapeprior.appearance.diffusion import diffuse
from shapeprior.appearance.evidence import Evidence
from shapeprior.appearance.preprocessing import PreparedScan
from shapeprior.errors import InputError
from shapeprior.geometry.affines import transform_points
from shapeprior.geometry.volume import Volume, occupancy
from shapeprior.geometry.voxels import equivalent_radius, fill_cavities
from shapeprior.priors.levelset.evolution import ContourProblem, Weights, evolve
from shapeprior.priors.levelset.initial_contour import initial_contour
from shapeprior.priors.levelset.space import MapSpace, PosedShape, truncated_distances
from shapeprior.priors.protocol import IntensityProblem, MaskFit, PriorFit
from shapeprior.progress import Reporter

# Learned log-odds mean the same for every organ, so these need no tuning. They already weigh the edges.
EVIDENCE_WEIGHTS = Weights(region=1.0, edge=0.0, shape=1.0, smoothing=0.5)
# Coarse, then fine. Learned evidence starts the contour where it belongs; region growing does not.
EVIDENCE_ROUNDS, INTENSITY_ROUNDS = (1, 1), (6, 1)
# In organ radii: the room left around a click, and around the initial contour for the parts that it missed.
CLICK_MARGIN, CONTOUR_MARGIN = 4, 0.7
# The organ's standard deviation is widened by this factor, and to at least this intensity, since the initial contour
# holds only its even core and voxels at the boundary are partly something else.
WIDENING, LEAST_DEVIATION = 1.5, 0.04
EDGE_GAIN = 4  # log-odds per unit of u_ηη, so that the edge term can be added to the region term


@dataclass(frozen=True)
class LevelSetPrior:
    """A kernel density over the principal components of signed distance maps. Implements `Prior`.

    Attributes
    ----------
    space : MapSpace
    volume : float
        Of an average training shape, in mm³.
    weights : Weights
        Of the energy's terms in `fit_intensities`, in log-odds.
    """

    space: MapSpace
    volume: float
    weights: Weights

    method: ClassVar[str] = "levelset"
    shrink: ClassVar[float | None] = None

    @property
    def variances(self) -> np.ndarray:
        return self.space.variances

    @property
    def total_variance(self) -> float:
        return self.space.total_variance

    @property
    def training_coefficients(self) -> np.ndarray:
        return self.space.samples / np.sqrt(self.variances)

    def shape(self, coefficients: np.ndarray, shrink: float | None = None) -> Volume:
        if shrink is not None:
            raise InputError("Only medial-ball models have a shrink factor.")
        return self.space.map(coefficients * np.sqrt(self.variances[: len(coefficients)]))

    def balls(self, coefficients: np.ndarray) -> None:
        return None

    def fit_mask(self, mask: sitk.Image, modes: int | None) -> MaskFit:
        occupied = occupancy(mask, self.space.mean.spacing / 2, margin=equivalent_radius(self.volume) / 2)
        pose = self.space.pose_of(occupied.positions(occupied.array > 0.5))
        aligned = occupied.resample_to(self.space.mean, np.linalg.inv(pose), fill=0.0)
        coefficients = self.space.project(truncated_distances(aligned))
        coefficients[len(coefficients) if modes is None else modes :] = 0
        shape = PosedShape(self.space, coefficients, pose)

        def carry(points: np.ndarray) -> np.ndarray:
            """Newton steps keep the points on the zero level while the mean turns into the fitted shape."""
            for fraction in (0.25, 0.5, 0.75, 1, 1, 1):
                between = self.space.map(fraction * coefficients)
                gradient = np.column_stack(
                    [between.with_array(d).interpolate(points) for d in np.gradient(between.array, between.spacing)]
                )
                squared = np.maximum((gradient**2).sum(1), 0.2)  # a flat place must not throw a point far
                points = points - gradient * (between.interpolate(points) / squared)[:, None]
            return transform_points(shape.to_patient, points)

        return MaskFit(coefficients / np.sqrt(self.variances), shape.distances(occupied), carry)

    def fit_evidence(self, evidence: Evidence, seed: int, reporter: Reporter) -> PriorFit:
        start = evidence.log_odds.with_array(fill_cavities(evidence.largest_component))
        return evolve(self.space, ContourProblem(evidence, None, start), EVIDENCE_WEIGHTS, EVIDENCE_ROUNDS, reporter)

    def fit_intensities(self, problem: IntensityProblem, seed: int, reporter: Reporter) -> PriorFit:
        levels = problem.appearance.levels if problem.appearance else None
        # Region growing finds the organ unaided, unless it must be told which of several alike to take.
        near = problem.centre if problem.is_chosen else None
        weights = self.weights if problem.energy == "region" else replace(self.weights, region=0.0)
        return evolve(self.space, self.contour_problem(problem.scan, levels, near), weights, INTENSITY_ROUNDS, reporter)

    def contour_problem(
        self, scan: PreparedScan, levels: tuple[float, float] | None, near: np.ndarray | None
    ) -> ContourProblem:
        """The initial contour and the region and edge terms, from a scan's intensities after nonlinear diffusion.

        `levels` is the range of the organ's intensity, and `near` a point in it in LPS mm, if they are known.
        """
        radius = equivalent_radius(self.volume)
        if near is not None:
            scan = scan.crop(near - CLICK_MARGIN * radius, near + CLICK_MARGIN * radius)
        filtered = diffuse(scan.values)[0]
        coarse_spacing = max(filtered.spacing, min(2 * filtered.spacing, radius / 16))  # ample for a rough start
        depth = float(self.space.mean.array.max())
        start = initial_contour(filtered.resample(coarse_spacing), depth, self.volume, levels, near)

        low, high = start.bounds(start.array)
        filtered = filtered.crop(low - CONTOUR_MARGIN * radius, high + CONTOUR_MARGIN * radius)
        inside = start.resample_to(filtered, fill=0.0).array > 0.5
        ring_voxels = max(2, round(0.15 * radius / filtered.spacing))  # only the adjacent tissue competes
        ring = ndimage.maximum_filter(inside, 2 * ring_voxels + 1) & ~inside
        organ = regions.Gaussian.of_most(filtered.array[inside])
        organ = replace(organ, deviation=max(WIDENING * organ.deviation, LEAST_DEVIATION))
        background = regions.Gaussian.of(filtered.array[ring if ring.any() else inside])
        evidence = Evidence.within(regions.log_odds(filtered, organ, background), scan)
        return ContourProblem(evidence, edge_force(filtered, organ).resample_to(evidence.log_odds, fill=0.0), start)


def edge_force(image: Volume, organ: regions.Gaussian) -> Volume:
    """The edge term of (9) and (11): positive on the organ's side of an edge, whichever side is brighter.

    The organ's side is the one nearer its own intensity, so the term is u_ηη of the distance from that intensity.
    """
    tolerance = max(3 * organ.deviation, 0.1)  # in intensity; a fainter edge counts less
    unlikeness = np.minimum(np.abs(image.array - organ.mean) / tolerance, 2)  # and a much stronger one no more
    gradient = np.gradient(ndimage.gaussian_filter(unlikeness, sigma=0.7))  # voxels; steadies the second derivative
    squared = gradient[0] ** 2 + gradient[1] ** 2 + gradient[2] ** 2
    # u_ηη = ∇u · ∇(|∇u|²) / (2 |∇u|²), fading to zero where the image is flat
    along = sum(part * change for part, change in zip(gradient, np.gradient(squared), strict=True))
    return image.with_array(EDGE_GAIN * along / (2 * squared + 1e-3))
