"""A receipt retold for a reader who has not seen the protocols."""

from pathlib import Path
from typing import Any

SHOWN_FINDINGS = 5
SHOWN_ATTEMPTS = 10
VERDICTS = {
    "supported": "gain supported",
    "no_gain_demonstrated": "no gain demonstrated",
    "insufficient_evidence": "insufficient evidence",
}
MEANINGS = {
    "supported": "The embedding found more positives than every baseline, by the registered margin.",
    "no_gain_demonstrated": "This does not show that the methods are equal.",
    "insufficient_evidence": "The labels are too few or too unevenly spread, so the question stays open.",
}
STARTING_POINTS = {
    "raw_inputs": "the original files",
    "imported_copies": "converted copies of the files, not from the originals",
    "input_arrays": "ready-made arrays of features and labels",
    "saved_arrays": "the attempt's own features and labels, without reading the inputs",
}
Predicate = dict[str, Any]


def printable(text: str) -> str:
    """Text with control and other unprintable characters escaped, so that no file can steer the terminal."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


def describe(predicate: Predicate, receipt: Path) -> str:
    verified = predicate["verified"]
    lines = [_headline(predicate)]
    if verified:
        studies = " and the ".join(name for name, result in predicate["studies"].items() if result == "verified")
        lines.append(f"An independent program rebuilt the {studies} from {STARTING_POINTS[predicate['checked_from']]}.")
        lines.append(f"Verdict: {VERDICTS[predicate['verdict']]}. {MEANINGS[predicate['verdict']]}")
    lines += _standing_failure(predicate)
    lines += _section("Limits of this check:", predicate["limits"])
    lines += _section("Loosened settings, which make support easier:", list(map(_setting, predicate["loosened"])))
    lines += _section("Other attempts on the same labels or files:", _attempts(predicate["related_attempts"]))
    if verified:
        lines.append(f"Registration: {predicate['registration']['note']}")
        lines.append(f"Would pass --require: {', '.join(name for name, holds in predicate['scope'].items() if holds)}")
        lines += [f"REQUIRED BUT NOT MET: {', '.join(predicate['unmet'])}"] if predicate["unmet"] else []
    findings = list(map(describe_finding, predicate["findings"]))
    lines += _section("What is wrong:", _first(findings, SHOWN_FINDINGS))
    return "\n".join(map(printable, [*lines, f"Receipt: {receipt}"]))


def _headline(predicate: Predicate) -> str:
    status = "NOT VERIFIED"
    if predicate["verified"]:
        status = "PASSED A WEAKER CHECK, BUT A FAILURE STANDS" if predicate["standing_failure"] else "VERIFIED"
    simulated = " (SIMULATED data: this says nothing about the sky)" if predicate["simulated"] else ""
    return f"{status}: attempt {predicate['attempt']}{simulated}"


def _standing_failure(predicate: Predicate) -> list[str]:
    if not predicate["standing_failure"]:
        return []
    return [
        f"An earlier check failed (receipt {predicate['standing_failure']}). "
        "That failure stands until a check that goes as far back to the inputs passes."
    ]


def _section(title: str, items: list[str]) -> list[str]:
    return [title, *(f"  {item}" for item in items)] if items else []


def _first(items: list[str], shown: int) -> list[str]:
    return items if len(items) <= shown else [*items[:shown], f"... and {len(items) - shown} more in the receipt"]


def _setting(setting: dict[str, Any]) -> str:
    standard = "the blocks are finer than the standard ones"
    if setting["standard"] is not None:
        standard = f"the standard is {setting['standard']}"
    return f"{setting['key']} is {setting['value']}; {standard}"


def _attempts(related: list[dict[str, Any]]) -> list[str]:
    """The newest first, since the list may be cut."""
    lines = [
        f"{other['name']}: {VERDICTS.get(other['verdict']) or 'no verdict, ' + other['status']} "
        f"({other['when']} attempt {other['id']}, {other['shared_labels']:,} labelled objects in common)"
        for other in reversed(related)
    ]
    return _first(lines, SHOWN_ATTEMPTS)


def describe_finding(finding: dict[str, Any]) -> str:
    fold = None if finding["fold"] is None else f"fold {finding['fold']}"
    place = ", ".join(filter(None, [finding["artifact"], fold, finding["designation"]]))
    text = f"{finding['code']} [{finding['clause']}] {place and place + ': '}{finding['message']}"
    if finding["found"] is None and finding["expected"] is None:
        return text
    found, expected = ("null" if finding[side] is None else finding[side] for side in ("found", "expected"))
    tolerance = f", tolerance {finding['tolerance']:g}" if finding["tolerance"] else ""
    return f"{text} (found {found}, expected {expected}{tolerance})"
