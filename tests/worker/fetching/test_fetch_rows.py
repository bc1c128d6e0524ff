"""Which rows are asked for, and how their cells reach the files."""

import csv
import io

import pyarrow as pa
import pytest
from astropy.table import Table

from viewrank.errors import InputError
from viewrank.io.tap import Fault, Service, _as_votable, read_reply
from viewrank.surveys.download.selections import quoted

from .mock_adql import Relation
from .mock_tap import MALT90, Answer, as_binary, document, status, table_xml

ARCSEC = 1 / 3600


def rows_of(content):
    return list(csv.DictReader(io.StringIO(content.decode())))


def set_rows(relation, rows):
    """Copies of the relation's first row, with these cells changed."""
    first = relation.cells[:1].to_pylist()[0]
    changed = [first | {name: None if value is None else str(value) for name, value in row.items()} for row in rows]
    relation.cells = pa.Table.from_pylist(changed, relation.cells.schema)


def place_parents(tap, *positions):
    parents = [{"ra": ra, "dec": dec, "evol_flag": 1, "dist": 1} for ra, dec in positions]
    set_rows(tap.irsa["higal360clump"], [row | {"designation": f"P{at}"} for at, row in enumerate(parents)])


@pytest.mark.parametrize("batch", [1, 10])
def test_overlapping_cones_give_each_row_once(tap, fetch, batch):
    west, east = 360 - ARCSEC, ARCSEC
    place_parents(tap, (west, 0), (east, 0), (east, 0))
    set_rows(tap.irsa["allwise_p3as_psd"], [{"ra": west, "dec": 0}, {"ra": east, "dec": 0}])
    between, twin = {"ra": 0, "dec": 0, "mjd": 1}, {"ra": 0, "dec": 0, "mjd": 2}
    at_edge, beyond = {"ra": 3 * ARCSEC, "dec": 0, "mjd": 3}, {"ra": 3.01 * ARCSEC, "dec": 0, "mjd": 4}
    set_rows(tap.irsa["neowiser_p1bs_psd"], [between, twin, twin, at_edge, beyond])
    files = fetch(f"--allwise-batch={batch}", f"--neowise-batch={batch}")
    assert len(rows_of(files["allwise.csv"])) == 2
    # The catalogue's own repeat stays, for the run to count.
    assert sorted(row["mjd"] for row in rows_of(files["neowise.csv"])) == ["1", "2", "2", "3"]


def test_without_anchors_neowise_is_a_header_and_is_never_asked_for(tap, fetch, caplog):
    place_parents(tap, (10, 80))
    assert fetch()["neowise.csv"] == b"ra,dec,mjd,w2mpro,w2sigmpro,w2snr,qual_frame,nb,cc_flags\n"
    assert not tap.asked("neowiser") and "allwise has no rows" in caplog.text


def test_an_empty_higal_is_not_saved(tap, data, fetch):
    set_rows(tap.irsa["higal360clump"], [])
    with pytest.raises(InputError, match="higal360clump is empty"):
        fetch()
    assert not (data / "higal.csv").exists()


def test_a_split_table_keeps_odd_longitudes_and_awkward_text(tap, fetch):
    longitudes, name = [None, -0.5, 360, *range(0, 360, 6)], 'A, "B" & <C>\né'
    set_rows(tap.vizier[MALT90], [{"GLON": glon, "Name": name} for glon in longitudes])
    tap.row_limit["vizier"] = 20
    rows = rows_of(fetch()["malt90.csv"])
    assert [row["GLON"] for row in rows] == ["", "-0.5", *map(str, range(0, 361, 6))]
    assert {row["Name"] for row in rows} == {name}


def test_binary_replies_give_the_same_file(tap, fetch, undisturbed):
    tap.fail("PASA", lambda answer: Answer(as_binary(answer.body, "binary2")), times=99)
    assert fetch() == undisturbed


@pytest.mark.parametrize("serialisation", ["tabledata", "binary", "binary2"])
def test_cells_keep_their_digits(serialisation, tmp_path):
    cells = {
        "cntr": ["9007199254740993", "-1"],
        "cc_flags": ["0000", None],
        "mag": ["11.114999771118164", "NaN"],
        "mjd": ["57267.76725861", None],
    }
    table = table_xml(Relation(pa.table(cells), {"cntr": "long", "cc_flags": "char", "mag": "float"}))
    body = document(table.replace('"long"/>', '"long"><VALUES null="-1"/></FIELD>'))
    (tmp_path / "reply").write_bytes(body if serialisation == "tabledata" else as_binary(body, serialisation))
    reply = read_reply(tmp_path / "reply")
    assert reply.cells.to_pylist() == [
        {"cntr": "9007199254740993", "cc_flags": "0000", "mag": "11.115", "mjd": "57267.76725861"},
        dict.fromkeys(cells),
    ]


