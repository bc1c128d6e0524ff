"""Each command: from its arguments to one call of the layers below, and that call's result as a record and as text.

Whatever needs NumPy is imported where it is used, so that a bad path or spec is refused at once.
"""

import shlex
from argparse import Namespace
from pathlib import Path

from viewrank import pipeline
from viewrank.cli.console import Output
from viewrank.cohort.inputs import FETCH_RECORD
from viewrank.custody.receipts import EARLIER_ATTEMPTS
from viewrank.data import default_survey, import_data, resolve_data
from viewrank.errors import InputError
from viewrank.io.parts import require_data
from viewrank.report.table import Table
from viewrank.spec import load_spec


def run(given: Namespace) -> Output:
    if given.refusal:
        pipeline.refuse(given.refusal, given.out)
    if given.only != "ablation" and given.earlier is None:
        attempt, spec = pipeline.run(
            given.data, given.spec, given.out, given.registration, ablation=not given.only, jobs=given.jobs
        )
    elif given.only == "ablation" and given.earlier and given.data is None and not given.registration:
        attempt, spec = pipeline.ablate_later(given.earlier, given.spec, given.out, given.jobs)
    else:
        problem = "`--only ablation` and `--from RUN` go together, and take no DATA or --registration."
        pipeline.refuse(InputError(problem), given.out)

    from viewrank.report.outcome import outcome_json, outcome_text

    return Output(outcome_json(attempt, spec), lambda: outcome_text(attempt, spec, given.spec))


def register(given: Namespace) -> Output:
    path, registered = pipeline.register(given.data, given.spec, given.out, given.attach)
    record, digest = registered.record, registered.sha256
    lines = [
        f"Registered {record.requested:,}{' SIMULATED' * record.simulated} rows for {record.name}. No label was read.",
        f"SHA-256: {digest}",
        "Publish that hash, then bind the run to it and pin the check:",
        f"  viewrank run ... --registration {path}",
        f"  viewrank-check ... --expect-registration {digest}",
    ]
    if late := EARLIER_ATTEMPTS in record.attached:
        lines.append(f"This is not a prior registration: an attempt in {given.out} has already used these labels.")
    result = {"registration": str(path), "sha256": digest, "simulated": record.simulated, "labels_used_before": late}
    return _said(result, *lines)


def inspect(given: Namespace) -> Output:
    spec = load_spec(given.spec)
    data = resolve_data(given.data, spec, given.spec, given.out)

    from viewrank.cli.inspection import inspection_text
    from viewrank.preflight import preflight

    found = preflight(data.inputs(), spec, given.out)
    return Output(found, lambda: inspection_text(found, data, spec))


def power(given: Namespace) -> Output:
    from viewrank.power import Plan, estimate_power, power_text

    plan = Plan(**{name: getattr(given, name) for name in Plan.__struct_fields__})
    found = estimate_power(plan, given.spec, given.out)
    return Output(found, lambda: power_text(found))


def init(given: Namespace) -> Output:
    require_data(given.data)

    from viewrank.cohort.starter import write_starter_spec
    from viewrank.spec.table_study import TO_DO

    write_starter_spec(given.data, given.spec, given.table)
    choices = f'Read it through, and make your choices where it says "{TO_DO}".'
    return _said({"spec": str(given.spec)}, f"Wrote {given.spec}. {choices}")


def simulate(given: Namespace) -> Output:
    from viewrank.surveys import simulation

    settings = given.seed, given.scale, given.label_scale, given.neowise_scale
    folder = simulation.simulate(given.folder, default_survey(given.out), *settings)
    return _said({"folder": str(folder), "simulated": True}, f"A SIMULATED survey is in {folder}", _how_to_run(folder))


def import_(given: Namespace) -> Output:
    imported = import_data(given.data, load_spec(given.spec), given.out, given.folder)
    source = Path(given.data)
    if not imported:
        record = {"folder": str(source), "imported": False, "files": []}
        return _said(record, f"{source} can be read as it is, so nothing was imported.")
    rows = [(file.path, file.format, file.rows, sum(file.set_aside.values())) for file in imported.record.files]
    return _said(
        {"folder": str(imported.folder), "imported": True, "files": imported.record.files},
        Table.of(["file", "format", "rows", "set aside"], rows).text(),
        f"The plain copy is in {imported.folder}",
        _how_to_run(imported.folder, given.spec) if given.folder else f"A run on {source} will use it.",
    )


def fetch(given: Namespace) -> Output:
    """The only command that uses the network."""
    from viewrank.surveys import download

    options = download.Options(**{name: getattr(given, name) for name in download.Options.__struct_fields__})
    catalogues = download.fetch(given.folder, options).catalogues
    files, rows = ({name: getattr(own, field) for name, own in catalogues.items()} for field in ("file", "rows"))
    requests = [(name, own.rows, len(own.parts)) for name, own in catalogues.items()]
    return _said(
        {"folder": str(given.folder), "record": FETCH_RECORD, "rows": rows, "files": files},
        Table.of(["catalogue", "rows", "requests"], requests).text(),
        f"The queries, dates and hashes are in {given.folder / FETCH_RECORD}",
        _how_to_run(given.folder),
    )


def report(given: Namespace) -> Output:
    from viewrank.report.writing import make_report

    made = make_report(given.run, given.out, given.card, given.bundle)
    return Output(made.record(), made.text)


def explain(given: Namespace) -> Output:
    from viewrank.report import cards

    explanation = cards.explain(given.ids, given.run, given.out)
    return Output(explanation.record(), explanation.text)


def score(given: Namespace) -> Output:
    from viewrank.score_file import score_to_file

    scored = score_to_file(given.run, given.table, given.out, given.output, given.joins)
    return Output(scored, scored.text)


def compare(given: Namespace) -> Output:
    from viewrank.report.overview import compare_attempts

    side_by_side = compare_attempts(given.runs, given.out)
    return Output(side_by_side, side_by_side.text)


def list_(given: Namespace) -> Output:
    from viewrank.report.overview import list_attempts

    listing = list_attempts(given.out)
    return Output({"attempts": listing.attempts}, listing.text)


def _said(record: object, *lines: str) -> Output:
    return Output(record, lambda: "\n".join(lines))


def _how_to_run(data: Path, spec: Path | None = None) -> str:
    return "Run it with: " + shlex.join(["viewrank", "run", str(data), *(["--spec", str(spec)] if spec else [])])
