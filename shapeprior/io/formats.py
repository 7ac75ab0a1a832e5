"""The table of file formats, and what a file's name says about it. The standard library only."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class ImageFormat:
    """A row of `IMAGE_FORMATS`. Its functions are given as "module:name", so that a library loads only when needed.

    Attributes
    ----------
    name : str
        For messages.
    extensions : tuple of str
        Those that are read, in lower case.
    reader : str
        A function from a path to `frames.Frames`.
    outputs : tuple of str
        The extensions under which masks are written. Each must keep the position in the patient, in one file.
    writer : str
        A function of a mask and a path, which raises OSError unless the file is whole.
    """

    name: str
    extensions: tuple[str, ...]
    reader: str
    outputs: tuple[str, ...] = ()
    writer: str = ""


TIFF_EXTENSIONS = (".tiff", ".tif")
_VOXELS_OF_A_PAIR = (".img.gz", ".img")  # in a folder, the .hdr beside it stands for the image

# To add a format, write its module and give it a row. DICOM has none, because its files have no fixed extension.
IMAGE_FORMATS = (
    ImageFormat(
        "NIfTI",
        (".nii.gz", ".nii"),
        reader="shapeprior.io.nifti:read_nifti",
        outputs=(".nii.gz", ".nii"),
        writer="shapeprior.io.nifti:write_nifti",
    ),
    ImageFormat(
        "NRRD",
        (".seg.nrrd", ".seg.nhdr", ".nrrd", ".nhdr"),
        reader="shapeprior.io.nrrd:read_nrrd",
        outputs=(".seg.nrrd", ".nrrd"),
        writer="shapeprior.io.nrrd:write_nrrd",
    ),
    ImageFormat(
        "MetaImage",
        (".mha", ".mhd"),
        reader="shapeprior.io.metaimage:read_metaimage",
        outputs=(".mha",),
        writer="shapeprior.io.metaimage:write_metaimage",
    ),
    ImageFormat("Analyze", (".hdr.gz", ".hdr", *_VOXELS_OF_A_PAIR), reader="shapeprior.io.nifti:read_pair"),
    ImageFormat("MGZ", (".mgz", ".mgh"), reader="shapeprior.io.nifti:read_mgz"),
    ImageFormat("TIFF", TIFF_EXTENSIONS, reader="shapeprior.io.tiff:read_tiff"),
)
FORMAT_OF = {suffix: row for row in IMAGE_FORMATS for suffix in row.extensions}
IMAGE_EXTENSIONS = tuple(suffix for suffix in FORMAT_OF if suffix not in _VOXELS_OF_A_PAIR)
MASK_OUTPUTS = tuple(suffix for row in IMAGE_FORMATS for suffix in row.outputs)
MESH_EXTENSIONS = (".stl", ".ply", ".obj", ".vtk", ".vtp")
SURFACE_OUTPUTS = (".stl", ".ply", ".vtp")


def extension(path: str | Path) -> str:
    """The format's whole extension in lower case, such as ".nii.gz", or "" if it is none of ours."""
    name = Path(path).name.lower()
    return max(filter(name.endswith, (*FORMAT_OF, *MESH_EXTENSIONS, ".dcm")), key=len, default="")


def stem(path: str | Path) -> str:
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
