"""A spec's expressions, parsed into trees of plain data. Nothing in them is ever run (E1, E2)."""

import ast
import math
import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field, replace
from itertools import accumulate, pairwise

from viewrank.errors import InputError, suggestion

NUMBER = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)"
WORD = r"[A-Za-z_][A-Za-z0-9_]*"
_MOST_CHARACTERS, _MOST_TOKENS, _MOST_DEPTH = 2000, 200, 20
_TOKEN = re.compile(
    rf"(?P<number>{NUMBER}(?:[eE][+-]?[0-9]+)?)"
    r"""|(?P<text>"[^"]*"|'[^']*')"""
    rf"|(?P<column>(?:(?P<join>{WORD})\.)?(?P<name>{WORD}|`[^`]+`)(?:\[(?P<index>[0-9]{{1,9}})\])?)"
    r"|(?P<sign>\*\*|[<>=!]=|[-+*/<>()])"
    r"|(?P<stray>[^ \t\r\n])"
)
_FUNCTIONS = ("log10", "ln", "asinh", "sqrt", "abs", "missing", "matched")
_OPERATORS: dict[type[ast.AST], str] = {
    **{ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "**", ast.UAdd: "plus", ast.USub: "minus"},
    **{ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==", ast.NotEq: "!="},
    **{ast.And: "and", ast.Or: "or", ast.Not: "not"},
}
_CONDITIONS = ("<", "<=", ">", ">=", "==", "!=", "chain", "and", "or", "not", "missing")
_STRAYS = {
    "=": "write == to compare",
    "^": "write ** for a power",
    "&": "write `and`",
    "|": "write `or`",
    "~": "write `not`",
    "!": "write `not`",
    **dict.fromkeys("\"'`", "this quote is empty or is never closed"),
}


@dataclass(frozen=True)
class Place:
    """Where something was written, for an error to point at."""

    key: str
    text: str
    start: int = 0
    end: int = 0

    def error(self, problem: str) -> InputError:
        shift = max(0, self.start - 60)
        shown = re.sub(r"\s", " ", self.text[shift : shift + 100])
        caret = " " * (self.start - shift) + "^" * max(1, min(self.end - self.start, 40))
        return InputError(f"`{self.key}`: {problem}\n    {shown}\n    {caret}")


@dataclass(frozen=True)
class Reference:
    """A column of the table, or of a join."""

    join: str | None
    column: str
    place: Place = field(compare=False)
    index: int | None = None
    as_text: bool = False

    @property
    def spelling(self) -> str:
        """As an expression would write it (E6)."""
        name = self.column if re.fullmatch(WORD, self.column) else f"`{self.column}`"
        element = "" if self.index is None else f"[{self.index}]"
        return f"{self.join}." * bool(self.join) + name + element + " as text" * self.as_text


@dataclass(frozen=True)
class Matched:
    join: str


@dataclass(frozen=True)
class Operation:
    operator: str
    operands: tuple[Expression, ...]


Expression = float | str | Reference | Matched | Operation


def parse(text: str, key: str, joins: Collection[str], *, condition: bool = False) -> Expression:
    """`key` is where the spec has it.

    >>> [leaf.spelling for leaf in references(parse("gaia.BP - `B-V` < 1 and kind != 'NS'", "where", ["gaia"]))]
    ['gaia.BP', '`B-V`', 'kind as text']
    """
    return _Parser(Place(key, text), joins).parse(condition)


def reference(text: str, key: str, joins: Collection[str]) -> Reference:
    """A column as it is named outside an expression (K6)."""
    join, dot, column = text.partition(".")
    place = Place(key, text, 0, len(text))
    return Reference(join, column, place) if dot and join in joins else Reference(None, text, place)


def nodes(*trees: Expression | None) -> Iterator[Expression]:
    """Every part of these trees, from left to right."""
    for tree in trees:
        if tree is not None:
            yield tree
        if isinstance(tree, Operation):
            yield from nodes(*tree.operands)


def references(*trees: Expression | None) -> list[Reference]:
    return list(dict.fromkeys(leaf for leaf in nodes(*trees) if isinstance(leaf, Reference)))


def joins_read(*trees: Expression | None) -> set[str]:
    return {leaf.join for leaf in nodes(*trees) if isinstance(leaf, Reference | Matched) and leaf.join}


def with_references(tree: Expression, change: Callable[[Reference], Reference]) -> Expression:
    if isinstance(tree, Operation):
        return Operation(tree.operator, tuple(with_references(operand, change) for operand in tree.operands))
    return change(tree) if isinstance(tree, Reference) else tree


def is_presence_test(tree: Expression) -> bool:
    if isinstance(tree, Operation):
        return tree.operator == "missing" or (tree.operator == "not" and is_presence_test(tree.operands[0]))
    return isinstance(tree, Matched)


class _Parser:
    """Python's parser is shown only a skeleton, with a run of x for each operand, and settles only the precedence."""

    def __init__(self, place: Place, joins: Collection[str]) -> None:
        self._place, self._joins = place, joins
        self._indent = len(place.text) - len(place.text.lstrip(" \t\r\n"))
        self._tokens = {token.start(): token for token in self._checked_tokens()}

    def parse(self, condition: bool) -> Expression:
        skeleton = [" "] * len(self._place.text)
        for start, token in self._tokens.items():
            kept = token["sign"] or token[0] in ("and", "or", "not")
            skeleton[start : token.end()] = token[0] if kept else "x" * len(token[0])
        try:
            body = ast.parse("".join(skeleton[self._indent :]), mode="eval").body
        except SyntaxError as error:
            at = self._indent + error.offset - 1 if error.offset else len(skeleton)
            raise self._at(at).error("the expression is incomplete or out of order here.") from None
        return self._condition(body) if condition else self._number(body)

    def _checked_tokens(self) -> list[re.Match[str]]:
        tokens = list(_TOKEN.finditer(self._place.text[:_MOST_CHARACTERS]))
        depth = max(accumulate((token[0] == "(") - (token[0] == ")") for token in tokens), default=0)
        if len(self._place.text) > _MOST_CHARACTERS or len(tokens) > _MOST_TOKENS or depth > _MOST_DEPTH:
            raise self._place.error(
                f"an expression may have {_MOST_CHARACTERS:,} characters, {_MOST_TOKENS} names, numbers and signs, "
                f"and parentheses {_MOST_DEPTH} deep. Simplify this one."
            )
        for token in tokens:
            if token["stray"]:
                remedy = _STRAYS.get(token[0], "if it is part of a column's name, put the name in backticks")
                raise self._at(*token.span()).error(f"unexpected {token[0]!r}: {remedy}.")
        for before, after in pairwise(tokens):
            if before.end() == after.start() and not before["sign"] and not after["sign"]:
                raise self._at(before.start(), after.end()).error(
                    "these run together. Part them, or if they are one column's name, put it in backticks."
                )
        return tokens

    def _condition(self, node: ast.expr) -> Expression:
        tree = self._tree(node)
        if isinstance(tree, Matched) or (isinstance(tree, Operation) and tree.operator in _CONDITIONS):
            return tree
        raise self._of(node).error("a condition is needed here. Compare this with something, as in `flag != 0`.")

    def _number(self, node: ast.expr) -> Expression:
        if isinstance(tree := self._tree(node), str):
            raise self._of(node).error(
                "text can only be compared with a column, by == or !=. A column's name takes backticks, not quotes."
            )
        return tree

    def _tree(self, node: ast.expr) -> Expression:
        match node:
            case ast.Name():
                return self._operand(node)
            case ast.BoolOp(op, values):
                return Operation(_OPERATORS[type(op)], tuple(map(self._condition, values)))
            case ast.UnaryOp(op, operand):
                kind = self._condition if isinstance(op, ast.Not) else self._number
                return Operation(_OPERATORS[type(op)], (kind(operand),))
            case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
                return Operation(_OPERATORS[type(op)], (self._number(left), self._number(right)))
            case ast.Compare():
                return self._comparison(node)
            case ast.Call(ast.Name() as name, [argument], []) if name.col_offset == node.col_offset:
                return self._call(name, argument)
        raise self._of(node).error("an expression cannot hold this.")

    def _comparison(self, node: ast.Compare) -> Expression:
        operators, sides = [_OPERATORS[type(op)] for op in node.ops], [node.left, *node.comparators]
        if operators in (["=="], ["!="]) and all(isinstance(side, ast.Name) for side in sides):
            match tuple(map(self._tree, sides)):
                case (Reference(index=None) as column, str(text)) | (str(text), Reference(index=None) as column):
                    return Operation(operators[0], (replace(column, as_text=True), text))
        steps = tuple(map(Operation, operators, pairwise(map(self._number, sides)), strict=True))
        return steps[0] if len(steps) == 1 else Operation("chain", steps)

    def _call(self, name: ast.Name, argument: ast.expr) -> Expression:
        function = self._token(name)[0]
        if function not in _FUNCTIONS:
            raise self._of(name).error(f"the functions are {', '.join(_FUNCTIONS)}.")
        if function == "matched":
            place = self._of(argument)
            return Matched(self._join(place.text[place.start : place.end], place))
        operand = self._number(argument)
        if function == "missing" and isinstance(operand, Reference) and operand.index is None:
            operand = replace(operand, as_text=True)
        return Operation(function, (operand,))

    def _operand(self, node: ast.Name) -> Expression:
        token, place = self._token(node), self._of(node)
        if token["text"]:
            return token[0][1:-1]
        if token["number"]:
            if math.isinf(number := float(token[0])):
                raise place.error("this number is too large.")
            return number
        join = self._join(token["join"], place) if token["join"] else None
        return Reference(join, token["name"].strip("`"), place, int(token["index"]) if token["index"] else None)

    def _join(self, name: str, place: Place) -> str:
        if name not in self._joins:
            raise place.error(f"the spec has no [join.{name}]{suggestion(name, self._joins)}.")
        return name

    def _token(self, node: ast.Name) -> re.Match[str]:
        return self._tokens[self._indent + node.col_offset]

    def _of(self, node: ast.expr) -> Place:
        return self._at(self._indent + node.col_offset, self._indent + (node.end_col_offset or 0))

    def _at(self, start: int, end: int = 0) -> Place:
        return replace(self._place, start=start, end=end)
