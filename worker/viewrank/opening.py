"""Opens the kind of source that the inputs are."""

from collections.abc import Callable

from viewrank.cohort.inputs import Inputs
from viewrank.cohort.source import Source
from viewrank.cohort.table import OwnTable, without_far_partitions
from viewrank.records import SourceKind
from viewrank.spec import Spec
from viewrank.surveys.saved_arrays import SavedArrays
from viewrank.surveys.survey import Survey

_SOURCES: dict[SourceKind, Callable[[Inputs, Spec], Source]] = {
    "catalogues": Survey,
    "table": OwnTable,
    "arrays": SavedArrays,
}


def open_source(inputs: Inputs, spec: Spec) -> Source:
    return _SOURCES[inputs.kind](inputs, spec)


def narrow(inputs: Inputs, spec: Spec) -> Inputs:
    """The files that a run will open, which are those that it registers. Call it once, before `open_source`."""
    return without_far_partitions(inputs, spec) if inputs.kind == "table" else inputs
