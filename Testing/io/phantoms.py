"""Images whose right reading is known, and files that hold them."""

import numpy as np
import pydicom
import SimpleITK as sitk
from pydicom.uid import CTImageStorage, EnhancedCTImageStorage, ExplicitVRLittleEndian, generate_uid
from scipy.spatial.transform import Rotation

OBLIQUE = Rotation.from_euler("xyz", (20, -35, 50), degrees=True).as_matrix()[:, [1, 0, 2]]  # left-handed
FLIP = np.diag([-1.0, -1, 1, 1])


def image_of(voxels, spacing=(0.8, 1.1, 2.0), origin=(-300.5, 41.25, 1200.0), direction=OBLIQUE):
    image = sitk.GetImageFromArray(voxels.astype(np.uint8) if voxels.dtype == bool else voxels)
    image.SetSpacing(spacing)
    image.SetOrigin(origin)
    image.SetDirection(np.ravel(direction).tolist())
    return image


def scan(dtype=np.int16):
    return image_of(np.random.default_rng(0).integers(0, 200, (12, 20, 24)).astype(dtype))


def ball(centre=(12, 10, 11), radius=6, shape=(24, 24, 24)):
    return sum((axis - at) ** 2 for axis, at in zip(np.indices(shape), centre, strict=True)) <= radius**2


def array(image):
    return sitk.GetArrayFromImage(image)


def matrix(image):
    """Index to LPS, as ITK maps points."""
    origin = np.array(image.TransformIndexToPhysicalPoint((0, 0, 0)))
    axes = [np.array(image.TransformIndexToPhysicalPoint(step.tolist())) - origin for step in np.eye(3, dtype=int)]
    return np.vstack([np.column_stack([*axes, origin]), (0, 0, 0, 1)])


def positions(image):
    """The LPS centre of every voxel, indexed [z, y, x]."""
    return np.stack(np.indices(image.GetSize()[::-1])[::-1], axis=-1) @ matrix(image)[:3, :3].T + image.GetOrigin()


def assert_same(image, expected, atol=1e-3):
    np.testing.assert_allclose(array(image), array(expected), atol=1e-3)
    np.testing.assert_allclose(matrix(image), matrix(expected), atol=atol)


def save(image, path, compress=True):
    path.parent.mkdir(parents=True, exist_ok=True)
    sitk.WriteImage(image, str(path), compress)
    return path


def ramp(points):
    """Linear in the patient, so that interpolation reproduces it and any misplacement shows."""
    return points @ (3.0, -7.0, 11.0)


def dicom_slices(heights, *, tilt=0.0, add=0, series=1, study="1.2.3", size=(14, 18), **tags):
    """CT slices of `ramp`, at these table positions."""
    axes = np.array([(1, 0, 0), (0, np.cos(np.radians(tilt)), -np.sin(np.radians(tilt)))]).round(6)
    slices = []
    for number, height in enumerate(heights, 1):
        position = np.array([-10, 5, height], dtype=float)
        rows, columns = np.indices(size)[..., None]
        values = ramp(position + 1.5 * columns * axes[0] + 2.0 * rows * axes[1]) + add
        dataset = pydicom.Dataset()
        dataset.file_meta = pydicom.FileMetaDataset()
        dataset.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
        dataset.update(
            {
                "SOPClassUID": CTImageStorage, "Modality": "CT", "PatientName": "Secret^Name", "PatientID": "Secret",
                "StudyInstanceUID": study, "SeriesInstanceUID": f"{study}.{series}", "SeriesNumber": series,
                "InstanceNumber": number, "ImagePositionPatient": position.round(3).tolist(),
                "ImageOrientationPatient": axes.ravel().tolist(), "PixelSpacing": [2.0, 1.5],
                "RescaleSlope": 1, "RescaleIntercept": -1024, **tags,
            }
        )  # fmt: skip
        dataset.set_pixel_data(np.rint(values + 1024).astype(np.uint16), "MONOCHROME2", 16)
        slices.append(dataset)
    return slices


def multi_frame(slices):
    """The slices as one enhanced file, each frame stored with an intercept of its own."""

    def item(**tags):
        dataset = pydicom.Dataset()
        dataset.update(tags)
        return dataset

    first = slices[0]
    whole = item(SOPClassUID=EnhancedCTImageStorage, SeriesInstanceUID=first.SeriesInstanceUID, Modality="CT")
    whole.file_meta = first.file_meta
    whole.SharedFunctionalGroupsSequence = [
        item(
            PlaneOrientationSequence=[item(ImageOrientationPatient=first.ImageOrientationPatient)],
            PixelMeasuresSequence=[item(PixelSpacing=first.PixelSpacing)],
        )
    ]
    whole.PerFrameFunctionalGroupsSequence = [
        item(
            PlanePositionSequence=[item(ImagePositionPatient=part.ImagePositionPatient)],
            PixelValueTransformationSequence=[item(RescaleSlope=1, RescaleIntercept=-1024 - frame)],
        )
        for frame, part in enumerate(slices)
    ]
    whole.set_pixel_data(np.stack([part.pixel_array + frame for frame, part in enumerate(slices)]), "MONOCHROME2", 16)
    return whole


def save_dicom(slices, folder):
    """Under names that have no extension and do not follow the slices' order."""
    folder.mkdir(parents=True, exist_ok=True)
    paths = []
    for dataset in slices:
        paths.append(folder / generate_uid(entropy_srcs=[str(folder.name), str(len(list(folder.iterdir())))])[-10:])
        dataset.save_as(paths[-1], enforce_file_format=True)
    return paths
