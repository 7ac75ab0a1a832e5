"""Time reading, writing and scoring a 512 x 512 x 300 CT, beside SimpleITK's unchecked reader and writer.

python -m Testing.benchmarks.files
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import SimpleITK as sitk

from shapeprior.io.reading import read_image
from shapeprior.io.writing import write_mask

SIZE = (512, 512, 300)
REPEATS = 3


def seconds(function, *arguments):
    times = []
    for _ in range(REPEATS):
        start = time.perf_counter()
        function(*arguments)
        times.append(time.perf_counter() - start)
    return min(times)


def enlarged(path, interpolator, shift=(0, 0, 0)):
    image = sitk.ReadImage(path)
    spacing = [step * old / new for step, old, new in zip(image.GetSpacing(), image.GetSize(), SIZE, strict=True)]
    move = sitk.TranslationTransform(3, shift)
    return sitk.Resample(image, SIZE, move, interpolator, image.GetOrigin(), spacing, image.GetDirection())


def write_dicom(image, folder):
    folder.mkdir()
    writer = sitk.ImageFileWriter()
    writer.KeepOriginalImageUIDOn()
    for z in range(image.GetDepth()):
        plane = image[:, :, z : z + 1]
        for tag, value in (("0008|0060", "CT"), ("0020|000e", "1.2.3"), ("0020|0013", str(z))):
            plane.SetMetaData(tag, value)
        plane.SetMetaData("0020|0032", "\\".join(f"{mm:.4f}" for mm in plane.GetOrigin()))
        writer.SetFileName(str(folder / f"{z}.dcm"))
        writer.Execute(plane)


def read_dicom_with_itk(folder):
    return sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(folder)))


def score_command(result, truth):
    launch = "import sys; from shapeprior.cli.main import main; sys.exit(main())"
    subprocess.run([sys.executable, "-c", launch, "score", result, truth], check=True, capture_output=True)


def main(folder):
    liver = Path(os.environ["SHAPEPRIOR_DATA"], "liver")
    scan = enlarged(liver / "images/ircad17.nii.gz", sitk.sitkLinear)
    truth = enlarged(liver / "labels/ircad17.nii.gz", sitk.sitkNearestNeighbor)
    result = enlarged(liver / "labels/ircad17.nii.gz", sitk.sitkNearestNeighbor, (2, 1, 2))
    for suffix in (".nii.gz", ".nrrd"):
        ct, mask, label = (folder / (name + suffix) for name in ("ct", "mask", "label"))
        sitk.WriteImage(scan, ct, True)
        sitk.WriteImage(truth, label, True)
        print(f"read {suffix}: {seconds(read_image, ct):.2f} s; SimpleITK {seconds(sitk.ReadImage, ct):.2f} s")
        peer = seconds(sitk.WriteImage, result, mask, True)
        print(f"write {suffix}: {seconds(write_mask, result, mask):.2f} s; SimpleITK {peer:.2f} s")
        print(f"shapeprior score {suffix}, whole command: {seconds(score_command, mask, label):.2f} s")
    write_dicom(scan, folder / "dicom")
    peer = seconds(read_dicom_with_itk, folder / "dicom")
    print(f"read DICOM: {seconds(read_image, folder / 'dicom'):.2f} s; SimpleITK {peer:.2f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
