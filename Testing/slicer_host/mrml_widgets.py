"""Stand-ins for Slicer's widgets, over the real scene."""

from PySide6 import QtWidgets
from PySide6.QtCore import Signal
from vtkmodules.vtkCommonCore import vtkCommand

from Testing.slicer_host.ctk_widgets import Row


class NodeComboBox(Row):
    """Like the real one it picks a node by itself unless `noneEnabled`, and it waits out a batch of changes."""

    STOOD_IN = ("nodeTypes", "showChildNodeTypes", "noneEnabled", "addEnabled", "removeEnabled", "currentNodeID")
    currentNodeChanged = Signal(object)
    nodeTypes, showChildNodeTypes, noneEnabled = (), True, False

    def __init__(self):
        super().__init__()
        self._box = QtWidgets.QComboBox()
        self._box.setSizeAdjustPolicy(QtWidgets.QComboBox.AdjustToMinimumContentsLengthWithIcon)
        self.lay_out(self._box)
        self._nodes, self._current, self._attributes = [], None, []

    def addAttribute(self, node_type, name, value):
        self._attributes.append((node_type, name, value))

    def setMRMLScene(self, scene):
        self._scene = scene
        events = (scene.NodeAddedEvent, scene.NodeRemovedEvent, scene.EndBatchProcessEvent, scene.EndCloseEvent)
        self._tags = [scene.AddObserver(event, self._list_nodes) for event in events]
        self._list_nodes()

    def leave_scene(self):
        for tag in self._tags:
            self._scene.RemoveObserver(tag)

    def nodeCount(self):
        self._list_nodes()
        return len(self._nodes)

    def nodeFromIndex(self, index):
        return self._nodes[index]

    def currentNode(self):
        return self._current

    @property
    def currentNodeID(self):
        return "" if self._current is None else self._current.GetID()

    def setCurrentNodeID(self, node_id):
        assert isinstance(node_id, str)
        self.setCurrentNode(self._scene.GetNodeByID(node_id) if node_id else None)

    def setCurrentNode(self, node):
        self._list_nodes()
        self._choose(node if node in self._nodes else None)

    def _choose(self, node):
        changed, self._current = node is not self._current, node
        self._box.clear()
        self._box.addItem(self._caption())
        if changed:
            self.currentNodeChanged.emit(node)

    def _caption(self):
        return "None" if self._current is None else self._current.GetName()

    def _list_nodes(self, *_):
        if self._scene.IsBatchProcessing():
            return
        self._nodes = [node for node in self._scene.GetNodes() if self._offers(node)]
        first = self._nodes[0] if self._nodes and not self.noneEnabled else None
        self._choose(self._current if self._current in self._nodes else first)

    def _offers(self, node):
        is_a = node.IsA if self.showChildNodeTypes else node.GetClassName().__eq__
        return (
            any(map(is_a, self.nodeTypes))
            and not node.GetHideFromEditors()
            and all(node.GetAttribute(name) == value for kind, name, value in self._attributes if node.IsA(kind))
        )


class CheckableNodeComboBox(NodeComboBox):
    checkedNodesChanged = Signal()

    def __init__(self):
        super().__init__()
        self._checked = set()

    def checkedNodes(self):
        return tuple(node for node in self._nodes if node in self._checked)

    def check(self, node):
        self._set_checked(self._checked | {node})

    def uncheck(self, node):
        self._set_checked(self._checked - {node})

    def _set_checked(self, checked):
        if checked != self._checked:
            self._checked = checked
            self._list_nodes()
            self.checkedNodesChanged.emit()

    def _caption(self):
        return ", ".join(node.GetName() for node in self.checkedNodes()) or "None"


class TableView(QtWidgets.QTableWidget):
    _table = None

    def setMRMLScene(self, _scene):
        self.verticalHeader().setDefaultSectionSize(30)

    def setMRMLTableNode(self, table):
        if self._table is not None:
            self._table.RemoveObserver(self._tag)
        self._table = table
        if table is not None:
            self._tag = table.AddObserver(vtkCommand.ModifiedEvent, self._fill)
        self._fill()
        self.resizeColumnsToContents()

    def leave_scene(self):
        self.setMRMLTableNode(None)

    def _fill(self, *_):
        table = self._table
        self.setRowCount(0 if table is None else table.GetNumberOfRows())
        self.setColumnCount(0 if table is None else table.GetNumberOfColumns())
        self.setHorizontalHeaderLabels([table.GetColumnName(column) for column in range(self.columnCount())])
        for row in range(self.rowCount()):
            for column in range(self.columnCount()):
                self.setItem(row, column, QtWidgets.QTableWidgetItem(table.GetCellText(row, column)))


class SegmentEditor:
    segmentation = source = segment_id = None

    def setSegmentationNode(self, node):
        self.segmentation = node

    def setSourceVolumeNode(self, node):
        assert self.segmentation is not None, "Segment Editor refuses a source volume until it has a segmentation"
        self.source = node

    def setCurrentSegmentID(self, segment_id):
        self.segment_id = segment_id
