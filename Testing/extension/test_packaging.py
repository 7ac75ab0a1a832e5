import ast
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from shapeprior.extension.worker.packages import REQUIREMENTS
from Testing import slicer_host

ROOT = Path(__file__).parents[2]
MODULES = ["LiverLevelSet", "MedialBallShapeSpace"]

needs_host = pytest.mark.skipif(not slicer_host.is_available(), reason=slicer_host.MISSING)


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    if shutil.which("cmake") is None:
        pytest.skip("needs CMake")
    folder = tmp_path_factory.mktemp("extension")
    slicer_dir = ROOT / "Testing/slicer_host/cmake"
    subprocess.run(["cmake", "-S", ROOT, "-B", folder / "build", f"-DSlicer_DIR={slicer_dir}"], check=True)
    subprocess.run(["cmake", "--install", folder / "build", "--prefix", folder], check=True)
    return folder / "qt-scripted-modules"


def in_fresh_slicer(extension, code, folder):
    """Runs the code in a new host that has loaded the modules from `extension`, and can see no other ShapePrior."""
    shutil.copytree(ROOT / "Testing/slicer_host", folder / "Testing/slicer_host")
    start = f"""
import sys
from pathlib import Path
from Testing.slicer_host import application, strict
app = application.start()
app.load_extension(Path({str(extension)!r}))
assert Path(sys.modules["shapeprior"].__file__).parents[1] == Path({str(extension)!r})
"""
    subprocess.run([sys.executable, "-c", f"{start}\n{code}\nassert not strict.slot_errors"], cwd=folder, check=True)


def test_the_installer_lists_every_dependency_that_slicer_lacks():
    text = (ROOT / "pyproject.toml").read_text()
    dependencies = ast.literal_eval(re.search(r"^dependencies = (\[.*?^\])", text, re.MULTILINE | re.DOTALL)[1])
    assert sorted(REQUIREMENTS) == sorted(one for one in dependencies if not one.startswith(("vtk", "SimpleITK")))


def test_cmake_installs_the_whole_package_and_both_modules(installed):
    def files(folder):
        return {path.relative_to(folder) for path in folder.rglob("*") if path.is_file()}

    package = {path for path in files(ROOT / "shapeprior") if "__pycache__" not in path.parts}
    expected = {"shapeprior" / path for path in package if path.name != "CMakeLists.txt" and path.name[0] != "."}
    expected |= {Path(path) for name in MODULES for path in (f"{name}.py", f"Resources/Icons/{name}.png")}
    assert {path for path in files(installed) if "__pycache__" not in path.parts} == expected


def test_the_index_entry_has_what_slicers_schema_requires():
    entry = json.loads((ROOT / "ShapePrior.json").read_text())
    optional = {"scm_revision", "build_dependencies", "build_subdirectory", "tier"}
    assert set(entry) - optional == {"$schema", "category", "scm_url"}


def test_dropping_the_checkout_on_slicer_finds_the_two_modules_and_nothing_else():
    found = []
    for path in [*ROOT.glob("*.py"), *ROOT.glob("*/*.py")]:
        if path.parent.name in MODULES:
            classes = {node.name: node for node in ast.parse(path.read_text("ascii")).body if hasattr(node, "bases")}
            assert [base.id for base in classes[path.stem].bases] == ["ScriptedLoadableModule"]
            assert set(classes) == {path.stem + end for end in ("", "Widget", "Logic", "Test")}
            found.append(path.stem)
    assert sorted(found) == MODULES


def test_the_worker_needs_neither_slicer_nor_qt_nor_the_rest_of_the_extension():
    code = """
import sys
from shapeprior.extension.worker import server, start, tasks
assert not {"slicer", "qt", "ctk", "PySide6"} & set(sys.modules)
assert {name.split(".")[2] for name in sys.modules if name.startswith("shapeprior.extension.")} == {"worker"}
"""
    subprocess.run([sys.executable, "-c", code], cwd=ROOT, check=True)


@pytest.mark.slow
@needs_host
def test_slicer_itself_imports_none_of_the_numerics(bean_model, tmp_path):
    code = f"""
heavy = {{"numba", "sklearn", "cma", "scipy", "matplotlib", "nibabel", "joblib", "threadpoolctl", "tqdm"}}
heavy |= {{"bs4", "imagecodecs", "nrrd", "openpyxl", "pydicom", "tifffile", "trimesh"}}
assert not (heavy | {{"SimpleITK"}}) & set(sys.modules), "at start-up"
panel = app.open_panel("MedialBallShapeSpace")
samples = panel.logic.load_samples()
result = panel.logic.segment(samples.scan, {str(bean_model)!r}).wait()
panel.logic.score(result, samples.reference).wait()
assert not heavy & set(sys.modules), heavy & set(sys.modules)
"""
    in_fresh_slicer(ROOT, code, tmp_path)


@pytest.mark.slow
@needs_host
def test_the_installed_extension_runs_its_self_test(installed, tmp_path):
    reuse_compiled_kernels(installed)
    code = """
for name in ("LiverLevelSet", "MedialBallShapeSpace"):
    assert app.open_panel(name).state.card is not None, "the bundled model"
sys.modules["MedialBallShapeSpace"].MedialBallShapeSpaceTest().runTest()
"""
    in_fresh_slicer(installed, code, tmp_path)


def reuse_compiled_kernels(installed):
    """Saves the time of compiling them again. numba checks each against its source file's time and size."""
    for compiled in (ROOT / "shapeprior").rglob("*.nb[ic]"):
        copy = installed / compiled.relative_to(ROOT)
        copy.parent.mkdir(exist_ok=True)
        shutil.copy(compiled, copy)
    for source in (ROOT / "shapeprior").rglob("*.py"):
        times = source.stat()
        os.utime(installed / source.relative_to(ROOT), ns=(times.st_atime_ns, times.st_mtime_ns))
