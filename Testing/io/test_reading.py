import gzip
import itertools
import os
import re
import subprocess
import sys
import tracemalloc

import nibabel as nib
import nrrd
import numpy as np
import pytest
import SimpleITK as sitk
from PIL import Image

from shapeprior import InputError
from shapeprior.geometry.masks import mask_on_grid
from shapeprior.io.labels import read_mask
from shapeprior.io.reading import read_image
from Testing.io.phantoms import FLIP, OBLIQUE, array, assert_same, ball, image_of, matrix, save, scan

FORMATS = [".nii", ".nii.gz", ".nrrd", ".nhdr", ".mha", ".mhd", ".hdr", ".mgz"]


def save_any(image, path, compress=True):
    if path.suffix != ".mgz":
        return save(image, path, compress)
    nib.save(nib.MGHImage(array(image).T, FLIP @ matrix(image)), path)
    return path


def as_nifti(image, kind=nib.Nifti1Image):
    return kind(array(image).T, FLIP @ matrix(image))


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize("dtype", [np.int16, np.float32])
def test_each_format_gives_the_same_image(tmp_path, suffix, dtype):
    assert_same(read_image(save_any(scan(dtype), tmp_path / f"a{suffix}")), scan())


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize("as_on_windows", [False, True])
def test_non_latin_names_and_upper_case_extensions(tmp_path, monkeypatch, suffix, as_on_windows):
    folder = tmp_path / "Исследование 1"
    folder.mkdir()
    path = save_any(scan(), folder / f"患者 01{suffix}")
    if as_on_windows:
        set_name = sitk.ImageFileReader.SetFileName
        monkeypatch.setattr(sitk.ImageFileReader, "SetFileName", lambda self, name: set_name(self, ascii(name)[1:-1]))
    assert_same(read_image(path), scan())
    assert_same(read_image(path.rename(folder / f"患者 01{suffix.upper()}")), scan())


@pytest.mark.parametrize("suffix", [".nii.gz", ".nrrd", ".mha", ".mgz"])
def test_all_48_voxel_orders_put_a_mask_in_one_place(tmp_path, suffix):
    mask = image_of(ball((4, 5, 7), 3, (10, 12, 14)))
    for order, flips in itertools.product(itertools.permutations(range(3)), itertools.product((False, True), repeat=3)):
        stored = save_any(sitk.Flip(sitk.PermuteAxes(mask, order), flips), tmp_path / f"a{suffix}")
        assert_same(mask_on_grid(read_mask(stored), mask), mask)


@pytest.mark.parametrize("suffix", FORMATS)
def test_nan_stays(tmp_path, suffix):
    image = scan(np.float32)
    image[3, 4, 5] = np.nan
    assert np.argwhere(np.isnan(array(read_image(save_any(image, tmp_path / f"a{suffix}"))))).tolist() == [[5, 4, 3]]


@pytest.mark.parametrize("form", ["scaled", "big-endian", "one frame", "NIfTI-2", "qform", "sform", "extension"])
@pytest.mark.parametrize("suffix", [".nii", ".nii.gz"])
def test_forms_of_nifti(tmp_path, form, suffix):
    stored = as_nifti(scan(), nib.Nifti2Image if form == "NIfTI-2" else nib.Nifti1Image)
    if form == "scaled":
        stored = nib.Nifti1Image(2 * array(scan()).T + 20, stored.affine)
        stored.header.set_slope_inter(0.5, -10)
    elif form == "big-endian":
        stored = nib.Nifti1Image(array(scan()).T, stored.affine, stored.header.as_byteswapped(">"))
    elif form == "one frame":
        stored = nib.Nifti1Image(array(scan()).T[..., None], stored.affine)
    elif form == "qform":
        stored.set_qform(stored.affine, 1)
        stored.set_sform(None, 0)
    elif form == "extension":
        stored.header.extensions.append(nib.nifti1.Nifti1Extension("comment", b"a note"))
    nib.save(stored, tmp_path / f"a{suffix}")
    assert_same(read_image(tmp_path / f"a{suffix}"), scan())


