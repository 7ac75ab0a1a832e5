"""The public function that segments many scans."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from shapeprior.api.model import Model, trained_of
from shapeprior.batch.ledger import Ledger
from shapeprior.batch.row import Row
from shapeprior.batch.run import check_task_outputs, plan_tasks, run_tasks
from shapeprior.batch.scan import BatchSettings
from shapeprior.batch.workers import Workers
from shapeprior.errors import Wording, as_keyword
from shapeprior.geometry.points import GuidePoints
from shapeprior.inference.options import SegmentOptions
from shapeprior.io.writing import check_output
from shapeprior.model.file import model_digest
from shapeprior.progress import Progress, Reporter
from shapeprior.reports.batch import SHEET, TABLE, write_results
from shapeprior.reports.overlays import overlay_png


@dataclass(frozen=True)
class Batch:
    """What became of this run's scans.

    Attributes
    ----------
    rows : tuple of Row
        Their lines of results.csv, in the order given.
    skipped : int
        How many of them an earlier run had finished.
    masks : dict of str to Path
        By case, for those that have one.
    table, report : Path
        results.csv and report.html, which describe the whole folder.
    """

    rows: tuple[Row, ...]
    skipped: int
    masks: dict[str, Path]
    table: Path
    report: Path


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
    """Write a mask for each scan into a folder, with the table results.csv and the contact sheet report.html.

    A scan that fails gets a row that says why, and the rest go on. What an earlier run has finished is skipped, and a
    mask that was corrected since is never replaced.

    Parameters
    ----------
    model : Model, str or Path
        A model, its file, or the name of a bundled model.
    images : folder, or list of paths or SimpleITK.Image
        Scans, DICOM folders and folders of scans.
    out : str or Path
        The folder to write into.
    near, inside, outside : array_like, optional
        Points for every scan, in mm, as for `Model.segment`.
    points : str, Path or list of them
        Slicer point lists, which apply to every scan, or tables that give each case its own points.
    ras : bool
        Whether the points above, and a table's x, y and z, are RAS and not LPS.
    side, energy, refine, seed
        As for `Model.segment`.
    series : int, optional
        Which series of a DICOM folder, or which frame of a 4D file, counting from 1.
    spacing : sequence of 3 floats, optional
        The voxel size in mm, in place of the files' own.
    surface : {"stl", "ply", "vtp"}, optional
        Also write each mask's surface.
    jobs : int
        How many processes to use, or -1 for one per core.
    dask : str, optional
        The address of a Dask scheduler to run on instead.
    overwrite : bool
        Whether to replace files that were made from another scan, model or setting, or by another program.
    progress : callable, optional
        Takes an `Update`. An exception raised in it cancels the work; what is finished is kept.
    wording : callable
        Takes an `errors.Parameter`, and gives what the rows' messages call it. By default, its keyword here.

    Returns
    -------
    Batch

    Raises
    ------
    InputError
        If an argument cannot be used or an output cannot be written.
    """
    options, workers, ledger = SegmentOptions(side, energy, refine, seed), Workers(jobs, dask), Ledger(Path(out))
    trained = trained_of(model)
    options.check_against(trained)
    settings = BatchSettings(trained, model_digest(trained), options, series, spacing, overwrite, wording, overlay_png)
    point_files = [points] if isinstance(points, str | Path) else list(points)
    tasks = plan_tasks(images, ledger, GuidePoints.of(near, inside, outside, ras), point_files, ras, surface)

    inputs = [model, *point_files, *(task.scan for task in tasks)]
    for name in (TABLE, SHEET):
        check_output(ledger.out / name, overwrite=overwrite or ledger.exists(), inputs=inputs)
    check_task_outputs(tasks, settings, inputs)

    rows: dict[str, Row] = {}
    skipped = 0
    try:
        for outcome in run_tasks(tasks, settings, ledger, workers, Reporter(progress)):
            row = outcome.record.current_row
            rows[row.case] = row
            skipped += row.has_mask and not outcome.files
    finally:
        if rows:  # also when cancelled, so that the table tells of every mask in the folder
            write_results(ledger, rows, trained.card.name)
    masks = {task.case: task.outputs.mask for task in tasks if rows[task.case].has_mask}
    return Batch(tuple(rows[task.case] for task in tasks), skipped, masks, ledger.out / TABLE, ledger.out / SHEET)
