from collections import Counter

import numpy as np
import pytest
from vtkmodules.vtkFiltersCore import vtkAppendFilter
from vtkmodules.vtkFiltersSources import vtkCubeSource, vtkSphereSource
from vtkmodules.vtkIOGeometry import vtkOBJWriter, vtkSTLWriter
from vtkmodules.vtkIOLegacy import vtkPolyDataWriter, vtkUnstructuredGridWriter
from vtkmodules.vtkIOPLY import vtkPLYWriter
from vtkmodules.vtkIOXML import vtkXMLPolyDataWriter

from shapeprior import InputError
from shapeprior.geometry.masks import volume_ml
from shapeprior.geometry.surfaces import (
    make_surface,
    mask_to_surface,
    points_of,
    surface_to_mask,
    triangles_of,
)
from shapeprior.io.labels import read_mask
from shapeprior.io.meshes import read_surface
from Testing.helpers import level_surface
from Testing.io.phantoms import array, ball, image_of, positions

CENTRE = np.array([30.0, -20, 100])
WRITERS = {
    ".stl": vtkSTLWriter, ".ply": vtkPLYWriter, ".obj": vtkOBJWriter, ".vtk": vtkPolyDataWriter,
    ".vtp": vtkXMLPolyDataWriter,
}  # fmt: skip


def sphere(radius=10.0, centre=CENTRE):
    source = vtkSphereSource()
    source.SetThetaResolution(48)
    source.SetPhiResolution(48)
    source.Update()
    return points_of(source.GetOutput()) * 2 * radius + centre, triangles_of(source.GetOutput())


def joined(one, other):
    return make_surface(np.vstack([one[0], other[0]]), np.vstack([one[1], other[1] + len(one[0])]))


def write(surface, path, binary=True, writer=None):
    writer = writer or WRITERS[path.suffix]()
    if hasattr(writer, "SetFileTypeToBinary"):
        writer.SetFileTypeToBinary() if binary else writer.SetFileTypeToASCII()
    writer.SetInputData(surface)
    writer.SetFileName(str(path))
    writer.Write()
    return path


def signed_volume(surface):
    corners = points_of(surface)[triangles_of(surface)]
    return np.linalg.det(corners - corners.mean(axis=(0, 1))).sum() / 6


def euler_number(surface):
    """Also checks that the surface is closed and wound consistently."""
    triangles = triangles_of(surface)
    edges = Counter(map(tuple, triangles[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2).tolist()))
    assert all(count == 1 and edges[b, a] == 1 for (a, b), count in edges.items())
    return surface.GetNumberOfPoints() - len(edges) // 2 + len(triangles)


@pytest.mark.parametrize("direction", [np.eye(3), np.diag([1.0, -1, 1])])
def test_contour_of_a_distance_field_is_the_sphere(direction):
    grid = image_of(np.zeros((20, 30, 40)), direction=direction)
    centre = positions(grid)[10, 15, 20]
    field = image_of(-np.linalg.norm(positions(grid) - centre, axis=-1), direction=direction)
    surface = level_surface(field, -12)
    assert np.linalg.norm(points_of(surface) - centre, axis=1) == pytest.approx(12, abs=0.05)
    assert signed_volume(surface) == pytest.approx(4 / 3 * np.pi * 12**3, rel=0.02)
    assert euler_number(surface) == 2
    assert euler_number(level_surface(field, -18)) == 2  # closed where it leaves the grid
    assert level_surface(field, 1).GetNumberOfPoints() == 0


@pytest.mark.parametrize("shape", ["ball", "at the edge", "ring", "hollow", "sheet"])
def test_a_masks_surface_is_closed_and_keeps_its_volume_and_holes(shape):
    ring, sheet = ball(radius=9), np.zeros((24, 24, 24), bool)
    ring[:, 9:12, 10:13] = False
    sheet[5, 3:20, 3:20] = True
    voxels, euler = {
        "ball": (ball(), 2), "at the edge": (ball((2, 10, 11)), 2), "ring": (ring, 0),
        "hollow": (ball(radius=9) & ~ball(radius=4), 4), "sheet": (sheet, 2),
    }[shape]  # fmt: skip
    mask = image_of(voxels)
    surface = mask_to_surface(mask)
    assert euler_number(surface) == euler
    assert signed_volume(surface) == pytest.approx(1000 * volume_ml(mask), rel=0.005)
    assert (array(surface_to_mask(surface, mask)) != voxels).sum() <= 0.03 * voxels.sum()


def test_smoothing_removes_the_steps():
    surface = mask_to_surface(image_of(ball((12, 12, 12), 10.2, (25, 25, 25)), (1, 1, 1), (-12, -12, -12), np.eye(3)))
    assert np.linalg.norm(points_of(surface), axis=1).std() < 0.13  # 0.2 with the steps


def test_an_empty_mask_has_an_empty_surface():
    mask = image_of(np.zeros((4, 4, 4), bool))
    assert not array(surface_to_mask(mask_to_surface(mask), mask)).any()


