"""From a scan to a result: find the organ, outline it, judge the outline, and put it on the scan's grid."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import SimpleITK as sitk

from shapeprior.appearance.evidence import Evidence, Outline
from shapeprior.balls.prior import BallPrior
from shapeprior.imaging.distances import equivalent_radius, filled, largest_piece
from shapeprior.imaging.gaps import refuse_gaps
from shapeprior.imaging.grids import MIRROR, Volume, mask_from_field
from shapeprior.imaging.masks import volume_ml
from shapeprior.imaging.reading import read_image
from shapeprior.models import diagnosis
from shapeprior.models.correction import corrected, stamped
from shapeprior.models.finding import Find, find_organs
from shapeprior.models.request import Request
from shapeprior.models.result import Diagnostics, Result
from shapeprior.progress import Reporter, Update

if TYPE_CHECKING:
    from shapeprior.models.model import Model


def segment(model: Model, source: Any, request: Request, report: Reporter) -> Result:
    report(0, "Reading the scan")
    image = read_image(source, bridge_gaps=True)
    request.check_points(image)
    report(0.1, f"Looking for the {model.card.name}")
    finds = find_organs(model, image, request)
    results = []
    for number, find in enumerate(finds):
        share = report.part(0.25 + 0.75 * number / len(finds), 0.25 + 0.75 * (number + 1) / len(finds))
        # An inside point belongs to the nearer side.
        own = [
            len(finds) == 1 or min(finds, key=lambda one: np.linalg.norm(one.position - point)) is find
            for point in request.inside
        ]
        results.append(_segment_one(model, image, find, replace(request, inside=request.inside[own]), share))
    result = results[0] if len(results) == 1 else _both(results)
    refuse_gaps(image, result.mask)
    report(1, "Done")
    return result


def one_piece(field: Volume) -> Volume:
    """Without islands and cavities."""
    wanted = filled(largest_piece(field.array > 0))
    return field.holding(np.where(wanted == (field.array > 0), field.array, np.where(wanted, 1, -1) * field.spacing))


def _segment_one(model: Model, image: sitk.Image, find: Find, request: Request, report: Reporter) -> Result:
    report(0, "Weighing the evidence")
    learned = (
        model.appearance.evidence(find.scan, find.centre) if model.appearance and find.centre is not None else None
    )
    fitting = report.part(0.4, 0.85)
    outline = _outline(model, find, learned, request, _in_mirror(fitting) if find.mirrored else fitting)
    organ = one_piece(outline.settled if request.refine else outline.shape)

    report(0.85, "Checking the outline")
    # Whichever energy drew the outline, the classifier is the better witness that it is the right organ.
    quality = diagnosis.quality(organ, learned or outline.evidence, learned is not None)
    partial = diagnosis.is_partial(organ, outline)
    found_ml = np.sum((organ.array > 0) & outline.evidence.seen.array) * organ.spacing**3 / 1000
    diagnosis.check_plausible(model.card.name, found_ml, model.prior.volume / 1000, partial, quality)

    if len(request.inside) or len(request.outside):
        inside, outside = (points * MIRROR if find.mirrored else points for points in (request.inside, request.outside))
        radius = equivalent_radius(model.prior.volume)
        organ = corrected(organ, find.scan.values, outline.evidence, inside, outside, radius)
    mask = mask_from_field(organ.mirrored() if find.mirrored else organ, image)
    if len(request.inside) or len(request.outside):
        mask = stamped(mask, request.inside, request.outside)
    places = tuple(diagnosis.disagreements(outline, find.mirrored))
    return Result(mask, volume_ml(mask), Diagnostics(quality, partial, request.energy, places), find.side)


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


def _both(sides: list[Result]) -> Result:
    mask, each = sides[0].mask | sides[1].mask, [side.diagnostics for side in sides]
    places = sorted(each[0].disagreements + each[1].disagreements, key=lambda place: -place.volume_ml)
    diagnostics = Diagnostics(min(d.quality for d in each), any(d.partial for d in each), each[0].energy, tuple(places))
    return Result(mask, volume_ml(mask), diagnostics, "both", tuple(sides))
