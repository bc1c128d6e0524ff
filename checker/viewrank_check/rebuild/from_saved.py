"""The files in which the worker saved its cohort, and a cohort from them alone, for `--without-inputs` (V1)."""

import numpy as np

from ..audit import Audit
from ..custody.records import POSITIONS, REGISTRATION, SOURCES, SPLITS
from ..custody.tables import SavedTable
from ..errors import Halt
from ..findings import Code
from ..reading.cells import Floats, Texts
from ..spec.own_keys import OwnTable
from ..spec.plan import Plan
from ..spec.protocol import FULL_CIRCLE
from .cohort import NEGATIVE, POSITIVE, UNKNOWN, Cohort
from .from_arrays import buffer_rule, positions_in
from .own.blocks import make_blocks
from .own.parents import required_coordinates
from .own.resolved import could_give, refuse_bad_names
from .sky import COORDINATES, LIMITS, complete_positions
from .splits import Link, is_increasing, make_splits, parse_split_file


class SavedCohort:
    def __init__(self, audit: Audit) -> None:
        study, folder = audit.study, audit.folder
        self.audit = audit
        self.rows_clause = "L1" if study.plan else None
        self.positions = SavedTable(audit, POSITIONS)
        self.features = SavedTable(audit, "comparison/features.parquet", {"<feature>": study.features})
        methods = [method.name for method in study.comparison_methods]
        self.sources = SavedTable(audit, SOURCES, {"<method>": methods})
        content = folder.read(SPLITS)
        with folder.decoding(SPLITS):
            self.split_rows, self.splits = parse_split_file(content, study.protocol.splits, folder.max_unpacked_bytes)

    def require_rows(self, designations: Texts) -> None:
        """Nothing else can be compared unless every file has the right rows."""
        tables = (self.positions, self.features, self.sources)
        if not all(table.has_rows(Code.POPULATION, designations, self.rows_clause) for table in tables):
            raise Halt
        if not self.audit.at(Code.POPULATION, SPLITS, clause="R3").same_rows(self.split_rows, designations):
            raise Halt


def registered_views(audit: Audit, plan: Plan, registered: dict[str, list[str]]) -> dict[str, list[str]]:
    """Without the headers, the features' names are taken on trust, once the spec's entries could have given them."""
    views = {recipe.view: registered.get(recipe.view, []) for recipe in plan.recipes}
    for view, names in views.items():
        recipes = [recipe for recipe in plan.recipes if recipe.view == view]
        gives = np.array([[could_give(recipe, name) for name in names] for recipe in recipes], dtype=bool)
        if len(names) < len(recipes) or not (gives.any(axis=0).all() and gives.any(axis=1).all()):
            raise audit.at(Code.REGISTRATION, REGISTRATION, clause="K7").halt(
                f"{view} cannot have these features", names
            )
    refuse_bad_names([name for names in views.values() for name in names])
    return views


def from_saved(audit: Audit, saved: SavedCohort, source: str) -> Cohort:
    """What is saved is taken on trust, once it is seen to be consistent. Tiles, folds and buffers are rebuilt."""
    study, designations = audit.study, saved.positions["designation"]
    if not len(designations) or not is_increasing(designations):
        raise audit.at(Code.POPULATION, saved.positions.path).halt("the designations are not strictly increasing")
    saved.require_rows(designations)
    can_have_label, labels, blocks = saved.positions["can_have_label"], saved.sources["label"], None
    if study.plan:
        positions, can_have_label = _own_positions(audit, saved, study.plan.table), np.ones(len(labels), dtype=bool)
        splits, blocks = make_blocks(positions, [_saved_groups(audit, saved)], study.own)
    elif source == "arrays":
        buffer_rule(designations, saved.splits, study)
        positions, splits = positions_in(designations, study), saved.splits
    else:
        positions = {name: saved.positions[name] for name in COORDINATES}
        splits = make_splits(_longitudes(audit, saved), [_saved_groups(audit, saved)], study.strips)
    possible = (labels == UNKNOWN) | (can_have_label & np.isin(labels, (POSITIVE, NEGATIVE)))
    if not possible.all():
        site, row = audit.at(Code.LABEL, saved.sources.path), np.argmin(possible)
        raise site.halt(f"{designations[row]} cannot have this label", labels[row])
    features = saved.features.stack(study.features)
    reasons = _reasons(audit, saved.features, features)
    return Cohort(designations, positions, can_have_label, splits, features, reasons, labels, blocks)


def _longitudes(audit: Audit, saved: SavedCohort) -> Floats:
    longitude = saved.positions["glon"]
    if not np.all((longitude >= 0) & (longitude < FULL_CIRCLE)):
        raise audit.at(Code.POPULATION, saved.positions.path, clause="C1").halt("a longitude is not in [0, 360)")
    return longitude


def _own_positions(audit: Audit, saved: SavedCohort, table: OwnTable) -> dict[str, Floats]:
    """Only the coordinates that the spec names are trusted. The others follow from them."""
    named: dict[str, Floats] = {axis: saved.positions[axis] for axis in table.coordinates}
    for axis, angles in named.items():
        if np.any(np.abs(angles) > LIMITS[axis]) or (axis in required_coordinates(table) and np.isnan(angles).any()):
            raise audit.at(Code.POPULATION, saved.positions.path, clause="L1").halt(f"a {axis} is null or out of range")
    return complete_positions(named, audit.study.protocol.sky)


def _saved_groups(audit: Audit, saved: SavedCohort) -> Link:
    if np.any(saved.splits.group < 0):
        raise audit.at(Code.SPLIT, SPLITS).halt("a group is not named after a row")
    return np.arange(len(saved.splits.group)), saved.splits.group


def _reasons(audit: Audit, table: SavedTable, features: Floats) -> np.typing.NDArray[np.int8]:
    """The saved reasons, but for any that cannot be right. Comparing them afterwards reports those."""
    codes = audit.study.protocol.reasons
    saved = np.column_stack([table[f"reason_{name}"] for name in audit.study.features])
    explains = np.isin(saved, [code for name, code in codes.items() if name != "observed"])
    missing = np.where(explains, saved, codes["unrecorded"])
    return np.where(np.isnan(features), missing, codes["observed"]).astype(np.int8)
