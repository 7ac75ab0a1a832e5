"""ITK's geodesic active contour and its shape-prior form, on the problem that our evolution is given.

ITK gets for free what ours computes while it is timed: the start's distance map, and the shape model in its pose.
Its arrays are in voxel units and negative inside.
"""

from dataclasses import dataclass, replace
from functools import cache

import itk
import numpy as np
import SimpleITK as sitk
from scipy import ndimage, special

from shapeprior.appearance.diffusion import diffuse
from shapeprior.geometry.distances import as_one_solid, signed_distance
from shapeprior.geometry.volume import Volume, mask_from_field
from shapeprior.priors.levelset.evolution import ContourProblem
from shapeprior.priors.levelset.space import PosedShape
from Testing.benchmarks.trained import dice

GEODESIC_CHOICES = {
    "feature": ("edges", "region"),
    "propagation": (0.3, 1.0, 3.0),
    "curvature": (0.3, 1.0, 3.0),
    "iterations": (15, 40, 100),
}
SHAPE_CHOICES = {"iterations": (40,), "shape": (0.02, 0.1)}  # few, because each iteration is slow
CONVERGED = 0.005  # the RMS change at which ITK stops early


@dataclass(frozen=True)
class Settings:
    feature: str = "edges"
    propagation: float = 1.0
    curvature: float = 1.0
    iterations: int = 40
    shape: float = 0.0


@dataclass(frozen=True)
class Task:
    problem: ContourProblem
    start: Volume  # millimetres, positive inside
    features: dict  # ITK's usual sigmoid of the gradient, and our region model as a speed
    mean: np.ndarray
    modes: list  # each of one standard deviation

    @classmethod
    def of(cls, problem, scan, space):
        grid = problem.evidence.log_odds
        start = signed_distance(problem.start.resample_to(grid, fill=0.0))
        slope = ndimage.gaussian_gradient_magnitude(diffuse(scan.values.resample_to(grid))[0].array, 1.0)
        # The sigmoid falls between the usual gradient inside the start and that on its boundary.
        boundary = np.median(slope[np.abs(start.array) < grid.spacing])
        within = np.median(slope[start.array > 2 * grid.spacing])
        features = {
            "edges": special.expit(6 * ((boundary + within) / 2 - slope) / (boundary - within)),
            "region": special.expit(grid.array),
        }
        shape = PosedShape(space, np.zeros(len(space.modes)), space.pose_of(start.positions(start.array > 0)))
        mean, *varied = (
            -replace(shape, coefficients=coefficients).distances(grid).array / grid.spacing
            for coefficients in (shape.coefficients, *np.diag(np.sqrt(space.variances)))
        )
        features = {name: (speed * problem.evidence.valid.array).astype(np.float32) for name, speed in features.items()}
        return cls(problem, start, features, mean, [one - mean for one in varied])

    @property
    def level_set(self):
        return -self.start.array / np.float32(self.start.spacing)


def geodesic(settings, task):
    contour = sitk.GeodesicActiveContourLevelSetImageFilter()
    _configure(contour, settings)
    evolved = contour.Execute(*map(sitk.GetImageFromArray, (task.level_set, task.features[settings.feature])))
    return task.start.with_array(-sitk.GetArrayFromImage(evolved))


def with_shape_prior(settings, task):
    """At each iteration, 15 steps of a (1+1) evolution strategy refit the modes and a shift."""
    image_type, count = itk.Image[itk.F, 3], len(task.modes)
    shape = itk.PCAShapeSignedDistanceFunction[itk.D, 3, image_type].New()
    shape.SetNumberOfPrincipalComponents(count)
    shape.SetMeanImage(_to_itk(task.mean))
    shape.SetPrincipalComponentImages([_to_itk(mode) for mode in task.modes])
    shape.SetPrincipalComponentStandardDeviations(_numbers(np.ones(count)))
    shape.SetTransform(itk.TranslationTransform[itk.D, 3].New())
    shape.Initialize()

    cost = itk.ShapePriorMAPCostFunction[image_type, itk.F].New()
    cost.SetWeights([1.0, 20.0, 1.0, 1.0])
    cost.SetShapeParameterMeans([0.0] * count)
    cost.SetShapeParameterStandardDeviations([1.0] * count)

    generator = itk.NormalVariateGenerator.New()
    generator.Initialize(0)
    optimiser = itk.OnePlusOneEvolutionaryOptimizer.New()
    optimiser.SetNormalVariateGenerator(generator)
    optimiser.SetScales([1.0] * (count + 3))
    optimiser.Initialize(1.05, 1.1, 1.1**-0.25)
    optimiser.SetEpsilon(1e-6)
    optimiser.SetMaximumIteration(15)

    contour = itk.GeodesicActiveContourShapePriorLevelSetImageFilter[image_type, image_type, itk.F].New()
    _configure(contour, settings)
    contour.SetShapePriorScaling(settings.shape)
    contour.SetNumberOfLayers(4)
    contour.SetInput(_to_itk(task.level_set))
    contour.SetFeatureImage(_to_itk(task.features[settings.feature]))
    contour.SetShapeFunction(shape)
    contour.SetCostFunction(cost)
    contour.SetOptimizer(optimiser)
    contour.SetInitialParameters(_numbers(np.zeros(count + 3)))
    contour.Update()
    return task.start.with_array(-itk.array_from_image(contour.GetOutput()))


def tuned(peer, settings, choices, cases):
    """One setting at a time, by Dice, as our own weights are chosen."""

    @cache
    def accuracy(tried):
        return sum(dice(mask_from_field(as_one_solid(peer(tried, task)), truth), truth) for task, truth in cases)

    for name, values in choices.items():
        candidates = [replace(settings, **{name: value}) for value in values]
        settings = max(candidates, key=accuracy) if len(candidates) > 1 else candidates[0]
    return settings


def _configure(contour, settings):
    contour.SetPropagationScaling(settings.propagation)
    contour.SetCurvatureScaling(settings.curvature)
    contour.SetAdvectionScaling(1.0)
    contour.SetMaximumRMSError(CONVERGED)
    contour.SetNumberOfIterations(settings.iterations)


def _to_itk(array):
    return itk.image_from_array(np.ascontiguousarray(array, np.float32))


def _numbers(values):
    return itk.OptimizerParameters[itk.D](values.tolist())
