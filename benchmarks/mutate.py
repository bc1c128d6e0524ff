"""`make mutate`: seeded mutations of the worker, and how many of those that change a result the checker catches.

Comparisons, signs and constants are changed one at a time, on lines that a study really runs. There are three SIMULATED
studies: the frozen one, a user's with joins, and one whose files must be imported. Exits 1 if a mutant survives.
"""

import argparse
import json
import os
import random
import secrets
import shutil
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1")

import numpy as np
import pyarrow.parquet as parquet
from astropy.table import Table

from mutants import Mutant, in_fork, mutants_of, noting_lines, program

ROOT = Path(__file__).resolve().parent.parent
WORKER = ROOT / "worker" / "viewrank"
SMALL, EXAMPLE = ROOT / "tests/small_case/data", ROOT / "examples/own-catalogues"
WARM = [
    "pyarrow.compute",
    "pyarrow.csv",
    "scipy.optimize",
    "scipy.spatial",
    "sklearn.ensemble",
    "astropy_healpix",
    "psutil",
]
BUDGETS = "budgets = { reserve_gib = 0, memory_mib = 2048 }\n"
# The protocols' own tolerances. Logistic solvers stop at different points.
TOLERANCE, LINEAR_TOLERANCE = 1e-7, 1e-4


@dataclass(frozen=True)
class Case:
    name: str
    data: Path
    spec: Path
    layers: tuple[str, ...]  # whose lines are mutated
    options: tuple[str, ...] = ()
    imported: bool = False

    def run(self, out: Path, mutant: Mutant | None = None, lines: Path | None = None) -> Path | None:
        """The attempt, if it finished. A run's importer is a new process, so here the import comes first."""
        shutil.rmtree(out, ignore_errors=True)
        for words in [["import"]] * self.imported + [["run", *self.options]]:

            def work(words: list[str] = words) -> None:
                if lines and (words == ["import"]) == self.imported:
                    noting_lines(lines, WORKER)
                program("viewrank", [*words, self.data, "--spec", self.spec, "--out", out], mutant)

            if in_fork(work):
                return None
        return next((out / "runs").iterdir())

    def check(self, attempt: Path) -> int:
        return in_fork(partial(program, "viewrank_check", [attempt, "--data", self.data, "--spec", self.spec]))


def cases(folder: Path) -> list[Case]:
    (frozen := folder / "frozen.toml").write_text(BUDGETS)
    (own := folder / "own.toml").write_text(BUDGETS + "splits.folds = 2\n" + (EXAMPLE / "trained.toml").read_text())
    science, only = ("study", "cohort", "surveys", "spec", "io"), ("--only", "comparison")
    return [
        Case("frozen study", SMALL, frozen, science),
        Case("user's study with joins", EXAMPLE / "data", own, science, only),
        Case("imported files", as_archives_give_them(folder / "archives"), frozen, ("io", "surveys"), only, True),
    ]


def as_archives_give_them(folder: Path) -> Path:
    """The small case as FITS in other units, a binary VOTable, IPAC, and text with semicolons and decimal commas."""
    folder.mkdir()
    text = {"cc_flags": str}
    higal, allwise, neowise, malt90 = (
        Table.read(
            SMALL / f"{name}.csv.gz", format="ascii.csv", converters=text, fill_values=[("", "0"), ("null", "0")]
        )
        for name in ("higal", "allwise", "neowise", "malt90")
    )
    higal["diam"], higal["f250"] = higal["diam"] / 1000, higal["f250"] * 1000
    higal["diam"].unit, higal["f250"].unit = "kpc", "mJy"
    higal.write(folder / "higal.fits")
    allwise.write(folder / "allwise.vot", format="votable", tabledata_format="binary2")
    neowise.write(folder / "neowise.tbl", format="ascii.ipac")
    malt90.write(path := folder / "malt90.txt", format="ascii.csv", delimiter=";")
    path.write_text("MALT90 lines\n\n" + path.read_text().replace(".", ","))
    return folder


