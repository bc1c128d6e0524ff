"""Writes the SIMULATED catalogues of examples/own-catalogues/data. They test software, not astronomy.

    python scripts/make_example.py [FOLDER]

Lenses are a little redder than other galaxies, which the photometry shows, and have arcs, which only images would show.
"""

import csv
import sys
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

SEED, GALAXIES, FIELD_STARS, DIMENSIONS = 2026, 1500, 300, 8
Array = NDArray[Any]


def write_example(folder: Path) -> None:
    random = np.random.default_rng(SEED)
    names = np.array([f"SIM-{number:04}" for number in range(GALAXIES)])
    ra, dec = random.uniform(100, 260, GALAXIES), np.degrees(np.arcsin(random.uniform(-0.2, 0.9, GALAXIES)))
    is_lens = random.random(GALAXIES) < 0.1
    redness, brightness = random.normal(0.9 * is_lens), random.normal(size=GALAXIES)
    other_class = random.choice(["spiral", "elliptical"], GALAXIES)
    galaxies = {
        "name": names,
        "ra": ra.round(6),
        "dec": dec.round(6),
        "radius": random.lognormal(0.5 + 0.2 * brightness, 0.3).round(2),
        "class": np.where(random.random(GALAXIES) < 0.7, np.where(is_lens, "lens", other_class), ""),
    }
    r = 20 - brightness
    g = r + 0.9 + 0.25 * redness + random.normal(0, 0.08, GALAXIES)
    optical = {"g": np.where(g > 22.5, 99, g), "r": r, "e_r": 0.03 * np.exp(r - 20)}  # 99 marks no detection
    w1 = r - 3 - 0.4 * redness + random.normal(0, 0.3, GALAXIES)
    infrared = {"W1": w1, "W2": w1 - random.normal(0.2, 0.15, GALAXIES)}

    folder.mkdir(parents=True, exist_ok=True)
    write_csv(folder / "galaxies.csv", galaxies)
    write_csv(folder / "optical.csv", observed(random, ra, dec, optical, share=0.9, scatter_arcsec=0.2))
    write_csv(folder / "infrared.csv", observed(random, ra, dec, infrared, share=0.6, scatter_arcsec=0.5))
    arcs = np.outer(3.5 * is_lens, np.full(DIMENSIONS, DIMENSIONS**-0.5))
    trained, untrained = (random.normal(centre).astype(np.float32) for centre in (arcs, 0 * arcs))
    imaged = random.permutation(GALAXIES)[: GALAXIES * 19 // 20]
    np.savez(folder / "images.npz", ids=names[imaged], trained=trained[imaged], untrained=untrained[imaged])


def observed(
    random: np.random.Generator, ra: Array, dec: Array, columns: dict[str, Array], share: float, scatter_arcsec: float
) -> dict[str, Array]:
    """A survey that sees some of the galaxies and some unrelated stars, in an order of its own."""
    seen = np.flatnonzero(random.random(GALAXIES) < share)
    rows = np.concatenate([seen, random.integers(0, GALAXIES, FIELD_STARS)])
    is_star = np.arange(len(rows)) >= len(seen)
    east, north = random.normal(0, np.where(is_star, 15, scatter_arcsec) / 3600, (2, len(rows)))
    order = random.permutation(len(rows))
    like = np.where(is_star, random.integers(0, GALAXIES, len(rows)), rows)[order]
    return {
        "source_id": 7_000_000 + np.arange(len(rows)),
        "RAJ2000": (ra[rows] + east / np.cos(np.radians(dec[rows])))[order].round(6),
        "DEJ2000": (dec[rows] + north)[order].round(6),
        **{name: values[like].round(3) for name, values in columns.items()},
    }


def write_csv(path: Path, columns: dict[str, Array]) -> None:
    with path.open("w", newline="") as file:
        rows = zip(*(values.tolist() for values in columns.values()), strict=True)
        csv.writer(file, lineterminator="\n").writerows([list(columns), *rows])


if __name__ == "__main__":
    write_example(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parents[1] / "examples/own-catalogues/data")
