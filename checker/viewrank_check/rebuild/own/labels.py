"""Labels and the links of groups, with the fill values that they may not hide (L3 to L6, L9)."""

from collections.abc import Iterable
from decimal import Decimal

import numpy as np

from ...errors import InputError
from ...reading.cells import Bools
from ...spec.expressions import Column, columns_in, compares_text, texts_in, walk
from ...spec.own_keys import Group
from ...spec.plan import LabelRule
from ...spec.values import Form, Value, plain_forms
from ..cohort import NEGATIVE, POSITIVE, UNKNOWN, Labels
from ..splits import Link
from .evaluation import Evaluator, Evidence
from .fill_values import Forms, suspect_numbers
from .resolved import spelling


def make_labels(evidence: Evidence, rule: LabelRule) -> Labels:
    labels = _listed(evidence, rule, rule.column) if rule.column else _conditional(evidence, rule)
    for label, meaning in ((POSITIVE, "positive"), (NEGATIVE, "negative")):
        if not np.any(labels == label):
            raise InputError("L5", f"no row is {meaning}")
    return labels


def group_link(evidence: Evidence, column: Column, group: Group) -> Link:
    """L6."""
    held = ~Evaluator(evidence, group.missing_values)(column).missing
    forms, places = evidence.readings[column].forms()
    doubtful = Forms(forms, places[held]).as_groups(evidence.parents)
    refuse_placeholders(column, doubtful, group.real_values)
    return np.flatnonzero(held), places[held]


def forms_in(evidence: Evidence, column: Column, rows: Bools) -> Forms:
    """`rows` must leave out the missing cells."""
    forms, places = evidence.readings[column].forms()
    return Forms(forms, places[rows])


def refuse_placeholders(column: Column, doubtful: list[Form], real_values: Iterable[Value]) -> None:
    real = plain_forms(real_values)
    for form in doubtful:
        if form not in real:
            raise InputError("L9", f"{str(form)!r} in {spelling(column)} seems to mean that a value is missing")


def refuse_fill_values(evaluate: Evaluator, column: Column, rows: Bools, real_values: Iterable[float]) -> None:
    """L8."""
    cells = evaluate(column)
    for value in suspect_numbers(cells.values.compress(rows & ~cells.missing), real_values):
        raise InputError("L8", f"{value:g} in {spelling(column)} seems to mean that a value is missing")


def _listed(evidence: Evidence, rule: LabelRule, column: Column) -> Labels:
    reading = evidence.readings[column]
    positive = reading.matches(plain_forms(rule.positive))
    if rule.negative is not None:
        return _labels(positive, reading.matches(plain_forms(rule.negative)))
    negative = ~positive & ~Evaluator(evidence, rule.missing_values)(column).missing
    refuse_placeholders(column, forms_in(evidence, column, negative).as_labels(), rule.real_values)
    return _labels(positive, negative)


def _conditional(evidence: Evidence, rule: LabelRule) -> Labels:
    evaluate = Evaluator(evidence, rule.missing_values)
    positive, negative = (evaluate(condition).values == 1 for condition in rule.conditions)
    if np.any(positive & negative):
        raise InputError("L4", "a row meets both positive_if and negative_if")
    labelled = positive | negative
    comparisons = [node for condition in rule.conditions for node in walk(condition) if compares_text(node)]
    for column in columns_in(*comparisons):
        doubtful = forms_in(evidence, column, labelled & ~evaluate(column).missing).as_labels()
        refuse_placeholders(column, doubtful, [*rule.real_values, *texts_in(*comparisons)])
    real_numbers = [float(form) for form in plain_forms(rule.real_values) if isinstance(form, Decimal)]
    for column in rule.columns:
        if not column.as_text:
            refuse_fill_values(evaluate, column, labelled, real_numbers)
    return _labels(positive, negative)


def _labels(positive: Bools, negative: Bools) -> Labels:
    return np.select([positive, negative], [POSITIVE, NEGATIVE], UNKNOWN).astype(np.int8)