def test_the_sform_wins_and_the_user_is_told(tmp_path, caplog):
    stored = as_nifti(scan())
    stored.set_qform(np.diag([0.8, 1.1, 2, 1]), "scanner")
    nib.save(stored, tmp_path / "a.nii.gz")
    assert_same(read_image(tmp_path / "a.nii.gz"), scan())
    assert "two different positions" in caplog.text


def test_direction_of_three_digits(tmp_path):
    image = scan()
    image.SetDirection(np.round(image.GetDirection(), 3).tolist())
    nib.save(as_nifti(image), tmp_path / "a.nii.gz")
    assert_same(read_image(tmp_path / "a.nii.gz"), image)
    assert_same(read_image(save(image, tmp_path / "a.nrrd")), image)


def test_gzip_of_several_members_or_under_the_wrong_name(tmp_path):
    plain = as_nifti(scan()).to_bytes()
    (tmp_path / "a.nii.gz").write_bytes(gzip.compress(plain[:5000]) + gzip.compress(plain[5000:]))
    (tmp_path / "b.nii").write_bytes(gzip.compress(plain))
    (tmp_path / "c.nii.gz").write_bytes(plain)
    for path in tmp_path.iterdir():
        assert_same(read_image(path), scan())


def test_an_unpacked_namesake_is_not_read_instead(tmp_path):
    save(scan() + 1, tmp_path / "a.nii")
    assert_same(read_image(save(scan(), tmp_path / "a.nii.gz")), scan())


def test_big_endian_nrrd_with_a_trailing_newline(tmp_path):
    path = tmp_path / "a.nrrd"
    nrrd.write(str(path), array(scan()).T.astype(">i2"), {"spacings": [1, 1, 1]})
    path.write_bytes(path.read_bytes() + b"\n\n")
    assert np.array_equal(array(read_image(path)), array(scan()))


@pytest.mark.parametrize(("unit", "per_mm"), [("micron", 1000), ("meter", 0.001)])
def test_units_are_honoured(tmp_path, unit, per_mm):
    to_ras = np.diag([per_mm, per_mm, per_mm, 1]) @ FLIP @ matrix(scan())
    stored = nib.Nifti1Image(array(scan()).T, to_ras)
    stored.header.set_xyzt_units(unit, "sec")
    nib.save(stored, tmp_path / "a.nii.gz")
    header = {"space": "RAS", "space directions": to_ras[:3, :3].T, "space origin": to_ras[:3, 3]}
    nrrd.write(str(tmp_path / "a.nrrd"), array(scan()).T, header | {"space units": [unit] * 3})
    for path in tmp_path.iterdir():
        assert_same(read_image(path), scan())


def test_an_unknown_unit_is_named(tmp_path):
    nrrd.write(str(tmp_path / "a.nrrd"), array(scan()), {"spacings": [1, 1, 1], "units": ["ell"] * 3})
    with pytest.raises(InputError, match='"ell"'):
        read_image(tmp_path / "a.nrrd")


@pytest.mark.parametrize("form", ["stack", "folder", "nrrd"])
def test_no_voxel_size_needs_spacing(tmp_path, form):
    voxels = array(scan(np.uint16))
    pages = [Image.fromarray(page) for page in voxels]
    path = tmp_path / {"stack": "a.TIF", "folder": "", "nrrd": "a.nrrd"}[form]
    if form == "stack":
        pages[0].save(path, "TIFF", save_all=True, append_images=pages[1:], dpi=(300, 300))
    elif form == "folder":
        for number, page in enumerate(pages):
            page.save(path / f"mouse3_{number}.tif")
    else:
        nrrd.write(str(path), voxels.T)
    with pytest.raises(InputError, match="`spacing`"):
        read_image(path)
    image = read_image(path, spacing=(0.02, 0.02, 0.05))
    assert image.GetSpacing() == (0.02, 0.02, 0.05)
    assert np.array_equal(array(image), voxels)
    if form == "folder":
        (path / "mouse3_5.tif").unlink()
        with pytest.raises(InputError, match="after 4"):
            read_image(path, spacing=(1, 1, 1))


