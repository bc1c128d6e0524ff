"""The receipt: an in-toto Statement, bound to the hashes of all that was checked (V2, V3)."""

import hashlib
import json
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from .. import __version__, guard
from ..audit import Audit
from ..custody.history import earlier_attempts
from ..custody.records import ORIGIN, REGISTRATION
from ..findings import Stage
from ..request import REQUIREMENTS

STATEMENT_TYPE = "https://in-toto.io/Statement/v1"
PREDICATE_TYPE = "urn:viewrank:receipt:v1"
FORMAT_VERSION = 1
PINNED = "The registration is the one given with --expect-registration."
UNPINNED = "Nothing shows when this run was registered; --expect-registration pins it to a hash published beforehand."
WORKER_REPORTED = [
    "attempt.json: times, data path, limits and resource records",
    "log.txt",
    "controls/controls.json: the outcomes",
    "registration/registration.json: build",
]


def make_statement(audit: Audit) -> dict[str, Any]:
    subjects = {f"run/{path}": digest for path, digest in audit.folder.digests.items()} | audit.input_digests
    subjects |= {f"spec/{name}": hashlib.sha256(content).hexdigest() for name, content in audit.study.files.items()}
    return {
        "_type": STATEMENT_TYPE,
        "subject": [{"name": name, "digest": {"sha256": digest}} for name, digest in sorted(subjects.items())],
        "predicateType": PREDICATE_TYPE,
        "predicate": _predicate(audit),
    }


def _predicate(audit: Audit) -> dict[str, Any]:
    scope = _scope(audit)
    registration = audit.folder.digests.get(REGISTRATION)
    pinned = registration is not None and registration == audit.request.expected_registration
    return {
        "format_version": FORMAT_VERSION,
        "attempt": audit.request.run.name,
        "checked_at": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ"),
        "verified": audit.verified,
        "studies": _studies(audit),
        "verdict": audit.verdict if audit.verified else None,
        "simulated": audit.simulated,
        "checked_from": audit.checked_from,
        "scope": scope,
        "unmet": [name for name in audit.request.required if not scope[name]],
        "registration": {"sha256": registration, "pinned": pinned, "note": PINNED if pinned else UNPINNED},
        "findings": [asdict(finding) for finding in audit.findings.kept],
        "earlier_attempts": earlier_attempts(audit.request.run),
        "worker_reported": WORKER_REPORTED + audit.unconfirmed,
        "checker": {"version": __version__, "seconds": round(audit.guard.seconds, 3), "peak_bytes": guard.peak_bytes()},
    }


def _studies(audit: Audit) -> dict[str, str]:
    faulty = {finding.stage for finding in audit.findings.kept}
    if Stage.CUSTODY not in audit.completed and faulty <= {Stage.ATTEMPT, Stage.SPEC}:
        comparison = "not_checked"
    else:
        comparison = "failed" if faulty - {Stage.ABLATION} else "verified"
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
        "both-studies": bool(audit.has_ablation) and ORIGIN not in audit.folder.sizes,
        "supported": audit.verdict == "supported",
    }
    return {name: audit.verified and holds[name] for name in REQUIREMENTS}


def encode(statement: dict[str, Any]) -> str:
    return json.dumps(statement, indent=2, allow_nan=False)


def save(text: str, folder: Path, checked_at: str) -> Path:
    """Write a receipt beside the earlier ones. It appears whole or not at all."""
    path = folder / f"{checked_at.replace('-', '').replace(':', '')}.json"
    draft = folder / f".{path.stem}.part"
    folder.mkdir(parents=True, exist_ok=True)
    try:
        draft.write_text(text + "\n", encoding="ascii")
        return draft.rename(path)
    finally:
        draft.unlink(missing_ok=True)
