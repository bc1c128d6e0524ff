"""Expressions as trees, parsed by recursive descent from the grammar of E1 and held to the kinds of E2.

Nothing here evaluates anything, and Python's own parser is never used.
"""

import math
import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace

TABLE = "table"
MAX_CHARACTERS, MAX_TOKENS, MAX_DEPTH = 2000, 200, 20
WORD = "[A-Za-z_][A-Za-z0-9_]*"
TOKEN = re.compile(
    r"(?P<space>[ \t\r\n]+)"
    r"|(?P<number>([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?)"
    r"""|(?P<text>"[^"]*"|'[^']*')"""
    rf"|(?P<column>((?P<join>{WORD})\.)?(?P<name>{WORD}|`[^`]+`)(\[(?P<index>[0-9]{{1,9}})\])?)"
    r"|(?P<sign>\*\*|<=|>=|==|!=|[-+*/<>()])"
)
KEYWORDS = ("and", "or", "not")
FUNCTIONS = ("log10", "ln", "asinh", "sqrt", "abs", "missing", "matched")
COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")


@dataclass(frozen=True)
class Number:
    value: float


@dataclass(frozen=True)
class Text:
    value: str


@dataclass(frozen=True)
class Column:
    catalogue: str
    name: str
    index: int | None = None
    as_text: bool = False
    as_key: bool = False  # never in an expression


@dataclass(frozen=True)
class Matched:
    join: str


@dataclass(frozen=True)
class Operation:
    """A sign, a keyword or a function, with its operands. A run of `and` or of `or` is one operation."""

    operator: str
    operands: tuple[Node, ...]


@dataclass(frozen=True)
class Comparison:
    signs: tuple[str, ...]  # one between each two operands
    operands: tuple[Node, ...]


Node = Number | Text | Column | Matched | Operation | Comparison


def parse(source: str, joins: Collection[str]) -> Node:
    """The tree of an expression, or a ValueError."""
    try:
        tree = _Parser(_tokens(source), joins).whole()
        _refuse_stray_texts(tree)
    except ValueError as error:
        raise ValueError(f"{error}, in the expression {source[:MAX_CHARACTERS]!r}") from None
    return tree


def walk(node: Node) -> Iterator[Node]:
    """A node and all below it, from left to right."""
    yield node
    if isinstance(node, Operation | Comparison):
        for operand in node.operands:
            yield from walk(operand)


def columns_in(*trees: Node | None) -> list[Column]:
    """The distinct columns, from left to right."""
    return list(dict.fromkeys(node for tree in trees if tree for node in walk(tree) if isinstance(node, Column)))


def joins_matched_in(*trees: Node | None) -> set[str]:
    return {node.join for tree in trees if tree for node in walk(tree) if isinstance(node, Matched)}


def texts_in(*trees: Node | None) -> list[str]:
    return [node.value for tree in trees if tree for node in walk(tree) if isinstance(node, Text)]


def map_columns(node: Node, change: Callable[[Column], Column]) -> Node:
    if isinstance(node, Operation | Comparison):
        return replace(node, operands=tuple(map_columns(operand, change) for operand in node.operands))
    return change(node) if isinstance(node, Column) else node


def is_condition(node: Node) -> bool:
    if isinstance(node, Operation):
        return node.operator in (*KEYWORDS, "missing")
    return isinstance(node, Comparison | Matched)


def compares_text(node: Node) -> bool:
    return isinstance(node, Comparison) and any(isinstance(operand, Text) for operand in node.operands)


def _tokens(source: str) -> list[re.Match[str]]:
    if len(source) > MAX_CHARACTERS:
        raise ValueError(f"there are over {MAX_CHARACTERS} characters")
    tokens: list[re.Match[str]] = []
    at = 0
    while at < len(source):
        token = TOKEN.match(source, at)
        if token is None:
            raise ValueError(f"no token starts at character {at + 1}")
        if not token["space"]:
            if tokens and tokens[-1].end() == at and not (token["sign"] or tokens[-1]["sign"]):
                raise ValueError(f"{tokens[-1][0]} touches {token[0]}")
            tokens.append(token)
        at = token.end()
    if len(tokens) > MAX_TOKENS:
        raise ValueError(f"there are over {MAX_TOKENS} tokens")
    return tokens


