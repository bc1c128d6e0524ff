"""`viewrank run`. The attempt is made first, so that a refused run never leaves an older one as the newest."""

from argparse import Namespace
from pathlib import Path

from viewrank.cli.terminal import say, say_json
from viewrank.custody.attempt import RECORD, Attempt, find_attempt, new_attempt
from viewrank.custody.guard import require_room
from viewrank.custody.receipts import current_receipt
from viewrank.custody.records import AttemptRecord, Registration
from viewrank.data import resolve_data
from viewrank.errors import InputError
from viewrank.io.files import read_json
from viewrank.report.outcome import outcome_json, outcome_text
from viewrank.spec import Spec, load_spec
from viewrank.spec.loading import USER_SPEC


def main(arguments: Namespace) -> None:
    with new_attempt(arguments.out, [arguments.only] if arguments.only else ["comparison", "ablation"]) as attempt:
        if arguments.refusal:
            raise arguments.refusal
        later = arguments.only == "ablation" or arguments.earlier is not None
        spec = (_ablation_later if later else _from_data)(attempt, arguments)
    if arguments.json:
        say_json(outcome_json(attempt.folder))
    else:
        say(outcome_text(attempt.folder, spec, arguments.spec))


def _from_data(attempt: Attempt, arguments: Namespace) -> Spec:
    spec = load_spec(arguments.spec)
    require_room(attempt.record.limits, spec.budgets)
    data = resolve_data(arguments.data, spec, arguments.spec, arguments.out)
    attempt.update(data=str(data.given.absolute()), imported_copy=data.imported_copy and data.imported_copy.name)

    from viewrank.custody.registration import EarlierRegistration
    from viewrank.pipeline import run_studies

    run_studies(attempt, data.plain, spec, arguments.registration and EarlierRegistration(arguments.registration))
    data.require_unchanged()
    return spec


def _ablation_later(attempt: Attempt, arguments: Namespace) -> Spec:
    if arguments.only != "ablation" or not arguments.earlier or arguments.data is not None or arguments.registration:
        raise InputError("`--only ablation` and `--from RUN` go together, and take no DATA or --registration.")
    earlier = find_attempt(arguments.earlier, arguments.out)
    receipt = current_receipt(earlier)
    if not (receipt and receipt.verified):
        raise InputError(f"{earlier} has no passing receipt for its files as they are. Run `viewrank-check {earlier}`.")
    spec = _registered_spec(earlier / "registration", arguments.spec)
    require_room(attempt.record.limits, spec.budgets)
    record = read_json(earlier / RECORD, AttemptRecord)
    attempt.update(data=record.data, imported_copy=record.imported_copy)

    from viewrank.pipeline import run_ablation_later

    run_ablation_later(attempt, earlier, record.manifest_sha256 or "", spec)
    return spec


def _registered_spec(registration: Path, given: Path | None) -> Spec:
    copy = registration / "specs" / USER_SPEC
    spec = load_spec(given or (copy if copy.exists() else None))
    registered = read_json(registration / "registration.json", Registration)
    if (spec.protocol_sha256, spec.budgets) != (registered.protocol_sha256, registered.budgets):
        raise InputError(f"this spec is not the one in {registration}. Leave out --spec to use the registered one.")
    return spec
