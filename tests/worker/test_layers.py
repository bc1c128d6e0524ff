"""Imports run one way, and nothing general knows a survey."""

import ast
import re

import pytest

from support import ROOT

PACKAGE = ROOT / "worker" / "viewrank"
LAYERS = [  # lowest first
    {"errors", "records", "arrays", "progress", "child"},
    {"io"},
    {"spec"},
    {"study"},
    {"cohort"},
    {"surveys"},
    {"custody"},
    {"data", "opening", "preflight"},
    {"report"},
    {"stages", "pipeline", "power", "scoring", "score_file"},
    {"api"},
    {"cli", "__main__"},
]
LEVEL = {name: level for level, layer in enumerate(LAYERS) for name in layer}
MODULES = [path.relative_to(PACKAGE) for path in PACKAGE.rglob("*.py") if path != PACKAGE / "__init__.py"]


def layer_of(module):
    return module.parts[0].removesuffix(".py")


def upward_imports(layer, source):
    """Late imports count too."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            assert not getattr(node, "level", 0), "a relative import would hide its layer"
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for name in (prefix + alias.name for alias in node.names):
                package, part, *_ = [*name.split("."), ""]
                if package == "viewrank_check" or (package == "viewrank" and LEVEL.get(part, 0) > LEVEL[layer]):
                    yield name


def test_no_module_imports_from_a_higher_layer_or_from_the_checker():
    found = {str(path): list(upward_imports(layer_of(path), (PACKAGE / path).read_text())) for path in MODULES}
    assert {path: names for path, names in found.items() if names} == {}


@pytest.mark.parametrize(
    "source",
    [
        "from viewrank.cohort.source import Source",
        "from viewrank import cli",
        "def late():\n    import viewrank.report.page",
        "import viewrank_check",
    ],
)
def test_an_import_against_the_order_is_seen(source):
    assert list(upward_imports("study", source))


def test_nothing_general_names_a_survey():
    surveys = re.compile(r"hi-?gal|malt90|allwise|neowise", re.IGNORECASE)
    general = [path for path in MODULES if layer_of(path) in ("io", "cohort", "study")]
    assert [str(path) for path in general if surveys.search((PACKAGE / path).read_text())] == []
