"""Every test here has a mock on loopback, and cannot reach any other address."""

import socket

import pytest

from support import SMALL
from viewrank.cli import commands
from viewrank.cli.arguments import parse_arguments

from .mock_tap import MockTap


@pytest.fixture
def tap():
    with MockTap(SMALL / "data") as server:
        yield server


@pytest.fixture(autouse=True)
def only_the_mock(tap, monkeypatch):
    """Child processes get the mock as their default, and this one can look up no other host."""
    look_up = socket.getaddrinfo

    def loopback_only(host, *more, **options):
        assert host == "127.0.0.1"
        return look_up(host, *more, **options)

    monkeypatch.setattr(socket, "getaddrinfo", loopback_only)
    monkeypatch.setenv("no_proxy", "*")
    for service in ("irsa", "vizier"):
        monkeypatch.setenv(f"VIEWRANK_{service.upper()}_URL", f"{tap.url}/{service}")


@pytest.fixture
def data(tmp_path):
    return tmp_path / "data"


def fetch_here(server, folder, *words):
    """Runs the command in this process, and returns the bytes of the four files."""
    commands.fetch(parse_arguments(["fetch", str(folder), *server.addresses, "--retry-wait=0.001", *map(str, words)]))
    return {path.name: path.read_bytes() for path in folder.glob("*.csv")}


@pytest.fixture
def fetch(tap, data):
    return lambda *words: fetch_here(tap, data, *words)


@pytest.fixture(scope="session")
def undisturbed(tmp_path_factory):
    """The files from a service that never fails."""
    with MockTap(SMALL / "data") as server, pytest.MonkeyPatch.context() as patch:
        patch.setenv("no_proxy", "*")
        return fetch_here(server, tmp_path_factory.mktemp("undisturbed"))
