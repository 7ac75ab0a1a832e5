"""All that the panels can do, as calls on nodes. Both modules' logic classes are this one."""

from collections.abc import Callable, Sequence
from contextlib import closing
from functools import wraps
from pathlib import Path
from typing import Any, Concatenate, ParamSpec

from slicer.ScriptedLoadableModule import ScriptedLoadableModuleLogic

from shapeprior.errors import InputError, Wording
from shapeprior.extension.jobs import cases, exporting, installing, segmenting, summaries
from shapeprior.extension.jobs.job import Job, Steps, TaskCall
from shapeprior.extension.jobs.queue import job_queue
from shapeprior.extension.scene import Node, frames, points, results, samples, surfaces, tables, views
from shapeprior.extension.scene.labels import Label, read_label, segment_voxels
from shapeprior.extension.scene.shape_view import ShapeView
from shapeprior.model.card import Card
from shapeprior.model.catalogue import bundled, read_card

Arguments = ParamSpec("Arguments")
ModelName = str | Path | None


def _job(
    method: Callable[Concatenate["ShapePriorLogic", Arguments], Steps],
) -> Callable[Concatenate["ShapePriorLogic", Arguments], Job]:
    @wraps(method)
    def start(logic: "ShapePriorLogic", /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Job:
        return job_queue().submit(installing.with_packages(method(logic, *args, **kwargs), logic.wheels))

    return start


class ShapePriorLogic(ScriptedLoadableModuleLogic):
    """A call that needs the worker returns a Job at once. Its `wait()` returns what the call's description says.

    Wherever a call takes `model`, that is a model file or a bundled model's name, and by default the module's own.
    """

    method: str  # that `train` and `validate` use; the other calls take a model of either method
    default_model: str
    sample_kind: str
    wheels: str | Path | None = None  # a folder to install from, in place of the internet

    def card(self, model: ModelName = None) -> Card:
        """What the model says about itself: its organ, training data, licence and accuracy."""
        return read_card(self._named(model))

    @_job
    def segment(
        self,
        volume: Node,
        model: ModelName = None,
        *,
        frame: int | None = None,
        near: points.Points = None,
        side: str | None = None,
        inside: points.Points = None,
        outside: points.Points = None,
        energy: str | None = None,
        refine: bool = True,
        seed: int = 0,
        show: bool = True,
    ) -> Steps:
        """Outline the organ, and return the segmentation node. A run that changes only the corrections is quick.

        Parameters
        ----------
        volume : node
            A scalar volume, a MultiVolume or a Sequence of volumes.
        frame : int, optional
            From 0. By default the frame that is shown.
        near, inside, outside : point list node or array_like (n, 3), optional
            In world RAS mm. Of several points `near`, the last counts.
        side, energy, refine, seed
            As for `shapeprior.Model.segment`.
        show : bool
            Whether the views move to the result.
        """
        card, clicks = self.card(model), points.lps_points(near, "near")
        settings = {
            "model": self._named(model),
            "near": clicks[-1] if clicks else None,
            "side": side,
            "energy": energy,
            "refine": refine,
            "seed": seed,
        }
        corrections = {"inside": points.lps_points(inside, "inside"), "outside": points.lps_points(outside, "outside")}
        with closing(surfaces.Preview(card.colour, on_first=views.look_at if show else None)) as preview:
            scan, found = yield from segmenting.segment(volume, frame, settings, corrections, preview)
        result = results.add_result(scan, card, **found)
        tables.volume_table().update()
        if show:
            views.show_result(result)
        return result

    def volumes(self, result: Node) -> list[results.SegmentVolume]:
        """Each segment's volume in ml as it is now, its estimated Dice, and whether it is edited or partial."""
        return results.measurements(result)

    def disagreements(self, result: Node) -> list[str]:
        """The places where the image and the shape prior differ, largest first."""
        places = results.disagreements_of(result)
        count = 0 if places is None else places.GetNumberOfControlPoints()
        return [places.GetNthControlPointLabel(number) for number in range(count)]

    def show_disagreement(self, result: Node, number: int) -> None:
        """Move the slice views to one of `disagreements(result)`, counted from 0."""
        views.show_disagreement(result, number)

    def show(self, result: Node) -> None:
        """Move the views to the result, on its own scan and frame."""
        frames.show_frame(results.scan_of(result), results.frame_of(result))
        views.show_result(result, edited=results.is_edited(result))

    def edit(self, result: Node) -> None:
        """Open the result in Segment Editor."""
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
        """Save each segment's mask, surface and report, with the user's edits, and return the paths.

        Parameters
        ----------
        mask_format : {".seg.nrrd", ".nii.gz", ".nii", ".nrrd", ".mha"}
            The mask has the scan's grid.
        surface_format : {".stl", ".ply", ".vtp"}
            The surface is in LPS mm.
        overwrite : bool
            Whether existing files may be replaced.
        """
        return exporting.export(result, Path(folder).absolute(), mask_format, surface_format, overwrite)

    @_job
    def score(self, result: Node, reference: Node, label: Label = None) -> Steps:
        """Compare a result with the true outline, and return the measures by name, in mm, ml and per cent.

        Parameters
        ----------
        reference : node
            A segmentation, a label map or a model.
        label : int, str or a list of them, optional
            The organ's segment names or label values, where the reference holds several.
        """
        rows = {row.segment_id: row for row in results.measurements(result) if row.volume_ml}
        if not rows:
            raise InputError(f"{result.GetName()} is empty, so there is nothing to score.")
        truth, remaining = read_label(reference, label)
        segments = {segment_id: segment_voxels(result, [segment_id]) for segment_id in rows}
        arguments = {"segments": segments, "truth": truth, "label": remaining}
        found = yield TaskCall("score", arguments, "Measuring", needs=[result, reference])
        scored = [rows[segment_id] for segment_id in found["segments"]]
        summaries.fill_score_table(f"{scored[0].scan}: {' and '.join(row.name for row in scored)}", found["measures"])
        return found["measures"]

    @_job
    def explore(self, model: ModelName = None) -> Steps:
        """Return a ShapeView, which shows the mean shape and a plot of the variance until its `close()`."""
        name, card = self._named(model), self.card(model)
        space = yield TaskCall("describe_space", {"model": name}, "Opening the model")
        mean = yield TaskCall("shape", {"model": name, "coefficients": [], "shrink": None}, "Building the mean shape")
        return ShapeView(name, card, mean, **space)

    @_job
    def reshape(self, view: ShapeView, coefficients: Sequence[float], shrink: float | None = None) -> Steps:
        """Show another shape in a view from `explore`, and return the view.

        Parameters
        ----------
        coefficients : sequence of float
            Standard deviations along the first modes.
        shrink : float, optional
            For medial balls, the skin's shrink factor, above 0 and at most 1.
        """
        arguments = {"model": view.model, "coefficients": [float(value) for value in coefficients], "shrink": shrink}
        view.set_shape(**(yield TaskCall("shape", arguments, needs=[view.surface])))
        return view

    @_job
    def check_cases(
        self,
        labels: cases.Sources,
        images: cases.Sources | None = None,
        label: Label = None,
        *,
        wording: Wording | None = None,
    ) -> Steps:
        """Return a CaseList, whose `rows` say how `train` would use each case.

        Parameters
        ----------
        labels : folder, or list of nodes
            Segmentations, label maps or models.
        images : folder, or list of volume nodes, optional
            The labels' scans. Those of nodes are by default found in the scene.
        label : int, str or a list of them, optional
            The organ's segment names or label values, where a label holds several.
        wording : callable, optional
            What the rows' messages call a parameter. By default its keyword.
        """
        listed = yield from cases.gather(labels, images, label, wording)
        yield TaskCall("release")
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
        wording: Wording | None = None,
        **settings: Any,
    ) -> Steps:
        """Train a model by the module's method, and return a TrainingSummary.

        Parameters
        ----------
        labels, images, label, wording
            As for `check_cases`.
        path : str or Path
            The model file to write. An existing one is replaced only with `overwrite`.
        **settings
            Those of `shapeprior.train_balls` or `shapeprior.train_levelset`.
        """
        path = Path(path).absolute()
        yield TaskCall("check_outputs", {"paths": [path], "overwrite": overwrite}, "Starting")
        listed = yield from cases.gather(labels, images, label, wording)
        arguments = {"method": self.method, "path": path, "overwrite": overwrite, **settings}
        notes = yield TaskCall("train", arguments, "Training")
        return summaries.TrainingSummary(path, listed, (*listed.remarks, *notes))

    @_job
    def validate(
        self,
        labels: cases.Sources,
        out: str | Path,
        images: cases.Sources | None = None,
        label: Label = None,
        *,
        wording: Wording | None = None,
        **settings: Any,
    ) -> Steps:
        """Cross-validate the module's method, and return a ValidationSummary.

        Parameters
        ----------
        labels, images, label, wording
            As for `check_cases`.
        out : str or Path
            The folder for the report and its tables.
        **settings
            Those of `shapeprior.validate`.
        """
        listed = yield from cases.gather(labels, images, label, wording)
        arguments = {"method": self.method, "out": Path(out).absolute(), **settings}
        found = yield TaskCall("validate", arguments, "Validating")
        summaries.fill_validation_table(found["summary"])
        return summaries.ValidationSummary(found["summary"], (*listed.remarks, *found["notes"]), Path(found["report"]))

    @_job
    def segment_many(self, images: str | Path, out: str | Path, model: ModelName = None, **settings: Any) -> Steps:
        """Segment a folder of scans, and return a BatchSummary.

        Parameters
        ----------
        images, out : str or Path
            The folder of scans, and the folder for the masks, results.csv and the report.
        **settings
            Those of `shapeprior.segment_many`, so points are in LPS mm.
        """
        arguments = {"model": self._named(model), "images": _absolute(images), "out": _absolute(out), **settings}
        found = yield TaskCall("segment_many", arguments, "Starting")
        summaries.fill_batch_table(found["rows"])
        return summaries.BatchSummary(tuple(found["rows"]), found["skipped"], Path(found["report"]))

    def load_samples(self) -> samples.SampleCases:
        """Add synthetic cases to the scene, as Sample Data does."""
        return samples.load(self.sample_kind)

    def install_packages(self) -> Job:
        """Install the packages afresh without asking, from `wheels` if that is set, and return their folder."""
        return job_queue().submit(installing.install(self.wheels))

    def warm_up(self, model: ModelName) -> None:
        """Start the worker ahead of the first job, unless that would need an install."""
        queue = job_queue()
        if queue.process is None and not queue.has_work and installing.are_ready():
            queue.submit(call for call in [TaskCall("warm_up", {"model": model and self._named(model)})])

    def _named(self, model: ModelName) -> str:
        """A name that means the same to the worker, whose working folder may differ."""
        model = self.default_model if model is None else model
        return model if isinstance(model, str) and model in bundled() else str(Path(model).absolute())


def _absolute(source: Any) -> Any:
    return Path(source).absolute() if isinstance(source, str | Path) else source
