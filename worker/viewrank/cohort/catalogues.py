"""A user's catalogues, opened: the spec's names found in their headers, and parents' cells read from them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import structs

from viewrank.arrays import Floats, Ints
from viewrank.cohort.expressions import Cells
from viewrank.cohort.inputs import TABLE, Inputs, layouts_of
from viewrank.cohort.joins import Match, match_by_key, match_by_position
from viewrank.cohort.lookup import Lookup, Numbers, Words
from viewrank.errors import InputError, suggestion
from viewrank.io.layout import Header
from viewrank.io.parts import Part
from viewrank.io.reader import Catalogue
from viewrank.spec import Spec
from viewrank.spec.cohort_plan import Formula, Plan, check_bypass, check_plan, plan_of
from viewrank.spec.expressions import Expression, Reference, joins_read, references, with_references


@dataclass(frozen=True)
class Parents:
    """Rows of the table: all of a study's, or some of those to be scored."""

    ids: pa.Array
    numbered: Ints
    position: dict[str, Floats]  # the coordinates that the table gives, as it gives them
    lookup: Lookup  # of their other cells
    blank: int  # rows that were skipped

    def __len__(self) -> int:
        return len(self.ids)


class Catalogues:
    """`plan` has every column under its name in the file, and a formula for every feature."""

    def __init__(self, inputs: Inputs, spec: Spec) -> None:
        assert spec.protocol.own_data
        self.spec, declared = spec, plan_of(spec.protocol.own_data)
        parts = inputs.parts | inputs.late
        self._files = {
            None if name == TABLE else name: Catalogue(parts[name], layout, spec.columns)
            for name, layout in layouts_of(spec).items()
            if name in parts
        }
        self._headers = {join: Header(file.header) for join, file in self._files.items()}
        self._refuse_second_routes(declared.label_joins)
        self._read_by_title(declared)
        self.plan = self._resolved(declared)
        check_plan(self.plan)
        check_bypass(self.plan.own.table.bypass, self.plan.views)

    def __getitem__(self, join: str | None) -> Catalogue:
        """None is the table."""
        return self._files[join]

    def __contains__(self, join: str) -> bool:
        """False for an awaited join whose file has not come."""
        return join in self._files

    def keys(self, parents: Parents, join: str) -> Words:
        """Each parent's key in a join by key (J3)."""
        on = self.plan.roles[join, "on"]
        if on == self.plan.roles[None, "id"]:
            # IDs are in order, and repeat only in a table that is being scored.
            runs = pc.run_end_encode(parents.ids)
            which = np.searchsorted(runs.run_ends.to_numpy(), np.arange(len(parents)), side="right")
            keys = Words(runs.values, which, np.zeros(len(parents), bool))
        else:
            (keys,) = parents.lookup.read([], [on.column], as_keys=True)
        return replace(keys, which=np.where(keys.present(self.plan.own.join[join].missing_keys or ()), keys.which, -1))

    def match(self, parents: Parents, join: str) -> Match:
        rule = self.plan.own.join[join]
        if rule.key:
            keys = self.keys(parents, join)
            return match_by_key(join, rule, self[join], keys.texts, keys.which)
        return match_by_position(join, rule, self[join], parents.position, self.spec.protocol.sky)

    def cells(
        self,
        parents: Parents,
        found: Mapping[str, Match],
        trees: Sequence[Expression | None],
        also: Sequence[tuple[str | None, Numbers]] = (),
        *,
        as_keys: bool = False,
    ) -> Cells:
        """What these expressions read, in one pass through each catalogue. That pass fills `also` too."""
        size, columns = len(parents), references(*trees)
        matched = {join: np.zeros(size, bool) for join in joins_read(*trees)}
        cells = Cells(size, self.spec.protocol.reasons, self.spec.columns.placeholders, matched)
        for join in dict.fromkeys([*(column.join for column in columns), *(join for join, _ in also)]):
            numbers = [target for own, target in also if own == join]
            texts = [column for column in columns if column.join == join and column.as_text]
            for column in (column for column in columns if column.join == join and not column.as_text):
                values, ambiguous = cells.numbers[column] = np.full(size, np.nan), np.zeros(size, bool)
                element = slice(column.index or 0, (column.index or 0) + 1)
                numbers.append(Numbers(column.column, element, values[:, None], ambiguous[:, None]))
            lookup = parents.lookup if join is None else self._lookup(size, join, found.get(join))
            words = lookup.read(numbers, [column.column for column in texts], as_keys=as_keys)
            cells.words.update(zip(texts, words, strict=True))
        for join in matched.keys() & found.keys():
            matched[join][found[join].parent] = True
        return cells

    def _lookup(self, size: int, join: str, match: Match | None) -> Lookup:
        if match is None:
            return Lookup(size, np.empty(0, np.int64), np.empty(0, np.int64), lambda *_: ())
        return Lookup(size, match.parent[match.used], match.numbered[match.used], self[join].pick)

    def _resolved(self, plan: Plan) -> Plan:
        roles = {role: self._single(column) for role, column in plan.roles.items()}
        naming = {(column.join, column.column) for (_, role), column in roles.items() if role != "on"}
        return replace(
            plan,
            formulas=tuple(own for formula in plan.formulas for own in self._features(formula, plan, naming)),
            label=tuple(with_references(tree, self._single) for tree in plan.label),
            groups=tuple((self._single(column), group) for column, group in plan.groups),
            forbidden=tuple(own for column in plan.forbidden for own in self._found(column)),
            roles=roles,
        )

    def _features(self, formula: Formula, plan: Plan, naming: set[tuple[str | None, str]]) -> Iterator[Formula]:
        """An entry's features: one for each column that a pattern finds, and for each element of a vector (K7)."""
        formula = replace(formula, where=formula.where and with_references(formula.where, self._single))
        written = formula.value
        if not (formula.entry.column and isinstance(written, Reference)) or plan.is_scores(formula):
            yield replace(formula, value=with_references(written, self._single))
            return
        named = {formula.name: self._found(written)[0]}
        if self._is_pattern(written):
            prefix = f"{written.join}." * bool(written.join)
            named = {prefix + own.column: own for own in self._found(written) if (own.join, own.column) not in naming}
            if not named or formula.entry.name:
                raise written.place.error("a pattern takes no `name`, and must match more than IDs and coordinates.")
        for name, column in named.items():
            if (length := self[column.join].size_of(column.column)) is None:
                yield replace(formula, name=name, value=column)
            for index in range(length or 0):
                yield replace(formula, name=f"{name}[{index}]", value=replace(column, index=index))

    def _single(self, written: Reference) -> Reference:
        if written.join not in self._files:
            return written
        column = self._found(written)[0]
        if self._is_pattern(written):
            raise written.place.error("one column is needed here, not a pattern.")
        length = self[column.join].size_of(column.column)
        if length is None and column.index is not None:
            raise written.place.error(f"`{column.column}` has one value in each row, so it takes no index.")
        if length is not None and not (column.index is not None and column.index < length):
            raise written.place.error(
                f"`{column.column}` is a vector, and one value is needed here. "
                f"An expression can pick one, from {column.column}[0] to {column.column}[{length - 1}]."
            )
        return column

    def _found(self, written: Reference) -> list[Reference]:
        if written.join not in self._files:
            return [written]
        header = self._headers[written.join]
        places = header.matches(written.column)
        if not places:
            raise written.place.error(f"{self[written.join]}: missing column `{written.column}`{self._hint(written)}.")
        return [replace(written, column=header.names[at]) for at in places]

    def _is_pattern(self, written: Reference) -> bool:
        return self._headers[written.join].is_pattern(written.column)

    def _hint(self, written: Reference) -> str:
        """The nearest name, here or else in another catalogue."""
        for join, header in self._headers.items():
            if header.named(written.column):
                return f" (did you mean `{f'{join}.' * bool(join)}{written.column}`?)"
        qualified = (f"{join}.{title}" for join, header in self._headers.items() if join for title in header.names)
        return suggestion(written.column, self._headers[written.join].names) or suggestion(written.column, qualified)

    def _read_by_title(self, declared: Plan) -> None:
        """Lets each column be asked for as its file spells it, whatever the letter case in the spec."""
        for written in declared.columns:
            title = self._found(written)[0].column
            if title != written.column and not self._is_pattern(written):
                file = self[written.join]
                columns = file.layout.columns
                layout = structs.replace(
                    file.layout, columns={**columns, title: columns.get(title, columns[written.column])}
                )
                self._files[written.join] = replace(file, layout=layout)

    def _refuse_second_routes(self, labelled: set[str]) -> None:
        """A file that is joined under another name could pass its label on as a feature (K8)."""
        held = {join: _tables(file.parts, file.layout.table_name) for join, file in self._files.items()}
        for join in filter(None, held):
            for other in (None, *(other for other in held if other in labelled and join not in labelled)):
                if held[join] & held[other]:
                    whose = f"[join.{other}], which the label reads" if other else "the table"
                    raise InputError(f"[join.{join}] is the same file as {whose}. Give each a file of its own.")


def _tables(parts: Iterable[Part], table_name: str | int | None) -> set[object]:
    return {(part.source().resolve(), table_name) for part in parts}