class _Parser:
    """One method for each rule of the grammar."""

    def __init__(self, tokens: list[re.Match[str]], joins: Collection[str]) -> None:
        self.ahead = tokens[::-1]
        self.joins = joins
        self.depth = 0

    def whole(self) -> Node:
        tree = self.expression()
        if self.ahead:
            raise ValueError(f"{self.ahead[-1][0]} is out of place")
        return tree

    def expression(self) -> Node:
        return self._run("or", self.all)

    def all(self) -> Node:
        return self._run("and", self.negation)

    def negation(self) -> Node:
        return _logical("not", [self.negation()]) if self._take("not") else self.comparison()

    def comparison(self) -> Node:
        signs, operands = [], [self.sum()]
        while sign := self._take(*COMPARISONS):
            signs.append(sign)
            operands.append(self.sum())
        if signs in (["=="], ["!="]) and any(isinstance(operand, Text) for operand in operands):
            operands = [_as_text(operand) for operand in operands]
        return Comparison(tuple(signs), tuple(operands)) if signs else operands[0]

    def sum(self) -> Node:
        return self._from_the_left(("+", "-"), self.product)

    def product(self) -> Node:
        return self._from_the_left(("*", "/"), self.signed)

    def signed(self) -> Node:
        sign = self._take("+", "-")
        return Operation(sign, (self.signed(),)) if sign else self.power()

    def power(self) -> Node:
        base = self.atom()
        return Operation("**", (base, self.signed())) if self._take("**") else base

    def atom(self) -> Node:
        if self._take("("):
            return self._enclosed(self.expression)
        token = self._next()
        if token["number"]:
            if not math.isfinite(float(token[0])):
                raise ValueError(f"{token[0]} is not finite")
            return Number(float(token[0]))
        if token["text"]:
            return Text(token[0][1:-1])
        if token[0] in FUNCTIONS and self._take("("):
            return self._call(token[0])
        if token["sign"] or token[0] in KEYWORDS:
            raise ValueError(f"{token[0]} is out of place")
        catalogue = self._join(token["join"]) if token["join"] else TABLE
        return Column(catalogue, token["name"].strip("`"), int(token["index"]) if token["index"] else None)

    def _call(self, function: str) -> Node:
        if function == "matched":
            return self._enclosed(lambda: Matched(self._join(self._next()[0])))
        argument = self._enclosed(self.expression)
        return Operation(function, (_as_text(argument) if function == "missing" else argument,))

    def _enclosed(self, rule: Callable[[], Node]) -> Node:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise ValueError(f"parentheses are over {MAX_DEPTH} deep")
        inside = rule()
        if not self._take(")"):
            raise ValueError("a parenthesis is not closed")
        self.depth -= 1
        return inside

    def _run(self, keyword: str, rule: Callable[[], Node]) -> Node:
        operands = [rule()]
        while self._take(keyword):
            operands.append(rule())
        return _logical(keyword, operands) if len(operands) > 1 else operands[0]

    def _from_the_left(self, signs: tuple[str, ...], rule: Callable[[], Node]) -> Node:
        tree = rule()
        while sign := self._take(*signs):
            tree = Operation(sign, (tree, rule()))
        return tree

    def _join(self, word: str) -> str:
        if word not in self.joins:
            raise ValueError(f"{word} is not a join")
        return word

    def _take(self, *wanted: str) -> str | None:
        return self.ahead.pop()[0] if self.ahead and self.ahead[-1][0] in wanted else None

    def _next(self) -> re.Match[str]:
        if not self.ahead:
            raise ValueError("an operand is missing at the end")
        return self.ahead.pop()


def _logical(keyword: str, operands: list[Node]) -> Operation:
    if not all(map(is_condition, operands)):
        raise ValueError(f"`{keyword}` takes conditions")
    return Operation(keyword, tuple(operands))


def _as_text(node: Node) -> Node:
    return replace(node, as_text=True) if isinstance(node, Column) and node.index is None else node


def _refuse_stray_texts(tree: Node) -> None:
    """Each text must face a column that is read as text, which only a lone `==` or `!=` makes it."""
    faced = sum(
        isinstance(node, Comparison) and any(isinstance(side, Column) and side.as_text for side in node.operands)
        for node in walk(tree)
    )
    if len(texts_in(tree)) != faced:
        raise ValueError("a text can only be compared with a column, by == or !=")
