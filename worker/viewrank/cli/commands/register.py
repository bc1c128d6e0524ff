"""`viewrank register`: a registration by itself, whose hash can be published before the run."""

from argparse import Namespace

from viewrank.cli.terminal import say, say_json
from viewrank.data import resolve_data
from viewrank.spec import load_spec


def main(arguments: Namespace) -> None:
    spec = load_spec(arguments.spec)
    data = resolve_data(arguments.data, spec, arguments.spec, arguments.out)

    from viewrank.cohort.inputs import find_inputs
    from viewrank.custody.registration import REGISTRATION, read_attachments
    from viewrank.io.files import require_unchanged
    from viewrank.pipeline import register_data

    _, registered = register_data(data.plain, spec, read_attachments(arguments.attach))
    data.require_unchanged()
    require_unchanged(registered.record.inputs, find_inputs(data.plain, spec).by_path())
    path = arguments.out / "registrations" / registered.sha256[:12] / REGISTRATION
    registered.save(path.parent)
    if arguments.json:
        say_json({"registration": str(path), "sha256": registered.sha256, "simulated": registered.record.simulated})
        return
    say(
        f"Registered {registered.record.requested:,}{' SIMULATED' * registered.record.simulated} rows "
        f"for {registered.record.name}. No label was read.",
        f"SHA-256: {registered.sha256}",
        "Publish that hash, then bind the run to it and pin the check:",
        f"  viewrank run ... --registration {path}",
        f"  viewrank-check ... --expect-registration {registered.sha256}",
    )
