"""Where an attempt came from, what it cost, and what its receipt says. Any of these records may be missing."""

from collections.abc import Iterator, Sequence

from msgspec.structs import asdict

from viewrank.custody.attempt import AWAITED, ORIGIN
from viewrank.custody.receipts import Finding, Predicate, read_if_sound
from viewrank.custody.records import Awaited, Build, Origin, Registration, StageRecord
from viewrank.custody.stored import budgets_in_force
from viewrank.io.files import InputFile
from viewrank.report.standing import Standing
from viewrank.report.table import Row, Table, in_words
from viewrank.spec.settings import MIB, Budgets

SCOPES = {
    "real-data": "The objects are not simulated",
    "raw-inputs": "The check began from the original files",
    "standard-rules": "The rules are the standard ones, or stricter",
    "refitted": "The training of every method in the verdict was confirmed",
    "both-studies": "The attempt holds the ablation as well as the comparison",
    "supported": "The verdict is a supported gain",
}
FROZEN_SCOPES = {
    "frozen-study": "The spec is that of the frozen study of dust clumps",
    "published-population": "The objects number as in the published study",
    "published-inputs": "The inputs are the published study's own files",
}
_ABOUT_HASHES = ("hash-mismatch", "input-changed")  # a version-1 receipt gives their hashes as found and expected


def custody_tables(standing: Standing) -> Iterator[Table]:
    registration, receipt = standing.registration, standing.receipt
    yield Table("provenance", "The attempt's record", [{"Item": item, "Value": own} for item, own in _facts(standing)])
    if registration:
        yield _inputs(registration, read_if_sound(standing.folder / AWAITED, Awaited))
        yield _related(standing, registration)
    if standing.record:
        rows = [_stage(stage, budgets_in_force(standing.record, registration)) for stage in standing.record.stages]
        note = "Times and memory are as the run reported them. Registration and comparison share one budget."
        formats = dict.fromkeys(("Time budget", "Memory budget", "Output budget", "Peak memory (MiB)"), ",.0f")
        yield Table("resources", "Time and memory", rows, note, formats | {"Output budget": ",.4g"})
    if standing.passed:
        yield _scope(standing.passed, own_table=bool(registration and registration.source == "table"))
    elif receipt and receipt.failed:
        note = "Earliest first. Each clause is in viewrank's `shared_specs`."
        yield Table("findings", "What the checker found", list(map(_finding, receipt.predicate.findings)), note)


def _related(standing: Standing, registration: Registration) -> Table:
    rows = [
        {
            "Attempt": other.id,
            "When": other.when,
            "Study": other.name,
            "Spec": "the same" if other.protocol_sha256 == registration.protocol_sha256 else "DIFFERENT",
            "Plain repeat": standing.repeats(other),
            "Labelled objects shared": other.shared_labels,
            "Verdict": in_words(other.verdict) if other.verdict else f"none ({other.status or 'unfinished'})",
        }
        for other in standing.related
    ]
    note = "As they report themselves. Attempts made in another output folder cannot be seen from here."
    return Table("other_attempts", "Other attempts on the same objects", rows, note)


def _facts(standing: Standing) -> Iterator[tuple[str, object]]:
    yield "Attempt", standing.id
    if record := standing.record:
        yield from {"Status": record.status, "Started": record.started_at, "Ended": record.ended_at}.items()
        yield "Studies asked for", " and ".join(record.studies)
        yield "Manifest SHA-256", record.manifest_sha256
    if registration := standing.registration:
        yield from {"Source": registration.source, "Protocol SHA-256": registration.protocol_sha256}.items()
        yield "Registration SHA-256", standing.registration_sha256
        yield "Seeds", ", ".join(f"{study} {seed}" for study, seed in asdict(registration.seeds).items())
        yield from _build("Build", registration.build)
    if origin := read_if_sound(standing.folder / ORIGIN, Origin):
        yield "Comparison copied from", origin.id
        yield from _build("Ablation build", origin.build)
    if (receipt := standing.receipt) and (receipt.verified or receipt.failed):
        yield "Receipt", receipt.path.name
        yield from ((f"Check of the {study}", in_words(result)) for study, result in receipt.predicate.studies.items())
        yield "Checker version", receipt.predicate.checker.get("version")
        yield "Not confirmed by the checker", "; ".join(receipt.predicate.worker_reported)


def _build(title: str, build: Build) -> Iterator[tuple[str, str]]:
    versions = {"viewrank": build.version, "Python": build.python} | build.libraries
    yield title, ", ".join(f"{name} {version}" for name, version in versions.items())
    yield f"{title} SHA-256", build.code_sha256


def _inputs(registration: Registration, awaited: Awaited | None) -> Table:
    files: dict[str, Sequence[InputFile]] = {"input": registration.inputs, "original": registration.originals}
    files["added after registration"] = awaited.inputs if awaited else []
    rows: list[Row] = [
        {"File": file.path, "Kind": kind, "Bytes": file.bytes, "SHA-256": file.sha256}
        for kind, own in files.items()
        for file in own
    ]
    rows += [
        {"File": name, "Kind": "attached", "Bytes": None, "SHA-256": digest}
        for name, digest in registration.attached.items()
    ]
    return Table("inputs", "Input files", rows)


def _stage(stage: StageRecord, budgets: Budgets | None) -> Row:
    budget = budgets and getattr(budgets, "comparison" if stage.name == "registration" else stage.name)
    return {
        "Stage": stage.name,
        "Time (s)": stage.seconds,
        "Time budget": budget and budget.seconds,
        "Peak memory (MiB)": stage.peak_bytes / MIB,
        "Memory budget": budgets and budgets.memory_mib,
        "Output (MiB)": stage.output_bytes / MIB,
        "Output budget": budget and budget.output_mib,
    }


def _scope(predicate: Predicate, *, own_table: bool) -> Table:
    rows = [
        {"Statement": meaning, "Holds": predicate.scope[name], "Scope": name}
        for name, meaning in (SCOPES if own_table else SCOPES | FROZEN_SCOPES).items()
        if name in predicate.scope
    ]
    return Table("scope", "What the check showed", rows, "`viewrank-check --require` takes the names under Scope.")


def _finding(finding: Finding) -> Row:
    details = asdict(finding)
    row = {name.capitalize(): details.pop(name) for name in ("message", "stage", "clause", "code")}
    names = {"found": "registered", "expected": "now"} if finding.code in _ABOUT_HASHES else {}
    names = {"artifact": "file", "found": "the attempt has", "expected": "the checker gets"} | names
    return row | {"Details": "; ".join(f"{names.get(k, k)} {v}" for k, v in details.items() if v is not None)}
