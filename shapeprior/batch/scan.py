"""The work on one scan of a batch. It may run in another process, so it only reads."""

import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import SimpleITK as sitk

from shapeprior.batch.ledger import CaseRecord, digest, scan_digest, settings_digest
from shapeprior.batch.migration import migrated
from shapeprior.batch.row import Row, corrected_row, done_row
from shapeprior.errors import InputError, NotFoundError, Parameter, ShapePriorError, Wording
from shapeprior.geometry.grids import index_to_lps
from shapeprior.geometry.masks import mask_on_grid, volume_ml
from shapeprior.geometry.points import GuidePoints
from shapeprior.inference.options import SegmentOptions
from shapeprior.inference.pipeline import segment
from shapeprior.io.labels import read_mask
from shapeprior.io.reading import read_image
from shapeprior.io.writing import Outputs
from shapeprior.model.trained import TrainedModel


@dataclass(frozen=True)
class BatchSettings:
    """What all scans of a run share. `api.batch.segment_many` describes the settings."""

    model: TrainedModel
    model_digest: str
    options: SegmentOptions
    series: int | None
    spacing: Sequence[float] | None
    overwrite: bool
    wording: Wording
    draw_overlay: Callable[[sitk.Image, sitk.Image], bytes]  # a PNG of a scan and its mask


@dataclass(frozen=True)
class ScanTask:
    case: str
    scan: Path | sitk.Image
    points: GuidePoints
    outputs: Outputs
    earlier: CaseRecord | None  # what an earlier run recorded for this case

    @property
    def scan_path(self) -> str | None:
        return None if isinstance(self.scan, sitk.Image) else str(self.scan)


@dataclass(frozen=True)
class ScanOutcome:
    """What is to be stored. Files come back as bytes, so that a worker that is killed leaves nothing behind."""

    record: CaseRecord
    files: dict[str, bytes] = field(default_factory=dict)
    overlay: bytes | None = None


def process_scan(settings: BatchSettings, task: ScanTask) -> ScanOutcome:
    """Segment the scan, unless earlier work on it still holds. An error becomes the message of its row."""
    started = time.perf_counter()
    try:
        image = read_image(task.scan, series=settings.series, spacing=settings.spacing, bridge_gaps=True)
        return _earlier_work(settings, task, image) or _segment(settings, task, image, started)
    except ShapePriorError as error:
        status = "not found" if isinstance(error, NotFoundError) else "failed"
        return failure(task, status, error.worded(settings.wording), time.perf_counter() - started)
    except Exception as error:  # even a bug must not cost the rest of a night's run
        return failure(task, "failed", f"{task.case}: {type(error).__name__}: {error}", time.perf_counter() - started)


def failure(task: ScanTask, status: str, message: str, seconds: float | None = None) -> ScanOutcome:
    return ScanOutcome(CaseRecord(Row(task.case, status, seconds=seconds, message=message), task.scan_path))


def _segment(settings: BatchSettings, task: ScanTask, image: sitk.Image, started: float) -> ScanOutcome:
    result = segment(settings.model, image, settings.options, task.points)
    with tempfile.TemporaryDirectory() as folder:
        written = result.save(Path(folder, task.outputs.mask.name), surface=task.outputs.surface_format)
        files = {path.name: path.read_bytes() for path in written}
    record = CaseRecord(
        row=done_row(task.case, result, time.perf_counter() - started),
        scan=task.scan_path,
        scan_digest=scan_digest(image),
        scan_to_lps=index_to_lps(image).tolist(),
        settings_digest=settings_digest(settings.model_digest, settings.options, task.points),
        files={name: digest(content) for name, content in files.items()},
        replaced=task.earlier.files if task.earlier else {},
    )
    return ScanOutcome(record, files, settings.draw_overlay(image, result.mask))


def _earlier_work(settings: BatchSettings, task: ScanTask, image: sitk.Image) -> ScanOutcome | None:
    """The outcome if the case's files stay as they are, or None if it is to be segmented."""
    earlier, folder = task.earlier, task.outputs.mask.parent
    if earlier is None:
        return None
    if earlier.version == 1:
        earlier = migrated(
            earlier, image, task.scan_path, settings.spacing, settings.model_digest, settings.options, task.points
        )

    if changed := earlier.changed_by_user(folder):
        if not earlier.is_of_scan(image):
            raise InputError(
                f"{folder / changed[0]} holds your corrections for another scan. Move it away, or use another folder."
            )
        sides = ("left", "right") if earlier.row.side == "both" else ()
        side_masks = {side: read_mask(task.outputs.paths_of(side)[0]) for side in sides}
        whole = read_mask(task.outputs.mask)
        if sides and task.outputs.mask.name not in changed:
            whole = sitk.Or(*(mask_on_grid(mask, image) for mask in side_masks.values()))
        side_ml = {side: volume_ml(mask) for side, mask in side_masks.items()}
        row = corrected_row(earlier.row, volume_ml(whole), side_ml, changed)
        return ScanOutcome(replace(earlier, corrected=row), overlay=settings.draw_overlay(image, whole))

    same_settings = earlier.settings_digest == settings_digest(settings.model_digest, settings.options, task.points)
    if same_settings and earlier.is_of_scan(image):
        wanted = {path.name for path in task.outputs.paths(earlier.row.side == "both")}
        if not (wanted <= set(earlier.files) and earlier.is_whole(folder)):
            return None
        # The stored picture may show a correction that has since been undone.
        overlay = settings.draw_overlay(image, read_mask(task.outputs.mask)) if earlier.corrected else None
        return ScanOutcome(replace(earlier, corrected=None), overlay=overlay)

    present = [folder / name for name in earlier.files if (folder / name).exists()]
    if present and not settings.overwrite:
        raise InputError(
            f"{present[0]} was made from another scan, model or setting. Choose another folder, or use ",
            Parameter("overwrite", True),
            " to replace it.",
        )
    return None
