"""The speed and memory of users' studies, beside `own_study.py` and Astropy's matcher."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path

from measuring import Row, Usage, checker, measure, worker

HERE = Path(__file__).parent
QUASARS = HERE.parent.parent / "shared" / "real" / "quasars"
EXAMPLE = HERE.parent / "examples" / "own-catalogues"
ONLY = "--only", "comparison"
_FROM_A_FRAME = """
import pandas, viewrank
frame = pandas.read_parquet({folder!r} + "/table.parquet")
assert viewrank.Study(frame, {folder!r} + "/study.toml").run({out!r}).check()
"""


class OwnBench:
    """One method for each group of rows."""

    def __init__(self, scratch: Path, seed: int) -> None:
        self._scratch, self._seed, self._out = scratch, seed, ("--out", scratch / "out")

    def quasars(self) -> Iterator[Row]:
        if not QUASARS.is_dir():
            print(f"(the quasars are not measured: {QUASARS} is missing)")
            return
        study = QUASARS / "data", "--spec", QUASARS / "study.toml", *self._out
        script = self._script(QUASARS / "expected" / "joined.parquet", "0.01")
        yield Row("script, quasars", script)
        ours = measure(worker("run", *study, *ONLY))
        yield _faster("worker, quasars", ours, script, "the script", 3, 384)
        yield _faster("checker, quasars", measure(checker("--data", *study)), script, "the script", 1)
        ablation = measure(worker("run", "--only", "ablation", "--from", self._newest(), *self._out))
        yield _slower("ablation, quasars", ablation, ours, "the comparison", 6)
        yield _faster(
            "worker, quasars, --jobs 2",
            measure(worker("run", *study, *ONLY, "--jobs", 2), cpus=2),
            ours,
            "one job",
            1.6,
        )

    def joins(self) -> Iterator[Row]:
        folder = self._simulated("join", 200_000, 10_000_000)
        astropy = measure(self._large_inputs("match", folder))
        yield Row("Astropy's matcher, 10 million rows", astropy)
        short = measure(worker("inspect", *self._study(folder)))
        yield _faster("inspect, 10 million rows", short, astropy, "Astropy", 2, 320)
        long = measure(worker("inspect", *self._study(self._simulated("join", 200_000, 100_000_000))))
        yield _slower("inspect, 100 million rows", long, short, "the time", 12)
        yield _flat("  its memory", long, short)

    def wide(self) -> Iterator[Row]:
        folder = self._simulated("table", 200_000, 20_000, 10, 512)
        script = self._script(folder / "table.parquet")
        yield Row("script, 512 dimensions", script)
        ours = measure(worker("run", *self._study(folder), *ONLY))
        yield _faster("worker, 512 dimensions", ours, script, "the script", 3, round(script.mib / 2))
        yield Row("checker, 512 dimensions", measure(checker("--data", *self._study(folder))))

    def long(self) -> Iterator[Row]:
        tenth, whole = (self._simulated("table", rows, rows // 10, 22, 8) for rows in (200_000, 2_000_000))
        small = measure(worker("run", *self._study(tenth), *ONLY))
        yield Row("worker, 200,000 rows", small)
        yield Row("checker, 200,000 rows", measure(checker("--data", *self._study(tenth))))
        yield from self._scoring(tenth, whole)
        yield _slower(
            "worker, 2 million rows", measure(worker("run", *self._study(whole), *ONLY)), small, "the time", 12, 2048
        )
        yield Row("checker, 2 million rows", measure(checker("--data", *self._study(whole))))
        yield Row("report, 2 million rows", measure(worker("report", *self._out)))

    def everyday(self) -> Iterator[Row]:
        study = self._study(self._simulated("table", 120_000, 7_000, 10, 0))
        yield Row("worker, 120,000 rows, both studies", measure(worker("run", *study)))
        yield Row("checker, 120,000 rows", measure(checker("--data", *study)))
        yield Row(
            "report and bundle, 120,000 rows",
            measure(worker("report", *self._out, "--bundle", self._scratch / "b.zip")),
        )
        from_python = _FROM_A_FRAME.format(folder=str(study[0]), out=str(self._scratch / "api"))
        yield Row("run and check from pandas, 120,000 rows", measure([sys.executable, "-c", from_python]))
        data, spec = EXAMPLE / "data", EXAMPLE / "trained.toml"
        yield Row("init, the example", measure(worker("init", data, "--spec", self._scratch / "new.toml")))
        yield Row("worker, the example", measure(worker("run", data, "--spec", spec, *self._out)))
        yield Row("checker, the example", measure(checker("--data", data, "--spec", spec, *self._out)))
        script = (
            f"import viewrank; assert viewrank.Study({str(data)!r}, {str(spec)!r}).run({str(self._out[1])!r}).check()"
        )
        yield Row("both from Python, the example", measure([sys.executable, "-c", script]))
        yield Row("power like the example", measure(worker("power", "--like", self._newest(), *self._out)))
        yield Row("list, three attempts", measure(worker("list", *self._out)))

    def _scoring(self, study: Path, table: Path) -> Iterator[Row]:
        """The script's models are timed on a tenth of the rows, as they hold 1,000 numbers for each at once."""
        others = self._simulated("table", 500_000, 0, 22, 8)
        usage = measure(self._large_inputs("predict", study))
        script = Usage(json.loads((study / "predict.json").read_text()), usage.mib)
        yield Row("script's predictions, 200,000 rows", script)
        fewer, ours = (
            measure(worker("score", self._newest(), own, "--output", own / "scores.parquet")) for own in (others, table)
        )
        yield _faster("score, 2 million rows", ours, Usage(10 * script.seconds, 0), "its rate", 2)
        yield _flat("  its memory, against 500,000 rows", ours, fewer)

    def _simulated(self, kind: str, *sizes: int) -> Path:
        folder = self._scratch / "-".join([kind, *map(str, sizes)])
        measure(self._large_inputs(kind, folder, self._seed, *sizes))
        return folder

    def _study(self, folder: Path) -> tuple[object, ...]:
        return folder, "--spec", folder / "study.toml", *self._out

    def _script(self, table: Path, *fraction: str) -> Usage:
        return measure([sys.executable, HERE / "own_study.py", table, self._scratch / "script", *fraction])

    def _newest(self) -> Path:
        return max((self._scratch / "out" / "runs").iterdir())

    @staticmethod
    def _large_inputs(*words: object) -> list[object]:
        return [sys.executable, HERE / "large_inputs.py", *words]


def _faster(work: str, usage: Usage, yardstick: Usage, name: str, times: float, mib: int | None = None) -> Row:
    ratio = yardstick.seconds / usage.seconds
    met = ratio >= times and usage.mib <= (mib or usage.mib)
    return Row(work, usage, f"{ratio:.2f}x {name}", f">= {times}x" + f", {mib} MiB" * bool(mib), met)


def _slower(work: str, usage: Usage, yardstick: Usage, name: str, times: float, mib: int | None = None) -> Row:
    ratio = usage.seconds / yardstick.seconds
    met = ratio <= times and usage.mib <= (mib or usage.mib)
    return Row(work, usage, f"{ratio:.1f}x {name}", f"<= {times}x" + f", {mib} MiB" * bool(mib), met)


def _flat(work: str, usage: Usage, smaller: Usage) -> Row:
    growth = usage.mib / smaller.mib - 1
    return Row(work, usage, f"{growth:+.1%} memory", "<= +10%", growth <= 0.1)
