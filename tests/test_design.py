"""Checks of the package's shape, which read its source and run none of it."""

import ast
import graphlib
from collections import defaultdict
from pathlib import Path

import pytest

SOURCE_ROOT = Path(__file__).parent.parent / "harness"
# The package names the API for type checkers, and loads it only when a user asks for it.
ALLOWED_IMPORTS = {("coopcheck", "coopcheck.api")}


@pytest.fixture(scope="module")
def modules():
    """The syntax tree of each module of the package, by the module's name."""
    trees = {}
    for path in sorted(SOURCE_ROOT.glob("coopcheck/**/*.py")):
        name = ".".join(path.relative_to(SOURCE_ROOT).with_suffix("").parts)
        trees[name.removesuffix(".__init__")] = ast.parse(path.read_text("utf-8"))
    return trees


def imported_by(tree, modules):
    """Includes the imports that are inside functions, and those that only type checkers see."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, "this check does not follow relative imports"
            for alias in node.names:
                submodule = f"{node.module}.{alias.name}"
                yield submodule if submodule in modules else node.module


def find_cycle(modules):
    graph = {
        name: {
            other
            for other in imported_by(tree, modules)
            if other in modules and (name, other) not in ALLOWED_IMPORTS
        }
        for name, tree in modules.items()
    }
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        return error.args[1]
    return None


def find_shared_class_names(modules):
    places = defaultdict(list)
    for name, tree in modules.items():
        for node in tree.body:
            if isinstance(node, ast.ClassDef) and not node.name.startswith("_"):
                places[node.name].append(name)
    return {name: found for name, found in places.items() if len(found) > 1}


def test_no_modules_import_each_other(modules):
    assert "coopcheck.checking.decide" in modules
    assert find_cycle(modules) is None


def test_an_import_inside_a_function_counts_towards_a_cycle():
    first = ast.parse("from package import second")
    lazy = ast.parse("def late():\n    from package.first import name")
    assert find_cycle({"package.first": first, "package.second": lazy})
    assert find_cycle({"package.first": first, "package.second": ast.parse("import os")}) is None


def test_each_public_class_name_has_one_meaning(modules):
    assert find_shared_class_names(modules) == {}


def test_only_public_classes_can_clash():
    tree = ast.parse("class Shared: pass\nclass _Private: pass")
    assert find_shared_class_names({"a": tree, "b": tree}) == {"Shared": ["a", "b"]}
