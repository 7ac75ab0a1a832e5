"""Finding the 3D series in a folder of DICOM files, and choosing one."""

import re
import struct
import warnings
import zlib
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pydicom

from shapeprior.errors import InputError, Parameter
from shapeprior.io.damage import damaged, reading
from shapeprior.io.formats import is_dicom, visible
from shapeprior.io.frames import flat_error

PYDICOM_ERRORS = (
    pydicom.errors.InvalidDicomError, pydicom.errors.BytesLengthException, struct.error, zlib.error, EOFError, OSError,
    RuntimeError, ValueError, TypeError, AttributeError, LookupError, OverflowError, StopIteration,
)  # fmt: skip
_SAME_POSITION = 1e-3  # of a pixel's width
_SAME_ORIENTATION = 2e-3
_FEWEST_SLICES = 3
_UNEVEN = 1.1  # the longest step over the shortest
_MOST_SEAMS = 0.1  # of the positions may be repeated where the slabs of one scan meet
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
class Header:
    """The tags of a file, or of one frame of it. pydicom parses a tag when it is first used, so damage shows then."""

    path: Path
    dataset: pydicom.Dataset
    frame: int = 0

    def text(self, keyword: str, group: str = "") -> str:
        return str(self.value(keyword, group) or "")

    def integer(self, keyword: str, default: int = 0) -> int:
        return int(self.numbers(keyword, default=default)[0]) or default

    def numbers(self, keyword: str, group: str = "", count: int = 1, default: float | None = None) -> np.ndarray:
        value = self.value(keyword, group)
        if value in (None, "") and default is None:
            raise InputError(f"{self.path} does not give its position, orientation and pixel size.")
        with reading(self.path, "DICOM", (ValueError, TypeError)):
            return np.asarray_chkfinite(default if value in (None, "") else value, float).reshape(count)

    def value(self, keyword: str, group: str = "") -> Any:
        """The frame's own value in a functional group, or the one that all frames share, or the file's."""
        with reading(self.path, "DICOM", PYDICOM_ERRORS):
            for name, index in (
                ("PerFrameFunctionalGroupsSequence", self.frame),
                ("SharedFunctionalGroupsSequence", 0),
            ):
                items = group and self.dataset.get(name) and self.dataset.get(name)[index].get(group)
                if items and keyword in items[0]:
                    return items[0].get(keyword)
            return self.dataset.get(keyword)


@dataclass(frozen=True, eq=False)
class Slice:
    header: Header
    order: tuple[int, int]  # its instance number, then its frame
    size: tuple[int, int]  # columns, then rows
    position: np.ndarray
    axes: np.ndarray  # (2, 3): along a row, then down a column
    pixel_size: np.ndarray  # mm along the same two
    height: float  # mm along the slice's normal


Series = list[Slice]  # by height


def choose_series(path: Path, number: int | None) -> Series:
    slices, unreadable = _read_slices(path)
    found = [phase for stack in _stacks(slices) for phase in _phases(stack) if len(phase) >= _FEWEST_SLICES]
    found = [series for series in found if not _is_scout(series[0])] or [
        series for series in found if "LOCALIZER" not in series[0].header.text("ImageType")
    ]
    if not found:
        raise next(iter(unreadable.values()), _nothing_found(path, slices))
    numbered = _numbered(found)
    if number is None and len(found) == 1:
        number = next(iter(numbered))
    if number not in numbered:
        listing = "".join(f"\n  {key}: {_summary(series)}" for key, series in numbered.items())
        problem = f"holds {len(found)} series" if number is None else f"has no series {number}"
        raise InputError(f"{path} {problem}. Choose one with ", Parameter("series"), f":{listing}")
    chosen = numbered[number]
    folders = {part.header.path.parent for part in chosen}
    for (file, series_uid), error in unreadable.items():
        if series_uid == chosen[0].header.text("SeriesInstanceUID") or (series_uid is None and file.parent in folders):
            raise error
    return chosen


def study_of(path: Path) -> tuple[str, str] | None:
    """The patient and the study of a DICOM file, or of the first one below a folder."""
    for file in dicom_files(path):
        with suppress(InputError):  # damage is reported when it is read
            header = _read_header(file)
            return header.text("PatientID"), header.text("StudyInstanceUID")
    return None


def is_multi_frame(file: Path) -> bool:
    with suppress(InputError):
        return "PerFrameFunctionalGroupsSequence" in _read_header(file).dataset
    return False