@pytest.mark.parametrize(
    ("data", "complaint"),
    [
        ("<TABLEDATA><TR><TD>1</TD><TD>2</TD></TR></TABLEDATA>", "damaged"),
        ("<TABLEDATA><TR><TD>1</TD></TR><TR/></TABLEDATA>", "damaged"),
        ('<BINARY><STREAM href="{mock}/rows"/></BINARY>', "rows are kept elsewhere"),
        ('<FITS><STREAM href="{mock}/rows"/></FITS>', "rows are kept elsewhere"),
        ("<TABLEDATA/></DATA></TABLE><TABLE><DATA><TABLEDATA/>", "more than one table"),
    ],
)
def test_unusable_tables_are_faults(tap, data, complaint, tmp_path):
    table = f'<TABLE><FIELD name="a" datatype="int"/><DATA>{data.format(mock=tap.url)}</DATA></TABLE>'
    (tmp_path / "reply").write_bytes(document(status("OK"), table))
    with pytest.raises(Fault, match=complaint):
        read_reply(tmp_path / "reply")


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        (b'name="w2snr"', b'name="nb"', "has the columns"),
        (b"<TR><TD>", b"<TR><TD>9", "not near the positions"),
        (b"<TR><TD>", b"<TR><TD>x", "text where a number belongs"),
    ],
)
def test_a_reply_to_some_other_question_is_refused(tap, fetch, old, new, complaint):
    tap.fail("neowiser", lambda answer: Answer(answer.body.replace(old, new)))
    with pytest.raises(InputError, match=complaint):
        fetch("--retries=0")


def test_a_unit_at_another_scale_is_refused(tap, data, fetch):
    tap.irsa["higal360clump"].units["f160"] = "mJy"
    with pytest.raises(InputError, match=r"`f160`.*mJy.*Jy"):
        fetch()
    assert not (data / "higal.csv").exists()


def test_an_unknown_unit_gets_one_notice(tap, fetch, caplog):
    tap.irsa["neowiser_p1bs_psd"].units["w2mpro"] = "vega"
    fetch("--neowise-batch=20")
    assert caplog.messages == ["neowise: `w2mpro` comes in vega, but is read as mag. Check that these are the same."]


@pytest.mark.parametrize("listed_as", ["'{}'".format, quoted, str])
def test_a_table_name_from_the_service_stays_a_name(tap, fetch, undisturbed, listed_as):
    tap.listed_as = listed_as
    tap.vizier[f'{MALT90}" WHERE {{0}} --'] = tap.vizier.pop(MALT90)
    assert fetch() == undisturbed


def test_malt90_is_found_by_its_columns_under_either_set_of_names(tap, fetch, undisturbed):
    malt90 = tap.vizier[MALT90]
    renamed = {"GLON": "ag_long", "e_IIHCOP": "hcop_dii"}
    malt90.cells = malt90.cells.rename_columns(renamed)
    malt90.types |= dict.fromkeys(renamed.values(), "float")
    assert fetch() == undisturbed


def test_missing_malt90_columns_are_all_named(tap, fetch):
    tap.vizier[MALT90].cells = tap.vizier[MALT90].cells.drop_columns(["e_IIHCOP", "DSIO"])
    with pytest.raises(InputError, match=r"(?s)no usable table.*catalog\": missing columns `e_IIHCOP`[^\n]*`DSIO`"):
        fetch()


def test_two_possible_tables_need_the_users_choice(tap, fetch, undisturbed):
    tap.vizier[f"{MALT90}2"] = tap.vizier[MALT90]
    with pytest.raises(InputError, match=r"could each be MALT90.*--malt90-table"):
        fetch()
    with pytest.raises(InputError, match=r"HTTP 400 .*: unknown table \"typo\""):
        fetch("--malt90-table=typo", "--retries=0")
    assert fetch(f"--malt90-table={MALT90}") == undisturbed


@pytest.mark.parametrize(
    ("service", "query", "uploads", "complaint"),
    [
        ("irsa", "SELECT nothing FROM higal360clump", None, "says ERROR: unknown column"),
        ("irsa", "SELECT ra FROM higal360clump ORDER BY ra", None, "says ERROR: cannot parse"),
        ("irsa", "SELECT ra FROM higal360clump", {"targets": Table({"name": ["a"]})}, "unicodeChar"),
        ("vizier", f"SELECT * FROM {MALT90}", None, "HTTP 400 .* cannot parse"),
    ],
)
def test_the_mock_rejects_what_the_services_would(tap, tmp_path, service, query, uploads, complaint):
    url = f"{tap.url}/{service}"
    with pytest.raises(Fault, match=complaint):
        Service(url, tmp_path, timeout=60, maxrec=9, retries=0, retry_wait=1).ask(query, uploads)


def test_an_upload_keeps_every_digit_and_avoids_astropys_writer_of_rows(monkeypatch):
    monkeypatch.delattr("astropy.io.votable.tree.TableElement._write_tabledata")
    targets = Table({"key": [0, 1], "ra": [0.1 + 0.2, 359.99999999999994], "dec": [-1e-7, 90.0]})
    assert list(Table.read(_as_votable(targets), format="votable").iterrows()) == list(targets.iterrows())
