"""Opens the kind of source that the inputs are."""

from collections.abc import Callable

from viewrank.catalogues.survey import Survey
from viewrank.records import SourceKind
from viewrank.sources.arrays import SavedArrays
from viewrank.sources.source import Source
from viewrank.sources.table import SingleTable
from viewrank.spec import Spec
from viewrank.tables.files import Inputs

_SOURCES: dict[SourceKind, Callable[[Inputs, Spec], Source]] = {
    "catalogues": Survey,
    "table": SingleTable,
    "arrays": SavedArrays,
}


def open_source(inputs: Inputs, spec: Spec) -> Source:
    return _SOURCES[inputs.kind](inputs, spec)
