"""The things that viewrank does with a study, on plain arguments.

    files -> population -> registration -> cohort -> comparison -> ablation

A run makes its attempt before it validates anything, so that a refused run never leaves an older one as the newest.
The stages load NumPy, and are imported only once the spec and the path are known to be good.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from viewrank.custody.attempt import RECORD, REGISTRATION, Attempt, find_attempt, new_attempt
from viewrank.custody.guard import require_room
from viewrank.custody.receipts import current_receipt
from viewrank.custody.records import AttemptRecord
from viewrank.custody.stored import read_registration, registered_spec
from viewrank.data import resolve_data
from viewrank.errors import InputError
from viewrank.io.files import read_json, spelt
from viewrank.spec import Spec, load_spec

if TYPE_CHECKING:
    from viewrank.custody.registration import Registered


def run(
    data: str | None,
    spec_path: Path | None,
    out: Path,
    registration: Path | None = None,
    *,
    ablation: bool = True,
    jobs: int = 1,
) -> tuple[Path, Spec]:
    """A new attempt's folder. Given a `registration` made beforehand, the run stops if anything has drifted from it."""
    with new_attempt(out, ["comparison", "ablation"] if ablation else ["comparison"]) as attempt:
        spec = load_spec(spec_path)
        _begin(attempt, spec, jobs)
        found = resolve_data(data, spec, spec_path, out)
        attempt.update(
            data=spelt(found.given.absolute()), imported_copy=found.imported_copy and found.imported_copy.name
        )

        from viewrank.stages import Stages

        Stages(attempt, spec, jobs).from_data(found, registration)
    return attempt.folder, registered_spec(attempt.folder)


def ablate_later(run: str, spec_path: Path | None, out: Path, jobs: int = 1) -> tuple[Path, Spec]:
    """A new attempt that adds the ablation to a verified comparison."""
    with new_attempt(out, ["ablation"]) as attempt:
        earlier = find_attempt(run, out)
        receipt = current_receipt(earlier)
        if not (receipt and receipt.verified):
            raise InputError(
                f"{earlier} has no passing receipt for its files as they are. Run `viewrank-check {earlier}`."
            )
        spec = _same_spec(earlier, spec_path)
        _begin(attempt, spec, jobs)
        record = read_json(earlier / RECORD, AttemptRecord)
        attempt.update(data=record.data, imported_copy=record.imported_copy)

        from viewrank.stages import Stages

        Stages(attempt, spec, jobs).after(earlier, record.manifest_sha256 or "")
    return attempt.folder, spec


def refuse(error: InputError, out: Path) -> NoReturn:
    """Even a run that is asked for wrongly leaves a failed attempt."""
    with new_attempt(out, ["comparison", "ablation"]):
        raise error


def register(
    data: str | None, spec_path: Path | None, out: Path, attach: Sequence[Path] = ()
) -> tuple[Path, Registered]:
    """A registration by itself, whose hash can be published before the run."""
    spec = load_spec(spec_path)
    found = resolve_data(data, spec, spec_path, out)

    from viewrank import stages
    from viewrank.custody.registration import read_attachments

    _, registered = stages.register_data(found, spec, read_attachments(attach), out=out)
    stages.require_same_inputs(found, registered)
    folder = out / "registrations" / registered.sha256[:12]
    registered.save(folder)
    return folder / REGISTRATION, registered


def _begin(attempt: Attempt, spec: Spec, jobs: int) -> None:
    if spec.protocol.format == 2:
        attempt.update(format_version=2, budgets=None)
    elif jobs > 1:
        raise InputError("a study of the four catalogues runs on one CPU, as its protocol says. Leave out --jobs.")
    require_room(attempt.record.limits, spec.budgets)


def _same_spec(earlier: Path, given: Path | None) -> Spec:
    spec, registered = registered_spec(earlier, given), read_registration(earlier)
    if (spec.protocol_sha256, spec.registered_budgets) != (registered.protocol_sha256, registered.budgets):
        raise InputError(f"this spec is not the one that {earlier} registered. Leave out --spec to use that one.")
    return spec
