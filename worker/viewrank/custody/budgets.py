"""The budgets of a user's study: what the user set, and for the rest what the forecast asks of the machine (U23)."""

import shutil
from dataclasses import dataclass
from functools import reduce
from math import ceil
from pathlib import Path
from typing import NoReturn

from viewrank.custody.limits import memory_on_machine_mib, more_memory
from viewrank.errors import BudgetError
from viewrank.records import Record
from viewrank.spec import Spec
from viewrank.spec.settings import GIB, MIB, UNLIMITED, Budgets
from viewrank.study.cost import Needs

# A sized budget is there to stop a runaway, not a slow machine or a run whose forecast was a little low.
_MEMORY_MARGIN, _OUTPUT_MARGIN, _TIME_MARGIN, _LEAST_SECONDS = 2, 2, 30, 600
_RECEIPT_MIB = 4
_CONTROLS = Needs.Stage(seconds=2.0, output_mib=0.01)


class Forecast(Record, frozen=True):
    resource: str
    predicted: float
    budget: float | None  # the user's or, where that is less or not set, the machine's; None if there is neither
    fits: bool


@dataclass(frozen=True)
class Demand:
    resource: str
    key: str  # under [budgets]
    predicted: float
    set_by_user: float
    on_machine: float = UNLIMITED
    remedy: str = ""  # if the machine has too little

    @property
    def forecast(self) -> Forecast:
        limit = min(self.set_by_user, self.on_machine)
        budget = round(limit, 1) if limit < UNLIMITED else None
        return Forecast(self.resource, round(self.predicted, 1), budget, self.predicted <= limit)

    def shortfalls(self) -> list[str]:
        need = f"{self.resource}: about {ceil(self.predicted):,}"
        raise_it = f"Set `budgets.{self.key} = {ceil(1.25 * self.predicted)}`, or leave it out."
        return [
            *[f"{need}, and the spec allows {self.set_by_user:g}. {raise_it}"] * (self.predicted > self.set_by_user),
            *[f"{need}, and there is {self.on_machine:,.0f}. {self.remedy}"] * (self.predicted > self.on_machine),
        ]


def machine_budgets(spec: Spec) -> Budgets:
    """For the stages before the forecast. The user's budgets wait for it, so that one refusal can name them all."""
    unlimited = {
        key: UNLIMITED for name in ("controls", "comparison") for key in (f"{name}.seconds", f"{name}.output_mib")
    }
    unlimited |= {"cumulative_seconds": UNLIMITED, "combined_output_mib": UNLIMITED}
    return spec.budgets_with(unlimited | {"memory_mib": int(memory_on_machine_mib()), "reserve_gib": 0})


def demands(needs: Needs, spec: Spec, out: Path) -> list[Demand]:
    """`inspect` shows these and `run` enforces them, so the two agree."""
    free_mib = (free_bytes(out) - spec.budgets.reserve_gib * GIB) / MIB
    output = needs.comparison.output_mib + needs.ablation.output_mib
    disk = "Free some disk space, or give another --out."

    def demand(resource: str, key: str, predicted: float, on_machine: float = UNLIMITED, remedy: str = "") -> Demand:
        return Demand(resource, key, predicted, _value(spec.budgets, key), on_machine, remedy)

    stages = {"controls": _CONTROLS, "comparison": needs.comparison, "ablation": needs.ablation}
    return [
        demand("memory, MiB", "memory_mib", needs.memory_mib, memory_on_machine_mib(), more_memory(needs.memory_mib)),
        *(demand(f"{name} time, s", f"{name}.seconds", stage.seconds) for name, stage in stages.items()),
        demand("controls and ablation, s", "cumulative_seconds", _CONTROLS.seconds + needs.ablation.seconds),
        *(demand(f"{name} output, MiB", f"{name}.output_mib", stage.output_mib) for name, stage in stages.items()),
        demand(
            "combined output, MiB",
            "combined_output_mib",
            output,
            max(free_mib, 0.0),
            disk + " Any `budgets.reserve_gib` counts too." * bool(spec.budgets.reserve_gib),
        ),
    ]


def sized_budgets(needs: Needs, spec: Spec, out: Path) -> Budgets:
    wanted = demands(needs, spec, out)
    if not all(demand.forecast.fits for demand in wanted):
        refuse(wanted)
    sized = {demand.key: _with_margin(demand) for demand in wanted}
    sized["cumulative_seconds"] += sized["controls.seconds"] + sized["ablation.seconds"]  # its check counts too
    sized |= {f"checker.{name}_seconds": sized[f"{name}.seconds"] for name in ("comparison", "ablation")}
    sized["checker.output_mib"] = _RECEIPT_MIB
    unset = {key: value for key, value in sized.items() if _value(spec.budgets, key) == UNLIMITED}
    return spec.budgets_with(unset)


def refuse(wanted: list[Demand]) -> NoReturn:
    """One refusal names all that is lacking."""
    lacking = [line for demand in wanted for line in demand.shortfalls()]
    raise BudgetError("\n  ".join(["this study needs more than it may use, so nothing was fitted:", *lacking]))


def free_bytes(out: Path) -> int:
    """On the volume that holds `out`, or would."""
    volume = next(folder for folder in (out.absolute(), *out.absolute().parents) if folder.exists())
    return shutil.disk_usage(volume).free


def _with_margin(demand: Demand) -> float:
    if demand.key.endswith("seconds"):
        return max(_LEAST_SECONDS, ceil(_TIME_MARGIN * demand.predicted))
    if demand.key == "memory_mib":
        return int(min(_MEMORY_MARGIN * demand.predicted, demand.on_machine))
    return ceil(_OUTPUT_MARGIN * demand.predicted) + _RECEIPT_MIB * (1 + (demand.key == "combined_output_mib"))


def _value(budgets: Budgets, key: str) -> float:
    return float(reduce(getattr, key.split("."), budgets))  # type: ignore[arg-type]
