"""Attempts side by side: `viewrank list` and `viewrank compare`."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec

from viewrank.custody.attempt import attempts_in
from viewrank.custody.stored import read_awaited, read_comparison, registered_spec
from viewrank.errors import InputError
from viewrank.report.standing import Standing, standing_of
from viewrank.report.table import Table, in_words, show
from viewrank.report.words import VERDICTS
from viewrank.study.summaries import ComparisonSummary

_OF_DATA = ("format", "name", "table", "join", "candidate", "baselines")
_SETTINGS = (*_OF_DATA, "splits", "embedding", "review", "gates", "bootstrap", "seeds")
_WIDEST_CELL = 48


class Listed(msgspec.Struct, frozen=True):
    id: str
    study: str | None
    verdict: str | None
    standing: str
    simulated: bool


@dataclass(frozen=True)
class Listing:
    attempts: list[Listed]
    rows: list[list[object]]

    def text(self) -> str:
        if not self.rows:
            return "There is no attempt yet. Make one with `viewrank run`, or give --out."
        return Table.of(["attempt", "study", "verdict", "standing"], self.rows).text()


def list_attempts(out: Path) -> Listing:
    """Oldest first. An attempt that failed, was altered or did not pass its check shows no verdict."""
    listing = Listing([], [])
    for folder in attempts_in(out):
        standing = standing_of(str(folder), out)
        summary, name = _summary(standing), standing.registration.name if standing.registration else None
        listing.attempts.append(
            Listed(standing.id, name, summary.verdict if summary else None, standing.state, standing.simulated)
        )
        listing.rows.append([standing.id, name, summary and VERDICTS[summary.verdict], _standing(standing)])
    return listing


class SideBySide(msgspec.Struct, frozen=True):
    """Each value is a list with one entry for each attempt."""

    attempts: list[str]
    inputs: dict[str, list[object]]  # only those that differ, as are the settings
    settings: dict[str, list[object]]
    results: dict[str, list[object]]

    def text(self) -> str:
        names = [f"({place})" for place in range(1, len(self.attempts) + 1)]
        parts = ["\n".join(f"{name} {attempt}" for name, attempt in zip(names, self.attempts, strict=True))]
        for heading, values in (("inputs", self.inputs), ("settings", self.settings), ("results", self.results)):
            rows = [[key, *(_cell(value, hashed=heading == "inputs") for value in own)] for key, own in values.items()]
            parts.append(Table.of([heading, *names], rows).text() if rows else f"The {heading} are the same.")
        return "\n\n".join(
            [*parts, "Trying specs until one wins voids the test. Report every attempt on these labels."]
        )


def compare_attempts(runs: Sequence[str], out: Path) -> SideBySide:
    if len(runs) < 2:
        raise InputError("give two or more attempts to compare. `viewrank list` shows them.")
    standings = [standing_of(run, out) for run in runs]
    inputs, settings, results = (
        _by_key([dict(read(own)) for own in standings]) for read in (_inputs, _settings, _results)
    )
    return SideBySide([own.id for own in standings], _differing(inputs), _differing(settings), results)


def _summary(standing: Standing) -> ComparisonSummary | None:
    with suppress(InputError, OSError):
        return read_comparison(standing.folder) if standing.shows_results else None
    return None


def _standing(standing: Standing) -> str:
    return standing.headline + "; SIMULATED" * standing.simulated


def _inputs(standing: Standing) -> Iterator[tuple[str, object]]:
    if registration := standing.registration:
        files = *registration.inputs, *registration.originals, *read_awaited(standing.folder)
        yield from ((file.path, file.sha256) for file in files)


def _settings(standing: Standing) -> Iterator[tuple[str, object]]:
    if registration := standing.registration:
        protocol = msgspec.to_builtins(registered_spec(standing.folder).protocol)
        protocol["embedding"] = {"rank": protocol["embedding"]["rank"]}
        yield from _flattened({key: protocol[key] for key in _SETTINGS if protocol[key]})
        yield from _flattened({"build": msgspec.to_builtins(registration.build)})


def _results(standing: Standing) -> Iterator[tuple[str, object]]:
    yield "standing", _standing(standing)
    if summary := _summary(standing):
        yield "verdict", summary.verdict
        yield from (("positives", summary.counts.positive), ("negatives", summary.counts.negative))
        yield "reviews", summary.methods[0].reviews
        yield from ((f"found by {load.name}", load.recovered) for load in summary.methods)
        yield "least gain", summary.endpoint
        yield from zip(("lower limit", "upper limit"), summary.interval or (None, None), strict=True)


def _flattened(document: Mapping[str, object], within: str = "") -> Iterator[tuple[str, object]]:
    """A list of features is taken apart too, so that a change of one shows as one line."""
    for key, value in document.items():
        if isinstance(value, list | tuple) and any(isinstance(entry, dict) for entry in value):
            entries = (entry if isinstance(entry, dict) else {"column": entry} for entry in value)
            value = {entry.get("name") or entry["column"]: entry for entry in entries}
        yield from _flattened(value, f"{within}{key}.") if isinstance(value, dict) else [(within + key, value)]


def _by_key(each: list[dict[str, object]]) -> dict[str, list[object]]:
    return {key: [own.get(key) for own in each] for key in dict.fromkeys(key for own in each for key in own)}


def _differing(values: dict[str, list[object]]) -> dict[str, list[object]]:
    return {key: own for key, own in values.items() if any(value != own[0] for value in own)}


def _cell(value: object, *, hashed: bool) -> str:
    if isinstance(value, list | tuple):
        value = ", ".join(map(str, value))
    text = in_words(value) if value in VERDICTS and isinstance(value, str) else show(value, ".4g")
    return text[:12] if hashed else text if len(text) <= _WIDEST_CELL else f"{text[: _WIDEST_CELL - 3]}..."
