"""A commented spec for a user's table or folder of catalogues, with what can be guessed filled in."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from viewrank.cohort.fill_values import suspect_numbers, toml
from viewrank.cohort.guesses import Sample
from viewrank.errors import InputError, suggestion
from viewrank.io.files import write_bytes
from viewrank.io.parts import entries, require_data, stem_of
from viewrank.progress import log
from viewrank.spec import Spec, load_spec
from viewrank.spec.table_study import TO_DO

_NOT_CATALOGUES = (".toml", ".md", ".json", ".py", ".ipynb", ".html", ".pdf", ".png")
_RESERVED = ("table", "all", "bypass", "embedding", "linear", "nonlinear", "trees")
_USUAL_FILL = -999.0
_NEVER_MEASURED = 99  # a fill value of this size is taken to be one in every column
_RADIUS_ARCSEC = 2

_TEMPLATE = """\
# A study of {file}, guessed from the first rows of each file. Read it through, replace each "{to_do}", then:
#   viewrank inspect DATA --spec THIS_FILE
#   viewrank run DATA --spec THIS_FILE
name = "my-study"

[table]
file = {file}  # one row for each object to be ranked; looked for when DATA is a folder
id = {id}
# Folds are laid out on the sky: give `ra` and `dec`, or Galactic `longitude` and `latitude`, in degrees.
{coordinates}
groups = []     # columns whose equal values must stay in one fold, such as a parent cloud
forbidden = []  # columns that give the label away; using one is then an error
bypass = []     # features that also go straight to the candidate's ranker
missing_values = {fills}  # numbers that stand for an empty cell, in every feature
{joins}
[table.label]
# A value in neither list is unknown, never negative. `negative = "other"` takes every other value that is there.
# In place of the next three lines you can write conditions, such as positive_if = "z > 4" and negative_if = "z <= 4",
# or, if a joined catalogue lists the positives, positive_if = "matched(NAME)" and negative_if = "not matched(NAME)".
{classes}column = {label}
positive = ["{to_do}: values that are positive"]
negative = ["{to_do}: values that are negative"]
role = "{to_do}: what the label stands for, and whether you have looked at it before"

[table.views]
# What the baselines are given: one view for each survey. Take out anything that was derived from the label.
# A feature is "column", {{ column = "flux", transform = "log10" }},
# or a formula with a cut: {{ name = "g_r", value = "g - r", where = "e_g < 0.2" }}.
{views}

# To test a model of your own, uncomment this. Without it, the built-in embedding of the views is tested.
# [candidate]
{candidate}
# trained_on = "what it was trained on, and whether that included any labels"

