from io import BytesIO

import numpy as np
import pytest
import SimpleITK as sitk
from matplotlib.image import imread

from shapeprior.geometry.mesh import Mesh
from shapeprior.reports.case import write_case_report
from shapeprior.reports.overlays import overlay_png
from shapeprior.reports.surface_views import SurfaceView, surfaces_png
from Testing.helpers import level_surface


def distances_from(centre):
    """On a 1 mm grid from -40 to 40 mm."""
    z, y, x = np.mgrid[-40:41, -40:41, -40:41]
    image = sitk.GetImageFromArray(np.sqrt((x - centre[0]) ** 2 + (y - centre[1]) ** 2 + (z - centre[2]) ** 2))
    image.SetOrigin((-40, -40, -40))
    return image


def sphere(radius):
    return Mesh.of(level_surface(radius - distances_from((0, 0, 0))))


def pixels(png):
    return imread(BytesIO(png))[..., :3]


def test_nothing_far_from_the_outlines_reaches_the_picture_even_between_them():
    left, right = distances_from((25, 0, 0)), distances_from((-25, 0, 0))
    with_face = left + 1000 * sitk.Cast((left > 15) & (right > 15), sitk.sitkFloat64)
    assert overlay_png(with_face, left < 8, right < 8) == overlay_png(left, left < 8, right < 8)
    assert overlay_png(right, left < 8, right < 8) != overlay_png(left, left < 8, right < 8)


@pytest.mark.parametrize("order", ["LPS", "IRA"])
def test_views_follow_radiological_convention_in_any_voxel_order(order):
    brightest_right_front_top = sitk.DICOMOrient(100 - distances_from((-40, -40, 40)), order)
    picture = pixels(overlay_png(brightest_right_front_top, distances_from((0, 0, 0)) < 20))
    for panel in np.split(picture[..., 0], 3, axis=1):
        assert panel[90, 90] > max(panel[90, 150], panel[150, 90]) + 0.1


def test_a_case_report_keeps_a_name_as_text(tmp_path):
    scan = distances_from((0, 0, 0))
    write_case_report(tmp_path / "r.html", scan, scan < 10, name="<i>é", volume_note="<b>partial")
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert "&lt;i&gt;é" in page and "&lt;b&gt;partial" in page and "<i>" not in page
    assert "4.139 ml" in page  # the lattice points less than 10 from the origin


def test_spheres_have_their_closed_form_distance_area_and_projection():
    small, large = sphere(10.3), sphere(12.3)
    assert small.distance_to(large) == pytest.approx(2, abs=0.03)
    assert small.areas.sum() == pytest.approx(4 * np.pi * 10.3**2, rel=0.01)
    assert small.heights(large.points) == pytest.approx(2, abs=0.06)
    assert np.linalg.norm(large.project(small.points), axis=1) == pytest.approx(12.3, abs=0.06)


@pytest.mark.parametrize(("view", "reddest"), [("from the front", "right"), ("from behind", "left")])
def test_a_surface_shows_the_patients_left_where_an_observer_would_see_it(view, reddest):
    mesh = sphere(10.3)
    picture = pixels(surfaces_png([[SurfaceView(mesh, view, values=mesh.points[:, 0])]]))
    redness = picture[..., 0] - picture[..., 2]
    assert ("right" if redness[:, 90:].mean() > redness[:, :90].mean() else "left") == reddest
