"""What a format-2 spec asks of its catalogues, as far as that is known before any file is opened (K1 to K6)."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from .columns import CatalogueColumns, ReadingKeys
from .columns import Column as Wanted
from .expressions import TABLE, Column, Node, columns_in, is_condition, joins_matched_in, parse, texts_in
from .own_keys import Entry, Group, Join, OwnProtocol, OwnTable
from .values import WHITE_SPACE, Value, plain_forms


@dataclass(frozen=True)
class Recipe:
    """An entry of a view (K3), parsed. Once its columns are found it stands for one feature or many (K7)."""

    view: str
    is_score: bool
    entry: Entry
    name: str
    value: Node  # before the transform
    where: Node | None
    missing_values: list[float]
    real_values: list[float]

    @property
    def columns(self) -> list[Column]:
        return columns_in(self.value, self.where)

    @property
    def catalogues(self) -> set[str]:
        return {column.catalogue for column in self.columns} | joins_matched_in(self.value, self.where)


@dataclass(frozen=True)
class LabelRule:
    """K4: a column with its values, or else two conditions."""

    column: Column | None
    positive: list[Value]
    negative: list[Value] | None  # None for "other"
    conditions: tuple[Node, ...]  # positive_if and negative_if
    missing_values: list[Value]
    real_values: list[Value]

    @property
    def columns(self) -> list[Column]:
        return columns_in(self.column, *self.conditions)


@dataclass(frozen=True)
class Plan:
    table: OwnTable
    joins: dict[str, Join]
    recipes: list[Recipe]
    label: LabelRule
    groups: list[tuple[Column, Group]]
    forbidden: list[Column]

    @property
    def label_joins(self) -> set[str]:
        read = {column.catalogue for column in self.label.columns} | joins_matched_in(*self.label.conditions)
        return read - {TABLE}

    @property
    def catalogues(self) -> dict[str, OwnTable | Join]:
        return {TABLE: self.table, **self.joins}

    def may_be_awaited(self, name: str) -> bool:
        """J9."""
        join, readers = self.joins.get(name), [recipe for recipe in self.recipes if name in recipe.catalogues]
        return (
            join is not None
            and join.key is not None
            and join.on in (None, self.table.id)
            and bool(readers)
            and all(recipe.is_score for recipe in readers)
            and all(column.catalogue != name for column, _ in self.groups)
            and name not in self.label_joins
        )

    def layout(self, name: str) -> CatalogueColumns:
        """What is wanted of one catalogue. Where a column has several uses, the last one listed here counts."""

        def here(columns: list[Column]) -> list[str]:
            return [column.name for column in columns if column.catalogue == name]

        keys = self.catalogues[name]
        read = self.label.columns + [column for recipe in self.recipes for column in recipe.columns]
        matched_by = [keys.key] if isinstance(keys, Join) else [join.on for join in self.joins.values()]
        grouped_by = here([column for column, _ in self.groups])
        columns = dict.fromkeys(here(self.forbidden), Wanted("unread")) | dict.fromkeys(here(read), Wanted("text"))
        columns |= {column: Wanted("key") for column in (keys.id, *matched_by, *grouped_by) if column}
        columns |= {column: Wanted("number", axis=axis) for axis, column in keys.coordinates.items()}
        return CatalogueColumns(
            columns,
            file=keys.file,
            keys=ReadingKeys(**{key: getattr(keys, key) for key in ReadingKeys.__struct_fields__}),
            radius_arcsec=keys.radius_arcsec if isinstance(keys, Join) else None,
            may_be_awaited=self.may_be_awaited(name),
        )


def make_plan(protocol: OwnProtocol, null_tokens: list[str]) -> Plan:
    table, joins = protocol.table, protocol.join
    _refuse_bad_names(protocol)
    if any(join.key is None for join in joins.values()) and not (table.ra or (table.longitude and table.latitude)):
        raise ValueError("a join by position needs the table's ra and dec, or its longitude and latitude")
    views = table.views | {name: supplied.entries for name, supplied in protocol.supplied.items()}
    groups = [Group(group) if isinstance(group, str) else group for group in table.groups]
    plan = Plan(
        table=table,
        joins=joins,
        recipes=[_recipe(view, entry, protocol) for view, entries in views.items() for entry in entries],
        label=_label_rule(table, joins),
        groups=[(_reference(group.column, joins), group) for group in groups],
        forbidden=[_reference(column, joins) for column in table.forbidden],
    )
    _refuse_null_tokens(plan, null_tokens)
    return plan


def holds_empty_text(document: object) -> bool:
    if isinstance(document, dict | list):
        return any(map(holds_empty_text, document.values() if isinstance(document, dict) else document))
    return document == ""


def _refuse_bad_names(protocol: OwnProtocol) -> None:
    if TABLE in protocol.join:
        raise ValueError("a join cannot be named table")
    if "embedding" in protocol.baselines:
        raise ValueError("a rival cannot be named embedding")
    taken = {"all", "bypass"}
    for view in (*protocol.table.views, *protocol.supplied):
        if view in taken:
            raise ValueError(f"the name {view!r} is taken, so a view cannot have it")
        taken.add(view)


def _reference(text: str, joins: Collection[str]) -> Column:
    before, dot, rest = text.partition(".")
    return Column(before, rest) if dot and before in joins else Column(TABLE, text)


def _reading(source: str, joins: Collection[str]) -> Node:
    tree = parse(source, joins)
    if not (columns_in(tree) or joins_matched_in(tree)):
        raise ValueError(f"{source!r} reads no column and has no matched")
    return tree


def _condition(tree: Node, source: str) -> Node:
    if not is_condition(tree):
        raise ValueError(f"{source!r} is not a condition")
    return tree


def _recipe(view: str, written: str | Entry, protocol: OwnProtocol) -> Recipe:
    entry = Entry(column=written) if isinstance(written, str) else written
    table, joins, column = protocol.table, protocol.join, entry.column or ""
    return Recipe(
        view=view,
        is_score=view in protocol.supplied and protocol.supplied[view].scores is not None,
        entry=entry,
        name=entry.name or column,
        value=_reference(column, joins) if entry.value is None else _reading(entry.value, joins),
        where=None if entry.where is None else _condition(parse(entry.where, joins), entry.where),
        missing_values=table.missing_values if entry.missing_values is None else entry.missing_values,
        real_values=table.real_values if entry.real_values is None else entry.real_values,
    )


def _label_rule(table: OwnTable, joins: Collection[str]) -> LabelRule:
    label = table.label
    sources = [source for source in (label.positive_if, label.negative_if) if source is not None]
    rule = LabelRule(
        column=None if label.column is None else replace(_reference(label.column, joins), as_text=True),
        positive=label.positive or [],
        negative=None if isinstance(label.negative, str) else label.negative or [],
        conditions=tuple(_condition(_reading(source, joins), source) for source in sources),
        missing_values=list(table.missing_values if label.missing_values is None else label.missing_values),
        real_values=list(table.real_values if label.real_values is None else label.real_values),
    )
    if plain_forms(rule.positive) & plain_forms(rule.negative or []):
        raise ValueError("a value is in both table.label.positive and table.label.negative")
    return rule


def _refuse_null_tokens(plan: Plan, null_tokens: list[str]) -> None:
    trees = [*plan.label.conditions, *(tree for recipe in plan.recipes for tree in (recipe.value, recipe.where))]
    for value in (*plan.label.positive, *(plan.label.negative or []), *texts_in(*trees)):
        if str(value).strip(WHITE_SPACE).lower() in null_tokens:
            raise ValueError(f"{value!r} is a null token, so no cell can match it")
