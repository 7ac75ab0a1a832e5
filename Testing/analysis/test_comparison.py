import numpy as np
import pytest
import SimpleITK as sitk
from scipy import stats
from scipy.spatial.transform import Rotation
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkIOXML import vtkXMLPolyDataReader

from shapeprior import InputError, compare
from shapeprior.analysis.correspondence import FittedCase, Heights, align
from shapeprior.geometry.mesh import Mesh
from shapeprior.geometry.surfaces import mask_to_surface
from shapeprior.synthetic import make_case
from Testing.helpers import UNSEEN, Report, rows_of, voxels
from Testing.planting import with_bump

COUNT = 24
BUMPED = np.arange(COUNT) % 2 == 1


@pytest.fixture(scope="module")
def planted(bean_model, tmp_path_factory):
    """Two groups of beans, one with a 1 mm bump; their comparison; and where each bump was put."""
    folder = tmp_path_factory.mktemp("planted")
    (folder / "masks").mkdir()
    centres, rows = [], ["case,diagnosis,dose", "absent,well,0"]
    for number, bumped in enumerate(BUMPED):
        mask, centre = with_bump(make_case("bean", UNSEEN + number)[1], float(bumped))
        sitk.WriteImage(mask, folder / "masks" / f"c{number:02}.nii.gz")
        centres.append(centre)
        rows.append(f"c{number:02}.nii.gz,{'with <b>ump $_$' if bumped else 'well'},{int(bumped)}")
    (folder / "groups.csv").write_text("\n".join(rows))
    return (
        folder,
        compare(bean_model, folder / "masks", folder / "groups.csv", folder / "out", group="diagnosis"),
        centres,
    )


def test_a_planted_bump_is_found_at_its_place_and_height(planted):
    folder, comparison, centres = planted
    rows = rows_of(folder / "out" / "points.csv")
    from_peak = np.linalg.norm(comparison.mean.points - comparison.mean.points[comparison.shape.peak], axis=1)
    peak = min({int(row["point"]) for row in rows}, key=lambda point: from_peak[point])
    peaks = np.array([[float(row[axis]) for axis in "lps"] for row in rows if int(row["point"]) == peak])
    assert comparison.shape_p < 0.05
    assert np.median(np.linalg.norm(peaks - centres, axis=1)) < 4
    assert 0.4 < comparison.shape.difference[comparison.shape.peak] < 1.2


def test_volumes_agree_with_students_test(planted):
    folder, comparison, _ = planted
    volumes = np.array([voxels(path).sum() / 1000 for path in sorted((folder / "masks").iterdir())])
    student = stats.ttest_ind(volumes[BUMPED], volumes[~BUMPED])
    assert comparison.volume.t[0] == pytest.approx(student.statistic)
    assert comparison.volume_p == pytest.approx(student.pvalue, abs=0.03)
    assert [float(row["volume_ml"]) for row in rows_of(folder / "out" / "coefficients.csv")] == pytest.approx(volumes)


def test_the_surface_carries_the_difference_and_the_report_keeps_names_as_text(planted):
    folder, comparison, _ = planted
    reader = vtkXMLPolyDataReader()
    reader.SetFileName(str(folder / "out" / "difference.vtp"))
    reader.Update()
    assert vtk_to_numpy(reader.GetOutput().GetPointData().GetScalars()) == pytest.approx(comparison.shape.difference)
    report = Report(comparison.report)
    assert "with <b>ump $_$" in report.text and "b" not in report.tags
    assert "having no mask: absent" in report.text


@pytest.mark.slow
def test_a_covariate_that_explains_the_bump_leaves_no_group_difference(bean_model, planted):
    folder = planted[0]
    group = BUMPED ^ np.isin(np.arange(COUNT), [0, 1])  # the bump, but for two people
    rows = [f"c{number:02},{group[number]},{int(BUMPED[number])}" for number in range(COUNT)]
    (folder / "confounded.csv").write_text("\n".join(["case,group,dose", *rows]))
    plain, adjusted = (
        compare(bean_model, folder / "masks", folder / "confounded.csv", folder / name, covariates=covariates)
        for name, covariates in (("plain", []), ("adjusted", ["dose"]))
    )
    assert plain.shape_p < 0.05 < adjusted.shape_p


def test_a_table_that_names_no_mask_shows_both_kinds_of_name(bean_model, planted, tmp_path):
    (tmp_path / "groups.csv").write_text("case,group\nx1,a\nx2,b\n")
    with pytest.raises(InputError, match="x1, x2.*c00"):
        compare(bean_model, planted[0] / "masks", tmp_path / "groups.csv", tmp_path / "out")


@pytest.mark.parametrize("keep_size", [False, True])
def test_alignment_undoes_pose_and_mirroring_and_size_unless_it_is_kept(keep_size):
    template = Mesh.of(mask_to_surface(make_case("bean", 0)[1]))
    moved = 1.5 * Rotation.from_rotvec([2, -1, 0.5]).apply(template.points * (-1, 1, 1)) + 40
    shapes = [FittedCase(template.points, np.zeros(0), False, 1, 1), FittedCase(moved, np.zeros(0), True, 1, 1)]
    (first, second), _ = align(shapes, template, keep_size)
    assert second == pytest.approx(first * (1.5 if keep_size else 1), abs=1e-6)


def test_a_local_difference_stays_local_and_a_uniform_one_stays_uniform():
    mean = Mesh.of(mask_to_surface(make_case("bean", 0)[1]))
    bump = np.exp(-((mean.points - mean.points[mean.normals[:, 2].argmax()]) ** 2).sum(axis=1) / 32)
    planted = np.array([bump, np.full_like(bump, -0.3)])
    heights = Heights.of(mean.points + planted[..., None] * mean.normals, mean, keep_size=True)
    local, uniform = heights.robustly_aligned(heights.values)
    assert np.abs(local - bump).mean() < np.abs(heights.values[0] - bump).mean() / 2  # against least squares
    assert uniform == pytest.approx(-0.3, abs=0.03)
