"""Puts `qt`, `ctk` and `slicer.app` in place, and loads scripted modules as Slicer does."""

import atexit
import importlib.util
import os
import shutil
import sys
import tempfile
import time
from functools import cache
from pathlib import Path
from types import ModuleType, SimpleNamespace

import slicer
from PySide6 import QtCore, QtWidgets
from vtkmodules.vtkCommonCore import vtkCollection

from Testing.slicer_host import ctk_widgets, mrml_widgets, scripted
from Testing.slicer_host.scene import create_scene
from Testing.slicer_host.strict import strict, strict_class

CHECKOUT = Path(__file__).parents[2]

_QT_WIDGETS = (
    "QCheckBox QComboBox QDoubleSpinBox QGridLayout QHBoxLayout QLabel QLineEdit QMessageBox QProgressBar "
    "QPushButton QSpinBox QVBoxLayout QWidget"
)


class Layouts:
    STOOD_IN = ("layout",)

    @property
    def layout(self):
        return slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLLayoutNode").GetViewArrangement()

    def setLayout(self, layout):
        slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLLayoutNode").SetViewArrangement(layout)

    def mrmlSliceLogics(self):
        return vtkCollection()


class ModuleWidget(QtWidgets.QWidget):
    def __init__(self):
        super().__init__()
        self._layout = sys.modules["qt"].QVBoxLayout(self)
        self.scripted = None
        self.setFixedSize(520, 3000)  # in place of the module panel's scroll area

    def layout(self):
        return self._layout

    def self(self):
        return self.scripted


class Module:
    """One scripted module. Its panel is made on first use."""

    STOOD_IN = (
        "name",
        "path",
        "title",
        "categories",
        "dependencies",
        "contributors",
        "helpText",
        "acknowledgementText",
    )

    def __init__(self, path, source):
        self.name, self.path, self.source = path.stem, str(path), source
        self.widget = None

    def widgetRepresentation(self):
        if self.widget is None:
            self.widget = slicer.qSlicerScriptedLoadableModuleWidget()
            self.widget.real.scripted = getattr(self.source, f"{self.name}Widget")(self.widget)
            self.widget.self().setup()
        return self.widget

    def close_panel(self):
        if self.widget is not None:
            self.widget.self().cleanup()
            for child in self.widget.real.findChildren(QtWidgets.QWidget):
                if hasattr(child, "leave_scene"):
                    child.leave_scene()
            self.widget.real.hide()
            self.widget = None


class Application(QtCore.QObject):
    """Stands for the application, its main window, its module manager and its module selector."""

    STOOD_IN = ("temporaryPath", "applicationName")
    applicationName = "Slicer"
    startupCompleted, aboutToQuit = QtCore.Signal(), QtCore.Signal()

    def __init__(self, home):
        super().__init__()
        self.setObjectName("qSlicerMainWindow")
        self.home = home
        self.temporaryPath, self.user_data = str(home / "temporary"), home / "data"
        self.logic = create_scene()
        self.segment_editor = mrml_widgets.SegmentEditor()
        editor = SimpleNamespace(editor=strict("qMRMLSegmentEditorWidget", self.segment_editor))
        self.modules = {"SegmentEditor": SimpleNamespace(widgetRepresentation=lambda: editor)}
        self.selected_module, self.opened_files = None, []

    def load(self, path):
        """Only the module's own folder joins the path."""
        sys.path.insert(0, str(path.parent))
        spec = importlib.util.spec_from_file_location(path.stem, path)
        source = sys.modules[path.stem] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(source)
        module = self.modules[path.stem] = Module(path, source)
        parent = strict("qSlicerScriptedLoadableModule", module)
        setattr(slicer.modules, path.stem.lower(), parent)
        getattr(source, path.stem)(parent)

    def load_extension(self, folder=CHECKOUT):
        for name in ("LiverLevelSet", "MedialBallShapeSpace"):
            if name not in self.modules:
                self.load(folder / name / f"{name}.py" if (folder / name).is_dir() else folder / f"{name}.py")
        self.startupCompleted.emit()

    def open_panel(self, name):
        self.selectModule(name)
        return slicer.util.getModuleWidget(name)

    def selectModule(self, name):
        before, self.selected_module = self.modules.get(self.selected_module), name
        if isinstance(before, Module) and before.widget is not None:
            before.widget.self().exit()
        if isinstance(self.modules[name], Module):
            widget = self.modules[name].widgetRepresentation()
            widget.show()
            widget.self().enter()

    def run_until(self, condition, seconds=300):
        deadline = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < deadline, "Timed out"
            time.sleep(0.002)
            self.processEvents()

    def run_for(self, seconds):
        end = time.monotonic() + seconds
        self.run_until(lambda: time.monotonic() > end)

    def processEvents(self):
        QtWidgets.QApplication.processEvents()

    def testingEnabled(self):
        return False

    def layoutManager(self):
        return strict("qSlicerLayoutManager", Layouts())

    def topLevelWidgets(self):
        return [strict("qSlicerMainWindow", self)]

    def moduleManager(self):
        return strict("qSlicerModuleManager", self)

    def moduleSelector(self):
        return SimpleNamespace(selectModule=self.selectModule)

    def module(self, name):
        return self.modules.get(name)


