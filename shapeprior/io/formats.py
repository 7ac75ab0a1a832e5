"""What a file's name and first bytes say about it. The standard library only."""

from pathlib import Path

TIFF_EXTENSIONS = (".tiff", ".tif")
IMAGE_EXTENSIONS = (
    ".seg.nrrd", ".seg.nhdr", ".nii.gz", ".nii", ".nrrd", ".nhdr", ".mha", ".mhd",
    ".hdr.gz", ".hdr", ".mgz", ".mgh", *TIFF_EXTENSIONS,
)  # fmt: skip
MESH_EXTENSIONS = (".stl", ".ply", ".obj", ".vtk", ".vtp")
MASK_OUTPUTS = (".nii.gz", ".nii", ".seg.nrrd", ".nrrd", ".mha")
SURFACE_OUTPUTS = (".stl", ".ply", ".vtp")
_KNOWN = (*IMAGE_EXTENSIONS, *MESH_EXTENSIONS, ".img.gz", ".img", ".dcm")


def extension(path: str | Path) -> str:
    """The format's whole extension in lower case, such as ".nii.gz", or "" if it is none of ours."""
    name = Path(path).name.lower()
    return next((known for known in _KNOWN if name.endswith(known)), "")


def stem(path: str | Path) -> str:
    """The name without its format's extension."""
    name = Path(path).name
    return name[: len(name) - len(extension(path))]


def visible(folder: Path) -> list[Path]:
    """The folder's entries in order, without what file managers and archivers add."""
    return sorted(entry for entry in folder.iterdir() if not entry.name.startswith((".", "__MACOSX", "@eaDir")))


def is_dicom(path: Path) -> bool:
    """Whether a file is DICOM, whatever it is called."""
    if extension(path) in (*IMAGE_EXTENSIONS, *MESH_EXTENSIONS) or not path.is_file():
        return False
    with open(path, "rb") as file:
        start = file.read(132)
    # Old files have no preamble, and start with one of the first elements of group 8.
    return (
        extension(path) == ".dcm" or start[128:] == b"DICM" or start[:4] in (b"\x08\0%c\0" % n for n in (0, 5, 8, 22))
    )
