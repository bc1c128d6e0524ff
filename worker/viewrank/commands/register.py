"""`viewrank register`: a registration by itself, whose hash can be published before the run."""

from argparse import Namespace

from viewrank.commands.data import resolve_data
from viewrank.spec import load_spec
from viewrank.terminal import say, say_json


def main(arguments: Namespace) -> None:
    spec = load_spec(arguments.spec)
    data = resolve_data(arguments, spec)

    from viewrank.custody.input_hashes import require_unchanged
    from viewrank.custody.registration import REGISTRATION, read_attachments
    from viewrank.stages import register_data
    from viewrank.tables.files import find_inputs

    with data.traced():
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
