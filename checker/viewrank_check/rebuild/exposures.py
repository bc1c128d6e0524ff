"""NEOWISE: the rows that belong to an anchor, screened and without duplicates (A4, A5)."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..errors import InputError
from ..reading.cells import Bools, Cells, Floats, Ints, is_clean
from ..reading.files import InputTable, gather
from ..spec.study import Study
from .anchors import Anchors
from .cohort import count
from .sky import Targets

IDENTITY = ("mjd", "ra", "dec", "w2mpro", "w2sigmpro")


@dataclass(frozen=True)
class Exposures:
    """The retained rows, in order of anchor position and then of time."""

    position: Ints
    mjd: Floats
    magnitude: Floats
    error: Floats
    belonging: Ints  # for each anchor position, the rows that belong to it, retained or not
    screen: dict[str, Any]


class _Screen:
    """Keeps, of each block, only the passing rows near an anchor."""

    def __init__(self, anchors: Anchors, study: Study) -> None:
        self.rules, self.bands = study.protocol.catalogues.temporal, study.protocol.catalogues.anchor.bands
        self.targets = Targets(anchors.ra, anchors.dec, self.rules.radius_arcsec, study.protocol.sky)
        self.belonging = np.zeros(len(anchors.ra), dtype=np.int64)
        self.counts, self.failed = Counter[str](), Counter[str]()
        self.has_flags = False
        self.identities = bytearray()  # the texts that A5 compares, end to end

    def __call__(self, block: Cells) -> dict[str, NDArray[Any]]:
        ra, dec = block.position("ra", "dec")
        pairs = self.targets.pairs(ra, dec)
        np.add.at(self.belonging, pairs.target, 1)
        near, row_of_pair = np.unique(pairs.point, return_inverse=True)
        cells = block.take(near)
        values = {name: cells.numbers(name) for name in ("mjd", "w2mpro", "w2sigmpro")}
        passed = self._test(cells, values)
        self.counts.update(
            rows=len(block), no_position=count(np.isnan(ra + dec)), near_anchor=len(near), passed=count(passed)
        )
        kept = passed[row_of_pair]
        rows = row_of_pair[kept]
        passing: dict[str, NDArray[Any]] = {name: column[rows] for name, column in values.items()}
        return passing | {"position": pairs.target[kept], "identity_bytes": self._keep_identities(cells.take(rows))}

    def _keep_identities(self, cells: Cells) -> NDArray[np.int32]:
        """Append the identity of each row, and return their lengths."""
        texts = pc.binary_join_element_wise(*map(cells.stripped, IDENTITY), ",")
        lengths: NDArray[np.int32] = pc.binary_length(texts).to_numpy()
        self.identities.extend(memoryview(texts.buffers()[-1])[: lengths.sum()])
        return lengths

    def take_identities(self, lengths: NDArray[np.int32]) -> pa.Array:
        text, self.identities = self.identities, bytearray()
        offsets = np.append(0, np.cumsum(lengths, dtype=np.int64))
        return pa.LargeStringArray.from_buffers(len(lengths), pa.py_buffer(offsets), pa.py_buffer(text))

    def _test(self, cells: Cells, values: dict[str, Floats]) -> Bools:
        flags, flags_of_row = cells.flags("cc_flags")
        self.has_flags |= any(flags)
        tests = {
            "mjd": ~np.isnan(values["mjd"]),
            "w2mpro": ~np.isnan(values["w2mpro"]),
            "w2sigmpro": values["w2sigmpro"] > 0,
            "w2snr": cells.numbers("w2snr") >= self.rules.min_snr,
            "qual_frame": cells.numbers("qual_frame") > 0,
            "nb": cells.numbers("nb") == 1,
            "cc_flags": is_clean(flags, self.bands, self.rules.band)[flags_of_row],
        }
        self.failed.update({name: count(~passes) for name, passes in tests.items()})
        return np.asarray(np.all(list(tests.values()), axis=0))

    def refuse_implausible(self) -> None:
        if len(self.belonging) and self.counts["rows"] > self.counts["no_position"] and not self.counts["near_anchor"]:
            raise InputError("A7", "no NEOWISE row lies near an anchor")
        if self.counts["near_anchor"] and not self.has_flags:
            raise InputError("A7", "cc_flags is null in every NEOWISE row near an anchor")


def screen_exposures(table: InputTable, anchors: Anchors, study: Study) -> Exposures:
    screen = _Screen(anchors, study)
    passing = gather(table.blocks(), screen)
    screen.refuse_implausible()
    identities = screen.take_identities(passing.pop("identity_bytes"))
    retained = _without_duplicates(passing["position"], passing["mjd"], identities)
    del identities
    duplicates = len(passing["mjd"]) - len(retained)
    counts = dict(screen.counts, failed=dict(screen.failed), duplicates=duplicates, retained=len(retained))
    position, mjd, magnitude, error = (
        passing.pop(name)[retained] for name in ("position", "mjd", "w2mpro", "w2sigmpro")
    )
    return Exposures(position, mjd, magnitude, error, screen.belonging, counts)


def _without_duplicates(position: Ints, mjd: Floats, identities: pa.Array) -> Ints:
    """The rows to retain, by position and time. Only rows that share both can be duplicates, so few texts are read."""
    order = np.argsort(mjd)
    order = order[np.argsort(position[order], kind="stable")]
    repeats = np.flatnonzero((np.diff(position[order]) == 0) & (np.diff(mjd[order]) == 0))
    suspect = np.zeros(len(order), dtype=bool)
    suspect[order[repeats]] = suspect[order[repeats + 1]] = True
    text = identities.filter(suspect).dictionary_encode().indices.to_numpy()
    firsts = np.unique(position[suspect] * len(text) + text, return_index=True)[1]
    keep = ~suspect
    keep[np.flatnonzero(suspect)[firsts]] = True
    return order[keep[order]]
