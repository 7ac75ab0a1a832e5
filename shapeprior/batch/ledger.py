"""What a batch has finished, kept in its output folder so that a second run can go on from there."""

import json
from dataclasses import asdict, dataclass, field
from hashlib import sha256
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from shapeprior.batch.row import Row
from shapeprior.geometry.grids import GRID_TOLERANCE, index_to_lps, voxels_apart
from shapeprior.geometry.points import GuidePoints
from shapeprior.inference.options import SegmentOptions
from shapeprior.io.writing import whole_file

FOLDER = ".shapeprior"
VERSION = 2  # of a record. One without a version is of version 1, which `migration` brings up to date


@dataclass(frozen=True)
class CaseRecord:
    """What one case was made from, and what was written for it. The fields are the keys of its JSON file."""

    row: Row
    scan: str | None  # its path, unless it came in memory
    scan_digest: str = ""
    scan_to_lps: list[list[float]] | None = None  # not in the digest, since readers differ in its last digits
    settings_digest: str = ""
    files: dict[str, str] = field(default_factory=dict)  # the name and digest of each file written
    replaced: dict[str, str] = field(default_factory=dict)  # the same for the run before, whose files a kill may leave
    corrected: Row | None = None
    version: int = VERSION

    @property
    def current_row(self) -> Row:
        return self.corrected or self.row

    def is_of_scan(self, image: sitk.Image) -> bool:
        return (
            self.scan_digest == scan_digest(image)
            and voxels_apart(index_to_lps(image), np.array(self.scan_to_lps), image.GetSize()) < GRID_TOLERANCE
        )

    def changed_by_user(self, folder: Path) -> list[str]:
        return [
            name
            for name, written in self.files.items()
            if file_digest(folder / name) not in (None, written, self.replaced.get(name))
        ]

    def is_whole(self, folder: Path) -> bool:
        return all(file_digest(folder / name) == written for name, written in self.files.items())


@dataclass(frozen=True)
class Ledger:
    """The records and overlay pictures of the batch folder `out`, in a hidden folder within it."""

    out: Path

    def exists(self) -> bool:
        return (self.out / FOLDER).is_dir()

    def records(self) -> dict[str, CaseRecord]:
        """By case. A damaged record is left out, so that its masks count as the user's own files."""
        records = {}
        for path in (self.out / FOLDER).glob("*.json"):
            try:
                values = {"version": 1} | json.loads(path.read_bytes())
                corrected = values["corrected"] and Row(**values["corrected"])
                record = CaseRecord(**values | {"row": Row(**values["row"]), "corrected": corrected})
            except (ValueError, TypeError, KeyError):
                continue
            if all(Path(name).name == name for name in record.files):
                records[record.row.case] = record
        return records

    def rows(self) -> dict[str, Row]:
        """The rows of the cases that still have a file here or, if they never had one, whose scan still exists."""
        return {
            case: record.current_row
            for case, record in self.records().items()
            if any((self.out / name).exists() for name in record.files)
            or (not record.files and record.scan is not None and Path(record.scan).exists())
        }

    def store(self, record: CaseRecord, overlay: bytes | None) -> None:
        if overlay is not None:
            write_bytes(self.out / FOLDER / f"{record.row.case}.png", overlay)
        write_bytes(self.out / FOLDER / f"{record.row.case}.json", json.dumps(asdict(record)).encode())

    def overlay(self, case: str) -> bytes | None:
        path = self.out / FOLDER / f"{case}.png"
        return path.read_bytes() if path.exists() else None


def scan_digest(image: sitk.Image) -> str:
    return digest(json.dumps([sitk.Hash(image), image.GetSize()]).encode())


def settings_digest(model_digest: str, options: SegmentOptions, points: GuidePoints) -> str:
    """Of all that decides a mask, beside the scan. Defaults are left out, so that a new option changes no digest."""
    settings = {name: value for name, value in vars(options).items() if value != getattr(SegmentOptions, name)}
    positions = {name: np.add(value, 0.0).tolist() for name, value in vars(points).items() if value}  # -0.0 + 0.0 = 0.0
    return digest(json.dumps([model_digest, settings, positions], sort_keys=True, default=int).encode())


def digest(content: bytes) -> str:
    return sha256(content).hexdigest()


def file_digest(path: Path) -> str | None:
    return digest(path.read_bytes()) if path.is_file() else None


def write_bytes(path: Path, content: bytes) -> None:
    with whole_file(path) as temporary:
        temporary.write_bytes(content)
