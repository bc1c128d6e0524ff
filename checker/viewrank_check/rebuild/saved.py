"""The files in which the worker saved its cohort."""

from ..audit import Audit
from ..custody.records import SPLITS
from ..custody.tables import SavedTable
from ..errors import Halt
from ..findings import Code
from .cells import Texts
from .splits import parse_split_file


class SavedCohort:
    def __init__(self, audit: Audit) -> None:
        study, folder = audit.study, audit.folder
        self.audit = audit
        self.positions = SavedTable(audit, "comparison/positions.parquet")
        self.features = SavedTable(audit, "comparison/features.parquet", {"<feature>": study.features})
        methods = [method.name for method in study.comparison_methods]
        self.sources = SavedTable(audit, "comparison/sources.parquet", {"<method>": methods})
        content = folder.read(SPLITS)
        with folder.decoding(SPLITS):
            self.split_rows, self.splits = parse_split_file(content, study.protocol.splits, folder.max_unpacked_bytes)

    def require_rows(self, designations: Texts) -> None:
        """Nothing else can be compared unless every file has the right rows."""
        tables = (self.positions, self.features, self.sources)
        if not all(table.has_rows(Code.POPULATION, designations) for table in tables):
            raise Halt
        if not self.audit.at(Code.POPULATION, SPLITS, clause="R3").same_rows(self.split_rows, designations):
            raise Halt
