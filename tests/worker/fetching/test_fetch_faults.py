"""A service's faults end in the same bytes as no fault at all, or in an error that quotes the service."""

import gzip
import math
import socket

import pytest

from support import read_json
from viewrank.errors import InputError

from . import mock_tap
from .mock_tap import MALT90, Answer, document, status

FAULTS = [
    (mock_tap.bad_gateway, "HTTP 502 from .*: Proxy Error No upstream"),
    (mock_tap.error_with_200, "ERROR: BAD_REQUEST: ORA-12541 no listener"),
    (mock_tap.error_after_rows, "ERROR: disk full"),
    (lambda _: Answer(document('<INFO name="ERROR" value="No such table"/>')), "ERROR: No such table"),
    (lambda _: Answer(document('<INFO name="ERROR">No such table</INFO>')), "ERROR: No such table"),
    (mock_tap.cut_in_a_row, "cut off"),
    (mock_tap.cut_at_a_line_end, "cut off"),
    (mock_tap.cut_before_its_length, "connection .* failed .*IncompleteRead"),
    (lambda _: Answer(b"<html><p>Down for maintenance</p></html>"), "Down for maintenance"),
    (lambda _: Answer(b"designation,glon\nA,1\n"), "not a VOTable: designation,glon"),
    (lambda _: Answer(b""), "not a VOTable"),
]


@pytest.mark.parametrize(("fault", "words"), FAULTS)
def test_a_lasting_fault_is_quoted_and_saves_nothing(tap, data, fetch, fault, words):
    tap.fail("SELECT designation", fault, times=99)
    with pytest.raises(InputError, match=f"higal: gave up after 3 tries: .*{words}"):
        fetch("--retries=2")
    assert tap.asked("SELECT designation") == 3
    assert {path.name for path in data.rglob("*") if path.is_file()} == {".fetch-lock", "fetch.json"}


@pytest.mark.sweep
def test_passing_faults_change_nothing(tap, fetch, undisturbed):
    for word in ("COUNT", "TAP_SCHEMA", "TOP 1", "allwise", "neowiser"):
        for fault, _ in FAULTS[:3] if word in ("COUNT", "TAP_SCHEMA", "TOP 1") else FAULTS:
            tap.fail(word, fault)
    assert fetch(f"--retries={len(FAULTS)}") == undisturbed


@pytest.mark.parametrize("cut", [mock_tap.cut_in_a_row, mock_tap.cut_at_a_line_end])
@pytest.mark.sweep
def test_a_rerun_resumes_after_a_cut_connection(tap, data, fetch, undisturbed, cut):
    tap.fail("neowiser", cut, skip=2)
    with pytest.raises(InputError, match="cut off"):
        fetch("--retries=0", "--neowise-batch=20")
    assert not (data / "neowise.csv").exists()
    assert fetch() == undisturbed
    parts = read_json(data / "fetch.json")["catalogues"]["neowise"]["parts"]
    assert [part["start"] for part in parts[:3]] == [0, 20, 40]
    assert tap.asked("SELECT designation") == 1


@pytest.mark.parametrize("says_overflow", [True, False])
@pytest.mark.sweep
def test_a_reply_at_maxrec_is_split(tap, data, fetch, undisturbed, says_overflow):
    tap.says_overflow = says_overflow
    assert fetch("--maxrec=2000") == undisturbed
    catalogues = read_json(data / "fetch.json")["catalogues"]
    assert len(catalogues["higal"]["parts"]) > 2
    assert max(part["rows_received"] for part in catalogues["neowise"]["parts"]) < 2000


def test_exactly_maxrec_rows_count_as_cut_off(tap, data, fetch):
    rows = len(tap.irsa["higal360clump"].cells)
    fetch(f"--maxrec={rows}")
    assert len(read_json(data / "fetch.json")["catalogues"]["higal"]["parts"]) == 2


@pytest.mark.sweep
def test_overflow_below_maxrec_is_split(tap, fetch, undisturbed):
    tap.row_limit["irsa"] = 2000
    assert fetch() == undisturbed


def test_a_request_that_cannot_be_split_further_fails(data, fetch):
    with pytest.raises(InputError, match=r"(?s)higal: .*OVERFLOW.*Raise --maxrec"):
        fetch("--maxrec=2")
    assert not (data / "higal.csv").exists()


def test_malt90_silently_cut_to_50_rows_is_not_taken_for_the_whole(tap, fetch, undisturbed, caplog):
    tap.fail('SELECT "ID"', _first_50_rows)
    assert fetch() == undisturbed
    assert "the reply has 50 rows, but the service counts 518" in caplog.text


def _first_50_rows(answer):
    rows = answer.body.split(b"<TR>")
    return Answer(b"<TR>".join([*rows[:50], rows[-1]]))


def test_a_malt90_table_of_50_rows_is_refused(tap, data, fetch):
    tap.vizier[MALT90].cells = tap.vizier[MALT90].cells[:50]
    with pytest.raises(InputError, match="only 50 rows"):
        fetch()
    assert not (data / "malt90.csv").exists()


