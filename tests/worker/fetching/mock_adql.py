"""The ADQL that the mock understands: it parses each query, runs it on tables of text, and rejects the rest."""

import operator
import re
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.spatial import KDTree

NAME = r'(?:"(?:[^"]|"")+"|[A-Za-z]\w*)'
DOTTED = rf"{NAME}(?:\.{NAME})?"
NUMBER = r"\d+(?:\.\d+)?"
LIST = rf"{DOTTED}(?:, {DOTTED})*"
SELECT = re.compile(
    rf"SELECT (?:TOP (?P<top>\d+) )?(?P<what>\*|COUNT\(\*\) AS {NAME}|{LIST}) FROM (?P<table>{DOTTED})"
    r"(?: WHERE (?P<where>.+))?"
)
JOIN = re.compile(
    rf"SELECT (?P<what>{LIST}) FROM TAP_UPLOAD\.(?P<upload>\w+) AS (?P<u>\w+), (?P<table>{NAME}) AS (?P<c>\w+) "
    r"WHERE CONTAINS\(POINT\('ICRS', (?P=c)\.(?P<ra>\w+), (?P=c)\.(?P<dec>\w+)\), "
    rf"CIRCLE\('ICRS', (?P=u)\.(?P<t_ra>\w+), (?P=u)\.(?P<t_dec>\w+), (?P<radius>{NUMBER})\)\) = 1"
)
TEST = re.compile(rf"({NAME}) (?:(<|>=) ({NUMBER})|IS (NULL)|LIKE '([^']*)')")


class BadQuery(Exception):
    pass


@dataclass
class Relation:
    """Cells as text, with the VOTable datatype and the unit of each column. The default is a double."""

    cells: pa.Table
    types: dict[str, str] = field(default_factory=dict)
    units: dict[str, str] = field(default_factory=dict)

    def title(self, identifier):
        return resolve(identifier, self.cells.column_names, "column")

    def numbers(self, identifier):
        return self.cells[self.title(identifier)].cast(pa.float64()).to_numpy()

    def directions(self, ra, dec):
        ra, dec = np.radians(self.numbers(ra)), np.radians(self.numbers(dec))
        return np.nan_to_num(np.column_stack([np.cos(dec) * np.cos(ra), np.cos(dec) * np.sin(ra), np.sin(dec)]))

    @cached_property
    def tree(self):
        return KDTree(self.directions("ra", "dec"))


def resolve(identifier, names, kind):
    """A quoted name matches exactly, and a bare one in any letter case."""
    for name in names:
        if identifier == '"' + name.replace('"', '""') + '"' or identifier.lower() == name.lower():
            return name
    raise BadQuery(f"unknown {kind} {identifier}")


def execute(query, tables, uploads):
    if join := JOIN.fullmatch(query):
        return _join(join, tables[resolve(join["table"], tables, "table")], uploads)
    if select := SELECT.fullmatch(query):
        return _select(select, tables[resolve(select["table"], tables, "table")])
    raise BadQuery(f"cannot parse: {query}")


def _select(query, table):
    cells = table.cells.filter(_matches(query["where"], table)) if query["where"] else table.cells
    if query["what"].startswith("COUNT("):
        name = query["what"].split()[-1]
        return Relation(pa.table({name: [str(len(cells))]}), {name: "long"})
    if query["what"] != "*":
        cells = cells.select([table.title(name) for name in re.findall(DOTTED, query["what"])])
    return Relation(cells[: int(query["top"])] if query["top"] else cells, table.types, table.units)


def _matches(where, table):
    alternatives = [[_test(test, table) for test in terms.split(" AND ")] for terms in where.split(" OR ")]
    return np.any([np.all(tests, axis=0) for tests in alternatives], axis=0)


def _test(text, table):
    if not (test := TEST.fullmatch(text)):
        raise BadQuery(f"cannot parse the condition: {text}")
    name, comparison, number, null, pattern = test.groups()
    if comparison:
        return {"<": operator.lt, ">=": operator.ge}[comparison](table.numbers(name), float(number))
    column = table.cells[table.title(name)]
    return (column.is_null() if null else pc.match_like(column, pattern)).to_numpy()


def _join(query, table, uploads):
    if (query["ra"], query["dec"]) != ("ra", "dec"):
        raise BadQuery("only ra and dec are indexed")
    targets = uploads[resolve(query["upload"], uploads, "upload")]
    chord = 2 * np.sin(np.radians(float(query["radius"])) / 2)
    found = table.tree.query_ball_point(targets.directions(query["t_ra"], query["t_dec"]), chord)
    target = np.repeat(np.arange(len(found)), [len(rows) for rows in found])
    row = np.concatenate([np.array(rows, int) for rows in found])
    shuffled = np.random.default_rng(len(row)).permutation(len(row))  # a service promises no order
    sides = {query["u"]: (targets, target[shuffled]), query["c"]: (table, row[shuffled])}
    columns = {}
    for selected in query["what"].split(", "):
        alias, _, name = selected.partition(".")
        side, rows = sides[resolve(alias, sides, "alias")]
        columns[side.title(name)] = side.cells[side.title(name)].take(rows)
    return Relation(pa.table(columns), targets.types | table.types, table.units)
