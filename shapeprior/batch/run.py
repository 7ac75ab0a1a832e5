"""Segmenting many scans into one folder, in a way that can be stopped and run again."""

from __future__ import annotations

import tempfile
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import SimpleITK as sitk

from shapeprior.api.model import trained_of
from shapeprior.batch.ledger import Ledger, Record, Row, digest, write_bytes
from shapeprior.batch.workers import WORKER_DIED, Workers, absolute
from shapeprior.datasets.cases import find_images
from shapeprior.datasets.hints import read_hints
from shapeprior.errors import InputError, NotFoundError, Parameter, Wording, as_keyword
from shapeprior.formatting import PARTIAL
from shapeprior.geometry.masks import mask_on_grid, volume_ml
from shapeprior.geometry.points import GuidePoints
from shapeprior.inference.options import SegmentOptions
from shapeprior.inference.pipeline import segment
from shapeprior.io.formats import MASK_OUTPUTS, extension
from shapeprior.io.labels import read_mask
from shapeprior.io.outputs import Outputs
from shapeprior.io.reading import read_image
from shapeprior.io.writing import check_output
from shapeprior.model.file import model_digest
from shapeprior.model.trained import TrainedModel
from shapeprior.progress import Progress, Reporter
from shapeprior.reports.batch import SHEET, TABLE, write_results
from shapeprior.reports.overlays import overlay_png

if TYPE_CHECKING:
    from shapeprior.api.model import Model
    from shapeprior.inference.result import Result

_ONE_FILE_FORMATS = {".mhd": ".mha", ".nhdr": ".nrrd", **{known: known for known in MASK_OUTPUTS}}


@dataclass(frozen=True)
class Batch:
    """What became of this run's scans, in the order given."""

    rows: tuple[Row, ...]
    skipped: int  # how many of them an earlier run had finished
    masks: dict[str, Path]  # by case
    table: Path
    report: Path


@dataclass(frozen=True)
class _Settings:
    """All that decides a mask, beside the scan, its points and the model."""

    side: str | None
    energy: str | None
    refine: bool
    seed: int


@dataclass(frozen=True)
class _Run:
    model: TrainedModel
    model_digest: str
    settings: _Settings
    series: int | None
    spacing: Sequence[float] | None
    overwrite: bool
    wording: Wording


@dataclass(frozen=True)
class _Job:
    case: str
    scan: Any
    hints: GuidePoints
    outputs: Outputs
    earlier: Record | None

    @property
    def scan_path(self) -> str | None:
        return None if isinstance(self.scan, sitk.Image) else str(self.scan)


@dataclass(frozen=True)
class _Outcome:
    """Workers only read. They send the files' bytes back, so that a killed one leaves nothing behind."""

    record: Record
    files: dict[str, bytes] = field(default_factory=dict)
    overlay: bytes | None = None


