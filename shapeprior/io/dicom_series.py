"""Finding the 3D series in a folder of DICOM files, and choosing one."""

import re
import warnings
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pydicom

from shapeprior.errors import InputError
from shapeprior.io.formats import is_dicom, visible
from shapeprior.io.integrity import damaged, reading
from shapeprior.io.volumes import flat_error

_SAME_POSITION = 1e-3  # of a pixel's width
_SAME_ORIENTATION = 2e-3
_FEWEST_SLICES = 3
_UNEVEN = 1.1  # the longest step over the shortest
_SCOUT = re.compile(r"locali[sz]er|scout|survey|topogram|surview", re.IGNORECASE)
# What may tell repeats of the same slice apart, and the functional group in which a multi-frame file keeps it.
_PHASE_TAGS = {
    "ImageType": "",
    "FrameType": "MRImageFrameTypeSequence",
    "EchoNumbers": "",
    "EchoTime": "",
    "EffectiveEchoTime": "MREchoSequence",
    "TemporalPositionIdentifier": "",
    "TemporalPositionIndex": "FrameContentSequence",
    "AcquisitionNumber": "",
    "TriggerTime": "",
}


@dataclass(frozen=True, eq=False)
class Slice:
    path: Path
    frame: int
    header: pydicom.Dataset
    position: np.ndarray
    axes: np.ndarray  # (2, 3): along a row, then down a column
    pixel_size: tuple[float, float]  # along the same two
    height: float  # along the slice's normal

    @property
    def order(self) -> tuple[int, int]:
        return int(self.header.get("InstanceNumber") or 0), self.frame

    def tag(self, keyword: str, group: str = "") -> Any:
        return _frame_tag(self.header, self.frame, keyword, group)


Series = list[Slice]  # by height


def choose_series(path: Path, number: int | None) -> Series:
    """The one 3D series in a folder or multi-frame file, or the one with that number in the list."""
    slices, unreadable = _read_slices(path)
    found = [phase for stack in _stacks(slices) for phase in _phases(stack) if len(phase) >= _FEWEST_SLICES]
    found = [series for series in found if not _is_scout(series[0])] or [
        series for series in found if "LOCALIZER" not in (series[0].tag("ImageType") or ())
    ]
    if not found:
        raise next(iter(unreadable.values()), _nothing_found(path, slices))
    numbered = _numbered(found)
    if number is None and len(found) == 1:
        number = next(iter(numbered))
    if number not in numbered:
        listing = "".join(f"\n  {key}: {_summary(series)}" for key, series in numbered.items())
        problem = f"holds {len(found)} series" if number is None else f"has no series {number}"
        raise InputError(f"{path} {problem}. Choose one with --series:{listing}")
    chosen = numbered[number]
    folders = {part.path.parent for part in chosen}
    for (file, series_uid), error in unreadable.items():
        if series_uid == chosen[0].tag("SeriesInstanceUID") or (series_uid is None and file.parent in folders):
            raise error
    return chosen


def study_of(folder: Path) -> tuple[str, str] | None:
    """What identifies the examination of the first DICOM file below a folder."""
    for file in dicom_files(folder):
        with suppress(InputError), reading(file, "DICOM"):  # damage is reported when its series is read
            header = _read_header(file)
            return str(header.get("PatientID")), str(header.get("StudyInstanceUID"))
    return None


def is_multi_frame(file: Path) -> bool:
    with suppress(InputError):
        return "PerFrameFunctionalGroupsSequence" in _read_header(file)
    return False


