"""The attempt as a whole: that it finished, holds exactly the files it should, and kept its budgets (R4 to R7, U23)."""

import os
from typing import Any

import msgspec

from ..audit import Audit
from ..errors import Halt
from ..findings import Code
from ..guard import GIB, MIB
from ..site import Site
from ..spec.protocol import Budgets
from .folder import is_plain_name
from .neighbours import read_digest, read_record
from .records import ATTEMPT, CONTROLS, LOG, MANIFEST, ORIGIN, AttemptRecord, Manifest, Origin

COPIED = ("registration/", "comparison/")  # into a later ablation


def check_finished(audit: Audit) -> AttemptRecord:
    folder = audit.folder
    for path in folder.unsafe:
        audit.at(Code.FILE_UNSAFE, path).report("a symbolic link or special file, which was not opened")
    if folder.unsafe:
        raise Halt
    unfinished = audit.at(Code.ATTEMPT_UNFINISHED, ATTEMPT)
    if ATTEMPT not in folder.sizes:
        raise unfinished.halt("there is no such file: the attempt was cut off, or is still at work")
    record = folder.record(ATTEMPT, AttemptRecord)
    audit.has_ablation = "ablation" in record.studies
    if record.status == "running":
        raise unfinished.halt("the attempt is marked running: it was cut off, or is still at work")
    if record.status == "failed":
        raise audit.at(Code.ATTEMPT_FAILED, ATTEMPT).halt(f'the attempt failed: "{record.reason}"')
    _check_record(audit, record)
    return record


def _check_record(audit: Audit, record: AttemptRecord) -> None:
    site = audit.at(Code.ATTEMPT_RECORD, ATTEMPT)
    site.match("id", record.id, audit.request.run.name)
    site.match("exit_code", record.exit_code, 0)
    site.match("reason", record.reason, None)
    if record.ended_at is None or record.ended_at < record.started_at:
        site.report("a finished attempt must end after it starts", record.ended_at)
    if ORIGIN in audit.folder.sizes:
        allowed = [["ablation"], ["comparison", "ablation"]]
    else:
        allowed = [["comparison"], ["comparison", "ablation"]]
    if record.studies not in allowed:
        site.report("studies is not something that this attempt can have been asked for", record.studies)


def check_manifest(audit: Audit, record: AttemptRecord) -> None:
    folder = audit.folder
    if folder.total_bytes > folder.max_bytes:
        site = audit.at(Code.FILE_OVERSIZED, max(folder.sizes, key=folder.sizes.__getitem__))
        message = "the attempt, of which this is the largest file, is over budgets.combined_output_mib"
        raise site.halt(message, folder.total_bytes, folder.max_bytes)
    listed = folder.record(MANIFEST, Manifest).files
    folder.account_for(LOG)
    audit.at(Code.HASH_MISMATCH, MANIFEST).has_hash("the hash", record.manifest_sha256, folder.digests[MANIFEST])
    present = {path: digest for path, digest in folder.digests.items() if path not in (ATTEMPT, LOG, MANIFEST)}
    for path, digest in present.items():
        if path in listed:
            audit.at(Code.HASH_MISMATCH, path).has_hash("the hash", listed[path], digest)
        else:
            audit.at(Code.FILE_UNEXPECTED, path).report("the file is not in the manifest")
    missing = sorted(listed.keys() - present.keys())
    for path in missing:
        audit.at(Code.FILE_MISSING, path).report("the manifest lists this, but it is no artifact of the attempt")
    if missing:
        raise Halt


def check_controls(audit: Audit) -> None:
    artifacts = audit.study.artifacts
    passed = [{"name": name, "passed": True} for name in artifacts["controls"]]
    expected = {"format_version": 1, "controls": passed}
    audit.at(Code.CONTROLS, CONTROLS).match("the record", audit.folder.json(CONTROLS), expected)


def check_origin(audit: Audit, record: AttemptRecord) -> None:
    """A later ablation must hold the very comparison of the attempt that it names (R7)."""
    if ORIGIN not in audit.folder.sizes:
        return
    origin, site = audit.folder.record(ORIGIN, Origin), audit.at(Code.ORIGIN, ORIGIN)
    audit.unconfirmed.append("origin.json: build")
    if not is_plain_name(origin.id):
        raise site.under(Code.FILE_UNSAFE).halt("id is not the name of an attempt", origin.id)
    if origin.id >= record.id:
        site.report("id does not name an earlier attempt", origin.id)
    earlier = audit.request.run.parent / origin.id
    if not os.path.lexists(earlier):
        audit.unconfirmed.append("origin.json: id and manifest_sha256, since that attempt is not beside this one")
        return
    site.has_hash(f"the manifest of {origin.id}", origin.manifest_sha256, read_digest(earlier, MANIFEST))
    manifest = read_record(earlier, MANIFEST, Manifest)
    theirs = {path: digest for path, digest in manifest.files.items() if path.startswith(COPIED)} if manifest else {}
    ours = {path: digest for path, digest in audit.folder.digests.items() if path.startswith(COPIED)}
    site.has_hashes("the copy of", theirs, ours)