def segment_many(
    model: Model | str | Path,
    images: Any,
    out: str | Path,
    *,
    near: Sequence[float] | None = None,
    inside: Sequence[Sequence[float]] = (),
    outside: Sequence[Sequence[float]] = (),
    points: str | Path | Sequence[str | Path] = (),
    ras: bool = False,
    side: str | None = None,
    energy: str | None = None,
    refine: bool = True,
    seed: int = 0,
    series: int | None = None,
    spacing: Sequence[float] | None = None,
    surface: str | None = None,
    jobs: int = 1,
    dask: str | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
    wording: Wording = as_keyword,
) -> Batch:
    """Write a mask for each scan into the folder `out`, with results.csv and the contact sheet report.html.

    `images` is a folder, or a list of scans and folders. A scan that fails gets a row that says why, and the rest go
    on. What an earlier run has finished is skipped, and a mask that was corrected since is never replaced.
    `wording` says what the rows' messages call a parameter.
    """
    out, workers, ledger = Path(out), Workers(jobs, dask), Ledger(Path(out))
    point_files = [points] if isinstance(points, str | Path) else list(points)
    earlier = ledger.records()
    scans = _find_scans(images, {(out / name).resolve() for record in earlier.values() for name in record.files})
    common = GuidePoints.of(near, inside, outside, ras)
    hints = read_hints(point_files, [case for case, _ in scans], ras)
    work = [
        _Job(
            case,
            absolute(scan),
            common + hints[case],
            Outputs(out.absolute() / _mask_name(case, scan), surface),
            earlier.get(case),
        )
        for case, scan in scans
    ]
    opened = trained_of(model)
    _check_outputs(work, ledger, opened.card.may_give_both_sides(side), overwrite, [model, *point_files])
    settings = _Settings(side, energy, refine, seed)
    run = _Run(opened, model_digest(opened), settings, series, spacing, overwrite, wording)

    report = Reporter(progress)
    rows: dict[str, Row] = {}
    skipped = 0
    report(0, f"Segmenting {len(work)} scans")
    try:
        with workers.run(partial(_attempt, run), work) as outcomes:
            for job, answer in outcomes:
                outcome = answer or _failure(job, "failed", f"{job.case} was not segmented: {WORKER_DIED}.")
                _keep(outcome, job, ledger)
                rows[job.case] = outcome.record.current_row
                skipped += outcome.record.current_row.has_mask and not outcome.files
                report(len(rows) / len(work), f"{len(rows)} of {len(work)} scans")
    finally:
        if rows:  # also when cancelled, so that the table tells of every mask in the folder
            write_results(ledger, rows, opened.card)
    masks = {job.case: job.outputs.mask for job in work if rows[job.case].has_mask}
    return Batch(tuple(rows[job.case] for job in work), skipped, masks, out / TABLE, out / SHEET)


def _find_scans(images: Any, own_masks: set[Path]) -> list[tuple[str, Any]]:
    """Without an earlier run's masks, whose folder may lie among the scans."""
    scans = find_images(images)
    others = [scan for _, scan in scans if isinstance(scan, sitk.Image) or Path(scan).resolve() not in own_masks]
    if not others:
        raise InputError("No scan was found to segment.")
    return scans if len(others) == len(scans) else find_images(others)


def _mask_name(case: str, scan: Any) -> str:
    return case + _ONE_FILE_FORMATS.get("" if isinstance(scan, sitk.Image) else extension(scan), ".nii.gz")


def _check_outputs(work: list[_Job], ledger: Ledger, both_sides: bool, overwrite: bool, inputs: list[Any]) -> None:
    inputs = [source for source in (*inputs, *(job.scan for job in work)) if isinstance(source, str | Path)]
    planned = [(path, job) for job in work for path in job.outputs.paths(both_sides)]
    name, count = Counter(path.name.casefold() for path, _ in planned).most_common(1)[0]
    if count > 1:
        cases = " and ".join(job.case for path, job in planned if path.name.casefold() == name)
        raise InputError(f"The scans {cases} could both write {name}. Rename one of them.")
    for name in (TABLE, SHEET):
        check_output(ledger.out / name, overwrite=overwrite or ledger.exists(), inputs=inputs)
    for path, job in planned:
        if path.exists():
            ours = job.earlier is not None and path.name in job.earlier.files
            check_output(path, overwrite=overwrite or ours, inputs=inputs)


def _attempt(run: _Run, job: _Job) -> _Outcome:
    started = time.perf_counter()
    try:
        return _process(run, job, started)
    except NotFoundError as error:
        return _failure(job, "not found", error.worded(run.wording), time.perf_counter() - started)
    except InputError as error:
        return _failure(job, "failed", error.worded(run.wording), time.perf_counter() - started)
    except Exception as error:  # even a bug must not cost the rest of a night's run
        message = f"{job.case}: {type(error).__name__}: {error}"
        return _failure(job, "failed", message, time.perf_counter() - started)


def _failure(job: _Job, status: str, message: str, seconds: float | None = None) -> _Outcome:
    return _Outcome(Record(Row(job.case, status, seconds=seconds, message=message), job.scan_path))