def test_uploads_shrink_until_the_service_copes_and_seldom_try_its_limit_again(tap, data, fetch, undisturbed):
    tap.most_targets["neowiser"] = 2
    assert fetch("--retries=0", "--neowise-batch=4") == undisturbed
    accepted = len(read_json(data / "fetch.json")["catalogues"]["neowise"]["parts"])
    assert accepted > 16
    assert tap.asked("neowiser") - accepted <= 1 + math.log2(accepted)


def test_a_batch_grows_again_after_successes(tap, data, fetch, undisturbed):
    tap.fail("allwise", lambda _: Answer(document(status("ERROR", "The query timed out"))), times=6)
    assert fetch("--retries=0", "--allwise-batch=256") == undisturbed
    parts = read_json(data / "fetch.json")["catalogues"]["allwise"]["parts"]
    assert [part["stop"] - part["start"] for part in parts[:9]] == [4, 4, 8, 16, 32, 64, 128, 256, 256]


@pytest.mark.parametrize("fault", [mock_tap.outage, lambda _: Answer(b"Busy", 503)])
def test_an_outage_is_waited_out_without_splitting(tap, fetch, undisturbed, monkeypatch, fault):
    waits = []
    monkeypatch.setattr("viewrank.io.tap.time.sleep", waits.append)
    tap.fail("allwise", fault, times=9)
    assert fetch("--retry-wait=5") == undisturbed
    assert (tap.asked("allwise"), waits) == (10, [5, 10, 20, 40, 80, 160, 300, 300, 300])


def test_an_outage_that_lasts_is_quoted(tap, fetch):
    tap.fail("COUNT", mock_tap.outage, times=99)
    with pytest.raises(InputError, match=r"(?s)after 5 tries: .*TransientFault.*try again later"):
        fetch("--retries=2")


def test_a_count_may_be_written_as_a_decimal_but_must_be_whole(tap, fetch, undisturbed):
    def with_decimals(digits):
        return lambda answer: Answer(answer.body.replace(b'"long"', b'"double"').replace(b"</TD>", digits + b"</TD>"))

    tap.fail("COUNT", with_decimals(b".5"))
    with pytest.raises(InputError, match="where a number belongs"):
        fetch("--retries=0")
    tap.fail("COUNT", with_decimals(b".0"), times=99)
    assert fetch("--retries=0") == undisturbed


@pytest.mark.parametrize("fault", [mock_tap.stall, mock_tap.trickle])
def test_a_reply_that_never_ends_times_out(tap, fetch, fault):
    tap.fail("COUNT", fault, times=99)
    with pytest.raises(InputError, match=r"(?s)after 2 tries: no complete reply within 0\.1 s.*--timeout"):
        fetch("--timeout=0.1", "--retries=1")


def test_waits_double_and_honour_retry_after_within_a_bound(tap, fetch, monkeypatch):
    waits = []
    monkeypatch.setattr("viewrank.io.tap.time.sleep", waits.append)
    tap.fail("COUNT", mock_tap.bad_gateway, times=2)
    tap.fail("COUNT", lambda _: Answer(b"Slow down", 429, {"Retry-After": "60"}))
    tap.fail("COUNT", lambda _: Answer(b"Slow down", 503, {"Retry-After": "99999"}), times=2)
    with pytest.raises(InputError, match="Slow down"):
        fetch("--retry-wait=1", "--retries=3")
    assert waits == [1, 2, 60, 300]


def test_a_refused_connection_is_explained(fetch):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match=r"failed \(.*Connection refused\)"):
            fetch(f"--irsa-url=http://127.0.0.1:{unheard.getsockname()[1]}", "--retries=0")


@pytest.mark.parametrize("service", ["irsa", "vizier"])
@pytest.mark.sweep
def test_a_mistyped_address_fails_at_once_and_can_be_corrected(tap, fetch, undisturbed, service):
    with pytest.raises(InputError, match=r"(?s)^HTTP 404.*No such page.*base address"):
        fetch(f"--{service}-url={tap.url}/typo")
    assert fetch() == undisturbed


def test_a_redirect_is_followed_only_on_the_same_host(tap, fetch):
    def to(host):
        return lambda _: Answer(b"", 307, {"Location": f"http://{host}:{tap.server_port}/irsa/sync"})

    tap.fail("COUNT", to("127.0.0.1"))
    tap.fail("COUNT", to("localhost"))  # the same mock by another name
    with pytest.raises(InputError, match="redirects to http://localhost"):
        fetch()
    assert tap.asked("COUNT") == 2


def test_compressed_replies_are_read(tap, fetch, undisturbed):
    tap.fail(
        "SELECT", lambda answer: Answer(gzip.compress(answer.body, 1), 200, {"Content-Encoding": "gzip"}), times=99
    )
    assert fetch() == undisturbed
