"""How a cell is matched with a value of the spec (T4, L2)."""

import math
import re
from collections.abc import Iterable
from decimal import Decimal

Value = str | bool | int | float
Form = str | Decimal
NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)(e[+-]?[0-9]{1,3})?")
WHITE_SPACE = " \t\n\r\f\v"
DECIMAL = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", re.ASCII)


def label_key(value: Value) -> str | float:
    """In format 1 a label is matched by its value if it is a number, and otherwise by its text in lower case."""
    text = str(value).strip(WHITE_SPACE).lower()
    return float(text) if DECIMAL.fullmatch(text) and math.isfinite(float(text)) else text


def plain_form(value: Value) -> Form:
    """In format 2 a number is exact, and true and false are 1 and 0."""
    text = str(value).strip().lower()  # `str` gives a float's shortest decimal
    text = {"true": "1", "false": "0"}.get(text, text)
    return Decimal(text) if NUMBER.fullmatch(text) else text


def plain_forms(values: Iterable[Value]) -> set[Form]:
    return set(map(plain_form, values))
