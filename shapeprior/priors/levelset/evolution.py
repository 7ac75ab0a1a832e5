"""The two coupled evolutions (Platero et al., section 4.1), from coarse to fine.

Each round moves the contour Φ by (11), and then refits the shape's pose and coefficients to it by (12).
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from shapeprior.appearance.evidence import Evidence
from shapeprior.geometry.affines import transform_points
from shapeprior.geometry.distances import nearest_indices, signed_distance
from shapeprior.geometry.volume import Volume
from shapeprior.priors.levelset.band import Forces, NarrowBand
from shapeprior.priors.levelset.moments import Moments
from shapeprior.priors.levelset.space import MapSpace, PosedShape
from shapeprior.priors.protocol import PriorFit
from shapeprior.priors.shapes import organ_positions
from shapeprior.progress import SILENT, Reporter

STEPS_PER_ROUND = 6  # in which the contour moves less than the band's half-width
SHAPE_LOG_ODDS = 2  # the shape is fitted to evidence clipped here, so that no one sure place outweighs the rest
WHOLE_STEPS, CUT_OFF_STEPS = 4, 25  # of the first shape fit; a cut-off organ's hidden part grows a little with each
INPAINTING_STEPS = 30  # of a 3 x 3 x 3 mean filter, which carry the shape's misfit a few voxels into a gap
COMPLETION_SLOPE, COMPLETION_LIMIT = 2, 4  # log-odds per voxel, and in all: as firm as clear evidence


@dataclass(frozen=True)
class Weights:
    """ϱ₁, ϱ₂, ϱ₃ and ν of (10), in log-odds."""

    region: float
    edge: float
    shape: float
    smoothing: float


@dataclass(frozen=True)
class ContourProblem:
    evidence: Evidence  # the region term
    edges: Volume | None  # the edge term, on the same grid
    start: Volume  # the initial contour, as a mask


def evolve(
    space: MapSpace, problem: ContourProblem, weights: Weights, rounds: tuple[int, ...], reporter: Reporter = SILENT
) -> PriorFit:
    """Minimise the energy (10) of Platero et al., by moving the contour and refitting the shape in turn.

    `rounds` gives the number of such turns on a coarse grid and, if it has a second entry, on the evidence's grid.
    """
    log_odds, valid = problem.evidence.log_odds, problem.evidence.valid
    terms = weights.region * log_odds.array
    if problem.edges is not None:
        terms = terms + weights.edge * problem.edges.array
    force = log_odds.with_array((terms * valid.array).astype(np.float32))

    # The shape is always fitted on the coarse grid, where `valid` is the fraction of a voxel that the scan shows.
    spacing = max(log_odds.spacing, min(2 * log_odds.spacing, space.mean.spacing))
    coarse = Evidence(
        log_odds.with_array(np.clip(log_odds.array, -SHAPE_LOG_ODDS, SHAPE_LOG_ODDS) * valid.array).resample(spacing),
        valid.resample(spacing),
    )
    start = problem.start.resample_to(coarse.valid, fill=0.0)
    inside = start.array > 0.5
    hidden = coarse.valid.array <= 0.5
    is_cut_off = (ndimage.maximum_filter(inside, size=5) & hidden).any()  # within two voxels of what the scan hides

    shape = PosedShape(space, np.zeros(len(space.modes)), space.pose_of(organ_positions(start, inside)))
    for _ in range(CUT_OFF_STEPS if is_cut_off else WHOLE_STEPS):
        shape = _refit(shape, inside, coarse)
    phi = signed_distance(start.with_array(np.where(hidden, 0, start.array)))
    if weights.shape and is_cut_off:
        phi = _complete(phi, hidden, shape)
        pull = COMPLETION_SLOPE * phi.resample_to(force).array / phi.spacing
        force = force.with_array(np.where(valid.array, force.array, pull.clip(-COMPLETION_LIMIT, COMPLETION_LIMIT)))

    for stage, (data, count) in enumerate(zip((force.resample(spacing), force), rounds, strict=False)):
        band = NarrowBand(phi.resample_to(data))
        for done in range(count):
            band.advance(Forces(data, weights.smoothing, shape.map, shape.to_reference, weights.shape), STEPS_PER_ROUND)
            phi = band.phi
            shape = _refit(shape, phi.resample_to(coarse.valid).array > 0, coarse)
            reporter((stage + done / count) / 2, "Evolving the outline", phi.surface)
    return PriorFit(phi.resample_to(log_odds), shape.distances(coarse.valid).resample_to(log_odds), problem.evidence)


def _refit(shape: PosedShape, inside: np.ndarray, evidence: Evidence) -> PosedShape:
    """The pose from the moments of the contour's `inside`, then a step of the coefficients.

    Where the scan shows nothing, the shape's own interior completes the contour's. Otherwise the prior would
    shrink and twist to the moments of a cut-off organ.
    """
    valid = evidence.valid
    points = organ_positions(valid, inside & (valid.array > 0.5))
    own = transform_points(shape.to_patient, shape.interior)
    hidden = own[valid.interpolate(own) <= 0.5]
    # As many points for each cubic millimetre as the visible part has.
    count = round(len(hidden) * (shape.map.spacing * shape.scale / valid.spacing) ** 3)
    points = np.vstack([points, hidden[np.linspace(0, len(hidden) - 1, count).astype(int)]])
    return shape.aligned_to(Moments.of(points)).stepped(evidence.log_odds)


def _complete(phi: Volume, hidden: np.ndarray, shape: PosedShape) -> Volume:
    """Φ with its `hidden` voxels taken from the fitted shape, which is bent to meet the contour on either side."""
    prior = shape.distances(phi).array
    # Distances measured as if the organ went on, so that the cut itself is no boundary.
    nearest_visible = nearest_indices(~hidden)
    own = signed_distance(phi.with_array(phi.array[nearest_visible]), level=0.0).array
    limit = 5 * shape.map.spacing  # the shape's map holds distances only within its truncation
    misfit = (own.clip(-limit, limit) - prior.clip(-limit, limit))[nearest_visible]
    for _ in range(INPAINTING_STEPS):
        misfit = np.where(hidden, ndimage.uniform_filter(misfit, 3), misfit)
    return phi.with_array(np.where(hidden, prior + misfit, own).astype(np.float32))
