"""Outlines each organ that was found, on the working grid, and judges whether to believe it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import SimpleITK as sitk

from shapeprior.appearance.evidence import Evidence, Outline
from shapeprior.balls.prior import BallPrior
from shapeprior.errors import NotFoundError
from shapeprior.imaging.distances import one_piece
from shapeprior.imaging.grids import MIRROR, Volume
from shapeprior.models import diagnosis
from shapeprior.models.finding import Find, find_organs
from shapeprior.models.request import Request
from shapeprior.models.result import Diagnostics
from shapeprior.progress import Reporter, Update

if TYPE_CHECKING:
    from shapeprior.models.model import Model


@dataclass(frozen=True)
class Draft:
    """An outline before the user's corrections. It is mirrored if its find is."""

    find: Find
    organ: Volume  # positive inside
    evidence: Evidence
    diagnostics: Diagnostics


def draft_organs(model: Model, image: sitk.Image, request: Request, report: Reporter) -> list[Draft]:
    report(0, f"Looking for the {model.card.name}")
    finds = find_organs(model, image, request)
    drafts, refusals = [], []
    for number, find in enumerate(finds):
        share = report.part(0.2 + 0.8 * number / len(finds), 0.2 + 0.8 * (number + 1) / len(finds))
        try:
            drafts.append(_draft(model, find, request, share))
        except NotFoundError as refusal:
            refusals.append(refusal)
    # One side may be missing, as after surgery, unless both were asked for.
    if refusals and (request.side or not drafts):
        raise refusals[0]
    return drafts


def _draft(model: Model, find: Find, request: Request, report: Reporter) -> Draft:
    report(0, "Weighing the evidence")
    learned = (
        model.appearance.evidence(find.scan, find.centre) if model.appearance and find.centre is not None else None
    )
    fitting = report.part(0.4, 0.9)
    outline = _outline(model, find, learned, request, _in_mirror(fitting) if find.mirrored else fitting)
    organ = one_piece(outline.settled if request.refine else outline.shape)

    report(0.9, "Checking the outline")
    # Whichever energy drew the outline, the classifier is the better witness that it is the right organ.
    witness = None if request.energy == "learned" else learned
    quality = diagnosis.quality(organ, outline, witness)
    partial = diagnosis.is_partial(organ, outline)
    found_ml = np.sum((organ.array > 0) & outline.evidence.seen.array) * organ.spacing**3 / 1000
    least = diagnosis.LEAST_WITNESSED_QUALITY if witness else diagnosis.LEAST_QUALITY
    diagnosis.check_plausible(model.card.name, found_ml, model.prior.volume / 1000, partial, quality, least)
    places = tuple(diagnosis.disagreements(outline, find.mirrored))
    return Draft(find, organ, outline.evidence, Diagnostics(quality, partial, request.energy, places))


def _outline(model: Model, find: Find, learned: Evidence | None, request: Request, report: Reporter) -> Outline:
    prior, appearance = model.prior, model.appearance
    if request.energy == "learned" and learned:
        return prior.outline(learned, request.seed, report)
    if isinstance(prior, BallPrior):
        spread = appearance.spread if appearance else None
        return prior.outline_by_paper(find.scan, find.centre, spread, request.energy, request.seed, report)
    levels = appearance.levels if appearance else None
    # In a scan that shows little else, the paper's first guess needs no help.
    near = find.centre if request.near is not None or model.card.paired or not appearance else None
    return prior.outline_by_paper(prior.paper_problem(find.scan, levels, near), request.energy, report)


def _in_mirror(report: Reporter) -> Reporter:
    """Turns previews back from the mirror image."""

    def reflect(update: Update) -> None:
        def preview() -> Any:
            from shapeprior.imaging.surfaces import make_surface, points_of, triangles_of

            surface = update.preview() if update.preview else None
            return make_surface(points_of(surface) * MIRROR, triangles_of(surface)[:, ::-1])

        report(update.fraction, update.message, update.preview and preview)

    return Reporter(reflect)
