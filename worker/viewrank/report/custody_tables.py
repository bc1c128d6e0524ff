"""Where an attempt came from, what it cost, and what its receipt says. Any of these records may be missing."""

from collections.abc import Iterator

from msgspec.structs import asdict

from viewrank.custody.attempt import ORIGIN
from viewrank.custody.receipts import Predicate, RelatedAttempt, read_if_sound
from viewrank.custody.records import Build, Origin, Registration, StageRecord
from viewrank.io.files import sha256_of
from viewrank.report.standing import REGISTRATION, Standing
from viewrank.report.table import Row, Table, in_words
from viewrank.spec.settings import MIB, Budgets

SCOPES = {
    "real-data": "The rows are not simulated",
    "raw-inputs": "Checked from the raw inputs, not from imported copies or saved arrays",
    "frozen-study": "The spec is the frozen one",
    "published-population": "The frozen study, on the published population's counts",
    "both-studies": "The comparison and the ablation ran in one attempt",
    "supported": "The verdict is a supported gain",
}
_FACT = ("Item", "Value")


def custody_tables(standing: Standing) -> Iterator[Table]:
    registration, receipt = standing.registration, standing.receipt
    yield Table(
        "provenance", "The attempt's record", [dict(zip(_FACT, fact, strict=True)) for fact in _facts(standing)]
    )
    if registration:
        yield _inputs(registration)
    if standing.record:
        rows = [_stage(stage, registration.budgets if registration else None) for stage in standing.record.stages]
        note = "Times and memory are as the worker reported them. Registration and comparison share one budget."
        budgets = dict.fromkeys(("Time budget", "Memory budget", "Output budget"), ",g")
        yield Table("resources", "Resources against budgets", rows, note, budgets | {"Peak memory (MiB)": ".0f"})
    if receipt and not receipt.changes:
        yield _scope(receipt.predicate) if standing.state == "verified" else _findings(receipt.predicate)


def attempts_table(others: list[RelatedAttempt], standing: Standing, protocol_sha256: str) -> Table:
    rows = [
        {
            "Attempt": other.id,
            "When": "earlier" if other.id < standing.id else "later",
            "Status": other.status,
            "Spec": "the same" if other.protocol_sha256 == protocol_sha256 else "DIFFERENT",
            "Verdict": other.verdict and in_words(other.verdict),
            "Protocol SHA-256": other.protocol_sha256,
        }
        for other in others
    ]
    note = "As they report themselves. Attempts made in another output folder cannot be seen from here."
    return Table("other_attempts", "Other attempts on the same inputs", rows, note)


def _facts(standing: Standing) -> Iterator[tuple[str, object]]:
    yield "Attempt", standing.id
    if record := standing.record:
        yield from {"Status": record.status, "Started": record.started_at, "Ended": record.ended_at}.items()
        yield "Studies asked for", " and ".join(record.studies)
        yield "Manifest SHA-256", record.manifest_sha256
    if registration := standing.registration:
        yield from {"Source": registration.source, "Protocol SHA-256": registration.protocol_sha256}.items()
        yield "Registration SHA-256", sha256_of(standing.folder / REGISTRATION)
        yield "Seeds", ", ".join(f"{study} {seed}" for study, seed in asdict(registration.seeds).items())
        yield from _build("Build", registration.build)
    if origin := read_if_sound(standing.folder / ORIGIN, Origin):
        yield "Comparison copied from", origin.id
        yield from _build("Ablation build", origin.build)
    if (receipt := standing.receipt) and not receipt.changes:
        yield "Receipt", receipt.path.name
        yield from ((f"Check of the {study}", in_words(result)) for study, result in receipt.predicate.studies.items())
        yield "Checker version", receipt.predicate.checker.get("version")
        yield "Not confirmed by the checker", "; ".join(receipt.predicate.worker_reported)


def _build(title: str, build: Build) -> Iterator[tuple[str, str]]:
    versions = {"viewrank": build.version, "Python": build.python} | build.libraries
    yield title, ", ".join(f"{name} {version}" for name, version in versions.items())
    yield f"{title} SHA-256", build.code_sha256


def _inputs(registration: Registration) -> Table:
    files = {"input": registration.inputs, "original": registration.originals}
    rows: list[Row] = [
        {"File": file.path, "Kind": kind, "Bytes": file.bytes, "SHA-256": file.sha256}
        for kind, own in files.items()
        for file in own
    ]
    rows += [
        {"File": name, "Kind": "attached", "Bytes": None, "SHA-256": digest}
        for name, digest in registration.attached.items()
    ]
    return Table("inputs", "Registered files", rows)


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


def _scope(predicate: Predicate) -> Table:
    rows = [{"Scope": name, "Meaning": SCOPES.get(name), "Holds": holds} for name, holds in predicate.scope.items()]
    notes = [predicate.registration.note] if predicate.registration and predicate.registration.note else []
    return Table("scope", "The receipt's scope", rows, " ".join(notes))


def _findings(predicate: Predicate) -> Table:
    rows = []
    for finding in predicate.findings:
        details = asdict(finding)
        row = {name.capitalize(): details.pop(name) for name in ("stage", "clause", "code", "message")}
        rows.append(row | {"Details": "; ".join(f"{k} {v}" for k, v in details.items() if v is not None)})
    return Table("findings", "The checker's findings", rows, "Earliest stage first. Clauses are those of the specs.")
