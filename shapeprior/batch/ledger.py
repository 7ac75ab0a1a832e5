"""What a batch has finished, kept in its output folder so that a second run can go on from there."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, field, replace
from hashlib import sha256
from pathlib import Path

from shapeprior.io.writing import whole_file

FOLDER = ".shapeprior"


@dataclass(frozen=True)
class Row:
    """One line of results.csv.

    `status` is "done", "corrected" (the user has changed the mask since), "not found" or "failed".
    """

    case: str
    status: str
    volume_ml: float | None = None
    quality: float | None = None
    seconds: float | None = None
    message: str = ""
    side: str | None = None
    left_ml: float | None = None
    right_ml: float | None = None
    partial: bool | None = None

    @property
    def has_mask(self) -> bool:
        return self.status in ("done", "corrected")

    def brief(self) -> Row:
        """As it is saved. A message's further lines may quote a header, as a list of DICOM series does."""
        return replace(self, message=self.message.partition("\n")[0])


@dataclass(frozen=True)
class Record:
    row: Row
    scan: str | None  # its path, unless it came in memory
    scan_digest: str = ""
    settings_digest: str = ""  # the model's too
    files: dict[str, str] = field(default_factory=dict)  # name and digest of each file written
    replaced: dict[str, str] = field(default_factory=dict)  # the same for the run before, whose files a kill may leave
    corrected: Row | None = None

    @property
    def current_row(self) -> Row:
        return self.corrected or self.row

    def changed_by_user(self, folder: Path) -> list[Path]:
        return [
            folder / name
            for name, digest in self.files.items()
            if file_digest(folder / name) not in (None, digest, self.replaced.get(name))
        ]

    def is_whole(self, folder: Path) -> bool:
        return all(file_digest(folder / name) == digest for name, digest in self.files.items())


@dataclass(frozen=True)
class Ledger:
    out: Path

    def exists(self) -> bool:
        return (self.out / FOLDER).is_dir()

    def records(self) -> dict[str, Record]:
        """By case. A damaged record counts as none, which makes its masks the user's: kept unless --overwrite."""
        records = {}
        for path in (self.out / FOLDER).glob("*.json"):
            try:
                values = json.loads(path.read_bytes())
                corrected = values["corrected"] and Row(**values["corrected"])
                record = Record(**values | {"row": Row(**values["row"]), "corrected": corrected})
            except (ValueError, TypeError, KeyError):
                continue
            if all(Path(name).name == name for name in record.files):
                records[record.row.case] = record
        return records

    def store(self, record: Record, overlay: bytes | None) -> None:
        if overlay is not None:
            write_bytes(self._path(record.row.case, ".png"), overlay)
        write_bytes(self._path(record.row.case, ".json"), json.dumps(asdict(record)).encode())

    def overlay(self, case: str) -> bytes | None:
        path = self._path(case, ".png")
        return path.read_bytes() if path.exists() else None

    def _path(self, case: str, suffix: str) -> Path:
        return self.out / FOLDER / (case + suffix)


def digest(content: bytes) -> str:
    return sha256(content).hexdigest()


def file_digest(path: Path) -> str | None:
    return digest(path.read_bytes()) if path.is_file() else None


def write_bytes(path: Path, content: bytes) -> None:
    with whole_file(path) as temporary:
        temporary.write_bytes(content)
