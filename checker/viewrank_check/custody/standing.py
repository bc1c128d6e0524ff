"""An attempt's earlier receipts, and the failure among them that a weaker check cannot bury (V8, V9)."""

from pathlib import Path
from typing import Any, Literal

from msgspec import Struct, field

from ..request import is_litter
from .neighbours import read_record
from .records import COMPARISON_SUMMARY, MANIFEST, Summary, Verdict

REACH = {"raw_inputs": 3, "input_arrays": 3, "imported_copies": 2, "saved_arrays": 1, None: 0}


class Subject(Struct):
    name: str
    digest: dict[str, str]


class Result(Struct):
    """The fields of a predicate that decide whether it counts, which both versions have."""

    attempt: str
    verified: bool
    studies: dict[str, str]
    verdict: Verdict | None
    simulated: bool | None
    checked_from: Literal["raw_inputs", "input_arrays", "imported_copies", "saved_arrays"] | None
    scope: dict[str, bool]
    findings: list[Any]


class Receipt(Struct):
    subject: list[Subject]
    predicate: Result
    kind: Literal["urn:viewrank:receipt:v1", "urn:viewrank:receipt:v2"] = field(name="predicateType")

    @property
    def manifest_sha256(self) -> str | None:
        return next((file.digest.get("sha256") for file in self.subject if file.name == f"run/{MANIFEST}"), None)


def counts(result: Result, attempt: str, verdict: Verdict | None) -> bool:
    """V9. `verdict` is that of the attempt's summary."""
    if result.attempt != attempt or not (result.verified == (not result.findings) == (result.verdict is not None)):
        return False
    if not result.verified:
        return not any(result.scope.values())
    return (
        result.studies.get("comparison") == "verified"
        and result.studies.get("ablation") in ("verified", "not_run")
        and result.checked_from is not None
        and result.simulated is not None
        and result.scope.get("supported") == (result.verdict == "supported")
        and result.scope.get("raw-inputs") == (result.checked_from == "raw_inputs")
        and result.scope.get("real-data") == (not result.simulated)
        and result.verdict == verdict
    )


def standing_failure(run: Path, receipts: Path, manifest_sha256: str | None, passed_from: str | None) -> str | None:
    """The newest earlier receipt whose failure stands after this check. `passed_from` is None if this one failed."""
    summary = read_record(run, COMPARISON_SUMMARY, Summary)
    later_passes = [REACH[passed_from]] if passed_from else []
    for name in sorted((path.name for path in receipts.glob("*.json") if not is_litter(path.name)), reverse=True):
        receipt = read_record(receipts, name, Receipt)
        if not receipt or not counts(receipt.predicate, receipts.name, summary.verdict if summary else None):
            continue
        reach = REACH[receipt.predicate.checked_from]
        if receipt.predicate.verified:
            later_passes.append(reach)
        elif manifest_sha256 and receipt.manifest_sha256 == manifest_sha256 and max(later_passes, default=-1) < reach:
            return name
    return None