def dicom_files(path: Path, above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    if not path.is_dir():
        yield from [path] if is_dicom(path) else []
    elif path.resolve() not in above:  # a link may lead back up
        for entry in visible(path):
            yield from dicom_files(entry, above | {path.resolve()} if entry.is_dir() else above)


def _read_header(file: Path) -> Header:
    with reading(file, "DICOM", PYDICOM_ERRORS), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return Header(file, pydicom.dcmread(file, defer_size=1024, force=True))


def _read_slices(path: Path) -> tuple[list[Slice], dict[tuple[Path, str | None], InputError]]:
    """The slices, and what is wrong with the other image files. That matters only in the chosen series."""
    slices: dict[tuple, Slice] = {}
    unreadable = {}
    for file in dicom_files(path):
        series_uid = None
        try:
            header = _read_header(file)
            series_uid = header.text("SeriesInstanceUID") if "Rows" in header.dataset else None
            for part in _slices_in(header):
                # A file that was copied twice counts once.
                slices.setdefault((series_uid, header.text("SOPInstanceUID") or file, part.order, *part.position), part)
        except InputError as error:
            unreadable[file, series_uid] = error
    return list(slices.values()), unreadable


def _slices_in(header: Header) -> Iterator[Slice]:
    file, dataset = header.path, header.dataset
    if "PixelData" not in dataset:
        kind = Header(file, dataset.file_meta).text("MediaStorageSOPClassUID") or header.text("SOPClassUID")
        if not len(dataset) or ("Rows" in dataset and not kind) or "Image Storage" in pydicom.uid.UID(kind).name:
            raise damaged(file, "it ends before its pixels")
        return  # a report, a plan or an index
    if header.text("Modality") in ("SEG", "RTDOSE") or header.integer("SamplesPerPixel", 1) != 1:
        return
    count = header.integer("NumberOfFrames", 1)
    groups = header.value("PerFrameFunctionalGroupsSequence")
    if count > 1 and not (isinstance(groups, pydicom.Sequence) and len(groups) == count):
        raise InputError(f"{file} has {count} frames but does not say where each lies. Convert it to NIfTI or NRRD.")
    if "MOSAIC" in header.text("ImageType"):
        raise InputError(f"{file} is a Siemens mosaic. Convert it to NIfTI, with dcm2niix for example.")
    for frame in (Header(file, dataset, index) for index in range(count)):
        position = frame.numbers("ImagePositionPatient", "PlanePositionSequence", 3)
        axes = frame.numbers("ImageOrientationPatient", "PlaneOrientationSequence", 6).reshape(2, 3)
        yield Slice(
            frame,
            order=(header.integer("InstanceNumber"), frame.frame),
            size=(header.integer("Columns"), header.integer("Rows")),
            position=position,
            axes=axes,
            pixel_size=frame.numbers("PixelSpacing", "PixelMeasuresSequence", 2)[::-1],
            height=float(position @ np.cross(*axes)),
        )


def _stacks(slices: list[Slice]) -> list[Series]:
    """Parallel slices of one series and size."""
    groups: dict[tuple, list[Series]] = defaultdict(list)
    for part in slices:
        stacks = groups[part.header.text("SeriesInstanceUID"), part.size, tuple(f"{mm:.3g}" for mm in part.pixel_size)]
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
            by_value[part.header.text(keyword, group)].append(part)
        phases = sorted(by_value.values(), key=lambda phase: min(part.order for part in phase))
        if len(phases) > 1 and _overlap(phases):
            return [series for phase in phases for series in _phases(phase)]
    if sum(len(repeats) > 1 for repeats in positions) <= _MOST_SEAMS * len(positions):
        return [[repeats[0] for repeats in positions]]
    if len(set(map(len, positions))) == 1 and len({part.order for part in positions[0]}) == len(positions[0]):
        return [list(phase) for phase in zip(*positions, strict=True)]
    if len(positions) < _FEWEST_SLICES:
        return []
    raise InputError(
        f"{stack[0].header.path.parent} repeats slice positions, and nothing tells which slices belong together. "
        "Export each phase to a folder of its own."
    )


def _overlap(groups: list[Series]) -> bool:
    """Whether the groups cover the same part of the body, and do not follow one another as slabs do."""
    lows, highs = np.array([np.sort([part.height for part in group])[[0, -1]] for group in groups]).T
    return bool(highs.min() - lows.max() > 0.5 * (highs - lows).min())


def _is_scout(part: Slice) -> bool:
    return bool(_SCOUT.search(f"{part.header.text('ImageType')} {part.header.text('SeriesDescription')}"))


def _numbered(found: list[Series]) -> dict[int, Series]:
    """By the scanner's series numbers where those tell them apart, or else from 1."""
    found = sorted(found, key=lambda series: series[0].header.integer("SeriesNumber"))
    numbered = {series[0].header.integer("SeriesNumber", 1): series for series in found}
    return numbered if len(numbered) == len(found) else dict(enumerate(found, 1))


def _summary(series: Series) -> str:
    first = series[0]
    step = abs(series[-1].height - first.height) / (len(series) - 1)
    description = "".join(c for c in first.header.text("SeriesDescription") if c.isprintable())
    parts = [
        f"{first.header.text('Modality')} {description}".strip(),
        f"{len(series)} slices of {first.size[0]} x {first.size[1]}, {step:.3g} mm apart",
        f"from {min(series, key=lambda part: part.order).header.path.name}",
    ]
    return ", ".join(filter(None, parts))


def _nothing_found(path: Path, slices: list[Slice]) -> InputError:
    if slices and not path.is_dir():
        return flat_error(path)
    if slices:
        return InputError(f"{path} holds only scouts or single slices, and a 3D series is needed.")
    return InputError(f"{path} holds no DICOM scan. Segmentations, structure sets and colour pictures are not read.")
