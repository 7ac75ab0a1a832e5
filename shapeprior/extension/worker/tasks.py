"""What Slicer can ask of the worker. Each task is a thin call into the package."""

import zlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import lru_cache, reduce
from pathlib import Path
from typing import Any

import numpy as np

import shapeprior
from shapeprior.api.training import train_model
from shapeprior.datasets.cases import Case, find_cases, read_case
from shapeprior.extension.worker.conversion import to_label, to_mesh, to_scan, to_segment
from shapeprior.extension.worker.exchange import MeshArrays, VoxelArrays
from shapeprior.geometry.masks import mask_on_grid, masks_meet
from shapeprior.geometry.points import GuidePoints
from shapeprior.geometry.surfaces import mask_to_surface
from shapeprior.inference.detection import AmbiguousError
from shapeprior.io.labels import Label, read_mask
from shapeprior.io.writing import check_output, write_mask, write_surface
from shapeprior.model.catalogue import find_model
from shapeprior.progress import Progress, Update
from shapeprior.training.options import TrainingOptions


@dataclass(frozen=True)
class _Uncorrected:
    key: str
    result: shapeprior.Result
    chosen_by: list[list[float]] | None = None  # the inside points, if they had to choose between look-alikes


class Tasks:
    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self._held: _Uncorrected | None = None  # the latest scan's, until Slicer releases it
        self._cases: list[Case] = []  # gathered one by one, for the next training or validation

    def warm_up(self, model: str | None) -> None:
        if model is not None:
            _model(model)

    def segment(
        self,
        key: str,
        scan: VoxelArrays,
        model: str,
        near: list[float] | None,
        inside: Any,
        outside: Any,
        **settings: Any,
    ) -> dict[str, Any] | None:
        """Segment the scan, hold the uncorrected result under `key`, and answer as `correct` does."""
        self.release()
        image, opened = to_scan(scan), _model(model)
        GuidePoints.of(near, inside, outside).check_within(image)
        try:
            self._held = _Uncorrected(key, opened.segment(image, near, progress=self._progress, **settings))
        except AmbiguousError:
            if not inside:
                raise
            middle = np.mean(inside, axis=0)  # by which `Model.segment` chooses too
            self._held = _Uncorrected(key, opened.segment(image, middle, progress=self._progress, **settings), inside)
        return self.correct(key, inside, outside)

    def correct(self, key: str, inside: Any, outside: Any) -> dict[str, Any] | None:
        """The held result with all these points applied, or None if the scan must be segmented again."""
        held = self._held
        if held is None or held.key != key or held.chosen_by not in (None, inside):
            return None
        result = held.result.corrected(inside, outside) if inside or outside else held.result
        self._progress(Update(1.0, "Building the surface"))
        return {
            "segments": [to_segment(part) for part in result.sides or [result]],
            "disagreements": [asdict(place) for place in result.diagnostics.disagreements],
        }

    def release(self) -> None:
        self._held = None
        self._cases = []

    def describe_space(self, model: str) -> dict[str, Any]:
        opened = _model(model)
        return {"variance_shares": opened.variances / opened.total_variance, "shrink": opened.trained.prior.shrink}

    def shape(self, model: str, coefficients: list[float], shrink: float | None) -> dict[str, Any]:
        opened = _model(model)
        surface = opened.shape(coefficients, shrink)
        return {"surface": to_mesh(surface), "balls": opened.trained.prior.balls(np.array(coefficients))}

    def score(self, segments: dict[str, VoxelArrays], truth: VoxelArrays | MeshArrays, label: Label) -> dict[str, Any]:
        """Score the segments that meet the reference, since finding a side that nobody labelled is no error."""
        masks = {name: to_label(voxels) for name, voxels in segments.items()}
        reference = to_label(truth)
        organ = read_mask(reference, label)
        meeting = {name: mask for name, mask in masks.items() if masks_meet(mask, organ)} or masks
        union = reduce(lambda first, other: first | mask_on_grid(other, first), meeting.values())
        return {"segments": list(meeting), "measures": shapeprior.score(union, reference, label).as_dict()}

    def export(self, scan: VoxelArrays, segments: Sequence[dict[str, Any]], overwrite: bool, inputs: list[str]) -> None:
        from shapeprior.reports.case import write_case_report  # matplotlib is slow to import

        self.check_outputs([path for segment in segments for path in segment["paths"]], overwrite, inputs)
        image = to_scan(scan)
        for done, segment in enumerate(segments):
            name = segment["name"]
            self._progress(Update(done / len(segments), f"Saving {name}"))
            mask = mask_on_grid(to_label(segment["voxels"]), image)
            mask_path, surface_path, report_path = segment["paths"]
            write_mask(mask, mask_path, name=name, colour=segment["colour"], terminology=segment["terminology"])
            write_surface(mask_to_surface(mask), surface_path)
            write_case_report(report_path, image, mask, name=name, volume_note=segment["note"])

    def check_outputs(self, paths: list[str], overwrite: bool, inputs: Sequence[str] = ()) -> None:
        for path in paths:
            check_output(path, overwrite=overwrite, inputs=inputs)

    def add_case(
        self, name: str, content: VoxelArrays | MeshArrays, scan: VoxelArrays | None, label: Label
    ) -> dict[str, Any]:
        case, remarks = read_case(name, to_label(content), None if scan is None else to_scan(scan), label)
        self._cases.append(case)
        return {"cut": case.cut, "remarks": remarks}

    def add_folder(self, labels: str, images: str | None, label: Label) -> dict[str, Any]:
        found = find_cases(labels, images, label)
        self._cases += found.cases
        rows = [
            {"case": case.name, "scan": Path(case.image_source).name if case.has_image else "", "cut": case.cut}
            for case in found.cases
        ]
        return {"rows": rows, "notes": found.notes}

    def train(self, method: str, path: str, overwrite: bool, **settings: Any) -> Sequence[str]:
        model = train_model(self._take_cases(), None, None, TrainingOptions(method, **settings), self._progress)
        model.save(path, overwrite=overwrite)
        return model.notes

    def validate(self, method: str, **settings: Any) -> dict[str, Any]:
        validation = shapeprior.validate(method, self._take_cases(), progress=self._progress, **settings)
        return {
            "summary": {name: asdict(estimate) for name, estimate in validation.summary.items()},
            "notes": [note for note in (validation.refusals, *validation.notes) if note],
            "report": validation.report,
        }

    def segment_many(self, model: str, images: str, out: str, **settings: Any) -> dict[str, Any]:
        self.release()  # a later request for that would wait until this long task has ended
        batch = shapeprior.segment_many(model, images, out, progress=self._progress, **settings)
        return {"rows": [asdict(row) for row in batch.rows], "skipped": batch.skipped, "report": batch.report}

    def _take_cases(self) -> list[Case]:
        cases = self._cases
        self.release()
        return cases


def _model(name: str) -> shapeprior.Model:
    return _load_once(name, zlib.crc32(find_model(name).read_bytes()))


@lru_cache(maxsize=2)
def _load_once(name: str, _checksum: int) -> shapeprior.Model:
    return shapeprior.load_model(name)