@pytest.mark.parametrize("fault", ["none", "inside out", "mixed winding", "soup", "doubled", "gaps", "wide gap"])
def test_faulty_meshes_enclose_the_same_voxels(fault):
    points, triangles = sphere()
    random = np.random.default_rng(0)
    chosen = random.random(len(triangles))
    if fault in ("inside out", "mixed winding"):
        triangles = np.where((chosen < (1 if fault == "inside out" else 0.5))[:, None], triangles[:, ::-1], triangles)
    elif fault == "soup":
        points = points[triangles.ravel()] + random.normal(0, 1e-5, (triangles.size, 3))
        triangles = np.arange(len(points)).reshape(-1, 3)
    elif fault == "doubled":
        triangles = np.vstack([triangles, triangles[:, ::-1]])
    elif fault == "gaps":
        triangles = triangles[chosen > 0.02]
    elif fault == "wide gap":
        triangles = triangles[points[triangles, 0].max(axis=1) < CENTRE[0] + 9.5]
    grid = image_of(np.zeros((30, 60, 60)), (0.6, 0.7, 1.1))
    grid.SetOrigin(grid.GetOrigin() + CENTRE - positions(grid)[15, 30, 30])
    inside = array(surface_to_mask(read_surface(make_surface(points, triangles)), grid))
    radii = np.linalg.norm(positions(grid) - CENTRE, axis=-1)
    assert inside[radii < (9.2 if fault == "wide gap" else 9.9)].all()
    assert not inside[radii > 10.01].any()


@pytest.mark.parametrize(("apart", "share"), [(30, 2), (10, 2 - 5 / 16)])
def test_pieces_are_joined_even_where_they_overlap(apart, share):
    mask = read_mask(joined(sphere(), sphere(centre=CENTRE + (apart, 0, 0))))
    assert volume_ml(mask) == pytest.approx(share * 4 / 3 * np.pi, rel=0.01)


def test_a_tiny_mesh_is_voxelised_as_finely():
    assert volume_ml(read_mask(make_surface(*sphere(0.1)))) == pytest.approx(4 / 3 * np.pi * 1e-6, rel=0.01)


def test_half_a_surface_is_refused():
    points, triangles = sphere()
    with pytest.raises(InputError, match="is open"):
        read_mask(make_surface(points, triangles[points[triangles, 2].max(axis=1) < CENTRE[2]]))


def test_quadrilaterals_in_an_unstructured_grid(tmp_path):
    cube, grid = vtkCubeSource(), vtkAppendFilter()
    grid.SetInputConnection(cube.GetOutputPort())
    grid.Update()
    path = write(grid.GetOutput(), tmp_path / "a.vtk", writer=vtkUnstructuredGridWriter())
    assert volume_ml(read_mask(path)) == pytest.approx(0.001, rel=0.02)


@pytest.mark.parametrize(
    ("suffix", "usual", "declared"),
    [
        (".stl", b"Visualization", b"SPACE=RAS    "),
        (".ply", b"VTK generated", b"SPACE=RAS"),
        (".obj", b"v ", b"# SPACE=RAS\nv "),
        (".vtk", b"vtk output", b"3D Slicer output. SPACE=RAS"),
    ],
)
def test_a_declared_space_is_honoured(tmp_path, suffix, usual, declared):
    path = write(make_surface(*sphere()), tmp_path / f"a{suffix}")
    assert points_of(read_surface(path)).mean(axis=0) == pytest.approx(CENTRE, abs=0.01)
    renamed = tmp_path / f"肝 臓{suffix.upper()}"
    renamed.write_bytes(path.read_bytes().replace(usual, declared, 1))
    assert points_of(read_surface(renamed)).mean(axis=0) == pytest.approx(CENTRE * (-1, -1, 1), abs=0.01)


@pytest.mark.parametrize("suffix", WRITERS)
@pytest.mark.parametrize("binary", [False, True])
def test_a_truncated_mesh_is_refused_quietly(tmp_path, capfd, suffix, binary):
    path = write(make_surface(*sphere()), tmp_path / f"a{suffix}", binary)
    whole = path.read_bytes()
    for share in (0, 0.001, 0.3, 0.7, 0.9):
        path.write_bytes(whole[: int(share * len(whole))])
        with pytest.raises(InputError, match=f"a{suffix}"):
            read_mask(path)
    assert capfd.readouterr() == ("", "")


def test_faces_that_use_missing_points(tmp_path):
    header = "ply\nformat ascii 1.0\nelement vertex 3\nproperty float x\nproperty float y\nproperty float z\n"
    faces = "element face 1\nproperty list uchar int vertex_indices\nend_header\n0 0 0\n1 0 0\n0 1 0\n3 0 1 99999999\n"
    (tmp_path / "a.ply").write_text(header + faces)
    with pytest.raises(InputError, match="points that are missing"):
        read_surface(tmp_path / "a.ply")


@pytest.mark.parametrize("binary", [False, True])
def test_ply_with_mixed_faces_and_colours(tmp_path, binary):
    source = vtkSphereSource()
    source.LatLongTessellationOn()  # triangles at the poles, quadrilaterals between
    source.Update()
    writer = vtkPLYWriter()
    writer.SetDataByteOrderToBigEndian()
    writer.SetColorModeToUniformCellColor()
    path = write(source.GetOutput(), tmp_path / "a.ply", binary, writer)
    if binary:
        with pytest.raises(InputError, match="must not mix triangles with other faces"):
            read_surface(path)
        return
    ours = read_surface(path)
    expected = read_surface(source.GetOutput())
    assert len(triangles_of(ours)) == len(triangles_of(expected))
    assert signed_volume(ours) == pytest.approx(signed_volume(expected), rel=1e-4)


@pytest.mark.parametrize("suffix", WRITERS)
def test_corrupt_meshes_give_a_surface_or_a_message(tmp_path, suffix):
    path = write(mask_to_surface(image_of(ball(radius=2))), tmp_path / f"a{suffix}")
    whole, random, refused = path.read_bytes(), np.random.default_rng(0), 0
    for _ in range(40):
        corrupt = np.frombuffer(whole, np.uint8).copy()
        corrupt[random.integers(len(whole), size=8)] = 255
        path.write_bytes(corrupt.tobytes())
        try:
            assert np.isfinite(points_of(read_surface(path))).all()
        except InputError:
            refused += 1
    assert refused
