"""Saving a result, as it is now, to files."""

import re
from pathlib import Path

from shapeprior.errors import InputError
from shapeprior.extension.jobs.job import Steps, TaskCall
from shapeprior.extension.scene import Node, labels, results, volumes
from shapeprior.extension.scene.segments import get_tag, segments_of
from shapeprior.formatting import PARTIAL
from shapeprior.io.formats import MASK_OUTPUTS, SURFACE_OUTPUTS


def planned_paths(result: Node, folder: str | Path, mask_format: str, surface_format: str) -> dict[str, list[Path]]:
    """The mask, the surface and the report of each segment that is not empty, by its ID."""
    for given, known in ((mask_format, MASK_OUTPUTS), (surface_format, SURFACE_OUTPUTS)):
        if given not in known:
            raise InputError(f"The format must be one of {', '.join(known)}, not {given}.")
    paths: dict[str, list[Path]] = {}
    taken = set()
    for row in results.measurements(result):
        name = re.sub(r"[^\w-]+", "_", f"{row.scan} {row.name}").strip("_")
        if name.casefold() in taken:
            raise InputError(f"{result.GetName()} has two segments called {row.name}. Rename one of them.")
        taken.add(name.casefold())
        if row.volume_ml:
            paths[row.segment_id] = [Path(folder, name + end) for end in (mask_format, surface_format, ".html")]
    if not paths:
        raise InputError(f"{result.GetName()} is empty, so there is nothing to save.")
    return paths


def export(result: Node, folder: str | Path, mask_format: str, surface_format: str, overwrite: bool) -> Steps:
    paths = planned_paths(result, folder, mask_format, surface_format)
    scan = volumes.read_scan(results.scan_of(result), results.frame_of(result))
    segments = [_described(result, row, paths[row.segment_id]) for row in results.measurements(result) if row.volume_ml]
    storage = scan.node.GetStorageNode()
    inputs = [storage.GetFileName()] if storage is not None and storage.GetFileName() else []
    arguments = {"scan": scan.voxels, "segments": segments, "overwrite": overwrite, "inputs": inputs}
    yield TaskCall("export", arguments, "Saving")
    return [path for three in paths.values() for path in three]


def _described(result: Node, row: results.SegmentVolume, paths: list[Path]) -> dict[str, object]:
    segment = segments_of(result)[row.segment_id]
    return {
        "voxels": labels.segment_voxels(result, [row.segment_id]),
        "name": row.name,
        "colour": segment.GetColor(),
        "terminology": get_tag(segment, segment.GetTerminologyEntryTagName()),
        "note": " ".join(["The outline was edited by hand."] * row.edited + [PARTIAL] * row.partial),
        "paths": paths,
    }
