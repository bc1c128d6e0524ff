"""The plain form by which a cell is matched with a value of the spec (L2)."""

import re
from collections.abc import Iterable
from decimal import Decimal

Value = str | bool | int | float
Form = str | Decimal
NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)(e[+-]?[0-9]{1,3})?")


def plain_form(value: Value) -> Form:
    text = str(value).strip().lower()  # `str` gives a float's shortest decimal
    text = {"true": "1", "false": "0"}.get(text, text)
    return Decimal(text) if NUMBER.fullmatch(text) else text


def plain_forms(values: Iterable[Value]) -> set[Form]:
    return set(map(plain_form, values))
