"""The other attempts on the same inputs, so that a spec changed after a readout cannot pass unseen."""

from pathlib import Path

from viewrank.custody.attempt import RECORD, attempts_in
from viewrank.custody.receipts import ListedAttempt
from viewrank.custody.records import AttemptRecord, Registration
from viewrank.report.standing import REGISTRATION, Standing, read_if_sound
from viewrank.study.summaries import ComparisonSummary


def other_attempts(standing: Standing) -> list[ListedAttempt]:
    """Those beside this one now, and those that the checker saw, even if they have since been removed."""
    listed = {other.id: other for other in standing.receipt.predicate.earlier_attempts} if standing.receipt else {}
    for folder in attempts_in(standing.out):
        theirs = read_if_sound(folder / REGISTRATION, Registration)
        if folder.name != standing.id and theirs and _input_hashes(theirs) == _input_hashes(standing.registration):
            listed[folder.name] = _as_it_reports_itself(folder, theirs)
    return sorted(listed.values(), key=lambda other: other.id)


def earlier_readouts_of_other_specs(standing: Standing, others: list[ListedAttempt]) -> int:
    own = standing.registration and standing.registration.protocol_sha256
    return sum(1 for other in others if other.id < standing.id and other.verdict and other.protocol_sha256 != own)


def _input_hashes(registration: Registration | None) -> list[str]:
    return sorted(file.sha256 for file in registration.inputs) if registration else []


def _as_it_reports_itself(folder: Path, registration: Registration) -> ListedAttempt:
    record = read_if_sound(folder / RECORD, AttemptRecord)
    summary = read_if_sound(folder / "comparison" / "summary.json", ComparisonSummary)
    status, verdict = record.status if record else None, summary.verdict if summary else None
    return ListedAttempt(folder.name, status, registration.protocol_sha256, verdict)
