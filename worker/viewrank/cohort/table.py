"""A user's table and its joins as a source: IDs, positions and groups first, then labels and features on request."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from viewrank.arrays import Codes, Flags, Floats, count
from viewrank.cohort.catalogues import Catalogues, Parents
from viewrank.cohort.features import Examiner, measure
from viewrank.cohort.fill_values import both_ways, in_rows, suspect_groups, toml
from viewrank.cohort.inputs import TABLE, Inputs, layouts_of
from viewrank.cohort.joins import Match, near_partitions
from viewrank.cohort.labels import Label
from viewrank.cohort.lookup import Lookup, Pick, Words
from viewrank.cohort.records import Joins
from viewrank.cohort.sky import rotate
from viewrank.cohort.source import Measurements, identified_rows, order_of_ids, refuse_repeats
from viewrank.errors import InputError
from viewrank.io.cells import Rows, concatenated
from viewrank.io.reader import Catalogue
from viewrank.progress import log
from viewrank.records import FORMAT_VERSION
from viewrank.spec import Spec
from viewrank.spec.protocol import Sky
from viewrank.spec.table_study import Form, TableStudy
from viewrank.study.cohort import Population
from viewrank.study.splits import Links, make_splits, on_circle


class OwnTable:
    """A join that the label reads stays shut until `labels`. Only after that does `measure` give its ledger."""

    def __init__(self, inputs: Inputs, spec: Spec) -> None:
        self._catalogues = catalogues = Catalogues(inputs, spec)
        self._plan = plan = catalogues.plan
        self._parents = all_parents(catalogues[None], plan.own.table)
        if self._parents.blank:
            log.warning(f"table: blank rows set aside: {self._parents.blank:,}")
        self._found: dict[str, Match] = {}
        self._match(join for join in plan.own.join if join not in plan.label_joins and not plan.may_wait(join))
        sky = with_galactic(self._parents.position, spec.protocol.sky)
        splits = make_splits(sky, [*self._group_links(), *self._join_links()], spec.protocol)
        self.views, self.numbered = plan.views, self._parents.numbered
        self.population = Population(self._parents.ids.to_pylist(), sky, splits, np.ones(len(self._parents), bool))

    def labels(self) -> Codes:
        for join in self._plan.own.join:
            if join not in self._catalogues:
                raise InputError(f"the file of [join.{join}] is not in DATA. A run needs its scores; put it there.")
        self._match(join for join in self._plan.own.join if join in self._plan.label_joins)
        return Label(self._catalogues, self._parents, self._found).read()

    def measure(self) -> Measurements:
        plan, examiner = self._plan, Examiner(self._catalogues)
        self._match(join for join in plan.own.join if join in self._catalogues and join not in plan.label_joins)
        measured = measure(self._catalogues, self._parents, self._found, examiner)
        examiner.finish()
        found = {join: self._found[join] for join in plan.own.join if join in self._found}
        joins = Joins(FORMAT_VERSION, [match.summary(join, join in plan.label_joins) for join, match in found.items()])
        ledgers = {f"join_{join}": match.ledger(self._parents.ids) for join, match in found.items()}
        return replace(measured, ledgers=measured.ledgers | ledgers, records=measured.records | {"joins": joins})

    def _match(self, joins: Iterable[str]) -> None:
        for join in [join for join in joins if join not in self._found]:
            self._found[join] = match = self._catalogues.match(self._parents, join)
            if not len(match.parent):
                raise InputError(self._why_unmatched(join, match))
            if match.skipped:
                lacking = "key" if match.places is None else "position"
                log.warning(f"{join}: rows without a {lacking} set aside: {match.skipped:,} of {match.rows:,}")
            if twins := count(np.bincount(match.parent[match.used]) > 1):
                log.warning(
                    f"{join}: {twins:,} rows have several counterparts at one position. "
                    "Where those disagree, the value is missing."
                )

    def _why_unmatched(self, join: str, match: Match) -> str:
        rule, file = self._plan.own.join[join], self._catalogues[join]
        start = f"[join.{join}] matches nothing: none of the {match.rows:,} rows read from {file}"
        if not rule.key:
            return (
                f'{start} is within {rule.radius_arcsec:g}" of a row of the table. Check its coordinates, their units '
                "and `radius_arcsec`, and that both cover the same sky; or remove the join."
            )
        theirs = next(
            (own[0].as_py() for rows in file.stream([rule.key]) if len(own := rows.keys(rule.key).drop_null())), None
        )
        ours = self._catalogues.keys(self._parents, join).texts[:1].to_pylist()
        return (
            f"{start} has a `{rule.key}`, such as {theirs!r}, that is in the table's "
            f"`{self._plan.roles[join, 'on'].column}`, such as {next(iter(ours), None)!r}. Check `key` and `on`."
        )

    def _group_links(self) -> Iterator[Links]:
        """Rows with one value in a column of `table.groups` stay together (L6)."""
        columns = [column for column, _ in self._plan.groups]
        cells = self._catalogues.cells(self._parents, self._found, columns, as_keys=True)
        for column, group in self._plan.groups:
            names = cells.words[column]
            grouped = names.present(group.missing_values)
            if suspects := suspect_groups(names, grouped, group.real_values, any_name=True):
                form = f"{{ column = {toml(group.column)}, KEY_values = LIST }}"
                raise InputError(
                    f"{self._catalogues[column.join]}, column `{column.column}` has {in_rows(suspects)}, which would "
                    "be kept together as a group.\n"
                    + both_ways("in `table.groups`", form, suspects, group.missing_values, group.real_values)
                )
            numbers: dict[Form, int] = {}
            number = np.array([numbers.setdefault(form, len(numbers)) for form in names.forms], np.int64)
            yield np.flatnonzero(grouped), number[names.which[grouped]]

    def _join_links(self) -> Iterator[Links]:
        """Rows that share a counterpart or a key stay together (J5)."""
        for join, rule in self._plan.own.join.items():
            links = self._found[join].links if join in self._found else None
            if rule.key and self._plan.roles[join, "on"] != self._plan.roles[None, "id"]:
                keys = self._catalogues.keys(self._parents, join)
                links = links or (np.flatnonzero(keys.which >= 0), keys.which[keys.which >= 0])
                self._refuse_filled_keys(join, keys, np.isin(np.arange(len(keys.which)), links[0]))
            if links:
                yield links

    def _refuse_filled_keys(self, join: str, keys: Words, linked: Flags) -> None:
        rule = self._plan.own.join[join]
        missing, real = rule.missing_keys or (), rule.real_keys or ()
        if suspects := suspect_groups(keys, linked, real, any_name=False):
            raise InputError(
                f"{self._catalogues[None]}, column `{rule.on}` has {in_rows(suspects)}, which would be a key.\n"
                + both_ways(f"under [join.{join}]", "KEY_keys = LIST", suspects, missing, real)
            )


def all_parents(file: Catalogue, table: TableStudy) -> Parents:
    """Every row that is not blank. There must be one, and no ID may repeat (L1)."""
    parents = parents_in(file.stream([table.id, *table.coordinates.values()]), table, file.pick)
    if not len(parents):
        raise InputError(f"{file}: has no rows, so there is nothing to rank.")
    if pc.any(pc.equal(parents.ids[1:], parents.ids[:-1])).as_py():
        in_file = np.argsort(parents.numbered)
        refuse_repeats(parents.ids.take(in_file), parents.numbered[in_file], file, table.id)
    return parents


def parents_in(batches: Iterable[Rows], table: TableStudy, pick: Pick) -> Parents:
    """The rows of these batches that are not blank, in order of ID. `pick` reads their other cells."""
    axes, optional = table.coordinates, ("glat", "ra", "dec") if table.longitude else ("glat",)
    names, numbers, positions, total = [], [np.empty(0, np.int64)], [np.empty((len(axes), 0))], 0
    for batch in batches:
        rows, ids, position = identified_rows(batch, table.id, axes, optional, as_keys=True)
        names.append(ids)
        numbers.append(rows.numbered)
        positions.append(np.array(list(position.values())))
        total += len(batch)
    ids = concatenated(names)
    order = order_of_ids(ids)
    numbered, sky = np.concatenate(numbers)[order], np.concatenate(positions, axis=1).take(order, axis=1)
    lookup = Lookup(len(ids), np.arange(len(ids)), numbered, pick)
    return Parents(ids.take(order), numbered, dict(zip(axes, sky, strict=True)), lookup, blank=total - len(ids))


def without_far_partitions(inputs: Inputs, spec: Spec) -> Inputs:
    """Of a joined HATS tree, only the partitions near a parent are inputs (J6)."""
    own = spec.protocol.own_data
    assert own
    trees = {
        name: join
        for name, join in spec.protocol.join.items()
        if join.ra and all(part.cell and not part.copied for part in inputs.parts[name])
    }
    if not trees:
        return inputs
    layout = layouts_of(spec)[TABLE]
    parts, parents = dict(inputs.parts), all_parents(Catalogue(inputs.parts[TABLE], layout, spec.columns), own.table)
    for name, join in trees.items():
        cells = [part.cell for part in parts[name] if part.cell]
        near = near_partitions(cells, join, parents.position, spec.protocol.sky)
        parts[name] = [parts[name][at] for at in np.flatnonzero(near)] or parts[name][:1]
    return replace(inputs, parts=parts)


def with_galactic(given: dict[str, Floats], sky: Sky) -> dict[str, Floats]:
    """These coordinates, with Galactic ones made from RA and Dec if the table gives none (T2)."""
    if "glon" not in given:
        glon, glat = rotate(given["ra"], given["dec"], np.array(sky.icrs_to_galactic))
        given = given | {"glon": glon.round(sky.converted_decimals), "glat": glat.round(sky.converted_decimals)}
    return given | {"glon": on_circle(given["glon"])}
