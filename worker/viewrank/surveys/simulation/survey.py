"""Writes the four catalogues of a simulated survey, piece by piece."""

from collections import Counter
from pathlib import Path

import numpy as np
import pyarrow as pa

from viewrank.io.writer import csv_rows
from viewrank.progress import progress
from viewrank.spec.protocol import Protocol
from viewrank.surveys.simulation.clumps import Columns, higal_rows, scatter_clumps
from viewrank.surveys.simulation.gas import malt90_rows
from viewrank.surveys.simulation.plan import pieces, planned
from viewrank.surveys.simulation.wise import allwise_rows, neowise_batches, place_sources


def simulate_survey(
    folder: Path, protocol: Protocol, seed: int, scale: float, label_scale: float, neowise_scale: float
) -> None:
    written = Counter[str]()

    def append(name: str, columns: Columns) -> None:
        table = pa.table({title: pa.array(column, from_pandas=True) for title, column in columns.items()})
        with (folder / f"{name}.csv").open("ab") as file:
            if not file.tell():
                file.write(",".join(columns).encode() + b"\n")
            file.write(csv_rows(table))
        written[name] += len(table)
        progress(f"simulating: {written['higal']:,} clumps, {written['neowise']:,} NEOWISE rows")

    for piece, number, counts in pieces(planned(scale, label_scale, neowise_scale), scale):
        random = np.random.default_rng([seed, piece])
        sky = scatter_clumps(random, counts.clumps, piece, number, protocol)
        append("higal", higal_rows(random, sky, counts, protocol))
        append("malt90", malt90_rows(random, sky, counts, piece, protocol))
        sources = place_sources(random, sky, counts)
        append("allwise", allwise_rows(random, sources, piece, protocol))
        for batch in neowise_batches(random, sky, sources, counts):
            append("neowise", batch)
