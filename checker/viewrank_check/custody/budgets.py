"""The worker's record of its resources, against the budgets (R6)."""

from ..audit import Audit
from ..findings import Code
from ..guard import GIB, MIB
from ..site import Site
from .records import ATTEMPT, AttemptRecord


def check_stages(audit: Audit, record: AttemptRecord) -> None:
    site, budgets = audit.at(Code.BUDGET_RECORD, ATTEMPT), audit.study.budgets
    names = ["controls", "registration", "comparison"] + (["ablation"] if audit.has_ablation else [])
    site.match("the list of stages", [stage.name for stage in record.stages], names)
    site.match("cpus", record.cpus, 1)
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