def results_of(attempt: Path) -> dict[str, Any]:
    """Every saved table and summary. Models are left out, since their signs are free and the scores show the rest."""
    results: dict[str, Any] = {}
    for path in (path for stage in ("comparison", "ablation") for path in sorted((attempt / stage).rglob("*.*"))):
        name = path.relative_to(attempt).as_posix()
        if path.suffix == ".json":
            results |= dict(_leaves(name, json.loads(path.read_text())))
        elif path.suffix == ".parquet" and path.stem != "coordinates":
            table = parquet.ParquetFile(path).read(use_threads=False)
            results |= {f"{name} {column}": table[column].to_numpy() for column in table.column_names}
    return {name: np.asarray(value) for name, value in results.items() if "registration_sha256" not in name}


def _leaves(name: str, value: object) -> Iterator[tuple[str, object]]:
    if isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _leaves(f"{name} {key}", inner)
    else:
        yield name, value


def first_change(right: dict[str, Any], found: dict[str, Any]) -> str | None:
    for name in right | found:
        one, other = right.get(name), found.get(name)
        if one is None or other is None or one.shape != other.shape:
            return name
        tolerance = LINEAR_TOLERANCE if "score_linear" in name else TOLERANCE
        both_real = one.dtype.kind == other.dtype.kind == "f"
        if not (np.allclose(one, other, 0, tolerance, equal_nan=True) if both_real else np.array_equal(one, other)):
            return name
    return None


def outcomes(case: Case, folder: Path, seed: int) -> Iterator[tuple[str, Mutant, str | None]]:
    lines = folder / f"{case.name}.lines"
    attempt = case.run(folder / "out", lines=lines)
    if not attempt or case.check(attempt):
        raise SystemExit(f"without any mutation, the {case.name} does not run and verify")
    right, reached = results_of(attempt), set(lines.read_text().splitlines())
    sources = sorted(path for layer in case.layers for path in (WORKER / layer).rglob("*.py") if path.stem != "cost")
    mutants = [own for path in sources for own in mutants_of(path) if f"{path}:{own.line}" in reached]
    random.Random(seed).shuffle(mutants)
    for mutant in mutants:
        attempt = case.run(folder / "out", mutant)
        change = attempt and first_change(right, results_of(attempt))
        if attempt and change:
            code = case.check(attempt)
            yield {0: "SURVIVED", 1: "caught"}.get(code, f"ENDED THE CHECKER WITH {code}"), mutant, change
        else:
            yield "changed nothing" if attempt else "stopped the worker", mutant, None


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6), help="(default: a new one each time)")
    parser.add_argument("--changing", type=int, nargs=3, default=[70, 60, 25], metavar="N", help="wanted in each study")
    given = parser.parse_args()
    for name in WARM:
        import_module(name)
    print(f"Seed {given.seed}.", flush=True)
    caught = changing = 0
    with tempfile.TemporaryDirectory() as scratch:
        for case, wanted in zip(cases(Path(scratch)), given.changing, strict=True):
            counts, changed = Counter[str](), 0
            for outcome, mutant, change in outcomes(case, Path(scratch), given.seed) if wanted else ():
                counts[outcome] += 1
                if change and outcome != "caught":
                    place = f"{mutant.path.relative_to(WORKER)}:{mutant.line}"
                    print(f"  {outcome}: {place}, `{mutant.before}` to `{mutant.after}`, changed {change}", flush=True)
                if (changed := changed + bool(change)) == wanted:
                    break
            print(f"{case.name}: {', '.join(f'{n} {outcome}' for outcome, n in counts.most_common())}", flush=True)
            caught, changing = caught + counts["caught"], changing + changed
    print(f"The checker caught {caught} of the {changing} mutants that changed a result.")
    return int(caught < changing)


if __name__ == "__main__":
    sys.exit(main())
