"""The names of a result's files, and writing outputs whole or not at all, and never over an input."""

import os
import pkgutil
import tempfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from shapeprior.errors import InputError, Parameter
from shapeprior.io.formats import FORMAT_OF, MASK_OUTPUTS, SURFACE_OUTPUTS, extension, is_dicom, stem


@dataclass(frozen=True)
class Outputs:
    """The mask at `mask`, `<name>_left` and `<name>_right` where both sides were found, and a surface for each."""

    mask: Path
    surface_format: str | None = None

    def __post_init__(self) -> None:
        if self.surface_format is not None and f".{self.surface_format}" not in SURFACE_OUTPUTS:
            known = ", ".join(suffix[1:] for suffix in SURFACE_OUTPUTS)
            raise InputError(Parameter("surface"), f" must be one of {known}, not {self.surface_format}.")

    def paths(self, both_sides: bool) -> list[Path]:
        return [path for side in ((None, "left", "right") if both_sides else (None,)) for path in self.paths_of(side)]

    def paths_of(self, side: str | None) -> list[Path]:
        """The mask of one side or, for None, of the whole result, and then its surface if one is wanted."""
        name = f"{stem(self.mask)}_{side}" if side else stem(self.mask)
        mask = self.mask.with_name(name + extension(self.mask)) if side else self.mask
        return [mask, self.mask.with_name(f"{name}.{self.surface_format}")] if self.surface_format else [mask]


def check_output(path: str | Path, *, overwrite: bool, inputs: Iterable[Any] = ()) -> None:
    """Raise, before the work starts, whatever would stop this file from being written. Nothing is created."""
    path = Path(path)
    try:
        if path.exists():
            if any(_is_part_of(path, Path(source)) for source in inputs if isinstance(source, str | Path)):
                raise InputError(f"{path} is one of the inputs, and an input is never replaced. Choose another name.")
            _check_replaceable(path)
            if not overwrite:
                raise InputError(
                    f"{path} already exists. Choose another name, or use ",
                    Parameter("overwrite", True),
                    " to replace it.",
                )
        folder = next(parent for parent in path.absolute().parents if parent.exists())
        if not folder.is_dir():
            raise InputError(f"{path} cannot be written: {folder} is a file, not a folder.")
        with tempfile.TemporaryFile(dir=folder, prefix=".", buffering=0) as probe:
            probe.write(b"\0")
    except OSError as error:
        raise _unwritable(path, error) from error


def check_format(path: str | Path, allowed: Sequence[str]) -> None:
    if extension(path) not in allowed:
        raise InputError(
            f"{path} cannot be written: its name must end in {', '.join(allowed[:-1])} or {allowed[-1]}, "
            "which keep the position in the patient."
        )


@contextmanager
def whole_file(path: str | Path) -> Iterator[Path]:
    """Yield a hidden path beside `path` to write to. It takes the place of `path` only if the block succeeds."""
    path = Path(path)
    prefix = f".partial-{zlib.crc32(os.fsencode(path.name)):08x}-"
    temporary = path.parent / f"{prefix}{os.urandom(4).hex()}{extension(path) or path.suffix}"
    try:
        if path.exists():
            _check_replaceable(path)
        path.parent.mkdir(parents=True, exist_ok=True)
        yield temporary
        with open(temporary, "r+b") as file:
            os.fsync(file.fileno())
        os.replace(temporary, path)
    except OSError as error:
        raise _unwritable(path, error) from error
    finally:
        with suppress(OSError):
            for leftover in path.parent.glob(f"{prefix}*"):  # this one, or that of a run that was killed
                leftover.unlink()


def write_mask(
    mask: Any,
    path: str | Path,
    *,
    name: str = "",
    colour: Sequence[float] | None = None,
    terminology: str = "",
) -> None:
    """Write a mask's voxels and their grid, and nothing else from any header. An existing file is replaced.

    Parameters
    ----------
    mask : SimpleITK.Image
        Whatever is not 0 is written as 1.
    path : path
        Ending in one of `formats.MASK_OUTPUTS`.
    name, colour, terminology : optional
        The segment's name, its RGB from 0 to 1 and its entry from `terminology.terminology`, for a .seg.nrrd.
    """
    import SimpleITK as sitk

    from shapeprior.geometry.masks import mask_from_array
    from shapeprior.io.segments import describe_segment

    check_format(path, MASK_OUTPUTS)
    bare = mask_from_array(sitk.GetArrayViewFromImage(mask), mask)
    if extension(path) == ".seg.nrrd":
        describe_segment(bare, name, colour, terminology)
    write = pkgutil.resolve_name(FORMAT_OF[extension(path)].writer)
    with whole_file(path) as temporary:
        write(bare, temporary)


def write_surface(surface: Any, path: str | Path) -> None:
    """Write a vtkPolyData that declares itself LPS. A .vtp keeps the values on its points."""
    from shapeprior.io.meshes import write_mesh

    check_format(path, SURFACE_OUTPUTS)
    with whole_file(path) as temporary:
        write_mesh(surface, temporary)


def _is_part_of(path: Path, source: Path) -> bool:
    if not source.exists():
        return False
    if not source.is_dir():
        return path.samefile(source)
    if not any(source.samefile(parent) for parent in (path.parent.resolve() / path.name).parents):
        return False
    # A mask may be kept among the slices of a DICOM scan. In any other folder it may be one of the inputs.
    return is_dicom(path) or (bool(extension(path)) and not any(map(is_dicom, source.rglob("*"))))


def _check_replaceable(path: Path) -> None:
    if not path.is_file():
        raise InputError(f"{path} cannot be written: it is a {'folder' if path.is_dir() else 'device'}.")
    if not os.access(path, os.W_OK):
        raise InputError(f"{path} cannot be written: it is read-only.")


def _unwritable(path: Path, error: OSError) -> InputError:
    return InputError(f"{path} cannot be written: {error.strerror + '.' if error.strerror else error}")
