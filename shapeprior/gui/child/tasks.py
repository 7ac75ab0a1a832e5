"""What Slicer can ask of the worker. Each task is a thin call into the package."""

import dataclasses
from collections.abc import Sequence
from functools import lru_cache, reduce
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk

import shapeprior
from shapeprior.api.model import load_model
from shapeprior.datasets.cases import Case, find_cases
from shapeprior.errors import InputError
from shapeprior.geometry.masks import mask_on_grid
from shapeprior.gui.child.conversion import to_label, to_mesh, to_outline, to_scan
from shapeprior.io.labels import Label, read_mask
from shapeprior.io.writing import check_output, write_mask, write_surface
from shapeprior.model.catalogue import bundled
from shapeprior.progress import Progress, Update
from shapeprior.scene.plain import Mesh, Voxels


class Tasks:
    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self._cases: list[Case] = []  # gathered one by one, for the next training or validation

    def warm_up(self, model: str | None) -> None:
        if model is not None:
            _model(model)

    def segment(
        self, model: str, scan: Voxels, near: np.ndarray, inside: np.ndarray, outside: np.ndarray, **settings: Any
    ) -> dict[str, Any]:
        result = _model(model).segment(
            to_scan(scan),
            near=near[-1].tolist() if len(near) else None,
            inside=inside.tolist(),
            outside=outside.tolist(),
            progress=self._progress,
            **settings,
        )
        self._progress(Update(1.0, "Building the surface"))
        return {
            "outlines": [to_outline(part) for part in result.sides or [result]],
            "disagreements": [dataclasses.asdict(place) for place in result.diagnostics.disagreements],
        }

    def describe_space(self, model: str) -> dict[str, Any]:
        opened = _model(model)
        shares = np.asarray(opened.variances) / opened.total_variance
        return {"variance_shares": shares.tolist(), "shrink": opened.trained.prior.shrink}

    def shape(self, model: str, coefficients: list[float], shrink: float | None) -> dict[str, Any]:
        opened = _model(model)
        balls = opened.balls(coefficients) if _has_balls(opened) else None
        return {"surface": to_mesh(opened.shape(coefficients, shrink)), "balls": balls}

    def score(self, segments: dict[str, Voxels], truth: Voxels | Mesh, label: Label) -> dict[str, Any]:
        """Scores the segments that meet the reference, since finding a side that nobody labelled is no error."""
        masks = {name: to_label(voxels) for name, voxels in segments.items()}
        reference = to_label(truth)
        organ = read_mask(reference, label)
        meeting = {
            name: mask for name, mask in masks.items() if sitk.GetArrayFromImage(mask & mask_on_grid(organ, mask)).any()
        }
        meeting = meeting or masks
        union = reduce(lambda first, other: first | mask_on_grid(other, first), meeting.values())
        score = shapeprior.score(union, reference, label)
        return {"segments": list(meeting), "measures": score.as_dict()}

    def export(self, scan: Voxels, segments: Sequence[dict[str, Any]], overwrite: bool, inputs: list[str]) -> None:
        from shapeprior.geometry.surfaces import mask_to_surface
        from shapeprior.reports.case import write_case_report

        for segment in segments:
            for path in segment["paths"]:
                check_output(path, overwrite=overwrite, inputs=inputs)
        image = to_scan(scan)
        for done, segment in enumerate(segments):
            self._progress(Update(done / len(segments), f"Saving {segment['name']}"))
            mask, name = mask_on_grid(to_label(segment["voxels"]), image), segment["name"]
            mask_path, surface_path, report_path = segment["paths"]
            write_mask(mask, mask_path, name=name, colour=segment["colour"], terminology=segment["terminology"])
            write_surface(mask_to_surface(mask), surface_path)
            write_case_report(report_path, image, mask, name=name, volume_note=segment["note"])

    def check_outputs(self, paths: list[str], overwrite: bool) -> None:
        for path in paths:
            check_output(path, overwrite=overwrite)

    def forget_cases(self) -> None:
        self._cases = []

    def add_case(self, name: str, content: Voxels | Mesh, scan: Voxels | None, label: Label) -> dict[str, Any]:
        """The case's row for the table. One that cannot be used is left out, and its row says why."""
        try:
            found = find_cases([to_label(content)], None if scan is None else [to_scan(scan)], label)
        except InputError as error:
            return {"problem": str(error).replace("of case 1", f"of {name}")}
        (case,) = found.cases
        self._cases.append(dataclasses.replace(case, name=name))
        return {"cut": case.cut, "remarks": [note.removesuffix(": every case.") for note in found.notes]}

    def add_folder(self, labels: str, images: str | None, label: Label) -> dict[str, Any]:
        found = find_cases(labels, images, label)
        self._cases += found.cases
        rows = [
            {"case": case.name, "scan": Path(case.image_source).name if case.has_image else "", "cut": case.cut}
            for case in found.cases
        ]
        return {"rows": rows, "notes": found.notes}

    def train(self, method: str, path: str, overwrite: bool, **settings: Any) -> Sequence[str]:
        train = {"balls": shapeprior.train_balls, "levelset": shapeprior.train_levelset}[method]
        model = train(self._take_cases(), progress=self._progress, **settings)
        model.save(path, overwrite=overwrite)
        return model.notes

    def validate(self, method: str, **settings: Any) -> dict[str, Any]:
        validation = shapeprior.validate(method, self._take_cases(), progress=self._progress, **settings)
        return {
            "summary": {name: dataclasses.asdict(estimate) for name, estimate in validation.summary.items()},
            "notes": [note for note in (validation.refusals, *validation.notes) if note],
            "report": validation.report,
        }

    def segment_many(self, model: str, images: str, out: str, **settings: Any) -> dict[str, Any]:
        batch = shapeprior.segment_many(model, images, out, progress=self._progress, **settings)
        return {
            "rows": [dataclasses.asdict(row) for row in batch.rows],
            "skipped": batch.skipped,
            "report": batch.report,
        }

    def _take_cases(self) -> list[Case]:
        cases, self._cases = self._cases, []
        return cases


def _model(name: str) -> Any:
    path = bundled().get(name, Path(name))
    return _load(name, path.stat().st_mtime_ns if path.exists() else None)


@lru_cache(maxsize=2)
def _load(name: str, _changed: int | None) -> Any:
    return load_model(name)


def _has_balls(model: Any) -> bool:
    return model.card.method == "balls"
