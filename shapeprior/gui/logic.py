"""All that the panels can do, as calls on nodes. Both modules' logic classes are this one."""

from collections.abc import Callable, Sequence
from functools import wraps
from pathlib import Path
from typing import Any, Concatenate, ParamSpec

from slicer.ScriptedLoadableModule import ScriptedLoadableModuleLogic

from shapeprior.errors import InputError
from shapeprior.gui import cases, exporting, installing, samples, summaries
from shapeprior.gui.jobs import Job, Request, Steps
from shapeprior.gui.volumes import volume_table
from shapeprior.gui.worker import shared_worker
from shapeprior.model.card import Card
from shapeprior.model.catalogue import bundled, read_card
from shapeprior.scene import frames, results, views
from shapeprior.scene.coordinates import Node
from shapeprior.scene.labels import Label, read_label, segment_voxels
from shapeprior.scene.points import Points, lps_points
from shapeprior.scene.shape_view import ShapeView
from shapeprior.scene.surfaces import Preview
from shapeprior.scene.volumes import read_scan

Arguments = ParamSpec("Arguments")
ModelName = str | Path | None


def _job(
    method: Callable[Concatenate["ShapePriorLogic", Arguments], Steps],
) -> Callable[Concatenate["ShapePriorLogic", Arguments], Job]:
    @wraps(method)
    def start(logic: "ShapePriorLogic", /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Job:
        return shared_worker().submit(installing.with_packages(method(logic, *args, **kwargs), logic.wheels))

    return start


class ShapePriorLogic(ScriptedLoadableModuleLogic):
    """A call that needs the worker returns a Job at once. Its `wait()` returns what the call's description says."""

    method: str  # that `train` and `validate` use; the other calls take a model of either method
    default_model: str
    sample_kind: str

    def __init__(self) -> None:
        super().__init__()
        self.wheels: str | Path | None = None  # a folder to install from, in place of the internet

    def card(self, model: ModelName = None) -> Card:
        return read_card(self._named(model))

    @_job
    def segment(
        self,
        volume: Node,
        model: ModelName = None,
        *,
        frame: int | None = None,
        near: Points = None,
        side: str | None = None,
        inside: Points = None,
        outside: Points = None,
        energy: str | None = None,
        refine: bool = True,
        seed: int = 0,
        show: bool = True,
    ) -> Steps:
        """The segmentation node. `model` is a bundled model's name or a file. `show` moves the views to the result."""
        card, scan = self.card(model), read_scan(volume, frame)
        points = {"near": lps_points(near), "inside": lps_points(inside), "outside": lps_points(outside)}
        settings = {"side": side, "energy": energy, "refine": refine, "seed": seed}
        arguments = {"model": self._named(model), "scan": scan.voxels, **points, **settings}
        with Preview(card.colour, on_first=views.look_at if show else None) as preview:
            found = yield Request("segment", arguments, "Starting", needs=[scan.node], on_preview=preview.show)
        result = results.add_result(scan, card, **found)
        volume_table().update()
        if show:
            views.show_result(result)
        return result

    def volumes(self, result: Node) -> list[results.Measurement]:
        """Each segment's volume as it is now, its estimated Dice, and whether it is edited or partial."""
        return results.measurements(result)

    def disagreements(self, result: Node) -> list[str]:
        """The places where the image and the shape prior differ, largest first."""
        points = results.disagreements_of(result)
        count = 0 if points is None else points.GetNumberOfControlPoints()
        return [points.GetNthControlPointLabel(number) for number in range(count) if points is not None]

    def show_disagreement(self, result: Node, number: int) -> None:
        views.show_disagreement(result, number)

    def show(self, result: Node) -> None:
        frames.show_frame(results.scan_of(result), results.frame_of(result))
        views.show_result(result, edited=results.is_edited(result))

    def edit(self, result: Node) -> None:
        """Opens the result in Segment Editor."""
        views.open_in_segment_editor(result)

    @_job
    def export(
        self,
        result: Node,
        folder: str | Path,
        *,
        mask_format: str = ".seg.nrrd",
        surface_format: str = ".stl",
        overwrite: bool = False,
    ) -> Steps:
        """The paths of each segment's mask, surface and report."""
        return (yield from exporting.export(result, _absolute(folder), mask_format, surface_format, overwrite))

    @_job
    def score(self, result: Node, reference: Node, label: Label = None) -> Steps:
        """The measures by name. `label` picks the reference's segment or values."""
        rows = {row.segment_id: row for row in results.measurements(result) if row.volume_ml}
        if not rows:
            raise InputError(f"{result.GetName()} is empty, so there is nothing to score.")
        truth, remaining = read_label(reference, label)
        segments = {segment_id: segment_voxels(result, [segment_id]) for segment_id in rows}
        arguments = {"segments": segments, "truth": truth, "label": remaining}
        found = yield Request("score", arguments, "Measuring", needs=[result, reference])
        scored = [rows[segment_id] for segment_id in found["segments"]]
        summaries.fill_score_table(f"{scored[0].scan}: {' and '.join(row.name for row in scored)}", found["measures"])
        return found["measures"]

    @_job
    def explore(self, model: ModelName = None) -> Steps:
        """A ShapeView that shows the mean shape and a plot of the variance, until its `close()`."""
        name, card = self._named(model), self.card(model)
        space = yield Request("describe_space", {"model": name}, "Opening the model")
        mean = yield Request("shape", {"model": name, "coefficients": [], "shrink": None}, "Building the mean shape")
        view = ShapeView(name, card, **space)
        view.set_shape(**mean)
        view.bring_forward()
        return view

    @_job
    def reshape(self, view: ShapeView, coefficients: Sequence[float], shrink: float | None = None) -> Steps:
        """The view, now showing the shape with these coefficients, in standard deviations."""
        arguments = {"model": view.model, "coefficients": [float(value) for value in coefficients], "shrink": shrink}
        view.set_shape(**(yield Request("shape", arguments, needs=[view.surface])))
        return view

    @_job
    def check_cases(self, labels: cases.Sources, images: cases.Sources | None = None, label: Label = None) -> Steps:
        """A CaseList of how `train` would use each case."""
        listed = yield from cases.gather(_absolute(labels), _absolute(images), label)
        yield Request("forget_cases")
        return listed

    @_job
    def train(
        self,
        labels: cases.Sources,
        path: str | Path,
        images: cases.Sources | None = None,
        label: Label = None,
        *,
        overwrite: bool = False,
        **settings: Any,
    ) -> Steps:
        """A Trained, whose `path` is the model file.

        `labels` is a folder, or a list of nodes whose scans are found in the scene unless `images` lists them.
        `settings` are those of `shapeprior.train_balls` or `shapeprior.train_levelset`.
        """
        path = Path(path).absolute()
        yield Request("check_outputs", {"paths": [path], "overwrite": overwrite}, "Starting")
        listed = yield from cases.gather(_absolute(labels), _absolute(images), label)
        arguments = {"method": self.method, "path": path, "overwrite": overwrite, **settings}
        notes = yield Request("train", arguments, "Training")
        return summaries.Trained(path, listed, (*listed.left_out, *listed.notes, *notes))

    @_job
    def validate(
        self,
        labels: cases.Sources,
        out: str | Path,
        images: cases.Sources | None = None,
        label: Label = None,
        **settings: Any,
    ) -> Steps:
        """A ValidationSummary. The cases are given as for `train`; `settings` are those of `shapeprior.validate`."""
        listed = yield from cases.gather(_absolute(labels), _absolute(images), label)
        found = yield Request("validate", {"method": self.method, "out": _absolute(out), **settings}, "Validating")
        notes = (*listed.left_out, *listed.notes, *found["notes"])
        validation = summaries.ValidationSummary(found["summary"], notes, Path(found["report"]))
        summaries.fill_validation_table(validation)
        return validation

    @_job
    def segment_many(self, images: str | Path, out: str | Path, model: ModelName = None, **settings: Any) -> Steps:
        """A BatchSummary for a folder of scans. `settings` are those of `shapeprior.segment_many`."""
        arguments = {"model": self._named(model), "images": _absolute(images), "out": _absolute(out), **settings}
        found = yield Request("segment_many", arguments, "Starting")
        batch = summaries.BatchSummary(tuple(found["rows"]), found["skipped"], Path(found["report"]))
        summaries.fill_batch_table(batch)
        return batch

    def load_samples(self) -> samples.Samples:
        """Adds synthetic cases to the scene, as Sample Data does."""
        return samples.load(self.sample_kind)

    def install_packages(self) -> Job:
        """The private folder, installed afresh without asking."""
        return shared_worker().submit(installing.install(self.wheels))

    def warm_up(self, model: ModelName) -> None:
        """Starts the worker ahead of the first job, unless that would need an install."""
        worker = shared_worker()
        if worker.process is None and not worker.has_work and installing.are_ready():
            worker.submit(_asking(Request("warm_up", {"model": model and self._named(model)})))

    def _named(self, model: ModelName) -> str:
        """A name that means the same to the worker, whose working folder may differ."""
        model = self.default_model if model is None else model
        return model if isinstance(model, str) and model in bundled() else str(Path(model).absolute())


def _asking(request: Request) -> Steps:
    return (yield request)


def _absolute(source: Any) -> Any:
    return Path(source).absolute() if isinstance(source, str | Path) else source
