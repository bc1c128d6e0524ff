"""That the attempt registered the study which the checker holds it to (R2)."""

import msgspec

from ..audit import Audit
from ..errors import Halt
from ..findings import Code
from ..spec.study import USER_SPEC, VERSIONS, build_study, parse_toml
from .records import REGISTRATION, SPLITS, Registration

SPECS = "registration/specs/"
ATTACHED = "registration/attached/"


def check_spec(audit: Audit) -> Registration:
    registered = audit.folder.record(REGISTRATION, Registration)
    site = audit.at(Code.SPEC_MISMATCH, REGISTRATION)
    if USER_SPEC in registered.specs and USER_SPEC not in audit.study.files:
        raise site.under(Code.SPEC_NEEDED).halt(
            "the run was made with a user's spec, and the checker does not trust the attempt's copy: "
            "pass your own with --spec FILE"
        )
    if USER_SPEC in audit.study.files and USER_SPEC not in registered.specs:
        raise site.halt("the run was made without a user's spec, but --spec gives one")
    _use_registered_versions(audit, registered.versions)
    study = audit.study
    agreements = [
        site.match("protocol_sha256", registered.protocol_sha256, study.sha256),
        site.match("budgets", msgspec.to_builtins(registered.budgets), msgspec.to_builtins(study.budgets)),
        *(_check_copy(audit, name, content) for name, content in study.files.items()),
    ]
    if not all(agreements):
        raise Halt
    return registered


def _use_registered_versions(audit: Audit, versions: dict[str, int]) -> None:
    shipped = VERSIONS[audit.study.format]
    if versions not in shipped:
        site = audit.at(Code.SPEC_MISMATCH, REGISTRATION)
        raise site.halt("the run names spec versions that this checker does not have", versions, shipped)
    if versions != audit.study.versions:
        audit.study = build_study(audit.study.files.get(USER_SPEC), versions)


def _check_copy(audit: Audit, name: str, own: bytes) -> bool:
    """A copied spec may differ from the checker's in comments and layout only."""
    path = SPECS + name
    content = audit.folder.read(path)
    if content == own:
        return True
    with audit.folder.decoding(path):
        copy = parse_toml(content)
    return audit.at(Code.SPEC_MISMATCH, path).match("the spec", copy, parse_toml(own))


def check_registration(audit: Audit, registered: Registration) -> None:
    """The fields that follow from the spec and the attempt's files. Those about the inputs come later."""
    study, folder = audit.study, audit.folder
    site = audit.at(Code.REGISTRATION, REGISTRATION)
    site.match("name", registered.name, study.protocol.name)
    site.match("frozen", registered.frozen, study.frozen)
    site.match("features", registered.features, study.features)
    site.match("seeds", msgspec.to_builtins(registered.seeds), msgspec.to_builtins(study.protocol.seeds))
    for path in (SPLITS, *(ATTACHED + name for name in folder.digests_in(ATTACHED))):
        folder.account_for(path)
    hashes = site.under(Code.HASH_MISMATCH, "R2")
    hashes.match("specs", registered.specs, folder.digests_in(SPECS))
    hashes.match("attached", registered.attached, folder.digests_in(ATTACHED))
    hashes.match("splits_sha256", registered.splits_sha256, folder.digests[SPLITS])
    if pin := audit.request.expected_registration:
        site.under(Code.REGISTRATION_PIN).match("the registration's hash", folder.digests[REGISTRATION], pin)
