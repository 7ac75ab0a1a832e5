"""File extensions, and what they say about a file. The standard library only."""

from pathlib import Path

IMAGE_EXTENSIONS = (
    ".seg.nrrd", ".seg.nhdr", ".nii.gz", ".nii", ".nrrd", ".nhdr", ".mha", ".mhd",
    ".hdr.gz", ".hdr", ".mgz", ".mgh", ".tiff", ".tif",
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
