"""That the attempt registered the study which the checker holds it to (R2, U22)."""

import msgspec

from ..audit import Audit
from ..errors import Halt
from ..findings import Code
from ..spec.study import USER_SPEC, VERSIONS, build_study, parse_toml
from .records import REGISTRATION, SPLITS, AnyRegistration, Registration, RegistrationV2

SPECS = "registration/specs/"
ATTACHED = "registration/attached/"


def check_spec(audit: Audit) -> AnyRegistration:
    study, site = audit.study, audit.at(Code.SPEC_MISMATCH, REGISTRATION)
    registered: AnyRegistration
    if audit.folder.json(REGISTRATION).get("format_version") == 2:
        registered, budgets = audit.folder.record(REGISTRATION, RegistrationV2), study.user_budgets
    else:
        registered, budgets = audit.folder.record(REGISTRATION, Registration), msgspec.to_builtins(study.budgets)
    if USER_SPEC in registered.specs and USER_SPEC not in study.files:
        raise site.under(Code.SPEC_NEEDED).halt(
            "the run was made with a user's spec, and the checker does not trust the attempt's copy: "
            "pass your own with --spec FILE"
        )
    if USER_SPEC in study.files and USER_SPEC not in registered.specs:
        raise site.halt("the run was made without a user's spec, but --spec gives one")
    if registered.format_version != study.format:
        raise site.halt("the attempt's format does not fit the spec", registered.format_version, study.format)
    if registered.versions not in VERSIONS[study.format]:
        raise site.halt("the run names spec versions that this checker does not have", registered.versions)
    if registered.versions != study.versions:
        study = audit.study = build_study(study.files.get(USER_SPEC), registered.versions)
    agreements = [
        site.has_hash("the protocol's hash", registered.protocol_sha256, study.sha256),
        site.match("budgets", msgspec.to_builtins(registered.budgets), budgets),
        *(_check_copy(audit, name, content) for name, content in study.files.items()),
    ]
    if not all(agreements):
        raise Halt
    return registered


def _check_copy(audit: Audit, name: str, own: bytes) -> bool:
    """A copied spec may differ from the checker's in comments and layout only."""
    path = SPECS + name
    content = audit.folder.read(path)
    if content == own:
        return True
    with audit.folder.decoding(path):
        copy = parse_toml(content)
    return audit.at(Code.SPEC_MISMATCH, path).match("the spec", copy, parse_toml(own))


def check_registration(audit: Audit, registered: AnyRegistration) -> None:
    """The fields that follow from the spec and the attempt's files. Those about the inputs come later."""
    study, folder = audit.study, audit.folder
    site = audit.at(Code.REGISTRATION, REGISTRATION)
    site.match("name", registered.name, study.protocol.name)
    site.match("frozen", registered.frozen, study.frozen)
    if study.format == 1:  # in format 2 they follow from the inputs
        site.match("features", registered.features, study.features)
    site.match("seeds", msgspec.to_builtins(registered.seeds), msgspec.to_builtins(study.protocol.seeds))
    for path in (SPLITS, *(ATTACHED + name for name in folder.digests_in(ATTACHED))):
        folder.account_for(path)
    hashes = site.under(Code.HASH_MISMATCH, "R2")
    hashes.has_hashes("the hash of the spec", registered.specs, folder.digests_in(SPECS))
    hashes.has_hashes("the hash of the attachment", registered.attached, folder.digests_in(ATTACHED))
    hashes.has_hash("the hash of the split file", registered.splits_sha256, folder.digests[SPLITS])
    if pin := audit.request.expected_registration:
        site.under(Code.REGISTRATION_PIN).has_hash("the pinned registration's hash", pin, folder.digests[REGISTRATION])
