"""The schemas that a checker reads describe exactly what the worker writes."""

import json
from typing import Any, Literal

import msgspec
import pytest

from viewrank.cohort.records import Features, Joins
from viewrank.custody.records import AttemptRecord, Awaited, Controls, Manifest, Origin, Registration
from viewrank.io.files import InputFile
from viewrank.records import Record
from viewrank.spec.loading import SHIPPED
from viewrank.spec.settings import Budgets
from viewrank.study.summaries import AblationSummary, ComparisonSummary, OwnComparisonSummary
from viewrank.surveys.records import PublishedComparison, Screens


def in_format(version, record, **types):
    """A record that serves both formats, as it is written in one. Its optional fields stay only if they are named."""
    fields = [
        (field.name, types.get(field.name, Literal[version] if field.name == "format_version" else field.type))
        for field in msgspec.structs.fields(record)
        if field.required or field.name in types
    ]
    return msgspec.defstruct(record.__name__, fields, bases=(Record,), frozen=True)


FILES = list[
    msgspec.defstruct("RegisteredFile", [("catalogue", str), ("copied", bool)], bases=(InputFile,), frozen=True)
]
RECORDS = {
    "attempt.v1": in_format(1, AttemptRecord),
    "manifest.v1": Manifest,
    "origin.v1": Origin,
    "controls.v1": Controls,
    "registration.v1": in_format(1, Registration, budgets=Budgets, inputs=list[InputFile]),
    "comparison.v1": in_format(1, ComparisonSummary),
    "published.v1": PublishedComparison,
    "screens.v1": Screens,
    "joins.v1": Joins,
    "features.v1": Features,
    "ablation.v1": in_format(1, AblationSummary),
    "attempt.v2": in_format(2, AttemptRecord, budgets=Budgets | None),
    "registration.v2": in_format(
        2, Registration, budgets=dict[str, Any], inputs=FILES, views=dict[str, list[str]], awaited=list[str]
    ),
    "awaited.v2": in_format(2, Awaited, inputs=FILES),
    "comparison.v2": OwnComparisonSummary,
    "ablation.v2": in_format(2, AblationSummary),
}


def schema_of(name):
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **msgspec.json.schema(RECORDS[name])}


@pytest.mark.parametrize("name", RECORDS)
def test_shipped_schema_is_that_of_the_record(name):
    assert json.loads((SHIPPED / "schemas" / f"{name}.json").read_text()) == schema_of(name)
