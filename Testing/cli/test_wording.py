"""Only the command line names its flags. Other code uses `errors.Parameter`, which each interface words."""

import ast
import re
from pathlib import Path

import pytest

import shapeprior
from shapeprior.cli.terminal import as_option
from shapeprior.errors import Parameter

PACKAGE = Path(shapeprior.__file__).parent
FLAG = re.compile(r"(?<![\w-])--[a-z][a-z-]*")
COMMANDS = ("train", "segment", "score", "validate", "inspect", "compare", "demo")


@pytest.fixture
def flags(command):
    return {flag for name in COMMANDS for flag in FLAG.findall(command(name, "--help")[1])}


def nodes_outside_the_command_line():
    for path in PACKAGE.rglob("*.py"):
        if path.parent != PACKAGE / "cli":
            for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
                yield path.relative_to(PACKAGE).as_posix(), node


def test_no_other_string_names_a_flag(flags):
    assert {"--overwrite", "--series", "--no-refine"} <= flags
    named = {
        (path, flag)
        for path, node in nodes_outside_the_command_line()
        if isinstance(node, ast.Constant) and isinstance(node.value, str)
        for flag in flags.intersection(FLAG.findall(node.value))
    }
    assert named == {("errors.py", "--overwrite")}  # its docstring's example of a wording


def test_every_parameter_of_a_message_becomes_a_flag_that_exists(flags):
    names = {
        node.args[0].value
        for path, node in nodes_outside_the_command_line()
        if isinstance(node, ast.Call)
        and ast.unparse(node.func) == "Parameter"
        and isinstance(node.args[0], ast.Constant)
    }
    assert "overwrite" in names and {as_option(Parameter(name)) for name in names} <= flags
