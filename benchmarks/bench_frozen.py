"""The frozen study's speed and memory, beside `baseline.py`."""

import sys
from collections.abc import Iterator
from pathlib import Path

from measuring import Command, Row, Usage, checker, measure, side_by_side, worker

HERE = Path(__file__).parent
REAL_SURVEY = HERE.parent.parent / "shared" / "real" / "atlasgal-malt90" / "data"
MEMORY_MIB = 192
LARGE_BUDGETS = """
[budgets]
memory_mib = 640
combined_output_mib = 160
comparison.output_mib = 120
ablation.output_mib = 120
"""


class FrozenBench:
    def __init__(self, scratch: Path, seed: int, rounds: int) -> None:
        self._scratch, self._out, self._seed, self._rounds = scratch, scratch / "out", seed, rounds
        self._full = self._simulated("full")

    def rows(self, real: Path) -> Iterator[Row]:
        full = self._against_baseline(self._full)
        yield Row("baseline, full size", full["baseline"])
        yield _faster("worker, full size", full["worker"], full["baseline"], 5)
        yield _faster("checker, full size", full["checker"], full["baseline"], 3)
        yield from self._other_commands()
        if real.is_dir():
            usage = self._against_baseline(real)
            yield Row("baseline, real survey", usage["baseline"])
            yield _faster("worker, real survey", usage["worker"], usage["baseline"], 3)
            yield Row("checker, real survey", usage["checker"])
        else:
            print(f"(the real survey is not measured: {real} is missing; see --real)")
        yield from self._scaled(full)
        yield from self._quick_answers()

    def _simulated(self, name: str, *options: object) -> Path:
        measure(worker("simulate", self._scratch / name, "--seed", self._seed, *options))
        return self._scratch / name

    def _both(self, data: Path, *options: object) -> dict[str, Command]:
        options = ("--out", self._out, *options)
        return {"worker": worker("run", data, *options), "checker": checker("--data", data, *options)}

    def _against_baseline(self, data: Path) -> dict[str, Usage]:
        baseline = [sys.executable, HERE / "baseline.py", data, self._scratch / "baseline"]
        return side_by_side({"baseline": baseline, **self._both(data)}, self._rounds)

    def _other_commands(self) -> Iterator[Row]:
        """These follow the full-size run, which is then the newest."""
        out = ("--out", self._out)
        with (self._full / "higal.csv").open() as rows:
            parent = next(cells[0] for cells in (row.split(",") for row in rows) if _is_parent(cells))
        limited = {
            "report, full size": (worker("report", *out), 5.0),
            "explain, full size": (worker("explain", parent, *out), 1.0),
            "power, default table": (worker("power", self._full, "--positives", 27, "--negatives", 235), 5.0),
        }
        for work, (command, seconds) in limited.items():
            yield _within(work, side_by_side({work: command}, self._rounds)[work], seconds)
        page_mb = next(self._out.glob("reports/*/report.html")).stat().st_size / 1e6
        bundled = measure(worker("report", *out, "--bundle", self._scratch / "bundle.zip"))
        yield Row("report with a bundle", bundled, f"page of {page_mb:.2f} MB", "<= 2 MB", page_mb <= 2)
        yield Row("register, full size", measure(worker("register", self._full, *out)))
        yield Row("inspect, full size", measure(worker("inspect", self._full, *out)))
        yield Row("simulate, full size", measure(worker("simulate", self._scratch / "again")))
        yield Row("import of CSV, full size", measure(worker("import", self._full, self._scratch / "imported")))
        for name, usage in side_by_side(self._both(HERE.parent / "tests/small_case/data"), self._rounds).items():
            yield Row(f"{name}, small case", usage)

    def _scaled(self, full: dict[str, Usage]) -> Iterator[Row]:
        for name, usage in side_by_side(self._both(self._simulated("long", "--neowise-scale", 10)), 1).items():
            growth = usage.mib / full[name].mib - 1
            yield Row(f"{name}, 10x NEOWISE rows", usage, f"{growth:+.1%} memory", "<= +10%", growth <= 0.1)
        (self._scratch / "long" / "neowise.csv").unlink()
        spec = self._scratch / "large.toml"
        spec.write_text(LARGE_BUDGETS)
        large = self._simulated("large", "--scale", 10, "--label-scale", 1)
        for name, usage in side_by_side(self._both(large, "--spec", spec), 1).items():
            factor = usage.seconds / full[name].seconds
            met = factor <= 12 and usage.mib <= 640
            yield Row(f"{name}, 10x all but labels", usage, f"{factor:.1f}x the time", "<= 12x, 640 MiB", met)

    def _quick_answers(self) -> Iterator[Row]:
        out, spec = ("--out", self._scratch / "refused"), self._scratch / "bad.toml"
        spec.write_text("[split]\n")
        for expect, commands in {
            0: {"worker, --help": worker("--help"), "checker, --help": checker("--help")},
            2: {
                "worker, bad path": worker("run", self._scratch / "nowhere", *out),
                "worker, bad spec": worker("run", self._full, "--spec", spec, *out),
                "checker, bad path": checker(self._scratch / "nowhere"),
                "checker, bad spec": checker("--spec", spec, "--out", self._out),
            },
        }.items():
            for work, usage in side_by_side(commands, 3 * self._rounds, expect).items():
                yield _within(work, usage, 0.15)


def _is_parent(cells: list[str]) -> bool:
    distance, stage = cells[5], cells[10]
    return stage == "1" and 0 < float(distance or 0) <= 4


def _faster(work: str, usage: Usage, baseline: Usage, times: int) -> Row:
    ratio = baseline.seconds / usage.seconds
    met = ratio >= times and usage.mib <= MEMORY_MIB
    return Row(work, usage, f"{ratio:.1f}x the baseline", f">= {times}x, {MEMORY_MIB} MiB", met)


def _within(work: str, usage: Usage, seconds: float) -> Row:
    return Row(work, usage, "", f"<= {seconds:g} s", usage.seconds <= seconds)
