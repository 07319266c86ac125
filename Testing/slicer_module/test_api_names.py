"""The host checks each API name when it is used. These tests also cover the forms, and lines that no test runs."""

import re
from xml.etree import ElementTree

import pytest

from support.slicer_host import REPOSITORY, api

SOURCE = "\n".join(path.read_text(encoding="utf-8") for path in (REPOSITORY / "LocalShapeSeg").rglob("*.py"))
requires_api_list = pytest.mark.skipif(not api.CLASSES, reason="the list of Slicer's names is not in ../shared/slicer")


@requires_api_list
@pytest.mark.parametrize("form", sorted((REPOSITORY / "Resources/UI").glob("*.ui")), ids=lambda path: path.name)
def test_forms_set_only_real_properties(form):
    for widget in ElementTree.parse(form).iter("widget"):
        names = {setting.get("name") for setting in widget.findall("property")}
        assert widget.get("class") in api.CLASSES
        assert names <= api.get_members(widget.get("class"), "properties")


@requires_api_list
def test_source_uses_only_real_names():
    owners = {"slicer.util": "slicer.util", "slicer.app": "qSlicerApplication"}
    used = [(owners[owner], name) for owner, name in re.findall(r"(slicer\.util|slicer\.app)\.(\w+)", SOURCE)]
    used += re.findall(r"\b(?:qt|ctk)\.((?:Q|ctk)\w+)(?:\.(\w+))?", SOURCE)
    assert len(used) > 50
    assert not [
        (owner, name) for owner, name in used if owner not in api.CLASSES or (name and not api.has_member(owner, name))
    ]


@pytest.mark.parametrize(
    "statement",
    [
        "qt.QLineEdit().text()",
        "qt.QLabel(text='keyword')",
        "qt.QLabel().caption = 'unknown'",
        "qt.QComboBox().count = 1",
        pytest.param("qt.QPushButton().connect('clicked(int)', print)", marks=requires_api_list),
    ],
)
def test_host_rejects_invalid_pythonqt_usage(host, statement):
    import qt

    with pytest.raises((TypeError, AttributeError)):
        exec(statement, {"qt": qt})
