"""Starts a service's job as the owner of its output folders, so that results belong to the caller and never to root.

Compose cannot learn the caller's user ID, but the committed `out/` folders carry it. Under rootless Docker or Podman
that ID is 0, which is the caller and nobody else. Where the machine's real root owns the folders, they are handed to
`nobody` (65534), which then runs the job.
"""

import ctypes
import os
import sys
from pathlib import Path
from typing import NoReturn

NOBODY = 65534
BAD_USAGE = 2
CAPSET_VERSION = 0x20080522  # capset(2)
SIMULATED_SURVEY = "out/inputs/simulated"
DOWNLOADS = "out/inputs/archives"
NEW_SPEC = "studies/study.toml"
WRITES_TO = {
    "worker": ["out/runs", "out/inputs", "out/registrations", "out/scores"],
    "checker": ["out/receipts"],
    "init": ["studies"],
    "import": ["out/inputs"],
    "fetch": ["out/inputs"],
    "report": ["out/reports"],
}


def main(service: str, *words: str) -> None:
    if os.environ.get("DATA_IS_SET") == "":  # Compose can only leave a variable empty, not unset
        os.environ.pop("VIEWRANK_DATA", None)
    if os.geteuid() == 0:
        become_owner(list(map(Path, WRITES_TO[service])))
    os.execv(sys.executable, [sys.executable, "-m", *job(service, list(words))])


def job(service: str, words: list[str]) -> list[str]:
    match service, words:
        case "checker", _ if "--without-inputs" in words:
            return ["viewrank_check", *words]
        case "checker", _:
            return ["viewrank_check", "--data", os.environ.get("VIEWRANK_DATA", SIMULATED_SURVEY), *words]
        case "worker", ["init"]:
            refuse("the worker cannot write to studies/. Use `docker compose run init`.")
        case "worker", [first, *_] if not first.startswith("-") or first in ("-h", "--help", "--version"):
            return ["viewrank", *words]
        case "worker", _:
            return ["viewrank", "run", *words]
        case "init", _:
            data = [os.environ["VIEWRANK_DATA"]] if "VIEWRANK_DATA" in os.environ else []
            if not data and not {"-h", "--help"} & set(words):
                refuse("set VIEWRANK_DATA to the folder of your catalogues.")
            return ["viewrank", "init", *data, "--spec", NEW_SPEC, *words]
        case "fetch", _:
            return ["viewrank", "fetch", DOWNLOADS, *words]
        case _:
            return ["viewrank", service, *words]


def become_owner(folders: list[Path]) -> None:
    mounted = [folder for folder in folders if folder.is_dir()]
    owners = [(info.st_uid, info.st_gid) for info in map(Path.stat, mounted) if info.st_uid]
    if not owners and not is_real_root():
        return drop_capabilities()
    owner = owners[0] if owners else (NOBODY, NOBODY)
    for folder in mounted:
        if folder.stat().st_uid == 0:
            try:
                os.chown(folder, *owner)
            except OSError as error:
                refuse(f"cannot hand {folder} to user {owner[0]}: {error.strerror}.")
    os.setgroups([])
    os.setgid(owner[1])
    os.setuid(owner[0])  # this also drops every capability


def is_real_root() -> bool:
    """Each line of the map gives an ID in here, and the ID outside that it stands for (user_namespaces(7))."""
    uid_map = Path("/proc/self/uid_map")
    return not uid_map.exists() or any(line.split()[:2] == ["0", "0"] for line in uid_map.read_text().splitlines())


def drop_capabilities() -> None:
    """For a job that stays user 0. With no-new-privileges, which Compose sets, `exec` does not give them back."""
    header, empty_sets = (ctypes.c_uint32 * 2)(CAPSET_VERSION, 0), (ctypes.c_uint32 * 6)()
    if ctypes.CDLL(None, use_errno=True).capset(header, empty_sets):
        raise OSError(ctypes.get_errno(), "cannot give up the capabilities")


def refuse(reason: str) -> NoReturn:
    print(f"viewrank: {reason}", file=sys.stderr)
    sys.exit(BAD_USAGE)


if __name__ == "__main__":
    main(*sys.argv[1:])
