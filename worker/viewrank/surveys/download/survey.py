"""The four downloads, in the order in which each needs the last."""

from collections.abc import Callable
from pathlib import Path

from viewrank.arrays import Floats
from viewrank.errors import InputError
from viewrank.io.reader import Catalogue
from viewrank.io.tap import adql
from viewrank.io.tap.faults import Retries
from viewrank.io.tap.service import Service
from viewrank.progress import log
from viewrank.spec import Spec
from viewrank.surveys.allwise import anchor_positions, find_candidates
from viewrank.surveys.download.folder import Folder, open_folder, require_same
from viewrank.surveys.download.malt90 import find_malt90
from viewrank.surveys.download.pieces import pieces
from viewrank.surveys.download.record import FetchRecord, Options, Settings
from viewrank.surveys.download.selections import Cones, Selection, WholeTable
from viewrank.surveys.download.units import require_units
from viewrank.surveys.higal import read_clumps

_HIGAL, _ALLWISE, _NEOWISE = "higal360clump", "allwise_p3as_psd", "neowiser_p1bs_psd"
_AT_IRSA = {"source_ra": "ra", "source_dec": "dec"}


def fetch_survey(path: Path, options: Options, spec: Spec) -> FetchRecord:
    """Fills a DATA folder, or carries on filling it. `run` refuses the folder until its last file is there."""
    with open_folder(path, _settings(options, spec)) as folder:
        if options.malt90_table and folder.has("malt90"):
            before = folder.record.catalogues["malt90"].table
            require_same(path, "malt90 table", before, adql.quoted_table(options.malt90_table))
        try:
            _Survey(folder, options, spec).download()
        except BaseException as error:
            error.add_note(f"{path} is unfinished. What has arrived is kept: run the command again to resume.")
            raise
        folder.finish()
        return folder.record


def _settings(options: Options, spec: Spec) -> Settings:
    rules = spec.protocol.catalogues
    columns = {
        name: [_AT_IRSA.get(column, column) for column in layout.columns]
        for name, layout in spec.columns.catalogues.items()
    }
    radii = rules.anchor.radius_arcsec, rules.temporal.radius_arcsec
    return Settings(options.irsa_url, options.vizier_url, rules.parent, *radii, columns)


class _Survey:
    def __init__(self, folder: Folder, options: Options, spec: Spec) -> None:
        self._folder, self._options, self._settings = folder, options, folder.record.settings
        self._protocol, self._columns = spec.protocol, spec.columns
        self._irsa = Service(options.irsa_url, options, folder.unfinished)
        self._vizier = Service(options.vizier_url, options, folder.unfinished)

    def download(self) -> None:
        selections: dict[str, Callable[[], Selection]] = {
            "higal": self._higal,
            "malt90": self._malt90,
            "allwise": self._allwise,
            "neowise": self._neowise,
        }
        for name, select in selections.items():
            if self._folder.has(name):
                log.info(f"{name}: already downloaded")
            else:
                log.info(f"{name}: starting")
                self._download(name, select())

    def _download(self, name: str, selection: Selection) -> None:
        download = self._folder.begin(name, selection.table)
        start = download.parts[-1].stop if download.parts else 0
        for steps, piece in pieces(name, selection, start, self._options):
            require_units(name, dict(piece.units.items() - download.units.items()), self._columns.catalogues[name])
            self._folder.add_part(name, steps, piece, self._options.maxrec)
            del piece  # its rows are on disk now
        self._folder.join_parts(name, selection.header)
        log.info(f"{name}: {download.rows:,} rows saved")
        if not download.rows:
            log.warning(f"{name} has no rows, so a run will treat what it measures as absent.")

    def _higal(self) -> WholeTable:
        higal = WholeTable(self._irsa, _HIGAL, {name: name for name in self._settings.columns["higal"]}, "glon")
        if not Retries("higal", self._options).until_done(higal.count):
            raise InputError(f"higal: {_HIGAL} is empty at {self._irsa.url}. Check --irsa-url, or try again later.")
        return higal

    def _malt90(self) -> WholeTable:
        return find_malt90(self._vizier, self._columns.catalogues["malt90"])

    def _allwise(self) -> Cones:
        header, radius = self._settings.columns["allwise"], self._settings.allwise_radius_arcsec
        batch = self._options.allwise_batch
        return Cones(self._irsa, _ALLWISE, header, self._parents(), radius, self._protocol.sky, batch)

    def _neowise(self) -> Cones:
        header, radius = self._settings.columns["neowise"], self._settings.neowise_radius_arcsec
        batch = self._options.neowise_batch
        return Cones(self._irsa, _NEOWISE, header, self._anchors(), radius, self._protocol.sky, batch)

    def _parents(self) -> tuple[Floats, Floats]:
        cells = read_clumps(self._saved("higal"), self._settings.parents).parent_cells
        return cells.numbers("ra"), cells.numbers("dec")

    def _anchors(self) -> tuple[Floats, Floats]:
        anchors = anchor_positions(find_candidates(self._saved("allwise"), *self._parents(), self._protocol))
        return anchors.ra, anchors.dec

    def _saved(self, name: str) -> Catalogue:
        return Catalogue([self._folder.file(name)], self._columns.catalogues[name], self._columns)
