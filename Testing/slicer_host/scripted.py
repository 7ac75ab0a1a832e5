"""Stand-ins for slicer.ScriptedLoadableModule and SampleData."""

import unittest
from pathlib import Path
from types import SimpleNamespace

import slicer


def _module_name(instance, suffix):
    return type(instance).__name__.removesuffix(suffix)


class ScriptedLoadableModule:
    def __init__(self, parent):
        self.parent, self.moduleName = parent, _module_name(self, "")

    def resourcePath(self, filename):
        return str(Path(self.parent.path).parent / "Resources" / filename)


class ScriptedLoadableModuleWidget:
    def __init__(self, parent):
        super().__init__()
        self.parent, self.layout, self.moduleName = parent, parent.layout(), _module_name(self, "Widget")

    def resourcePath(self, filename):
        return str(Path(slicer.util.modulePath(self.moduleName)).parent / "Resources" / filename)

    def setup(self):
        """In Slicer this adds the developers' Reload section."""


class ScriptedLoadableModuleLogic:
    def __init__(self):
        self.moduleName = _module_name(self, "Logic")

    def getParameterNode(self):
        found = slicer.mrmlScene.GetSingletonNode(self.moduleName, "vtkMRMLScriptedModuleNode")
        if found is not None:
            return found
        node = slicer.vtkMRMLScriptedModuleNode()
        node.SetSingletonTag(self.moduleName)
        return slicer.mrmlScene.AddNode(node)


class ScriptedLoadableModuleTest(unittest.TestCase):
    def delayDisplay(self, message):
        slicer.util.delayDisplay(message, 0)


class SampleDataLogic:
    sources = {}

    @classmethod
    def sampleDataSourcesByCategory(cls, category):
        return cls.sources.get(category, [])

    @classmethod
    def registerCustomSampleDataSource(cls, category, sampleName, uris, nodeNames, customDownloader, thumbnailFileName):
        assert isinstance(uris, str | list), "Slicer takes the length of the addresses, even with no download"
        source = SimpleNamespace(
            sampleName=sampleName, customDownloader=customDownloader, thumbnailFileName=thumbnailFileName
        )
        cls.sources.setdefault(category, []).append(source)
