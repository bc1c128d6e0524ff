"""A study, from Python."""

from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pyarrow as pa

from viewrank import child
from viewrank.api.folds import Estimator, Folds, out_of_fold_scores, require_estimator
from viewrank.api.result import Result
from viewrank.api.staging import (
    Given,
    PathLike,
    Staged,
    Tabular,
    file_name,
    is_a,
    saved_catalogues,
    saved_spec,
    write_table,
)
from viewrank.cohort.inputs import TABLE, find_entries, layouts_of
from viewrank.cohort.table import OwnTable
from viewrank.data import resolve_data
from viewrank.errors import InputError
from viewrank.opening import narrow
from viewrank.spec import Spec, load_spec
from viewrank.study.cohort import Cohort

_JOIN = "estimator"  # of the scores that an estimator gave


class Said(dict[str, Any]):
    """What a command gives with `--json`, which shows itself as that command's text."""

    def __init__(self, done: child.Done) -> None:
        super().__init__(done.result)
        self._text = done.text

    def __repr__(self) -> str:
        return self._text

    def _repr_pretty_(self, printer: Any, _cycle: bool) -> None:
        printer.text(self._text)


class Study:
    """Data and a spec.

    `data` is a path; a pandas, Astropy, Polars or Arrow table; or, for a spec with joins, a dict of those by the name
    of each join and "table". `spec` is a path or a dict. Without one it is the frozen study.
    """

    def __init__(
        self, data: PathLike | Tabular | Mapping[str, Any], spec: PathLike | Mapping[str, Any] | None = None
    ) -> None:
        self._given = Given.of(data, spec)

    def inspect(self) -> Said:
        """What would be read and matched, and whether the run fits. It reads no label."""
        with TemporaryDirectory(prefix="viewrank-") as out:
            return Said(child.converse("inspect", *self._given.stage(Path(out)).words(Path(out))))

    def folds(self) -> Folds:
        """The buffered folds, as a scikit-learn splitter. It reads no label."""
        with TemporaryDirectory(prefix="viewrank-") as out:
            table, spec = _opened(self._given.stage(Path(out)), Path(out))
        assert spec.protocol.table
        given: Tabular = self._given.catalogues.get(TABLE)
        index = given.index if is_a(given, "pandas", "DataFrame") else None
        index = None if index is None or len(index) != len(table.numbered) else index
        return Folds(table.population, spec.protocol.table.id, np.argsort(table.numbered), index)

    def register(self, out: PathLike = "out") -> Said:
        """Freezes the inputs, spec and splits. Publish its `sha256`, and give its `registration` to `run`."""
        folder = Path(out).absolute()
        return Said(child.converse("register", *self._given.stage(folder).words(folder)))

    def run(
        self,
        out: PathLike = "out",
        *,
        candidate: Estimator | None = None,
        ablation: bool = True,
        jobs: int = 1,
        registration: PathLike | None = None,
    ) -> Result:
        """A new attempt in `out`.

        A `candidate` is fitted afresh in each fold, on the spec's `[candidate]` columns or else on every view, with NaN
        for a gap. Its scores then count as supplied: the checker cannot confirm their training.
        """
        folder = Path(out).absolute()
        staged = self._given.stage(folder)
        if candidate is not None:
            if registration:
                raise InputError("a run with an estimator makes its own registration, so leave out `registration`.")
            staged, registration = _with_scores_of(candidate, staged, folder)
        options = [f"--jobs={jobs}", *["--only=comparison"] * (not ablation)]
        options += [f"--registration={Path(registration).absolute()}"] if registration else []
        return Result(Path(child.converse("run", *options, *staged.words(folder)).result["attempt"]), staged.spec)

    def __repr__(self) -> str:
        data, spec = self._given.data or ", ".join(self._given.catalogues), self._given.spec
        return f"Study({data}, {spec.get('name', 'unnamed-study') if isinstance(spec, dict) else spec})"


def _opened(staged: Staged, out: Path) -> tuple[OwnTable, Spec]:
    spec = load_spec(staged.spec)
    if not spec.protocol.table:
        raise InputError("this needs a study of your own: a spec with [table].")
    data = resolve_data(str(staged.data), spec, staged.spec, out)
    table = OwnTable(narrow(data.inputs(), spec), spec)
    return table, spec.with_views(table.views)


def _with_scores_of(estimator: Estimator, staged: Staged, out: Path) -> tuple[Staged, Path]:
    """The same study with the estimator's scores as its candidate, registered before those or any label are read."""
    require_estimator(estimator)
    table, spec = _opened(staged, out)
    protocol, document = spec.protocol, staged.document()
    if _JOIN in protocol.join or (protocol.candidate_spec and protocol.candidate_spec.scores):
        raise InputError(f"with an estimator, the spec can have neither `candidate.scores` nor a join named `{_JOIN}`.")
    columns = protocol.columns([protocol.candidate if protocol.candidate_spec else "all"])
    seen = (
        f"the candidate's {len(columns)} columns ({document['candidate']['trained_on']})"
        if protocol.candidate_spec
        else "every view"
    )
    description = f"{' '.join(repr(estimator).split())[:300]}, fitted in each fold on {seen}"

    entries = find_entries(staged.data, layouts_of(spec))
    for name, entry in entries.items():
        (document[TABLE] if name == TABLE else document["join"][name])["file"] = file_name(name, entry)
    document["join"] = document.get("join", {}) | {_JOIN: {"file": f"{_JOIN}.parquet", "key": "id"}}
    document["candidate"] = {"scores": f"{_JOIN}.score", "trained_on": description}
    own = Staged(saved_catalogues(entries, out, fresh=True), saved_spec(document, out))
    registration = Path(child.converse("register", *own.words(out)).result["registration"])

    labels, measured = table.labels(), table.measure()
    cohort = Cohort(table.population, measured.features, measured.reasons, labels)
    scores = out_of_fold_scores(estimator, cohort, columns, protocol.gates)
    write_table(pa.table({"id": table.population.ids, "score": scores}), own.data / f"{_JOIN}.parquet")
    return own, registration
