"""Opens the kind of source that the inputs are."""

from collections.abc import Callable

from viewrank.cohort.inputs import Inputs
from viewrank.cohort.source import Source
from viewrank.cohort.table import SingleTable
from viewrank.records import SourceKind
from viewrank.spec import Spec
from viewrank.surveys.saved_arrays import SavedArrays
from viewrank.surveys.survey import Survey

_SOURCES: dict[SourceKind, Callable[[Inputs, Spec], Source]] = {
    "catalogues": Survey,
    "table": SingleTable,
    "arrays": SavedArrays,
}


def open_source(inputs: Inputs, spec: Spec) -> Source:
    return _SOURCES[inputs.kind](inputs, spec)