def dicom_files(path: Path, above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    if not path.is_dir():
        yield from [path] if is_dicom(path) else []
    elif path.resolve() not in above:  # a link may lead back up
        for entry in visible(path):
            yield from dicom_files(entry, above | {path.resolve()} if entry.is_dir() else above)


def _read_header(file: Path) -> pydicom.Dataset:
    with reading(file, "DICOM"), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return pydicom.dcmread(file, defer_size=1024, force=True)


def _read_slices(path: Path) -> tuple[list[Slice], dict[tuple[Path, str | None], InputError]]:
    """The slices, and what is wrong with the other image files. That matters only in the chosen series."""
    slices: dict[tuple, Slice] = {}
    unreadable = {}
    for file in dicom_files(path):
        series_uid = None
        try:
            header = _read_header(file)
            with reading(file, "DICOM"):
                series_uid = header.get("SeriesInstanceUID") if "Rows" in header else None
                for part in _slices_in(file, header):
                    # A file that was copied twice counts once.
                    identity = series_uid, header.get("SOPInstanceUID") or file, part.order, *part.position
                    slices.setdefault(identity, part)
        except InputError as error:
            unreadable[file, series_uid] = error
    return list(slices.values()), unreadable


def _slices_in(file: Path, header: pydicom.Dataset) -> Iterator[Slice]:
    if "PixelData" not in header:
        kind = header.file_meta.get("MediaStorageSOPClassUID") or header.get("SOPClassUID")
        if not len(header) or "Rows" in header and not kind or (kind and "Image Storage" in kind.name):
            raise damaged(file, "it ends before its pixels")
        return  # a report, a plan or an index
    if header.get("Modality") in ("SEG", "RTDOSE") or header.get("SamplesPerPixel", 1) != 1:
        return
    frames = int(header.get("NumberOfFrames") or 1)
    if frames > 1 and frames != len(header.get("PerFrameFunctionalGroupsSequence", ())):
        raise InputError(f"{file} has {frames} frames but does not say where each lies. Convert it to NIfTI or NRRD.")
    if "MOSAIC" in (header.get("ImageType") or ()):
        raise InputError(f"{file} is a Siemens mosaic. Convert it to NIfTI, with dcm2niix for example.")
    for frame in range(frames):
        position = _frame_tag(header, frame, "ImagePositionPatient", "PlanePositionSequence")
        orientation = _frame_tag(header, frame, "ImageOrientationPatient", "PlaneOrientationSequence")
        spacing = _frame_tag(header, frame, "PixelSpacing", "PixelMeasuresSequence")
        if not (position and orientation and spacing):
            raise InputError(f"{file} does not give its position, orientation and pixel size.")
        position, axes = np.array(position, dtype=float), np.array(orientation, dtype=float).reshape(2, 3)
        height = float(position @ np.cross(*axes))
        yield Slice(file, frame, header, position, axes, (float(spacing[1]), float(spacing[0])), height)


def _frame_tag(header: pydicom.Dataset, frame: int, keyword: str, group: str) -> Any:
    """A frame's own value, or the one that all frames share, or that of a classic single-slice file."""
    for groups, index in (("PerFrameFunctionalGroupsSequence", frame), ("SharedFunctionalGroupsSequence", 0)):
        items = group and header.get(groups) and header.get(groups)[index].get(group)
        if items and keyword in items[0]:
            return items[0].get(keyword)
    return header.get(keyword)


def _stacks(slices: list[Slice]) -> list[Series]:
    """Parallel slices of one series and size."""
    groups: dict[tuple, list[Series]] = defaultdict(list)
    for part in slices:
        size = part.tag("Rows"), part.tag("Columns"), *(f"{step:.3g}" for step in part.pixel_size)
        stacks = groups[part.tag("SeriesInstanceUID"), size]
        stack = next((s for s in stacks if np.abs(s[0].axes - part.axes).max() < _SAME_ORIENTATION), None)
        if stack is None:
            stacks.append([part])
        else:
            stack.append(part)
    return [stack for stacks in groups.values() for stack in stacks]


def _by_position(slices: Series) -> list[Series]:
    normal = np.cross(*slices[0].axes)
    ordered = sorted(slices, key=lambda part: part.position @ normal)
    steps = np.diff([part.position @ normal for part in ordered])
    starts = [0, *(np.flatnonzero(steps > _SAME_POSITION * slices[0].pixel_size[0]) + 1), len(ordered)]
    return [sorted(ordered[a:b], key=lambda part: part.order) for a, b in zip(starts, starts[1:], strict=False)]


def _phases(stack: Series) -> list[Series]:
    """Split a stack that passes over the same positions more than once."""
    positions = _by_position(stack)
    steps = np.diff([repeats[0].height for repeats in positions])
    if len(positions) == len(stack) and (not steps.size or steps.max() < _UNEVEN * steps.min()):
        return [[part for (part,) in positions]]
    for keyword, group in _PHASE_TAGS.items():
        by_value: dict[str, Series] = defaultdict(list)
        for part in stack:
            by_value[str(part.tag(keyword, group))].append(part)
        phases = sorted(by_value.values(), key=lambda phase: min(part.order for part in phase))
        if len(phases) > 1 and _overlap(phases):
            return [series for phase in phases for series in _phases(phase)]
    if sum(len(repeats) > 1 for repeats in positions) <= 0.1 * len(positions):  # where two slabs of a scan meet
        return [[repeats[0] for repeats in positions]]
    if len(set(map(len, positions))) == 1 and len({part.order for part in positions[0]}) == len(positions[0]):
        return [list(phase) for phase in zip(*positions, strict=True)]
    if len(positions) < _FEWEST_SLICES:
        return []
    raise InputError(
        f"{stack[0].path.parent} repeats slice positions, and nothing tells which slices belong together. "
        "Export each phase to a folder of its own."
    )


def _overlap(groups: list[Series]) -> bool:
    """Whether the groups cover the same part of the body, and do not follow one another as slabs do."""
    lows, highs = np.array([np.sort([part.height for part in group])[[0, -1]] for group in groups]).T
    return bool(highs.min() - lows.max() > 0.5 * (highs - lows).min())


def _is_scout(part: Slice) -> bool:
    return bool(_SCOUT.search(f"{part.tag('ImageType')} {part.tag('SeriesDescription')}"))


def _numbered(found: list[Series]) -> dict[int, Series]:
    """By the scanner's series numbers where those tell them apart, or else from 1."""
    found = sorted(found, key=lambda series: int(series[0].tag("SeriesNumber") or 0))
    numbered = {int(series[0].tag("SeriesNumber") or 1): series for series in found}
    return numbered if len(numbered) == len(found) else dict(enumerate(found, 1))


def _summary(series: Series) -> str:
    first = series[0]
    step = abs(series[-1].height - first.height) / (len(series) - 1)
    description = "".join(c for c in str(first.tag("SeriesDescription") or "") if c.isprintable())
    parts = [
        f"{first.tag('Modality') or ''} {description}".strip(),
        f"{len(series)} slices of {first.tag('Columns')} x {first.tag('Rows')}, {step:.3g} mm apart",
        f"from {min(series, key=lambda part: part.order).path.name}",
    ]
    return ", ".join(filter(None, parts))


def _nothing_found(path: Path, slices: list[Slice]) -> InputError:
    if slices and not path.is_dir():
        return flat_error(path)
    if slices:
        return InputError(f"{path} holds only scouts or single slices, and a 3D series is needed.")
    return InputError(f"{path} holds no DICOM scan. Segmentations, structure sets and colour pictures are not read.")
