import csv
import tempfile
from html.parser import HTMLParser
from pathlib import Path

import SimpleITK as sitk

from shapeprior.analysis.design import make_design
from shapeprior.datasets.cohort import CaseTable
from shapeprior.geometry.grids import index_to_lps
from shapeprior.geometry.surfaces import contour
from shapeprior.io.tables import write_table
from shapeprior.synthetic import make_case

UNSEEN = 100  # seeds from here on are in no test model's training set


def write_cases(folder, count, kind="bean"):
    """images/ and labels/ with case_0.nii.gz and so on."""
    for number in range(count):
        for subfolder, image in zip(("images", "labels"), make_case(kind, UNSEEN + number), strict=True):
            (folder / subfolder).mkdir(parents=True, exist_ok=True)
            sitk.WriteImage(image, folder / subfolder / f"case_{number}.nii.gz")
    return folder / "images", folder / "labels"


def blank_scan(path):
    """A scan in which there is nothing to find."""
    sitk.WriteImage(make_case("bean", 0)[0] * 0 + 50, path)
    return path


def voxels(source):
    return sitk.GetArrayFromImage(source if isinstance(source, sitk.Image) else sitk.ReadImage(source))


def level_surface(image, level=0):
    return contour(voxels(image) - level, index_to_lps(image))


def dice(first, second):
    first, second = voxels(first) > 0, voxels(second) > 0
    return 2 * (first & second).sum() / (first.sum() + second.sum())


def rows_of(path):
    with open(path, newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def design_of(covariates=(), **columns):
    """The design of a table with these columns, for the cases c0, c1 and so on."""
    cases = [f"c{number}" for number in range(len(columns["group"]))]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "groups.csv")
        write_table(path, ["case", *columns], zip(cases, *columns.values(), strict=True))
        return make_design(CaseTable.read(path), cases, "group", None, covariates)


class Report(HTMLParser):
    """A page as a browser reads it. Opening one checks that it needs no other file."""

    def __init__(self, path):
        super().__init__()
        self.text, self.captions, self.tags = "", [], set()
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        assert "href" not in attributes and attributes.get("src", "data:").startswith("data:")
        self.tags.add(tag)
        if tag == "img":
            self.captions.append(attributes["alt"])

    def handle_data(self, data):
        self.text += data
