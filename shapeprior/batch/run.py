"""Planning a batch, running it, and storing each outcome as it arrives."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from shapeprior.batch.ledger import Ledger, write_bytes
from shapeprior.batch.scan import BatchSettings, ScanOutcome, ScanTask, failure, process_scan
from shapeprior.batch.workers import WORKER_DIED, Workers, absolute
from shapeprior.datasets.cases import find_images
from shapeprior.datasets.hints import read_hints
from shapeprior.errors import InputError
from shapeprior.geometry.points import GuidePoints
from shapeprior.io.formats import MASK_OUTPUTS, extension
from shapeprior.io.writing import Outputs, check_output
from shapeprior.progress import Reporter

# A mask takes its scan's format, or the one-file form of it. Any other scan gives .nii.gz.
_MASK_FORMAT_OF = {".mhd": ".mha", ".nhdr": ".nrrd", **{known: known for known in MASK_OUTPUTS}}


def plan_tasks(
    images: Any, ledger: Ledger, points: GuidePoints, point_files: Sequence[str | Path], ras: bool, surface: str | None
) -> list[ScanTask]:
    """A task for each scan. The masks of an earlier run are not taken for scans, even if they lie among them."""
    earlier = ledger.records()
    own_masks = {(ledger.out / name).resolve() for record in earlier.values() for name in record.files}
    found = find_images(images)
    scans = [scan for _, scan in found if not (isinstance(scan, str | Path) and Path(scan).resolve() in own_masks)]
    if not scans:
        raise InputError("No scan was found to segment.")
    if len(scans) < len(found):
        found = find_images(scans)  # a case's name depends on which others there are

    from_files = read_hints(point_files, [case for case, _ in found], ras)
    tasks = []
    for case, scan in found:
        suffix = _MASK_FORMAT_OF.get(extension(scan) if isinstance(scan, str | Path) else "", ".nii.gz")
        outputs = Outputs(ledger.out.absolute() / (case + suffix), surface)
        tasks.append(ScanTask(case, absolute(scan), points + from_files[case], outputs, earlier.get(case)))
    return tasks


def check_task_outputs(tasks: list[ScanTask], settings: BatchSettings, inputs: list[Any]) -> None:
    """Raise InputError if two scans could write one file, or if a file would be lost that no earlier run wrote."""
    both_sides = settings.model.card.may_give_both_sides(settings.options.side)
    planned = [(path, task) for task in tasks for path in task.outputs.paths(both_sides)]
    name, count = Counter(path.name.casefold() for path, _ in planned).most_common(1)[0]
    if count > 1:
        cases = " and ".join(task.case for path, task in planned if path.name.casefold() == name)
        raise InputError(f"The scans {cases} could both write {name}. Rename one of them.")
    for path, task in planned:
        if path.exists():
            is_ours = task.earlier is not None and path.name in task.earlier.files
            check_output(path, overwrite=settings.overwrite or is_ours, inputs=inputs)


def run_tasks(
    tasks: list[ScanTask], settings: BatchSettings, ledger: Ledger, workers: Workers, reporter: Reporter
) -> Iterator[ScanOutcome]:
    """Process the scans, and yield each outcome once it is stored, in the order in which they finish."""
    reporter(0, f"Segmenting {len(tasks)} scans")
    with workers.run(partial(process_scan, settings), tasks) as answers:
        for done, (index, answer) in enumerate(answers, 1):
            task = tasks[index]
            outcome = answer or failure(task, "failed", f"{task.case} was not segmented: {WORKER_DIED}.")
            _store(outcome, task, ledger)
            yield outcome
            reporter(done / len(tasks), f"{done} of {len(tasks)} scans")


def _store(outcome: ScanOutcome, task: ScanTask, ledger: Ledger) -> None:
    record, earlier_files = outcome.record, task.earlier.files if task.earlier else {}
    if record == task.earlier or (earlier_files and not record.files):
        return  # nothing is new, or it failed and the ledger must still know who wrote the old files
    # The record goes first: after a kill, a mask that it does not know would count as the user's.
    ledger.store(replace(record, row=record.row.for_saving()), outcome.overlay)
    for name, content in outcome.files.items():
        write_bytes(ledger.out / name, content)
    for path in task.outputs.paths(both_sides=True):
        if path.name in earlier_files and path.name not in record.files:
            path.unlink(missing_ok=True)  # a side that the new result no longer has