def _process(run: _Run, job: _Job, started: float) -> _Outcome:
    image = read_image(job.scan, series=run.series, spacing=run.spacing, bridge_gaps=True)
    content = (sitk.Hash(image), image.GetSize(), image.GetSpacing(), image.GetOrigin(), image.GetDirection())
    digests = digest(repr(content).encode()), digest(repr((run.model_digest, run.settings, job.hints)).encode())
    if job.earlier is not None and (kept := _earlier_work(job, job.earlier, image, digests, run.overwrite)):
        return kept

    result = segment(run.model, image, SegmentOptions(**vars(run.settings)), job.hints)
    with tempfile.TemporaryDirectory() as folder:
        written = result.save(Path(folder, job.outputs.mask.name), surface=job.outputs.surface_format)
        files = {path.name: path.read_bytes() for path in written}
    record = Record(
        _row_of(job.case, result, time.perf_counter() - started),
        job.scan_path,
        *digests,
        files={name: digest(content) for name, content in files.items()},
        replaced=job.earlier.files if job.earlier else {},
    )
    return _Outcome(record, files, overlay_png(image, result.mask))


def _row_of(case: str, result: Result, seconds: float) -> Row:
    sides = {part.side: float(part.volume_ml) for part in result.sides}
    is_partial = bool(result.diagnostics.partial)
    return Row(
        case,
        "done",
        float(result.volume_ml),
        round(float(result.diagnostics.quality), 4),
        round(seconds, 2),
        PARTIAL if is_partial else "",
        result.side,
        sides.get("left"),
        sides.get("right"),
        is_partial,
    )


def _earlier_work(
    job: _Job, earlier: Record, image: sitk.Image, digests: tuple[str, str], overwrite: bool
) -> _Outcome | None:
    """The outcome if the case's files stay as they are, or None if it is to be segmented."""
    folder = job.outputs.mask.parent
    if changed := earlier.changed_by_user(folder):
        if earlier.scan_digest != digests[0]:
            raise InputError(
                f"{changed[0]} holds your corrections for another scan. Move it away, or use another folder."
            )
        return _corrected(job, earlier, image, changed)
    if (earlier.scan_digest, earlier.settings_digest) == digests:
        wanted = {path.name for path in job.outputs.paths(earlier.row.side == "both")}
        if not (wanted <= set(earlier.files) and earlier.is_whole(folder)):
            return None
        restored = overlay_png(image, read_mask(job.outputs.mask)) if earlier.corrected else None
        return _Outcome(replace(earlier, corrected=None), overlay=restored)
    present = [folder / name for name in earlier.files if (folder / name).exists()]
    if present and not overwrite:
        raise InputError(
            f"{present[0]} was made from another scan, model or setting. Choose another folder, or use ",
            Parameter("overwrite", True),
            " to replace it.",
        )
    return None


def _corrected(job: _Job, earlier: Record, image: sitk.Image, changed: list[Path]) -> _Outcome:
    """The volumes and the picture of the masks as they now are."""
    paths = Outputs(job.outputs.mask).paths(earlier.row.side == "both")
    whole, *sides = (read_mask(path) for path in paths)
    if sides and job.outputs.mask not in changed:
        whole = sitk.Or(*(mask_on_grid(side, image) for side in sides))
    left_ml, right_ml = map(volume_ml, sides) if sides else (None, None)
    row = replace(
        earlier.row,
        status="corrected",
        volume_ml=volume_ml(whole),
        left_ml=left_ml,
        right_ml=right_ml,
        quality=None,
        message=f"Kept your changes to {', '.join(path.name for path in changed)}.",
    )
    return _Outcome(replace(earlier, corrected=row), overlay=overlay_png(image, whole))


def _keep(outcome: _Outcome, job: _Job, ledger: Ledger) -> None:
    record, earlier_files = outcome.record, job.earlier.files if job.earlier else {}
    if record == job.earlier or (earlier_files and not record.files):
        return  # nothing is new, or a failure must not make the ledger forget whose the old files are
    # The record goes first: after a kill, a mask that it does not know would count as the user's.
    ledger.store(replace(record, row=record.row.brief()), outcome.overlay)
    for name, content in outcome.files.items():
        write_bytes(ledger.out / name, content)
    for path in job.outputs.paths(both_sides=True):
        if path.name in earlier_files and path.name not in record.files:
            path.unlink(missing_ok=True)  # a side that the new result no longer has
