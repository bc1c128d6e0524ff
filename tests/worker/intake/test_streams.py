"""The two streaming readers are held to Astropy, and no damaged or endless file gets past a refusal."""

import contextlib
import gzip
import random

import numpy as np
import pytest
from astropy.io import ascii
from astropy.io.votable import parse_single_table
from astropy.table import MaskedColumn, Table

from viewrank.errors import InputError
from viewrank.io import formats
from viewrank.io.readers import text, votable

pytestmark = pytest.mark.filterwarnings("ignore::astropy.utils.exceptions.AstropyWarning")
FORMS = {
    "ipac": {"format": "ascii.ipac"},
    "tabledata": {"format": "votable"},
    "binary": {"format": "votable", "tabledata_format": "binary"},
    "binary2": {"format": "votable", "tabledata_format": "binary2"},
}
X = {"x": "number"}


def seeds(quick, all_):
    return pytest.mark.parametrize(
        "seeds", [range(quick), pytest.param(range(quick, all_), marks=pytest.mark.sweep)], ids=["few", "many"]
    )


def generated(seed, form):
    random = np.random.default_rng(seed)
    rows, table = random.integers(1, 30), Table()
    kinds = ["i2", "i4", "i8", "u1", "f4", "f8", "U", *["?"] * (form != "ipac")]
    for at, kind in enumerate(random.choice(kinds, random.integers(1, 12))):
        if kind == "U":
            letters = list("ab <&'\"0." + "\u00e9\u03b1" * (form != "ipac"))
            values = ["s" + "".join(random.choice(letters, random.integers(6))) + "s" for _ in range(rows)]
        elif kind[0] in "iu":
            values = random.integers(np.iinfo(kind).min, np.iinfo(kind).max, rows, kind)
        else:
            values = (
                random.normal(size=rows) * 10.0 ** random.integers(-20, 20, rows) * (random.random(rows) < 0.7)
            ).astype(kind)
        may_mask = kind[0] in {"binary": "f?", "binary2": "f?iu"}.get(form, kind)  # as far as Astropy reads it back
        table[f"c{at}"] = MaskedColumn(values, mask=(random.random(rows) < 0.3) & may_mask)
    return table


def assert_as_astropy(shelf, path, theirs):
    kinds = {own.name: "number" if own.dtype.kind == "f" else "text" for own in theirs.itercols()}
    for name, cells in shelf.read(path.name, None, kinds).items():
        column = theirs[name]
        if column.dtype.kind == "f":
            cells = [None if cell is None else column.dtype.type(cell) for cell in cells]
            assert cells == column.tolist()
        else:
            spell = (lambda cell: str(cell).lower()) if column.dtype.kind == "b" else str
            assert cells == [None if cell in (None, "") else spell(cell) for cell in column.tolist()]


@seeds(4, 100)
@pytest.mark.parametrize("form", FORMS)
def test_generated_tables_are_read_as_astropy_reads_them(shelf, monkeypatch, form, seeds):
    for seed in seeds:
        monkeypatch.setattr(votable, "_BLOCK_BYTES", 97 + 13 * seed)
        monkeypatch.setattr(text, "_BATCH_CHARACTERS", 300 + 13 * seed)
        path = shelf.save("t", lambda path, seed=seed: generated(seed, form).write(path, **FORMS[form]))
        theirs = ascii.read(path, format="ipac", guess=False) if form == "ipac" else parse_single_table(path).to_table()
        assert_as_astropy(shelf, path, theirs)


def document(tables):
    return (
        f'<VOTABLE version="1.3" xmlns="http://www.ivoa.net/xml/VOTable/v1.3"><RESOURCE>{tables}</RESOURCE></VOTABLE>'
    )


def data(*rows):
    cells = ("".join(f"<TD>{cell}</TD>" for cell in row.split(",")) for row in rows)
    return "<DATA><TABLEDATA>" + "".join(f"<TR>{row}</TR>" for row in cells) + "</TABLEDATA></DATA>"


def test_a_declared_null_is_a_value_and_not_a_spelling(shelf):
    fields = (
        '<FIELD name="a" datatype="double"><VALUES ID="v" null="-9999.0"/></FIELD>'
        '<FIELD name="b" datatype="double"><VALUES ref="v"/></FIELD>'
        '<FIELD name="c" datatype="int"><VALUES null="255"/></FIELD>'
        '<FIELD name="d" datatype="float"><VALUES null="-99.9"/></FIELD>'
        '<FIELD name="e" datatype="long"><VALUES null="9223372036854775807"/></FIELD>'
    )
    rows = data("-9999,-9.999e3,0xFF,-99.90,09223372036854775807", "1,2,0x1f,-99.8,9223372036854775806")
    path = shelf.save("t", document(f"<TABLE>{fields}{rows}</TABLE>"))
    assert_as_astropy(shelf, path, parse_single_table(path).to_table())
    wanted = dict.fromkeys("abcd", "number") | {"e": "key"}
    expected = {"a": [None, 1], "b": [None, 2], "c": [None, 31], "d": [None, -99.8], "e": [None, "9223372036854775806"]}
    assert shelf.read("t", None, wanted) == expected
    assert shelf.read("t", document(f'<TABLE ID="t">{fields}</TABLE><TABLE ref="t">{rows}</TABLE>'), wanted) == expected
    assert shelf.read("t", "|x      |\n|double |\n|       |\n|-99    |\n  -99.00 \n  -98.00 \n", X)["x"] == [None, -98]


