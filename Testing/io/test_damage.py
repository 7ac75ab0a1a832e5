"""Damage is reported as damage, and nothing else is."""

import gzip
import json
import subprocess
import sys

import nibabel as nib
import numpy as np
import openpyxl
import pytest
import tifffile
from vtkmodules.vtkIOPLY import vtkPLYWriter

from shapeprior import InputError
from shapeprior.geometry.surfaces import mask_to_surface
from shapeprior.io.meshes import read_surface
from shapeprior.io.points import read_named_points
from shapeprior.io.reading import read_frames
from shapeprior.io.tables import read_table
from shapeprior.io.writing import write_mask, write_surface
from Testing.io.phantoms import array, ball, dicom_slices, image_of, multi_frame, save, scan
from Testing.io.test_dicom import compressed

TRIALS = 60
SAMPLES = [
    "a.nii", "a.nii.gz", "a.hdr", "analyze.hdr", "a.mgh", "a.nrrd", "raw.nrrd", "a.nhdr", "a.seg.nrrd", "a.mha",
    "raw.mha", "a.mhd", "none.tif", "lzw.tif", "zlib.tif", "a.dcm", "RLE.dcm", "JPEG 2000.dcm", "JPEG lossless.dcm",
    "a.ply", "text.ply", "a.stl", "a.csv", "a.xlsx", "a.mrk.json", "a.fcsv",
]  # fmt: skip


def sample(path):
    """Write a small sound file, and return the function that reads it."""
    image = scan()[:6, :5, :4]
    if path.suffix in (".ply", ".stl"):
        surface = mask_to_surface(image_of(ball(radius=1)))
        write_surface(surface, path)
        if path.stem == "text":
            writer = vtkPLYWriter()
            writer.SetFileName(str(path))
            writer.SetFileTypeToASCII()
            writer.SetInputData(surface)
            writer.Write()
        return read_surface
    if path.suffix in (".csv", ".xlsx"):
        path.write_text('case,age\n"a",1\nb,2\n')
        if path.suffix == ".xlsx":
            book = openpyxl.Workbook()
            book.active.append(["case", "age"])
            book.active.append(["a", 1])
            book.save(path)
        return read_table
    if path.suffix in (".json", ".fcsv"):
        markups = {"markups": [{"coordinateSystem": "RAS", "controlPoints": [{"position": [1, 2, 3]}]}]}
        path.write_text(json.dumps(markups) if path.suffix == ".json" else "# CoordinateSystem = 0\nF,1,2,3\n")
        return read_named_points
    if path.suffix == ".dcm":
        dataset = multi_frame(dicom_slices([0, 1, 2], size=(4, 5)))
        dataset = dataset if path.stem == "a" else compressed(dataset, path.stem, path.parent)
        dataset.SOPInstanceUID = "1.2.3.4"  # a random one would move the damage from run to run
        dataset.save_as(path, enforce_file_format=True)
    elif path.suffix == ".tif":
        tifffile.imwrite(path, array(image), compression=path.stem, photometric="minisblack")
    elif path.suffix == ".mgh" or path.stem == "analyze":
        nib.save((nib.MGHImage if path.suffix == ".mgh" else nib.AnalyzeImage)(array(image), np.eye(4)), path)
    elif path.stem == "a.seg":
        write_mask(image > 100, path)
    else:
        save(image, path, compress=path.stem != "raw")
    return read_frames


def spoiled(content, random):
    """With a few bytes changed, a digit changed, a stretch left out, or the end cut off."""
    content = bytearray(content)
    at, way = random.integers(len(content)), random.integers(5)
    digits = [index for index, byte in enumerate(content) if chr(byte) in "0123456789"]
    if way == 0:
        del content[at:]
    elif way == 1:
        del content[at : at + random.integers(1, 20)]
    elif way == 2 and digits:
        content[random.choice(digits)] = random.choice(list(b"0123456789-"))
    else:
        for index in random.integers(len(content), size=random.integers(1, 5)):
            content[index] = random.choice([0, 255, random.integers(256)])
    return bytes(content)


@pytest.mark.parametrize("name", SAMPLES)
def test_a_spoiled_file_is_read_or_refused_by_name(tmp_path, name):
    path = tmp_path / name
    read = sample(path)
    read(path)
    whole, random, refused = path.read_bytes(), np.random.default_rng(0), 0
    for trial in range(TRIALS):
        repacked = path.suffix == ".gz" and trial % 2  # damage that the checksum does not show
        path.write_bytes(gzip.compress(spoiled(gzip.decompress(whole), random)) if repacked else spoiled(whole, random))
        try:
            read(path)
        except InputError as error:
            assert str(tmp_path) in str(error)
            refused += 1
    assert refused


@pytest.mark.parametrize(
    ("name", "package"),
    [
        ("a.nii", "nibabel"), ("a.nrrd", "nrrd"), ("lzw.tif", "tifffile"), ("lzw.tif", "imagecodecs"),
        ("a.dcm", "pydicom"), ("a.ply", "trimesh"), ("a.csv", "bs4"), ("a.xlsx", "openpyxl"),
    ],
)  # fmt: skip
def test_a_missing_package_is_not_called_damage(tmp_path, name, package):
    read = sample(tmp_path / name)
    script = f"""if True:
        import sys
        sys.modules["{package}"] = None
        from {read.__module__} import {read.__name__} as read
        read(sys.argv[1])"""
    run = subprocess.run([sys.executable, "-c", script, tmp_path / name], capture_output=True, text=True)
    assert run.stderr.splitlines()[-1].startswith("ModuleNotFoundError") and package in run.stderr.splitlines()[-1]


@pytest.mark.parametrize("bug", [ValueError, KeyError, TypeError, RuntimeError])
@pytest.mark.parametrize(
    ("name", "function"),
    [
        ("a.nii", "nifti.images_from_array"), ("a.nrrd", "nrrd._geometry"), ("a.mha", "metaimage.split_frames"),
        ("lzw.tif", "tiff.images_from_array"), ("a.dcm", "dicom._interpolate"), ("a.dcm", "dicom_series._slices_in"),
        ("a.ply", "meshes._tidied"), ("a.xlsx", "tables._as_shown"),
    ],
)  # fmt: skip
def test_a_bug_of_ours_is_not_called_damage(tmp_path, monkeypatch, name, function, bug):
    def broken(*_):
        raise bug("ours")

    read = sample(tmp_path / name)
    monkeypatch.setattr(f"shapeprior.io.{function}", broken)
    with pytest.raises(bug, match="ours"):
        read(tmp_path / name)
