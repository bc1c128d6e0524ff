"""AllWISE: each parent's anchor, its magnitudes, and WISE's flags (A3, A8)."""

import re
from dataclasses import dataclass
from functools import partial

import numpy as np

from viewrank.arrays import Flags, Floats, Ints
from viewrank.cohort.joins import match_near
from viewrank.cohort.sky import at_nearest, distinct_positions
from viewrank.cohort.source import Measured
from viewrank.errors import InputError
from viewrank.io.cells import Rows
from viewrank.io.reader import Catalogue
from viewrank.progress import log
from viewrank.spec.protocol import Protocol
from viewrank.surveys.records import AllwiseScreen

_POSITION = ("source_ra", "source_dec")
_FLAGS = "cc_flags"
_ZERO = re.compile(r"0+(\.0*)?")


class WiseFlags:
    """Reads `cc_flags` (a character for each band, `0` if clean) by the batch, then judges the column as a whole."""

    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue, self._clean = catalogue, catalogue.conventions.clean_flags
        self._seen: set[str | None] = set()

    def restored(self, flags: str | None) -> str | None:
        return self._clean if flags and _ZERO.fullmatch(flags) else flags

    def clean(self, rows: Rows, band: int) -> Flags:
        distinct, which = rows.categories(_FLAGS)
        self._seen.update(distinct)
        restored = [self.restored(flags) or "" for flags in distinct]
        clean: Flags = np.array([len(flags) == len(self._clean) and flags[band] == "0" for flags in restored], bool)
        return clean[which]

    def finish(self) -> None:
        if self._seen == {None}:
            raise InputError(
                f"{self._catalogue}, column `{_FLAGS}`: empty in every matched row, so no band could pass. "
                "Export the table again, keeping that column as text."
            )
        if any(self.restored(flags) != flags for flags in self._seen):
            log.warning(
                f"{self._catalogue}: `{_FLAGS}` has a plain 0, as spreadsheets write it; read as {self._clean} (clean)."
            )


@dataclass(frozen=True)
class Candidates:
    """Every pair of a parent and a source within the radius, by parent and then row number."""

    parent: Ints
    numbered: Ints
    ra: Floats
    dec: Floats
    separation: Floats
    at_anchor: Flags  # the source is at the position that its parent is anchored to
    screen: AllwiseScreen


@dataclass(frozen=True)
class AnchorPositions:
    ra: Floats
    dec: Floats
    parents: Ints  # those that have an anchor
    position: Ints  # which of the distinct positions each of them has


def find_candidates(allwise: Catalogue, ra: Floats, dec: Floats, protocol: Protocol) -> Candidates:
    """Reads positions only. They settle where each anchor is, though not yet which of two twins it is."""
    radius = protocol.catalogues.anchor.radius_arcsec
    match = match_near((ra, dec), radius, allwise, _POSITION, protocol.sky)
    if match.rows > match.skipped and not len(match.parent):
        raise InputError(
            f'{allwise}: none of its {match.rows - match.skipped:,} sources is within {radius:g}" of a parent clump. '
            "Check that both are in ICRS degrees and cover the same sky, or give a header alone to leave it out."
        )
    assert match.places is not None
    source_ra, source_dec, separation = match.places
    at_anchor = at_nearest(match.parent, source_ra, source_dec, separation, protocol.sky)  # A3 takes RA as written
    screen = AllwiseScreen(match.rows, match.skipped, len(match.parent), anchored=len(np.unique(match.parent)))
    return Candidates(match.parent, match.numbered, source_ra, source_dec, separation, at_anchor, screen)


def anchor_positions(candidates: Candidates) -> AnchorPositions:
    at = np.flatnonzero(candidates.at_anchor)
    parents, first = np.unique(candidates.parent[at], return_index=True)
    ra, dec, position = distinct_positions(candidates.ra[at[first]], candidates.dec[at[first]])
    return AnchorPositions(ra, dec, parents, position)


class Anchors:
    """The candidates' other columns, which choose among sources at one position and give the magnitudes."""

    def __init__(self, allwise: Catalogue, candidates: Candidates, parents: int, protocol: Protocol) -> None:
        self._protocol, self._parents = protocol, parents
        self._sources, self._flags = allwise.gather(candidates.numbered), WiseFlags(allwise)
        self._clean = {
            band: self._sources.collect(partial(self._flags.clean, band=place), bool)
            for place, band in enumerate(protocol.catalogues.anchor.bands)
        }
        self._flags.finish()
        self.names = self._sources.text("designation")
        self.chosen = self._choose(allwise, candidates)
        self._parent = candidates.parent[self.chosen]

    def magnitude(self, band: str) -> Measured:
        codes, sources = self._protocol.reasons, self._sources
        return (
            Measured.of(sources.numbers(f"{band}mpro"), codes)
            .unless((sources.numbers("ext_flg") != 0) | ~self._clean[band], codes.failed_quality)
            .unless(~(sources.numbers(f"{band}snr") >= self._protocol.catalogues.anchor.min_snr), codes.censored)
            .at(self.chosen)
            .spread(self._parent, self._parents)
        )

    def _choose(self, allwise: Catalogue, candidates: Candidates) -> Ints:
        """Twins are told apart by their values, so that the order of the rows cannot matter."""
        keys = []
        for name, column in allwise.layout.columns.items():
            if column.kind == "number":
                keys.append(self._sources.numbers(name))  # NaN sorts last
            else:
                cells = self._sources.text(name)
                cells = list(map(self._flags.restored, cells)) if column.kind == "flags" else cells
                rank = {cell: place for place, cell in enumerate(sorted(filter(None, set(cells))))}
                keys.append(np.array([rank[cell] if cell else np.nan for cell in cells], float))
        order = np.lexsort((*keys[::-1], ~candidates.at_anchor, candidates.parent))
        return order[np.unique(candidates.parent, return_index=True)[1]]