@pytest.mark.parametrize("compression", ["raw", "tiff_lzw", "tiff_adobe_deflate", "packbits"])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32])
def test_compressed_tiff_stacks(tmp_path, compression, dtype):
    voxels = array(scan(dtype))
    first, *others = map(Image.fromarray, voxels)
    first.save(tmp_path / "a.tif", save_all=True, append_images=others, compression=compression)
    np.testing.assert_array_equal(array(read_image(tmp_path / "a.tif", spacing=(1, 1, 1))), voxels, strict=True)


@pytest.mark.parametrize(
    "header",
    [
        {"space": "LAS", "space directions": OBLIQUE * 2, "space origin": [1, 2, 3]},
        {"space": "scanner-xyz", "space directions": OBLIQUE * 2, "space origin": [1, 2, 3]},
        {"spacings": [1, -2, 3], "encoding": "ascii"},
        {"spacings": [1, 2, 3], "axis mins": [4, 5, 6]},
        {"spacings": [1, 2, 3], "axis mins": [4, 5, 6], "centerings": ["node"] * 3},
    ],
)
def test_nrrd_lies_where_itk_puts_it(tmp_path, header):
    nrrd.write(str(tmp_path / "a.nrrd"), array(scan()).T, header)
    assert_same(read_image(tmp_path / "a.nrrd"), sitk.ReadImage(tmp_path / "a.nrrd"))


NRRD_HEADER = """NRRD0004
type: short
dimension: 3
sizes: 24 20 12
endian: little
encoding: raw
space: right-anterior-superior
space directions: (1,0,0) (0,0,2) (0,3,0)
space origin: (4,5,6)
"""


@pytest.mark.parametrize(
    ("usual", "other"),
    [
        ("\n", "\r\n"),
        (",", ", "),
        (") (", ")("),
        ("space ", "space"),
        ("space origin", "Space Origin"),
        ("raw", "RAW"),
        ("right-anterior-superior", "right anterior superior"),
        ("(4,5,6)", "(nan,nan,nan)"),
        (NRRD_HEADER[NRRD_HEADER.index("space:") :], "spacings: 1 2 3\naxismins: 4 5 6\ncenters: cell node cell\n"),
    ],
    ids=range(9),
)
def test_other_spellings_of_nrrd_and_bytes_after_the_voxels(tmp_path, usual, other):
    path = tmp_path / "a.nrrd"
    path.write_bytes(f"{NRRD_HEADER}\n".replace(usual, other).encode() + array(scan()).tobytes() + b"\n\n")
    assert_same(read_image(path), sitk.ReadImage(path))


@pytest.mark.parametrize("encoding", ["raw", "gzip"])
@pytest.mark.parametrize("files", ["s%02d.dat 0 2 1 3", "s%02d.dat 2 0 -1 3", "LIST 3\ns01.dat\ns00.dat\ns02.dat"])
def test_nrrd_in_many_files(tmp_path, encoding, files):
    for number, slab in enumerate(np.split(array(scan()), 3)):
        content = slab.tobytes() if encoding == "raw" else gzip.compress(slab.tobytes())
        (tmp_path / f"s{number:02}.dat").write_bytes(b"a title\n" + content)
    path = tmp_path / "a.nhdr"
    path.write_text(NRRD_HEADER.replace("raw", encoding) + f"line skip: 1\ndata file: {files}\n")
    assert_same(read_image(path), sitk.ReadImage(path))
    (tmp_path / "s01.dat").unlink()
    with pytest.raises(InputError, match="needs .*s01.dat, which does not exist"):
        read_image(path)


