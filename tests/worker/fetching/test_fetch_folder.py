"""The folder: nothing of the user's is overwritten, and nothing foreign is mixed into a resumed download."""

from pathlib import Path

import pytest

from support import read_json
from viewrank.cohort.inputs import find_inputs
from viewrank.errors import InputError, Stopped
from viewrank.spec import load_spec

from .mock_tap import bad_gateway


@pytest.fixture
def parts(tap, data, fetch):
    """The three NEOWISE parts of an interrupted download."""
    tap.fail("neowiser", bad_gateway, skip=3)
    with pytest.raises(InputError, match="HTTP 502"):
        fetch("--retries=0", "--neowise-batch=10")
    tap.queries.clear()
    return sorted((data / ".fetch-parts").glob("neowise-*"))


@pytest.mark.parametrize("name", ["higal.csv", "notes.txt", "fetch.json"])
def test_a_folder_with_the_users_files_is_left_alone(tap, data, fetch, name):
    data.mkdir()
    (data / name).write_text("mine")
    with pytest.raises(InputError, match="new folder"):
        fetch()
    assert [(path.name, path.read_text()) for path in data.iterdir()] == [(name, "mine")]
    assert not tap.queries


def test_a_file_is_not_a_folder(data, fetch):
    data.write_text("mine")
    with pytest.raises(InputError, match="is not a download"):
        fetch()


@pytest.mark.parametrize("name", ["neowise.csv", "NEOWISE.tbl"])
def test_a_catalogue_that_the_user_added_is_not_replaced(tap, data, fetch, parts, name):
    (data / name).write_text("mine")
    with pytest.raises(InputError, match=f"{name} is not from this download"):
        fetch()
    assert (data / name).read_text() == "mine" and not tap.queries


def test_nor_is_one_that_appears_meanwhile(tap, data, fetch):
    def add_file(answer):
        (data / "allwise.csv").write_text("mine")
        return answer

    tap.fail("allwise", add_file)
    with pytest.raises(InputError, match="is not from this download"):
        fetch()
    assert (data / "allwise.csv").read_text() == "mine"


def test_other_settings_are_refused(tap, fetch, parts):
    for option in (f"--irsa-url={tap.url}/other", f"--vizier-url={tap.url}/other", "--malt90-table=other"):
        with pytest.raises(InputError, match=r"was begun with .*, not .*other"):
            fetch(option)
    assert not tap.queries


def test_a_changed_or_missing_catalogue_is_refused(data, fetch, parts):
    higal = data / "higal.csv"
    higal.write_bytes(higal.read_bytes().replace(b"1", b"2", 1))
    with pytest.raises(InputError, match=r"higal\.csv has been changed"):
        fetch()
    higal.unlink()
    with pytest.raises(InputError, match=r"higal\.csv has been changed or removed"):
        fetch()


def test_a_changed_part_is_refused_and_a_deleted_one_is_downloaded_again(fetch, parts, undisturbed):
    parts[1].write_text("changed")
    with pytest.raises(InputError, match=f"{parts[1].name} has been changed"):
        fetch()
    parts[1].unlink()
    assert fetch() == undisturbed


def test_a_finished_download_is_only_verified(tap, data, fetch):
    files, record = fetch(), (data / "fetch.json").read_bytes()
    tap.queries.clear()
    assert fetch() == files
    assert (data / "fetch.json").read_bytes() == record and not tap.queries


def test_a_stop_just_before_the_last_file_gets_its_name_loses_nothing(tap, data, fetch, undisturbed, monkeypatch):
    rename = Path.rename

    def stop_at_neowise(path, target):
        if target.name == "neowise.csv":
            raise Stopped(2)
        return rename(path, target)

    with monkeypatch.context() as patch, pytest.raises(Stopped):
        patch.setattr(Path, "rename", stop_at_neowise)
        fetch()
    assert read_json(data / "fetch.json")["finished"] is None
    with pytest.raises(InputError, match="neowise"):
        find_inputs(data, load_spec())
    tap.queries.clear()
    assert fetch() == undisturbed
    assert read_json(data / "fetch.json")["finished"] and not tap.queries
