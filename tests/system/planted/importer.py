"""Faults in the importer. Each gives a copy that is whole, and agrees with its own record."""

import pyarrow as pa

from system.planted.hooks import Fault, after, around
from viewrank.io.notation import NO_CONVERSION


def in_cells(title, change):
    def wrong(cells, wanted):
        return pa.array(map(change, cells.to_pylist()), pa.string()) if wanted.record.name == title else cells

    return after("_as_scalars", wrong)


def in_batches(change):
    def wrong(right, *arguments):
        return (type(batch)(*change(batch.places, batch.columns)) for batch in right(*arguments))

    return around("plain_batches", wrong)


FAULTS = [
    Fault("an imported row dropped", "import", in_batches(lambda places, cells: (places[1:], [c[1:] for c in cells]))),
    Fault(
        "an imported column out of step",
        "import",
        in_batches(lambda places, cells: (places, [*cells[:-1], pa.concat_arrays([cells[-1][1:], cells[-1][:1]])])),
    ),
    Fault("a stated unit ignored", "import", after("notation.conversion", lambda _: NO_CONVERSION)),
    Fault("an imported null made zero", "import", in_cells("dist", lambda cell: cell or "0")),
    Fault("imported digits lost", "import", in_cells("w2mpro", lambda cell: cell and f"{float(cell):.1f}")),
    Fault("imported flags cleaned", "import", in_cells("cc_flags", lambda _: "0000")),
]
