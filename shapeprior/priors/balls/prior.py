"""A trained medial-ball shape space, and its use on masks and scans."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np
import SimpleITK as sitk

from shapeprior.appearance import regions
from shapeprior.appearance.evidence import Evidence
from shapeprior.errors import InputError
from shapeprior.geometry.distances import signed_distance
from shapeprior.geometry.volume import Volume
from shapeprior.geometry.voxels import equivalent_radius, largest_component
from shapeprior.priors.balls import skin
from shapeprior.priors.balls.energy import Energy, LinearEnergy, edge_energy, evidence_energy, region_energy
from shapeprior.priors.balls.placement import best_place
from shapeprior.priors.balls.search import SHAPE, Objective, SearchOptions, minimise
from shapeprior.priors.balls.space import BallSpace
from shapeprior.priors.balls.target import Target
from shapeprior.priors.protocol import IntensityProblem, MaskFit, PriorFit
from shapeprior.priors.registration import Similarity, register
from shapeprior.priors.shapes import interior_balls, organ_positions
from shapeprior.progress import Reporter

# Masks and learned evidence have one clear optimum, which Adam reaches under a weak prior and without CMA-ES.
MASK_SEARCH = SearchOptions(beta=2e-4, generations=0, steps=100, pose_weight=0.1)
EVIDENCE_SEARCH = SearchOptions(beta=5e-5, generations=0, steps=70, pose_weight=0.1)
# Intensities mislead more often, so they get a stiff prior and a global search.
INTENSITY_SEARCH = SearchOptions(beta=1.2e-2, generations=20, steps=30, pose_weight=2.0)
# Log-odds per voxel of distance with which the fitted shape attracts the boundary. Intensities are trusted less.
EVIDENCE_PULL, INTENSITY_PULL = 0.25, 5.0
INTENSITY_LOG_ODDS = 4  # for a voxel of just the organ's intensity, and against one that is far from it
FINE_SPACING = 0.7  # of `BallPrior.spacing`; shapes are drawn this fine, and a finer image is averaged, for speed
START_SCALES = (0.8, 1.25)  # of the mean size; evidence that is cut off or leaks must not set a size beyond these
CLEAR_VOLUMES = (0.6, 1.7)  # of the average; a thresholded component this large is taken to show the organ's pose


@dataclass(frozen=True)
class BallPrior:
    """A Gaussian over k balls in correspondence, whose skin is the organ's surface. Implements `Prior`.

    Attributes
    ----------
    space : BallSpace
    volume : float
        Of an average training shape, in mm³.
    spacing : float
        Of the grid on which skins are compared with images, in mm.
    upright : bool
        Whether the training shapes lay in about one orientation.
    training_coefficients : ndarray (shapes, modes)
        In standard deviations.
    """

    space: BallSpace
    volume: float
    spacing: float
    upright: bool
    training_coefficients: np.ndarray

    method: ClassVar[str] = "balls"
    shrink: ClassVar[float | None] = skin.DEFAULT_SHRINK

    @property
    def variances(self) -> np.ndarray:
        return self.space.variances

    @property
    def total_variance(self) -> float:
        return self.space.total_variance

    def balls(self, coefficients: np.ndarray) -> np.ndarray:
        return self.space.size * self.space.balls(coefficients @ self.space.whitening[: len(coefficients)])

    def shape(self, coefficients: np.ndarray, shrink: float | None = None) -> Volume:
        if shrink is not None and not 0 < shrink <= 1:
            raise InputError(f"The shrink factor must be above 0 and at most 1, not {shrink}.")
        balls = self.balls(coefficients)
        grid = skin.grid_around(balls, FINE_SPACING * self.spacing)
        return skin.depth(balls, shrink or skin.DEFAULT_SHRINK, grid, truncation=1.5 * grid.spacing)  # for contouring

    def fit_mask(self, mask: sitk.Image, modes: int | None) -> MaskFit:
        target = Target.of(mask)
        energy = LinearEnergy(target.misfit, len(target.interior))
        start = self._pose_of(target.distance)
        objective = Objective(self.space, start, energy, replace(MASK_SEARCH, free_modes=modes))
        parameters = minimise(objective)
        balls, shrink = objective.skin(parameters)

        def carry(points: np.ndarray) -> np.ndarray:
            """A point keeps its direction from, and relative distance to, the blend of balls that it lies on."""
            mean = self.space.size * self.space.mean
            _, weights = skin.skin_function(mean, skin.DEFAULT_SHRINK, points)
            offsets = (points - weights @ mean[:, :3]) @ objective.pose(parameters).rotation.T
            return weights @ balls[:, :3] + offsets * (weights @ balls[:, 3:]) / (weights @ mean[:, 3:])

        coefficients = parameters[SHAPE][: len(self.variances)]
        shape = skin.depth(balls, shrink, skin.grid_around(balls, target.spacing / 2), truncation=target.spacing)
        return MaskFit(np.pad(coefficients, (0, len(self.variances) - len(coefficients))), shape, carry)

    def fit_evidence(self, evidence: Evidence, seed: int, reporter: Reporter) -> PriorFit:
        coarse = evidence
        if evidence.log_odds.spacing < FINE_SPACING * self.spacing:
            valid = evidence.valid.resample(self.spacing)
            coarse = Evidence(evidence.log_odds.resample(self.spacing), valid.with_array(valid.array > 0.5))
        organ = coarse.log_odds.with_array(coarse.largest_component)
        points = organ_positions(organ, organ.array)
        scale = float(np.clip(np.cbrt(len(points) * organ.spacing**3 / self.volume), *START_SCALES))
        starts = [self._pose_at(points.mean(0), scale), self._pose_of(signed_distance(organ))]
        energy = evidence_energy(coarse, self.volume / organ.spacing**3)
        return self._refine(self._search(energy, starts, EVIDENCE_SEARCH, seed, reporter), evidence, EVIDENCE_PULL)

    def fit_intensities(self, problem: IntensityProblem, seed: int, reporter: Reporter) -> PriorFit:
        centre, options = problem.centre, INTENSITY_SEARCH
        if centre is None or problem.appearance is None:
            # No detector has placed the organ, so the pose is less sure and is searched for longer.
            centre = best_place(problem.scan, self.shape(np.zeros(0)), self.upright, centre)
            options = replace(options, pose_weight=0.1, generations=2 * options.generations)
        likeness = self._soft_threshold(problem, centre)
        coarse = likeness if likeness.spacing > FINE_SPACING * self.spacing else likeness.resample(self.spacing)

        starts = [self._pose_at(centre)]
        organ = coarse.with_array(largest_component(coarse.array > 0.5))
        if CLEAR_VOLUMES[0] < organ.array.sum() * organ.spacing**3 / self.volume < CLEAR_VOLUMES[1]:
            starts.append(self._pose_of(signed_distance(organ)))

        if problem.energy == "edge":  # it has no gradient, so CMA-ES takes Adam's steps too
            options = replace(options, generations=options.generations + options.steps, steps=0)
        make_energy = edge_energy if problem.energy == "edge" else region_energy
        fitted = self._search(make_energy(coarse, self.volume / coarse.spacing**3), starts, options, seed, reporter)
        log_odds = likeness.with_array(INTENSITY_LOG_ODDS * (2 * likeness.array - 1))
        return self._refine(fitted, Evidence.within(log_odds, problem.scan), INTENSITY_PULL)

    def _soft_threshold(self, problem: IntensityProblem, centre: np.ndarray) -> Volume:
        """The scan around `centre`: 1 where it has the intensity that it shows within the mean shape, else 0."""
        balls = self._pose_at(centre)(self.space.mean)
        box = skin.grid_around(balls, self.spacing, margin=equivalent_radius(self.volume) / 2)
        if not self.upright:  # room for any rotation
            half_diagonal = np.linalg.norm(box.far_corner - box.origin) / 2
            box = Volume.covering(centre - half_diagonal, centre + half_diagonal, self.spacing)
        image = problem.scan.values.crop(box.origin, box.far_corner)
        inside = skin.depth(balls, skin.DEFAULT_SHRINK, image, truncation=image.spacing).array > 0
        organ = regions.Gaussian.of_organ(image.array, inside)
        # The level varies too much between scans to be taken from the training set; the band's width does not.
        if problem.appearance is not None:
            deviation = problem.appearance.spread * regions.contrast(image.array)
            organ = replace(organ, deviation=max(deviation, regions.FINEST))
        return regions.likeness(image, organ)

    def _search(
        self, energy: Energy, starts: list[Similarity], options: SearchOptions, seed: int, reporter: Reporter
    ) -> tuple[np.ndarray, float]:
        """The balls and shrink factor that minimise (32), from the start at which the mean shape fits best."""
        start = min(starts, key=lambda pose: energy(pose(self.space.mean), skin.DEFAULT_SHRINK)[0])
        objective = Objective(self.space, start, energy, options)

        def show(fraction: float, parameters: np.ndarray) -> None:
            balls, shrink = objective.skin(parameters)
            grid = skin.grid_around(balls, self.spacing)
            reporter(fraction, "Fitting the shape", lambda: skin.depth(balls, shrink, grid, 2 * self.spacing).surface())

        return objective.skin(minimise(objective, seed, show))

    def _refine(self, fitted: tuple[np.ndarray, float], evidence: Evidence, pull: float) -> PriorFit:
        """Moves the boundary to where the evidence balances a pull that grows with the distance from the skin."""
        log_odds = evidence.log_odds
        shape = signed_distance(skin.depth(*fitted, log_odds, truncation=1.5 * log_odds.spacing), level=0.0)
        refined = log_odds.array * evidence.valid.array + pull * shape.array / self.spacing
        return PriorFit(shape.with_array(refined), shape, evidence)

    def _pose_at(self, centroid: np.ndarray, scale: float = 1.0) -> Similarity:
        """The pose that puts the mean shape at `centroid`, unturned, at `scale` times the mean size."""
        size = self.space.size * scale
        return Similarity(size, np.eye(3), centroid - size * self._interior_balls[:, :3].mean(0))

    def _pose_of(self, distance: Volume) -> Similarity:
        """The pose that registers the mean shape to the shape with this signed distance map."""
        return register(self._interior_balls, interior_balls(distance))[0]

    @cached_property
    def _interior_balls(self) -> np.ndarray:
        return interior_balls(signed_distance(self.shape(np.zeros(0)), level=0.0)) / self.space.size
