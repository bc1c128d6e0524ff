"""The schemas that a checker reads describe exactly what the worker writes."""

import json

import msgspec
import pytest

from viewrank.custody.records import AttemptRecord, Controls, Manifest, Origin, Registration
from viewrank.spec import load_spec
from viewrank.spec.loading import SHIPPED
from viewrank.study.summaries import AblationSummary, ComparisonSummary
from viewrank.surveys.records import PublishedComparison, Screens

RECORDS = {
    "attempt": AttemptRecord,
    "manifest": Manifest,
    "origin": Origin,
    "controls": Controls,
    "registration": Registration,
    "comparison": ComparisonSummary,
    "published": PublishedComparison,
    "screens": Screens,
    "ablation": AblationSummary,
}


def schema_of(name):
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **msgspec.json.schema(RECORDS[name])}


@pytest.mark.parametrize("name", load_spec().artifacts.json.values())
def test_shipped_schema_is_that_of_the_record(name):
    assert json.loads((SHIPPED / "schemas" / f"{name}.v1.json").read_text()) == schema_of(name)
