"""`make calibrate`: how often a user's study finds a gain that is not there. Exits 1 if that is too often.

Each SIMULATED study draws new positions, labels and features, and goes through the real splits, fits, reviews and
interval. Positives cluster, and each side's noise and systematics vary over the sky on the scale of a block, so that
either can be better in some places. In a null study the two sides are drawn alike.
"""

import argparse
import os
import secrets
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path

os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1")

import numpy as np
import pyarrow.csv
import pyarrow.parquet
from msgspec.structs import replace

from viewrank.arrays import Flags, Floats
from viewrank.spec import load_spec
from viewrank.spec.protocol import Protocol
from viewrank.study.cohort import Cohort, Population
from viewrank.study.comparison import compare
from viewrank.study.sphere import unit_vectors
from viewrank.study.splits import make_splits
from viewrank.study.summaries import ComparisonSummary, Study

ROWS, POSITIVES, PROMISED = 1500, 90, 0.025
BETTER = 0.5  # the candidate's noise, relative to the baseline's, in a study with a real gain
XRAY = Path(__file__).parents[2] / "shared" / "real" / "xray"
Random = np.random.Generator
Sky = tuple[Floats, Floats]


def clusters(random: Random) -> Sky:
    ra, dec = (axis[:12] for axis in cap(-50, 50, random))
    weights = random.lognormal(size=12)
    which = random.choice(12, ROWS, p=weights / weights.sum())
    offsets = random.normal(size=(2, ROWS)) * random.uniform(0.3, 5, 12)[which]
    return ra[which] + offsets[0], dec[which] + offsets[1]


def cap(south: float, north: float, random: Random) -> Sky:
    return random.uniform(0, 360, ROWS), np.degrees(
        np.arcsin(random.uniform(np.sin(np.radians(south)), np.sin(np.radians(north)), ROWS))
    )


FOOTPRINTS: dict[str, Callable[[Random], Sky]] = {
    "all sky": partial(cap, -90, 90),
    "a plane strip": lambda random: (random.uniform(-60, 60, ROWS), random.uniform(-1, 1, ROWS)),
    "one small field": lambda random: (random.uniform(149.5, 150.5, ROWS), random.uniform(1.7, 2.7, ROWS)),
    "a pole": partial(cap, 88, 90),
    "uneven clusters": clusters,
}


@cache
def protocol_of(views: tuple[int, ...], embedding: int, bypass: int = 0, ranker: str = "kernel") -> Protocol:
    """Views and an embedding of these sizes, with the first features as the bypass."""
    names = [[f"x{view}_{at}" for at in range(size)] for view, size in enumerate(views)]
    lines = [
        f"[table]\nid = 'id'\nra = 'ra'\ndec = 'dec'\nbypass = {names[0][:bypass]}",
        "label = { column = 'label', positive = [1], negative = [0], role = 'simulated' }",
        *(f"views.view{view} = {own}" for view, own in enumerate(names)),
    ]
    if embedding:
        lines += [
            f"[candidate]\ntrained_on = '-'\nranker = '{ranker}'\nembedding = {[f'e{at}' for at in range(embedding)]}"
        ]
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "study.toml")).write_text("\n".join(lines))
        return load_spec(path).protocol


def population_of(ids: list[str], sky: Sky, protocol: Protocol) -> Population:
    axes = {"glon": sky[0] % 360, "ra": sky[0], "dec": sky[1]}
    return Population(ids, axes, make_splits(axes, [], protocol), np.ones(len(ids), bool))


def summary_of(population: Population, features: Floats, positive: Flags, protocol: Protocol) -> ComparisonSummary:
    cohort = Cohort(population, features, np.isnan(features).astype(np.int8), positive.astype(np.int8))
    return compare(cohort, protocol, Study("calibration", "", "", "", False, "table", True, "")).summary