def check_nothing_else(audit: Audit, leaving: str | None = None) -> None:
    """Report each file that no clause has called for, apart from those in a folder that is still to be checked."""
    for path in sorted(audit.folder.sizes.keys() - audit.folder.accounted):
        if not (leaving and path.startswith(leaving)):
            audit.at(Code.FILE_UNEXPECTED, path).report("the file has no place in this attempt")
            audit.folder.account_for(path)


def check_budgets(audit: Audit, record: AttemptRecord) -> None:
    site, budgets = audit.at(Code.BUDGET_RECORD, ATTEMPT), _budgets_in_force(audit, record)
    names = ["controls", "registration", "comparison"] + (["ablation"] if audit.has_ablation else [])
    site.match("the list of stages", [stage.name for stage in record.stages], names)
    if record.cpus < 1 or (audit.study.format == 1 and record.cpus > 1):
        site.report("cpus is not a number that the run may have used", record.cpus)
    memory = budgets.memory_mib * MIB
    if record.limits.memory_bytes is not None and record.limits.memory_bytes < memory:
        site.report("the run started in a cgroup under budgets.memory_mib", record.limits.memory_bytes, memory)
    for stage in record.stages:
        site.match(f"output_bytes of {stage.name}", stage.output_bytes, _folder_bytes(audit, stage.name))
        _at_most(site, f"the peak memory of {stage.name}", max(stage.peak_bytes, stage.sampled_peak_bytes), memory)
        if stage.min_free_bytes < (reserve := budgets.reserve_gib * GIB):
            site.report(f"the free space in {stage.name} fell under the reserve", stage.min_free_bytes, reserve)
    for budget, stages in (
        (budgets.controls, ["controls"]),
        (budgets.comparison, ["registration", "comparison"]),
        (budgets.ablation, ["ablation"]),
    ):
        size = sum(_folder_bytes(audit, name) for name in stages)
        _at_most(site, f"the time of {' and '.join(stages)}", _seconds(record, stages), budget.seconds)
        _at_most(site, f"the output of {' and '.join(stages)}", size, budget.output_mib * MIB)
    _at_most(site, "the time of controls and ablation", _cumulative_seconds(record), budgets.cumulative_seconds)
    _at_most(site, "the size of the attempt", audit.folder.total_bytes, budgets.combined_output_mib * MIB)


def _budgets_in_force(audit: Audit, record: AttemptRecord) -> Budgets:
    """In format 2 the worker sizes each budget that the user did not set, and records them all."""
    study, site = audit.study, audit.at(Code.ATTEMPT_RECORD, ATTEMPT)
    site.match("format_version", record.format_version, study.format)
    if study.format == 1:
        if record.budgets is not msgspec.UNSET:
            site.report("budgets has no place in format 1")
        return study.budgets
    if not isinstance(record.budgets, Budgets):
        raise site.halt("a finished attempt must record the budgets in force")
    in_force = _flatten(msgspec.to_builtins(record.budgets))
    for name, value in ({"reserve_gib": 0} | _flatten(study.user_budgets)).items():
        site.under(Code.BUDGET_RECORD, "U23").match(f"budgets.{name}", in_force[name], float(value))
    return record.budgets


def _flatten(budgets: dict[str, Any]) -> dict[str, float]:
    flat: dict[str, float] = {}
    for key, value in budgets.items():
        flat |= {f"{key}.{name}": each for name, each in value.items()} if isinstance(value, dict) else {key: value}
    return flat


def start_ablation_clock(audit: Audit, record: AttemptRecord) -> None:
    """The check of the ablation has its own budget, and also shares one with the worker."""
    budgets = audit.study.budgets
    own = budgets.checker.ablation_seconds, "checker.ablation_seconds"
    shared = budgets.cumulative_seconds - _cumulative_seconds(record), "cumulative_seconds"
    audit.guard.poll()
    audit.guard.allow(*min(own, shared))


def _at_most(site: Site, what: str, value: float, limit: float) -> None:
    if not value <= limit:
        site.report(f"{what} is over its budget", value, limit)


def _folder_bytes(audit: Audit, name: str) -> int:
    return sum(size for path, size in audit.folder.sizes.items() if path.startswith(f"{name}/"))


def _seconds(record: AttemptRecord, names: list[str]) -> float:
    return sum(stage.seconds for stage in record.stages if stage.name in names)


def _cumulative_seconds(record: AttemptRecord) -> float:
    return _seconds(record, ["controls", "ablation"])