def test_nrrd_is_not_unpacked_far_beyond_its_size(tmp_path):
    path = tmp_path / "a.nrrd"
    path.write_bytes(f"{NRRD_HEADER}\n".replace("raw", "gzip").encode() + gzip.compress(bytes(2**25), 1))
    tracemalloc.start()
    with pytest.raises(InputError, match="damaged"):
        read_image(path)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 2**24


def test_nifti_whose_intercept_is_not_set(tmp_path):
    content = bytearray(as_nifti(scan()).to_bytes())
    content[112:120] = np.array([1, np.nan], np.float32).tobytes()  # scl_slope and scl_inter
    (tmp_path / "a.nii").write_bytes(content)
    assert_same(read_image(tmp_path / "a.nii"), scan())


@pytest.mark.parametrize("suffix", [".nii.gz", ".nrrd", ".mha"])
@pytest.mark.parametrize("join", [sitk.JoinSeries, sitk.Compose])
def test_the_second_frame(tmp_path, suffix, join):
    assert_same(read_image(save(join(scan() + 1, scan()), tmp_path / f"a{suffix}"), series=2), scan())


def test_a_compressed_metaimage_that_understates_its_length(tmp_path):
    path = save(scan(), tmp_path / "a.mha")
    path.write_bytes(re.sub(rb"(CompressedDataSize = \d+)\d", rb"\1", path.read_bytes()))
    with pytest.raises(InputError, match="damaged"):
        read_image(path)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems allow only Unicode in names")
@pytest.mark.parametrize("suffix", [".nii.gz", ".nrrd", ".mha", ".tif"])
def test_a_name_in_an_old_encoding(tmp_path, suffix):
    path = save(scan(), tmp_path / f"a{suffix}").rename(tmp_path / os.fsdecode(b"M\xfcller" + suffix.encode()))
    assert np.array_equal(array(read_image(path, spacing=(1, 1, 1))), array(scan()))


def test_an_image_in_memory_is_not_changed():
    image = scan()
    assert read_image(image, spacing=(1, 2, 3)).GetSpacing() == (1, 2, 3)
    assert_same(image, scan())


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (sitk.Image(5, 5, sitk.sitkUInt8), "single slice"),
        (sitk.Image(5, 5, 1, sitk.sitkUInt8), "single slice"),
        (sitk.Image([5, 5, 5], sitk.sitkVectorUInt8, 3), "3 volumes"),
        (sitk.Image(5, 5, 5, sitk.sitkComplexFloat32), "complex"),
        (np.zeros((5, 5, 5)), "not ndarray"),
        ("absent.nii.gz", "absent.nii.gz does not exist"),
        (__file__, "not in a known image format"),
    ],
    ids=range(7),
)
def test_what_is_no_scan(source, cause):
    with pytest.raises(InputError, match=cause):
        read_image(source)


@pytest.mark.parametrize("suffix", [".nhdr", ".mhd", ".hdr"])
def test_a_missing_data_file_is_named(tmp_path, suffix):
    header = save(scan(), tmp_path / f"a{suffix}", compress=False)
    (data_file,) = set(tmp_path.iterdir()) - {header}
    data_file.unlink()
    with pytest.raises(InputError, match=f"needs .*{data_file.name}, which does not exist"):
        read_image(header)


