"""Outlines one detected organ on the working grid: evidence, the prior's fit, and the check of its quality."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from shapeprior.appearance.evidence import Evidence
from shapeprior.geometry.affines import MIRROR
from shapeprior.geometry.distances import as_one_solid
from shapeprior.geometry.volume import Volume
from shapeprior.geometry.voxels import equivalent_radius
from shapeprior.inference.detection import Candidate
from shapeprior.inference.options import SegmentOptions
from shapeprior.inference.quality import (
    Diagnostics,
    check_plausible,
    estimate_dice,
    find_disagreements,
    is_partial,
)
from shapeprior.model.trained import TrainedModel
from shapeprior.priors.protocol import IntensityProblem
from shapeprior.progress import Reporter, Update


@dataclass(frozen=True)
class RawSegmentation:
    """One organ's outline before the user's corrections. Its volumes are mirrored if the candidate is."""

    candidate: Candidate
    field: Volume  # positive inside
    evidence: Evidence
    diagnostics: Diagnostics
    radius: float  # of the model's average organ, in mm


def outline_organ(
    model: TrainedModel, candidate: Candidate, options: SegmentOptions, reporter: Reporter
) -> RawSegmentation:
    """Raises NotFoundError if the outline is implausible."""
    reporter(0, "Weighing the evidence")
    learned = None
    if model.appearance and candidate.centre is not None:
        learned = model.appearance.evidence(candidate.scan, candidate.centre)

    energy = options.energy_for(model)
    fitting = _with_mirrored_previews(reporter.part(0.4, 0.9)) if candidate.mirrored else reporter.part(0.4, 0.9)
    if learned and energy == "learned":
        fit = model.prior.fit_evidence(learned, options.seed, fitting)
    else:
        is_chosen = candidate.clicked or model.card.paired
        problem = IntensityProblem(candidate.scan, energy, candidate.centre, is_chosen, model.appearance)
        fit = model.prior.fit_intensities(problem, options.seed, fitting)
    field = as_one_solid(fit.refined if options.refine else fit.shape)

    reporter(0.9, "Checking the outline")
    # Where a paper's energy drew the outline, the segmenter still tells best whether it is the right organ.
    independent = None if energy == "learned" else learned
    diagnostics = Diagnostics(
        estimate_dice(field, fit.evidence, independent),
        is_partial(field, fit.evidence),
        energy,
        find_disagreements(fit, candidate.mirrored),
    )
    volume = np.sum((field.array > 0) & fit.evidence.valid.array) * field.spacing**3
    check_plausible(model, volume, diagnostics)
    return RawSegmentation(candidate, field, fit.evidence, diagnostics, equivalent_radius(model.prior.volume))


def _with_mirrored_previews(reporter: Reporter) -> Reporter:
    """A reporter that turns previews back from the mirror image."""

    def reflect(update: Update) -> None:
        def preview() -> Any:
            from shapeprior.geometry.surfaces import points_of, transformed_surface, triangles_of  # slow to import

            surface = update.preview() if update.preview else None
            return transformed_surface(np.diag([*MIRROR, 1]), points_of(surface), triangles_of(surface))

        reporter(update.fraction, update.message, update.preview and preview)

    return Reporter(reflect)
