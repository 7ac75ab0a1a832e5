import inspect
import re
from pathlib import Path

import pytest

import shapeprior
from Testing.manual import api_reference

ROOT = Path(__file__).parents[2]


@pytest.mark.slow
def test_the_python_page_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page, names = (ROOT / "docs" / "python.md").read_text(encoding="utf-8"), {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), names)
    assert names["shapeprior"].score(names["result"].mask, names["truth"]).dice > 0.95
    assert names["corrected"].volume_ml > names["result"].volume_ml


@pytest.mark.parametrize("page", [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))], ids=lambda p: p.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        linked = page.parent / target if target else page
        assert linked.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_the_api_reference_is_current_and_has_every_public_name():
    page = api_reference.PAGE.read_text(encoding="utf-8")
    assert page == api_reference.page(), "run `make docs`"
    assert all(f"### {name}\n" in page for name in shapeprior.__all__)


@pytest.mark.parametrize("name", [name for name in shapeprior.__all__ if name.islower()])
def test_a_public_function_describes_each_parameter(name):
    function = getattr(shapeprior, name)
    section = inspect.getdoc(function).split("Parameters\n----------\n")[1]
    described = re.findall(r"\w+", " ".join(re.findall(r"^([*\w][^:\n]*)", section, re.MULTILINE)))
    assert set(inspect.signature(function).parameters) <= set(described)
