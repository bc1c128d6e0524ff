"""A receipt retold as JUnit XML, for CI."""

from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

from ..findings import Stage
from .terminal import describe_finding, printable

SUITE = "viewrank-check"


def write_junit(path: Path, predicate: dict[str, Any], completed: list[Stage], required: list[str]) -> None:
    """A test case for each stage of the check, and one for each requirement."""
    name = f"{SUITE} {predicate['attempt']}" + (" (SIMULATED)" if predicate["simulated"] else "")
    suite = Element("testsuite", name=printable(name), time=str(predicate["checker"]["seconds"]))
    for stage in Stage:
        case = SubElement(suite, "testcase", classname=SUITE, name=stage.value)
        if findings := [finding for finding in predicate["findings"] if finding["stage"] == stage]:
            lines = [printable(describe_finding(finding)) for finding in findings]
            SubElement(case, "failure", type=findings[0]["code"], message=lines[0]).text = "\n".join(lines)
        elif stage not in completed:
            SubElement(case, "skipped", message="not checked")
    for requirement in required:
        case = SubElement(suite, "testcase", classname=f"{SUITE}.require", name=requirement)
        if requirement in predicate["unmet"]:
            SubElement(case, "failure", type="unmet", message=f"--require {requirement} is not met")
    _write_suite(path, suite)


def write_junit_error(path: Path, message: str) -> None:
    """The report of a check that reached no result."""
    suite = Element("testsuite", name=SUITE)
    SubElement(SubElement(suite, "testcase", classname=SUITE, name="check"), "error", message=printable(message))
    _write_suite(path, suite)


def _write_suite(path: Path, suite: Element) -> None:
    for total, tag in {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}.items():
        suite.set(total, str(len(suite.findall(f".//{tag}"))))
    root = Element("testsuites")
    root.append(suite)
    indent(root)
    path.parent.mkdir(parents=True, exist_ok=True)
    ElementTree(root).write(path, encoding="utf-8", xml_declaration=True)