@pytest.mark.parametrize("suffix", [*FORMATS, ".tif"])
@pytest.mark.parametrize("compress", [False, True])
def test_a_truncated_file_is_never_half_a_scan(tmp_path, capfd, suffix, compress):
    path = save_any(scan(), tmp_path / f"a{suffix}", compress)
    data_file = max(tmp_path.iterdir(), key=os.path.getsize)
    whole = data_file.read_bytes()
    for share in (0, 0.005, 0.03, 0.3, 0.5, 0.8, 0.96):
        data_file.write_bytes(whole[: int(share * len(whole))])
        with pytest.raises(InputError, match="damaged or incomplete"):
            read_image(path, spacing=(1, 1, 1))
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("suffix", [".nii.gz", ".nrrd", ".nhdr", ".mha", ".mhd", ".mgz"])
def test_a_flipped_bit_in_compressed_voxels_is_noticed(tmp_path, capfd, suffix):
    path = save_any(scan(), tmp_path / f"a{suffix}")
    data_file = max(tmp_path.iterdir(), key=os.path.getsize)
    whole = data_file.read_bytes()
    for place in range(700, len(whole) - 20, 211):
        data_file.write_bytes(whole[:place] + bytes([whole[place] ^ 4]) + whole[place + 1 :])
        with pytest.raises(InputError, match="damaged"):
            read_image(path)
    assert capfd.readouterr() == ("", "")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a cap on memory")
def test_headers_that_claim_too_much_are_refused_under_a_memory_cap(tmp_path):
    for name, side in (("huge", 30000), ("large", 1200)):
        for header, suffix in ((nib.Nifti1Header(), ".nii.gz"), (nib.freesurfer.mghformat.MGHHeader(), ".mgz")):
            header.set_data_shape((side,) * 3)
            (tmp_path / f"{name}{suffix}").write_bytes(gzip.compress(header.binaryblock + bytes(999)))
        sizes = f"{side} {side} {side}"
        (tmp_path / f"{name}.nrrd").write_text(
            f"NRRD0004\ntype: float\ndimension: 3\nsizes: {sizes}\nendian: little\nencoding: raw\n\nabc"
        )
        (tmp_path / f"{name}.mha").write_text(
            f"NDims = 3\nDimSize = {sizes}\nElementType = MET_FLOAT\nElementDataFile = LOCAL\nabc"
        )
    script = """if True:
        import pathlib, resource, sys
        resource.setrlimit(resource.RLIMIT_AS, (2 * 10**9,) * 2)
        from shapeprior import InputError
        from shapeprior.io.reading import read_image
        for path in sorted(pathlib.Path(sys.argv[1]).iterdir()):
            try:
                read_image(path)
            except InputError as error:
                print(error)"""
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    run = subprocess.run([sys.executable, "-c", script, tmp_path], capture_output=True, text=True, env=environment)
    messages = run.stdout.splitlines()
    assert (run.stderr, len(messages)) == ("", 8)
    assert all("30000 x 30000 x 30000" in message for message in messages[:4]), messages
    assert all("shorter than its header says" in message for message in messages[4:]), messages


@pytest.mark.parametrize(
    ("suffix", "expected"),
    [(".nrrd", ["nrrd"]), (".mha", []), (".nii.gz", ["nibabel", "pydicom"])],  # nibabel imports pydicom itself
)
def test_a_format_loads_its_own_library_and_no_other_slow_one(tmp_path, suffix, expected):
    script = """if True:
        import sys
        import shapeprior.datasets.cases, shapeprior.io.reading as reading, shapeprior.io.writing as writing
        writing.write_mask(reading.read_image(sys.argv[1]) > 100, sys.argv[1])
        print(*sys.modules)"""
    path = save(scan(), tmp_path / f"a{suffix}")
    loaded = subprocess.check_output([sys.executable, "-c", script, path], text=True).split()
    slow = ["nibabel", "nrrd", "pydicom", "tifffile", "trimesh", "vtkmodules", "numba", "scipy.ndimage", "scipy.linalg"]
    assert [name for name in slow if name in loaded] == expected


def test_names_and_outputs_need_only_the_standard_library():
    script = """if True:
        import sys
        sys.modules["numpy"] = sys.modules["SimpleITK"] = None
        import shapeprior.io.formats, shapeprior.io.writing, shapeprior.io.terminology, shapeprior.io.writing"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
