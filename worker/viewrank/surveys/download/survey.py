"""The four downloads, in the order in which each needs the last."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

from viewrank.arrays import Floats
from viewrank.errors import InputError
from viewrank.io.layout import Layout, locate_columns
from viewrank.io.notation import NO_CONVERSION, conversion
from viewrank.io.parts import Part
from viewrank.io.reader import Catalogue
from viewrank.io.tap import Reply, Service
from viewrank.progress import log
from viewrank.spec import Spec
from viewrank.surveys.allwise import anchor_positions, find_candidates
from viewrank.surveys.download import FetchRecord, Options, Settings
from viewrank.surveys.download.folder import Folder, open_folder, require_same
from viewrank.surveys.download.selections import Cones, Selection, WholeTable, pieces, quoted, quoted_table
from viewrank.surveys.higal import read_clumps
from viewrank.surveys.records import VIZIER_DEFAULT_ROWS

_HIGAL, _ALLWISE, _NEOWISE = "higal360clump", "allwise_p3as_psd", "neowiser_p1bs_psd"
_AT_IRSA = {"source_ra": "ra", "source_dec": "dec"}
_MALT90 = "J/other/PASA/33.30"  # VizieR's catalogue number is known, but not the name of its table
_REMEDY = "Name the right table with --malt90-table."


def fetch_survey(path: Path, options: Options, spec: Spec) -> FetchRecord:
    with open_folder(path, _settings(options, spec)) as folder:
        if options.malt90_table and folder.has("malt90"):
            before = folder.record.catalogues["malt90"].table
            require_same(path, "malt90 table", before, quoted_table(options.malt90_table))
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
        self._irsa, self._vizier = (
            Service(url, folder.unfinished, options.timeout, options.maxrec, options.retries, options.retry_wait)
            for url in (options.irsa_url, options.vizier_url)
        )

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
        for steps, piece in pieces(name, selection, start):
            _require_units(name, dict(piece.units.items() - download.units.items()), self._columns.catalogues[name])
            self._folder.add_part(name, steps, piece, self._options.maxrec)
            del piece  # its rows are on disk now
        self._folder.join_parts(name, selection.header)
        log.info(f"{name}: {download.rows:,} rows saved")
        if not download.rows:
            log.warning(f"{name} has no rows, so a run will treat what it measures as absent.")

    def _higal(self) -> WholeTable:
        higal = WholeTable(self._irsa, _HIGAL, {name: name for name in self._settings.columns["higal"]}, "glon")
        if not self._irsa.insist("higal", higal.count):
            raise InputError(f"higal: {_HIGAL} is empty at {self._irsa.url}. Check --irsa-url, or try again later.")
        return higal

    def _malt90(self) -> WholeTable:
        return _find_malt90(self._vizier, self._columns.catalogues["malt90"], self._options.malt90_table)

    def _allwise(self) -> Cones:
        header, radius = self._settings.columns["allwise"], self._settings.allwise_radius_arcsec
        batch = self._options.allwise_batch
        return Cones(self._irsa, _ALLWISE, header, self._parents(), radius, self._protocol.sky, batch)

    def _neowise(self) -> Cones:
        header, radius = self._settings.columns["neowise"], self._settings.neowise_radius_arcsec
        batch = self._options.neowise_batch
        return Cones(self._irsa, _NEOWISE, header, self._anchors(), radius, self._protocol.sky, batch)

    def _parents(self) -> tuple[Floats, Floats]:
        limit = self._columns.max_median_distance_kpc
        cells = read_clumps(self._saved("higal"), self._settings.parents, limit).parent_cells
        return cells.numbers("ra"), cells.numbers("dec")

    def _anchors(self) -> tuple[Floats, Floats]:
        anchors = anchor_positions(find_candidates(self._saved("allwise"), *self._parents(), self._protocol))
        return anchors.ra, anchors.dec

    def _saved(self, name: str) -> Catalogue:
        return Catalogue([Part(self._folder.file(name))], self._columns.catalogues[name], self._columns)


def _find_malt90(vizier: Service, layout: Layout, given: str | None) -> WholeTable:
    """The one table of the catalogue that has every column that a run needs."""
    found, reasons = [], []
    for table in map(quoted_table, [given] if given else _listed_tables(vizier)):
        header = _ask(vizier, f"SELECT TOP 1 * FROM {table}").cells.column_names
        try:
            places = locate_columns(header, Layout(layout.columns, remedy=""), Path(table))
        except InputError as error:
            reasons.append(str(error))
        else:
            found.append(WholeTable(vizier, table, {name: quoted(header[at]) for name, at in places.items()}, "GLON"))
    if not found:
        raise InputError("\n".join([f"malt90: {vizier.url} has no usable table of {_MALT90}.", *reasons, _REMEDY]))
    if len(found) > 1:
        raise InputError(f"malt90: {' and '.join(each.table for each in found)} could each be MALT90. {_REMEDY}")
    _refuse_preview(found[0], vizier)
    return found[0]


def _listed_tables(vizier: Service) -> list[str]:
    listed = _ask(vizier, f"SELECT table_name FROM TAP_SCHEMA.tables WHERE table_name LIKE '%{_MALT90}/%'")
    return sorted({name for column in listed.cells.columns[:1] for name in column.drop_null().to_pylist()})


def _refuse_preview(malt90: WholeTable, vizier: Service) -> None:
    rows = vizier.insist("malt90", malt90.count)
    if rows <= VIZIER_DEFAULT_ROWS:
        raise InputError(
            f"malt90: {malt90.table} has only {rows} rows, no more than VizieR's default limit of "
            f"{VIZIER_DEFAULT_ROWS}, so it is not the whole catalogue. {_REMEDY}"
        )


def _ask(vizier: Service, query: str) -> Reply:
    return vizier.insist("malt90", partial(vizier.ask, query))


def _require_units(name: str, stated: Mapping[str, str], layout: Layout) -> None:
    """A CSV file keeps no units, so one that would change the numbers is refused. An unknown one may be misspelt."""
    expected = {title: column.unit for own, column in layout.columns.items() for title in (own, *column.aliases)}
    for title, unit in stated.items():
        if (needed := expected[title]) is None:
            continue
        found, mismatch = conversion(unit, needed), f"{name}: `{title}` comes in {unit}, but is read as {needed}."
        if found is None:
            log.warning(f"{mismatch} Check that these are the same.")
        elif found != NO_CONVERSION:
            raise InputError(f"{mismatch} Download the catalogue as a VOTable, and convert it with `viewrank import`.")
