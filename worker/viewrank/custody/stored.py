"""Opens what an attempt stored, in either format. Light to import."""

import re
from pathlib import Path

import msgspec

from viewrank.custody.attempt import AWAITED, COMPARISON_SUMMARY, LOG, REGISTERED, REGISTERED_SPEC
from viewrank.custody.records import AttemptRecord, Awaited, RegisteredFile, Registration
from viewrank.io.files import read_json
from viewrank.records import Format
from viewrank.spec import Spec, load_spec
from viewrank.spec.settings import Budgets
from viewrank.spec.table_study import Feature, View
from viewrank.study.summaries import ComparisonSummary, OwnComparisonSummary

_NOTICE = re.compile(r"^[\d\-]+ [\d:,]+ WARNING (.*)$", re.MULTILINE)


class _Versioned(msgspec.Struct):
    format_version: Format


def read_registration(attempt: Path) -> Registration:
    return read_json(attempt / REGISTERED, Registration)


def read_awaited(attempt: Path) -> list[RegisteredFile]:
    path = attempt / AWAITED
    return read_json(path, Awaited).inputs if path.exists() else []


def read_comparison(attempt: Path) -> ComparisonSummary:
    """In format 2 it is an `OwnComparisonSummary`."""
    path = attempt / COMPARISON_SUMMARY
    return read_json(
        path, OwnComparisonSummary if read_json(path, _Versioned).format_version == 2 else ComparisonSummary
    )


def registered_spec(attempt: Path, given: Path | None = None) -> Spec:
    """The attempt's copy of the user's spec, or else `given`, under the rules of its format and with its features."""
    registration, copy = read_registration(attempt), attempt / REGISTERED_SPEC
    spec = load_spec(given or (copy if copy.is_file() else None), stored_as=registration.format_version)
    if not registration.views:
        return spec
    owners = {view.name: view.owner for view in spec.protocol.views}
    return spec.with_views(
        tuple(
            View(name, tuple(Feature(feature, "none", ()) for feature in features), owners.get(name))
            for name, features in registration.views.items()
        )
    )


def budgets_in_force(record: AttemptRecord | None, registration: Registration | None) -> Budgets | None:
    if record and record.budgets:
        return record.budgets
    return msgspec.convert(registration.budgets, Budgets) if registration and registration.format_version == 1 else None


def notices_of(attempt: Path) -> list[str]:
    """Whatever the run warned of."""
    log = attempt / LOG
    return list(dict.fromkeys(_NOTICE.findall(log.read_text("utf-8", errors="replace")))) if log.is_file() else []
