"""A receipt retold: in plain words for the terminal, and as JUnit XML for CI."""

from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

from ..findings import Stage

SHOWN_FINDINGS = 5
VERDICTS = {
    "supported": "supported: the candidate beat every baseline by the registered margin",
    "no_gain_demonstrated": "no gain demonstrated, which does not show that the methods are equivalent",
    "insufficient_evidence": "insufficient evidence: an adequacy check was not met, so the question stays open",
}
STARTING_POINTS = {
    "raw_inputs": "the raw inputs",
    "imported_copies": "imported copies of the inputs",
    "input_arrays": "arrays given as input",
    "saved_arrays": "the attempt's own features and labels; the inputs were not read",
}
SUITE = "viewrank-check"


def printable(text: str) -> str:
    """Text with control and other unprintable characters escaped, so that no file can steer the terminal."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


def describe(predicate: dict[str, Any], receipt: Path) -> str:
    status = "VERIFIED" if predicate["verified"] else "NOT VERIFIED"
    simulated = " (SIMULATED data: this says nothing about the sky)" if predicate["simulated"] else ""
    lines = [f"{status}: attempt {predicate['attempt']}{simulated}"]
    lines += _result(predicate) if predicate["verified"] else _findings(predicate["findings"])
    if predicate["verified"] and predicate["unmet"]:
        lines.append(f"REQUIRED BUT NOT MET: {', '.join(predicate['unmet'])}")
    lines.append(f"Receipt: {receipt}")
    return "\n".join(map(printable, lines))


def _result(predicate: dict[str, Any]) -> list[str]:
    studies = " and ".join(name for name, result in predicate["studies"].items() if result == "verified")
    held = [name for name, holds in predicate["scope"].items() if holds]
    others = [name for name in predicate["scope"] if name not in held]
    return [
        f"Verdict: {VERDICTS[predicate['verdict']]}",
        f"Rebuilt: the {studies}, from {STARTING_POINTS[predicate['checked_from']]}",
        f"Scope:   {', '.join(held) or 'none'}" + (f" (not {', '.join(others)})" if others else ""),
        f"Note:    {predicate['registration']['note']}",
    ]


def _findings(findings: list[dict[str, Any]]) -> list[str]:
    lines = [f"  {describe_finding(finding)}" for finding in findings[:SHOWN_FINDINGS]]
    if len(findings) > SHOWN_FINDINGS:
        lines.append(f"  ... and {len(findings) - SHOWN_FINDINGS} more in the receipt")
    return lines


def describe_finding(finding: dict[str, Any]) -> str:
    fold = None if finding["fold"] is None else f"fold {finding['fold']}"
    place = ", ".join(filter(None, [finding["artifact"], fold, finding["designation"]]))
    text = f"{finding['code']} [{finding['clause']}] {place and place + ': '}{finding['message']}"
    if finding["found"] is None and finding["expected"] is None:
        return text
    found, expected = ("null" if finding[side] is None else finding[side] for side in ("found", "expected"))
    tolerance = f", tolerance {finding['tolerance']:g}" if finding["tolerance"] else ""
    return f"{text} (found {found}, expected {expected}{tolerance})"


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