@cache
def start():
    """The one application of this process. Its folders have non-Latin names, as many users' do."""
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    QtWidgets.QApplication(["Slicer"]).setStyle("Fusion")
    home = Path(tempfile.mkdtemp(prefix="Пользователь 用户 "))
    atexit.register(shutil.rmtree, home, ignore_errors=True)
    application = Application(home)
    atexit.register(application.aboutToQuit.emit)
    slicer.app = strict("qSlicerApplication", application)
    _add_qt(application)
    _add_slicer_parts()
    add_launcher(home, sys.executable)
    return application


def add_launcher(folder, python):
    """Like PythonSlicer, it runs Python as its child. Like Slicer 5.10's, it only takes ASCII arguments."""
    if os.name == "nt":
        (folder / "PythonSlicer.bat").write_text(f'@"{python}" %*\n')
    else:
        launcher = folder / "PythonSlicer"
        ascii_only = """printf %s "$*" | LC_ALL=C grep -q '[^ -~]' && exit 2"""
        launcher.write_text(f'#!/bin/sh\n{ascii_only}\n"{python}" "$@"\nexit $?\n', encoding="utf-8")
        launcher.chmod(0o755)
    os.environ["PATH"] = f"{folder}{os.pathsep}{os.environ['PATH']}"


def _add_module(name, classes=(), **others):
    module = sys.modules[name] = ModuleType(name)
    vars(module).update({name: strict_class(name, make) for name, make in dict(classes).items()}, **others)


def _add_qt(application):
    flags = ("PlainText", "RichText", "TextSelectableByMouse")
    _add_module(
        "qt",
        {"QTimer": QtCore.QTimer, **{name: getattr(QtWidgets, name) for name in _QT_WIDGETS.split()}},
        Qt=SimpleNamespace(**{name: getattr(QtCore.Qt, name) for name in flags}),
        QStandardPaths=SimpleNamespace(GenericDataLocation=11, writableLocation=lambda _: str(application.user_data)),
        QApplication=SimpleNamespace(overrideCursor=QtWidgets.QApplication.overrideCursor),
        QUrl=SimpleNamespace(fromLocalFile=QtCore.QUrl.fromLocalFile),
        QDesktopServices=SimpleNamespace(openUrl=lambda url: application.opened_files.append(Path(url.toLocalFile()))),
    )
    _add_module(
        "ctk",
        {
            "ctkCollapsibleButton": ctk_widgets.Collapsible,
            "ctkCollapsibleGroupBox": ctk_widgets.Collapsible,
            "ctkMessageBox": ctk_widgets.MessageBox,
            "ctkPathLineEdit": ctk_widgets.PathLineEdit,
            "ctkSliderWidget": ctk_widgets.SliderWidget,
        },
    )


def _add_slicer_parts():
    for name, make in {
        "qMRMLCheckableNodeComboBox": mrml_widgets.CheckableNodeComboBox,
        "qMRMLNodeComboBox": mrml_widgets.NodeComboBox,
        "qMRMLTableView": mrml_widgets.TableView,
        "qSlicerScriptedLoadableModuleWidget": ModuleWidget,
    }.items():
        setattr(slicer, name, strict_class(name, make))
    slicer.qSlicerScriptedLoadableModule = Module
    slicer.modules.sampledata = None
    sys.modules["slicer.ScriptedLoadableModule"] = sys.modules["SampleData"] = scripted