# Change these now or never: not after a readout.
# [review]
# fraction = {protocol.review.fraction}  # the share of the labelled rows that each method may review
# [gates]
# min_gain = {protocol.gates.min_gain}
"""


def write_starter_spec(data: Path, spec_path: Path, table: str | None = None) -> None:
    """`table` names the entry of a folder that holds the objects to be ranked; by default it is guessed."""
    require_data(data)
    if spec_path.exists():
        raise InputError(f"{spec_path} already exists, and is not overwritten. Name another file with --spec.")
    spec = load_spec()
    samples = list(_samples(data, spec)) if data.is_dir() else [Sample(data, spec.columns)]
    if not samples:
        raise InputError(f"{data}: holds no catalogue. Give the folder that has them, or one table's own path.")
    main = _main_table(samples, table)
    joined = [sample for sample in samples if sample is not main and _can_be_joined(sample, main)]
    write_bytes(spec_path, _Starter(main, joined, spec).text().encode(errors="backslashreplace"))


def _samples(folder: Path, spec: Spec) -> Iterator[Sample]:
    for entry in entries(folder):
        if entry.suffix.lower() not in _NOT_CATALOGUES and entry.name != "out" and not (entry / "runs").is_dir():
            try:
                yield Sample(entry, spec.columns)
            except InputError as error:
                log.warning(f"left out of the spec: {error}")


def _main_table(samples: Sequence[Sample], name: str | None) -> Sample:
    if name:
        by_name = {sample.path.name: sample for sample in samples}
        if Path(name).name not in by_name:
            raise InputError(f"--table {name}{suggestion(name, by_name)} is not one of {', '.join(by_name)}.")
        return by_name[Path(name).name]

    def likelihood(own: Sample) -> tuple[int, ...]:
        keyed = sum(bool(other.key_into(own)) for other in samples if not other.coordinates)
        return stem_of(own.path) == "table", bool(own.coordinates), bool(own.label), keyed, len(own.cells)

    return max(samples, key=likelihood)


def _can_be_joined(sample: Sample, table: Sample) -> bool:
    """An embedding is meant to be, even if the first rows of the two files have no ID in common."""
    if sample.coordinates or sample.embeddings or sample.scores or sample.key_into(table):
        return True
    log.warning(f"left out of the spec: {sample.path.name} has no coordinates, and no ID that {table.path.name} has.")
    return False


class _Starter:
    def __init__(self, table: Sample, joined: Sequence[Sample], spec: Spec) -> None:
        self._table, self._spec, self._named = table, spec, dict[str, Sample]()
        for sample in (table, *joined):
            self._named[self._name_for(sample)] = sample
        self._fills = [_USUAL_FILL]
        for sample in self._named.values():
            for name in sample.measurements:
                found = suspect_numbers(sample.numbers[name])
                self._fills += [fill for fill in found if _is_never_measured(fill) and fill not in self._fills]

    def text(self) -> str:
        table = self._table
        joins = (line for name, own in self._named.items() if own is not table for line in self._join(name, own))
        return _TEMPLATE.format(
            file=toml(table.path.name),
            id=toml(table.identifier or TO_DO),
            coordinates="\n".join(_lines(table.coordinates or {"ra": TO_DO, "dec": TO_DO})),
            fills=toml(self._fills),
            joins="".join(f"{line}\n" for line in joins),
            classes="".join(f"# {toml(name)} has {toml(values)[1:-1]}\n" for name, values in table.classes.items()),
            label=toml(table.label or TO_DO),
            views="\n".join(self._views() if len(self._named) > 1 else self._columns_to_choose_from()),
            candidate="\n".join(self._candidate()),
            to_do=TO_DO,
            protocol=self._spec.protocol,
        )

    def _name_for(self, sample: Sample) -> str:
        name = re.sub(r"[^a-z0-9]+", "_", stem_of(sample.path)).strip("_")
        if not name[:1].isalpha() or name in _RESERVED or name.startswith("all_"):
            name = f"my_{name}"
        while name in self._named:
            name += "_2"
        return name

    def _join(self, name: str, sample: Sample) -> Iterator[str]:
        yield from ("", f"[join.{name}]", f"file = {toml(sample.path.name)}")
        if pair := self._position_keys(sample):
            yield from _lines({key: sample.coordinates[key] for key in pair})
            yield f"radius_arcsec = {_RADIUS_ARCSEC}  # the nearest row within this; `inspect` shows how near they are"
            yield from _lines({"id": sample.identifier} if sample.identifier else {})
        else:
            key, on = sample.key_into(self._table) or (sample.identifier or TO_DO, self._table.identifier)
            yield f"key = {toml(key)}  # the column that holds the table's IDs, or its column `on`"
            yield from _lines({"on": on} if on and on != self._table.identifier else {})

    def _position_keys(self, sample: Sample) -> tuple[str, ...]:
        pairs = (("ra", "dec"), ("longitude", "latitude"))
        placed = any(second in self._table.coordinates for _, second in pairs) or not self._table.coordinates
        return next((pair for pair in pairs if placed and pair[1] in sample.coordinates), ())

    def _scores(self, sample: Sample) -> list[str]:
        return [] if sample is self._table or self._position_keys(sample) else sample.scores

    def _views(self) -> Iterator[str]:
        keys = [
            found[1] for own in self._named.values() if not own.coordinates and (found := own.key_into(self._table))
        ]
        proposed = False
        for name, sample in self._named.items():
            apart = keys if sample is self._table else self._scores(sample)
            if columns := [column for column in sample.measurements if column not in apart]:
                yield from (f"{name} = [", *(f"  {self._entry(name, column)}," for column in columns), "]")
                proposed = True
            if unused := [column for column in sample.other_numbers if column not in columns]:
                yield f"# Left out of {name}: {toml(unused)[1:-1]}"
        if not proposed:
            yield f'first = ["{TO_DO}"]'

    def _columns_to_choose_from(self) -> Iterator[str]:
        """Nothing says which survey a lone table's columns came from."""
        (name,) = self._named
        yield "# The table's numeric columns:"
        yield from (f"#   {self._entry(name, column)}," for column in self._table.other_numbers)
        yield f'first = ["{TO_DO}"]'

    def _entry(self, catalogue: str, column: str) -> str:
        written, values = self._reference(catalogue, column), self._named[catalogue].numbers[column]
        keys: dict[str, str | list[float]] = {"column": written}
        if fills := list(suspect_numbers(values := values[~np.isin(values, self._fills)])):
            keys["missing_values"] = [*self._fills, *fills]
        values = values[~np.isin(values, fills)]
        spread = float(np.diff(np.quantile(values, [0.25, 0.75]))[0]) if len(values) else 0
        if 0 < spread < 10 * self._spec.protocol.scaling.min_spread:  # too small to be scaled as it is
            if values.min() > 0:
                keys["transform"] = "log10"
            elif "`" not in column:
                value = f"{self._reference(catalogue, f'`{column}`')} * 1e{-math.floor(math.log10(spread))}"
                keys = {"name": keys.pop("column"), "value": value, **keys}
        return toml(written) if len(keys) == 1 else f"{{ {', '.join(_lines(keys))} }}"

    def _reference(self, catalogue: str, column: str) -> str:
        return column if self._named[catalogue] is self._table else f"{catalogue}.{column}"

    def _candidate(self) -> Iterator[str]:
        embeddings = [self._reference(name, column) for name, own in self._named.items() for column in own.embeddings]
        scores = [self._reference(name, column) for name, own in self._named.items() for column in self._scores(own)]
        yield f"# embedding = {toml(embeddings[:1] or ['z_*'])}  # columns, a vector or a pattern"
        yield from (f"# # or {toml(other)}" for other in embeddings[1:])
        yield f"# # or, for a model that already gives scores: scores = {toml(scores[0] if scores else 'my_score')}"


def _is_never_measured(fill: float) -> bool:
    return fill <= -_NEVER_MEASURED or (fill >= _NEVER_MEASURED and set(toml(fill)) <= set("9."))


def _lines(keys: Mapping[str, str | list[float]]) -> Iterator[str]:
    return (f"{key} = {toml(value)}" for key, value in keys.items())