TABLE = f'<TABLE><FIELD name="x" datatype="int"/>{data("1")}</TABLE>'
TROUBLE = {
    "VizieR, after the rows": "x\ty\n1\t2\n\n#INFO\tError=time limit reached\t\n",
    "VizieR, above them": "#INFO\tQUERY_STATUS=ERROR\nx\ty\n1\t2\n",
    "VizieR's row limit": "#INFO\tWarning=truncated result (maxtup=50)\nx\ty\n1\t2\n",
    "other words": "x,y\n1,2\n# Query timed out; output is incomplete\n",
    "IPAC keyword": "\\QUERY_STATUS = 'ERROR'\n|x|\n 1 \n",
    "IPAC, after the rows": "|x|\n 1 \n\\ERROR = out of memory\n",
    "IRSA's older form": document('<INFO name="Error" value="no such table"/>'),
    "VOTable, after the rows": document(TABLE + '<INFO name="ERROR">connection lost</INFO>'),
}


@pytest.mark.parametrize("content", TROUBLE.values(), ids=TROUBLE)
def test_what_an_archive_says_of_trouble_is_heeded(shelf, content):
    assert "the service" in shelf.refusal("t.csv", content, X)


def test_harmless_comments_are_not_trouble(shelf):
    content = '# Error bars: 1 sigma\n#INFO\tQUERY_STATUS=OK\nx,error\n1,2\n#x,error\n# a 5" disc,"b\n3,4\n#END#\n'
    assert shelf.read("t.csv", content, X)["x"] == [1, 3]


@pytest.mark.parametrize(
    ("line", "in_place", "imported"),
    [
        ("#7,1,2", "line 3,002: a blank or comment line", "line 3,002: starts with # like a comment"),
        ("#INFO Error=limit,,", "the service reported", "the service reported"),
    ],
)
def test_a_comment_with_every_cell_is_never_taken_for_data(shelf, monkeypatch, line, in_place, imported):
    monkeypatch.setattr("viewrank.io.plain._SEARCHED_MIB", 0)  # as if the line were too deep to be seen beforehand
    rows = "1,2,3\n" * 3000
    assert in_place in shelf.refusal("t.csv", f"n,x,y\n{rows}{line}\n{rows}", X)
    assert imported in shelf.refusal("t.csv", None, X, copy=True)


def test_a_quoted_hash_is_data_in_the_copy_too(shelf):
    assert shelf.read("t.tsv", 'n\tx\n"#1"\t2\n', X | {"n": "key"}) == {"n": ["#1"], "x": [2]}


def test_a_first_row_without_numbers_is_not_units_if_it_has_a_key(shelf):
    assert shelf.read("t.tsv", "n\tx\na\t-\nb\t2\n", X | {"n": "key"})["n"] == ["a", "b"]
    assert shelf.read("t.tsv", "n\tx\n\tmJy\nb\t2\n", X | {"n": "key"})["n"] == ["b"]
    assert "'bright' is not a number" in shelf.refusal("t.tsv", "n\tx\na\tbright\n", X | {"n": "key"})


STARTS = {"nothing": b"", "a header": b"n,x\n", "many rows": b"n,x\n" + b"1,2\n" * 200, "IPAC": b"|x|\n 1 \n"}


@pytest.mark.parametrize("start", STARTS)
@pytest.mark.parametrize("filler", [b"a", b"\n", b",\r\n", b"#\n"])
def test_endless_input_is_refused_long_before_its_end(shelf, monkeypatch, start, filler):
    """Past the first 12 MiB the stream is damaged, so a reader that went on would give another reason."""
    monkeypatch.setattr(formats, "MOST_IDLE", 2**16)
    content = gzip.compress(STARTS[start]) + gzip.compress(filler * (2**20 // len(filler)), 1) * 12 + b"damage"
    assert "cannot be read" not in shelf.refusal("t.csv.gz", content, X)


def test_a_votable_cell_that_never_ends_is_refused(shelf):
    content = gzip.compress(document(TABLE).partition("1</TD>")[0].encode()) + gzip.compress(b"1" * 2**20, 1) * 12
    assert "over 8 MiB of text" in shelf.refusal("t.gz", content, X)


@pytest.mark.sweep
def test_all_the_blank_rows_of_a_spreadsheet_are_not_endless(shelf):
    for copy in (False, True):
        assert shelf.read("t.csv", "n,x\n1,2\n" + ",\r\n" * 2**20, X, copy=copy)["x"][0] == 2


def damaged(content, seed):
    chance, content = random.Random(seed), bytearray(content)
    for _ in range(chance.randint(1, 3)):
        at, other = chance.randrange(len(content) + 1), chance.randrange(len(content) + 1)
        pieces = [b"", chance.randbytes(1), bytes([chance.choice(b'0*x-|<>"\n\\#=9 ')]), content[other : other + 40]]
        content[at : at + chance.choice([0, 1, 1, 8, len(content)])] = chance.choice(pieces)
    return bytes(content)


FUZZED = FORMS | {name: {"format": name} for name in ("ascii.tab", "ascii.ecsv", "ascii.mrt", "fits", "parquet")}


@seeds(12, 400)
@pytest.mark.parametrize("form", FUZZED)
def test_a_damaged_file_is_read_or_refused_and_nothing_else(shelf, form, seeds):
    table = Table({"n": ["a", "bb", "c"], "x": MaskedColumn([1.5, 2, 3], mask=[0, 1, 0], unit="deg"), "y": [1, 2, 3]})
    whole = shelf.save("t", lambda path: table.write(path, **FUZZED[form])).read_bytes()
    wanted = {"n": "key", "x": "glon", "y": "number"}
    assert shelf.read("t", whole, wanted)["y"] == [1, 2, 3]
    for seed in seeds:
        with contextlib.suppress(InputError):
            assert len(set(map(len, shelf.read("t", damaged(whole, seed), wanted).values()))) == 1
