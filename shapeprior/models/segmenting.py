"""From a scan to a result: draft the outlines, honour the user's points, and put them on the scan's grid."""

from __future__ import annotations

import hashlib
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import SimpleITK as sitk

from shapeprior.imaging.distances import equivalent_radius
from shapeprior.imaging.gaps import refuse_gaps
from shapeprior.imaging.geometry import index_to_lps
from shapeprior.imaging.grids import MIRROR, mask_from_field
from shapeprior.imaging.masks import volume_ml
from shapeprior.imaging.reading import read_image
from shapeprior.models.correction import corrected, stamped
from shapeprior.models.drafting import Draft, draft_organs
from shapeprior.models.finding import AmbiguousError
from shapeprior.models.request import Request
from shapeprior.models.result import Diagnostics, Result
from shapeprior.progress import Reporter
from shapeprior.threads import chunks, parallel_map

if TYPE_CHECKING:
    from shapeprior.models.model import Model

# People correct a scan point by point, so its drafts are kept until the next scan. They do not depend on the points.
_latest: list[tuple[Model, tuple[Any, ...], list[Draft]]] = []


def segment(model: Model, source: Any, request: Request, report: Reporter) -> Result:
    report(0, "Reading the scan")
    image = read_image(source, bridge_gaps=True)
    request.check_points(image)
    try:
        drafts = _drafts(model, image, request, report.part(0.1, 0.9))
    except AmbiguousError:
        if not len(request.inside):
            raise
        drafts = _drafts(model, image, replace(request, near=request.inside.mean(0)), report.part(0.1, 0.9))

    report(0.9, "Drawing the mask")
    owners = np.zeros(len(request.inside), int)
    if len(drafts) > 1:  # an inside point belongs to the nearer side
        owners = np.argmin([np.linalg.norm(request.inside - draft.find.position, axis=1) for draft in drafts], axis=0)
    results = [
        _finished(model, draft, image, request.inside[owners == number], request.outside)
        for number, draft in enumerate(drafts)
    ]
    result = results[0] if len(results) == 1 else _both(results)
    refuse_gaps(image, result.mask)
    report(1, "Done")
    return result


def _drafts(model: Model, image: sitk.Image, request: Request, report: Reporter) -> list[Draft]:
    voxels = sitk.GetArrayViewFromImage(image)
    content = parallel_map(lambda slab: hashlib.sha256(voxels[slab].data).digest(), chunks(len(voxels), 32))
    settings = np.asarray(request.near).tolist(), request.side, request.energy, request.refine, request.seed
    key = content, voxels.shape, voxels.dtype, index_to_lps(image).tolist(), settings
    if len(request.inside) or len(request.outside):
        for its_model, its_key, drafts in _latest:
            if its_model is model and its_key == key:
                return drafts
    _latest.clear()
    drafts = draft_organs(model, image, request, report)
    _latest[:] = [(model, key, drafts)]
    return drafts


def _finished(model: Model, draft: Draft, image: sitk.Image, inside: np.ndarray, outside: np.ndarray) -> Result:
    organ, find, has_points = draft.organ, draft.find, len(inside) or len(outside)
    if has_points:
        turned, radius = MIRROR if find.mirrored else 1, equivalent_radius(model.prior.volume)
        organ = corrected(organ, find.scan.values, draft.evidence, inside * turned, outside * turned, radius)
    mask = mask_from_field(organ.mirrored() if find.mirrored else organ, image)
    if has_points:
        mask = stamped(mask, inside, outside)
    return Result(mask, volume_ml(mask), draft.diagnostics, find.side)


def _both(sides: list[Result]) -> Result:
    mask, each = sides[0].mask | sides[1].mask, [side.diagnostics for side in sides]
    places = sorted(each[0].disagreements + each[1].disagreements, key=lambda place: -place.volume_ml)
    diagnostics = Diagnostics(min(d.quality for d in each), any(d.partial for d in each), each[0].energy, tuple(places))
    return Result(mask, volume_ml(mask), diagnostics, "both", tuple(sides))
