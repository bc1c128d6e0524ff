"""A user's label: listed values or two conditions. Whatever is neither positive nor negative is unknown (L3 to L5)."""

from collections.abc import Mapping, Sequence

import numpy as np

from viewrank.arrays import Codes, Flags, count
from viewrank.cohort.catalogues import Catalogues, Parents
from viewrank.cohort.expressions import Cells
from viewrank.cohort.features import filled_columns
from viewrank.cohort.fill_values import both_ways, in_rows, suspect_labels, toml
from viewrank.cohort.joins import Match
from viewrank.cohort.lookup import Words
from viewrank.errors import InputError
from viewrank.progress import log
from viewrank.spec.expressions import Operation, Reference, nodes, references
from viewrank.spec.table_study import Value
from viewrank.study.cohort import NEGATIVE, POSITIVE, UNKNOWN

_MOST_SHOWN = 8


class Label:
    def __init__(self, catalogues: Catalogues, parents: Parents, found: Mapping[str, Match]) -> None:
        table = catalogues.plan.own.table
        self._catalogues, self._parents = catalogues, parents
        self._rule, self._trees = table.label, catalogues.plan.label
        self._missing = table.missing_values if table.label.missing_values is None else table.label.missing_values
        self._real = table.real_values if table.label.real_values is None else table.label.real_values
        self._cells: Cells = catalogues.cells(parents, found, self._trees).under(self._missing)

    def read(self) -> Codes:
        positive, negative = self._listed() if self._rule.column else self._conditions()
        return np.select([positive, negative], [POSITIVE, NEGATIVE], UNKNOWN).astype(np.int8)

    def _listed(self) -> tuple[Flags, Flags]:
        (column,), rule = references(*self._trees), self._rule
        words = self._cells.words[column]
        positive = words.among(rule.positive or ())
        others = words.present(self._missing) & ~positive
        negative = words.among(rule.negative) if isinstance(rule.negative, tuple) else others
        for key, listed, rows in (("positive", rule.positive, positive), ("negative", rule.negative, negative)):
            if not rows.any():
                raise InputError(
                    f"{self._named(column)}: no row matches `{key} = {toml(listed or ())}` under [table.label]. "
                    f"The column has {_some_of(words, words.which >= 0) or 'no value in any row'}."
                )
        if rule.negative == "other":
            self._refuse_fill(column, suspect_labels(words, negative, self._real))
        elif unlisted := _some_of(words, others & ~negative):
            log.warning(f"`{rule.column}` has values that the spec does not list, which count as unknown: {unlisted}")
        return positive, negative

    def _conditions(self) -> tuple[Flags, Flags]:
        positive, negative = (self._cells.evaluate(tree).values == 1 for tree in self._trees)
        if (both := positive & negative).any():
            raise InputError(
                f"{count(both):,} rows, such as {self._parents.ids[int(both.argmax())].as_py()!r}, meet both "
                "`positive_if` and `negative_if` under [table.label]. Make the two conditions exclude each other."
            )
        for key, rows in (("positive_if", positive), ("negative_if", negative)):
            if not rows.any():
                raise InputError(
                    f"no row meets `{key} = {toml(getattr(self._rule, key))}` under [table.label]. Check it against "
                    f"the data, where a cell is unknown if empty or in `missing_values = {toml(self._missing)}`."
                )
        labelled = positive | negative
        for column, numbers in filled_columns(self._cells, references(*self._trees), labelled, self._real):
            self._refuse_fill(column, numbers)
        expected = [*self._real, *(leaf for leaf in nodes(*self._trees) if isinstance(leaf, str))]
        for node in nodes(*self._trees):
            match node:
                case Operation(_, (Reference() as column, str())):
                    words = self._cells.words[column]
                    self._refuse_fill(column, suspect_labels(words, labelled & words.present(self._missing), expected))
        return positive, negative

    def _refuse_fill(self, column: Reference, suspects: dict[float, int] | dict[str, int]) -> None:
        if suspects:
            found: Sequence[Value] = list(suspects)
            raise InputError(
                f"{self._named(column)} has {in_rows(suspects)}, which would be given a label.\n"
                + both_ways("under [table.label]", "KEY_values = LIST", found, self._missing, self._real)
            )

    def _named(self, column: Reference) -> str:
        return f"{self._catalogues[column.join]}, column `{column.column}`"


def _some_of(words: Words, rows: Flags) -> str:
    texts = sorted(words.texts.take(np.unique(words.which[rows])).to_pylist())
    return ", ".join(map(repr, texts[:_MOST_SHOWN])) + ", ..." * (len(texts) > _MOST_SHOWN)
