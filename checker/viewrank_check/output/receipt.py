"""The receipt: an in-toto Statement, bound to the hashes of all that was checked (V2, V3, V5)."""

import hashlib
import json
from contextlib import suppress
from dataclasses import asdict
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from .. import __version__, guard
from ..audit import Audit
from ..custody.history import Related, related_attempts, why_not_prior
from ..custody.records import MANIFEST, REGISTRATION
from ..custody.standing import standing_failure
from ..findings import Stage
from ..request import REQUIREMENTS

STATEMENT_TYPE = "https://in-toto.io/Statement/v1"
PREDICATE_TYPE = "urn:viewrank:receipt:v2"
FORMAT_VERSION = 2
NAME = "%Y%m%dT%H%M%S.%fZ.json"
PINNED = "The registration is the one given with --expect-registration."
UNPINNED = "Nothing shows when this run was registered; --expect-registration pins it to a hash published beforehand."
TAKEN_AS_GIVEN = {
    "input_arrays": "The features and labels were taken as given in the input arrays; no catalogue was read.",
    "saved_arrays": "The features and labels were taken as given in the attempt, because of --without-inputs; "
    "give --data to rebuild them.",
}
WORKER_REPORTED = [
    "attempt.json: times, data path, limits and resource records",
    "log.txt",
    "controls/controls.json: the outcomes",
    "registration/registration.json: build",
]


def make_statement(audit: Audit) -> dict[str, Any]:
    subjects = {f"run/{path}": digest for path, digest in audit.folder.digests.items()} | audit.input_digests
    subjects |= {f"spec/{name}": hashlib.sha256(content).hexdigest() for name, content in audit.study.files.items()}
    statement = {
        "_type": STATEMENT_TYPE,
        "subject": [{"name": name, "digest": {"sha256": digest}} for name, digest in sorted(subjects.items())],
        "predicateType": PREDICATE_TYPE,
        "predicate": _predicate(audit),
    }
    return {key: _as_unicode(value) for key, value in statement.items()}


def _predicate(audit: Audit) -> dict[str, Any]:
    run, scope = audit.request.run, _scope(audit)
    related = related_attempts(run)
    passed_from = audit.checked_from if audit.verified else None
    return {
        "format_version": FORMAT_VERSION,
        "attempt": run.name,
        "checked_at": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ"),
        "verified": audit.verified,
        "studies": _studies(audit),
        "verdict": audit.verdict if audit.verified else None,
        "simulated": audit.simulated,
        "checked_from": audit.checked_from,
        "limits": _limits(audit),
        "loosened": audit.loosened,
        "standing_failure": standing_failure(
            run, audit.request.receipts, audit.folder.digests.get(MANIFEST), passed_from
        ),
        "scope": scope,
        "unmet": [name for name in audit.request.required if not scope[name]],
        "registration": _registration(audit, related),
        "findings": [asdict(finding) for finding in audit.findings.kept],
        "related_attempts": [asdict(other) for other in related],
        "earlier_attempts": [
            {"id": other.id, "status": other.status, "protocol_sha256": other.protocol_sha256, "verdict": other.verdict}
            for other in related
            if other.when == "earlier"
        ],
        "worker_reported": WORKER_REPORTED + audit.unconfirmed,
        "checker": {"version": __version__, "seconds": round(audit.guard.seconds, 3), "peak_bytes": guard.peak_bytes()},
    }


def _limits(audit: Audit) -> list[str]:
    start = [TAKEN_AS_GIVEN[audit.checked_from]] if audit.checked_from in TAKEN_AS_GIVEN else []
    supplied = [
        f"The scores of {name} were taken as given: nothing shows that their model never saw the held-out labels."
        for name in _supplied_scores(audit)
    ]
    return start + supplied + audit.limits


def _supplied_scores(audit: Audit) -> list[str]:
    return [method.name for method in audit.study.comparison_methods if method.ranker == "given"]


def _registration(audit: Audit, related: list[Related]) -> dict[str, Any]:
    sha256, objections = audit.folder.digests.get(REGISTRATION), why_not_prior(audit, related)
    pinned = sha256 is not None and sha256 == audit.request.expected_registration
    note = " ".join([PINNED if pinned else UNPINNED, *objections])
    return {"sha256": sha256, "pinned": pinned, "prior": pinned and not objections, "note": note}


def _studies(audit: Audit) -> dict[str, str]:
    faulty = {finding.stage for finding in audit.findings.kept}
    if Stage.CUSTODY not in audit.completed and faulty <= {Stage.ATTEMPT, Stage.SPEC}:
        comparison = "not_checked"
    else:
        comparison = "failed" if faulty - {Stage.ABLATION, Stage.REPORT} else "verified"
    if Stage.ABLATION in faulty:
        ablation = "failed"
    elif Stage.ABLATION in audit.completed:
        ablation = "verified"
    else:
        ablation = "not_run" if audit.has_ablation is False else "not_checked"
    return {"comparison": comparison, "ablation": ablation}


def _scope(audit: Audit) -> dict[str, bool]:
    study = audit.study
    real = audit.simulated is False
    published_counts = study.protocol.published_population.items() <= audit.counts.items()
    holds = {
        "real-data": real,
        "raw-inputs": audit.checked_from == "raw_inputs",
        "frozen-study": study.frozen,
        "published-population": study.frozen and real and published_counts,
        "both-studies": bool(audit.has_ablation),
        "supported": audit.verdict == "supported",
        "standard-rules": study.frozen or (study.format == 2 and not audit.loosened),
        "refitted": not _supplied_scores(audit),
        "published-inputs": audit.checked_from == "input_arrays" and audit.has_published_inputs,
    }
    return {name: audit.verified and holds[name] for name in REQUIREMENTS}


def _as_unicode(value: Any) -> Any:
    """Escape the bytes of any file name that is not UTF-8, since many readers of JSON refuse a lone surrogate."""
    if isinstance(value, dict):
        return {key: _as_unicode(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_as_unicode, value))
    return value.encode(errors="backslashreplace").decode() if isinstance(value, str) else value


def encode(statement: dict[str, Any]) -> str:
    return json.dumps(statement, indent=2, allow_nan=False)


def save(text: str, folder: Path, checked_at: str) -> Path:
    """Write a receipt beside the earlier ones. It appears whole or not at all."""
    path = folder / _next_name(folder, datetime.fromisoformat(checked_at))
    draft = folder / f".{path.stem}.part"
    folder.mkdir(parents=True, exist_ok=True)
    try:
        draft.write_text(text + "\n", encoding="ascii")
        return draft.rename(path)
    finally:
        draft.unlink(missing_ok=True)


def _next_name(folder: Path, now: datetime) -> str:
    """A name that sorts last, even if the clock has been set back."""
    for path in folder.glob("*.json"):
        with suppress(ValueError, OverflowError):
            now = max(now, datetime.strptime(path.name, NAME).replace(tzinfo=UTC) + timedelta(microseconds=1))
    return now.strftime(NAME)