def simulated_study(footprint: str, relative_noise: float, seed: tuple[int, ...]) -> tuple[bool, bool]:
    """Whether the lower limit is above 0, and whether the gain is supported, against one baseline: the worst case."""
    random, protocol = np.random.default_rng(seed), protocol_of((3,), 3, ranker="logistic")
    protocol = replace(protocol, comparison=replace(protocol.comparison, methods=protocol.comparison.methods[:2]))
    sky = FOOTPRINTS[footprint](random)
    population = population_of([f"SIM{row:05}" for row in range(ROWS)], sky, protocol)
    assert population.splits.blocks
    scaled = unit_vectors(*sky) / np.radians(population.splits.blocks.side_deg / 2)

    def smooth_field() -> Floats:
        return np.asarray(
            np.cos(scaled @ random.normal(size=(3, 18)) + random.uniform(0, 2 * np.pi, 18)).sum(axis=1) / 3
        )

    def features(noise: float) -> Floats:
        errors = random.normal(size=(ROWS, 3)) * np.exp(0.5 * smooth_field())[:, None] + 0.4 * smooth_field()[:, None]
        return np.asarray(hidden[:, None] + 1.5 * noise * errors)

    hidden = 0.7 * smooth_field() + random.normal(size=ROWS)
    both = np.column_stack([features(1.0), features(relative_noise)])
    summary = summary_of(population, both, hidden >= np.sort(hidden)[-POSITIVES], protocol)
    return summary.gate.interval_met, summary.verdict == "supported"


def noise_study(name: str, columns: int, as_view: bool, seed: int) -> str:
    """The real X-ray features, all of them in the bypass, and noise as the candidate's embedding or as a view."""
    table = pyarrow.parquet.read_table(XRAY / "expected" / "joined.parquet").sort_by("id")
    real = np.column_stack([table[own].to_numpy() for own in table.column_names if own.startswith("x_")])
    size, ids = real.shape[1], table["id"].to_pylist()
    protocol = protocol_of((size, columns), 0, size) if as_view else protocol_of((size,), columns, size)
    population = population_of(ids, (table["ra"].to_numpy(), table["dec"].to_numpy()), protocol)
    features = np.column_stack([real, np.random.default_rng(seed).normal(size=(len(ids), columns))])
    return summary_of(population, features, np.array([xray_classes()[own] == name for own in ids]), protocol).verdict


@cache
def xray_classes() -> dict[str, str]:
    table = pyarrow.csv.read_csv(XRAY / "data" / "chandra.csv")
    return dict(zip(table["name"].to_pylist(), table["Class"].to_pylist(), strict=True))


def footprint_rows(pool: ProcessPoolExecutor, studies: int, seed: int) -> Iterator[tuple[str, bool]]:
    yield f"{'footprint':<18}{'null: limit above 0':>21}{'supported':>11}{'real gain: supported':>22}", True
    for place, footprint in enumerate(FOOTPRINTS):
        null, real = (
            np.mean(
                list(
                    pool.map(
                        partial(simulated_study, footprint, noise),
                        [(seed, place, n) for n in range(count)],
                        chunksize=20,
                    )
                ),
                axis=0,
            )
            for noise, count in [(1.0, studies), (BETTER, max(1, studies // 5))]
        )
        yield f"{footprint:<18}{null[0]:>21.1%}{null[1]:>11.1%}{real[1]:>22.1%}", bool(null[0] <= PROMISED)


def noise_rows(pool: ProcessPoolExecutor, seed: int) -> Iterator[tuple[str, bool]]:
    classes = sorted(set(xray_classes().values()))
    for columns in (8, 64, 512):
        for as_view in (False, True):
            verdicts = list(pool.map(partial(noise_study, columns=columns, as_view=as_view, seed=seed), classes))
            role, supported = "a view" if as_view else "the candidate", verdicts.count("supported")
            yield (
                f"{columns} columns of noise as {role}: supported for {supported} of {len(classes)} X-ray classes",
                not supported,
            )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6), help="(default: a new one each time)")
    parser.add_argument(
        "--studies", type=int, default=1000, help="null ones for each footprint; a fifth as many have a gain"
    )
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--noise", action="store_true", help=f"instead, try noise on the real X-ray classes in {XRAY}")
    given = parser.parse_args()
    print(
        f"Seed {given.seed}."
        + ("" if given.noise else f" {given.studies:,} SIMULATED null studies for each footprint.")
    )
    failed = False
    with ProcessPoolExecutor(given.jobs) as pool:
        for line, passed in (
            noise_rows(pool, given.seed) if given.noise else footprint_rows(pool, given.studies, given.seed)
        ):
            print(line + ("" if passed else "  TOO OFTEN"), flush=True)
            failed |= not passed
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
