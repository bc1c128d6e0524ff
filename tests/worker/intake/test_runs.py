"""From DATA in any form to a verified result, through the command line."""

import gzip
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import jsonschema
import msgspec
import pandas as pd
import pytest
from astropy.table import MaskedColumn, Table

from support import SMALL, check, newest, read_frame, read_json, run, viewrank, write_spec
from viewrank import data as data_command
from viewrank.data import Data, import_data, resolve_data
from viewrank.errors import InputError
from viewrank.io.copies import Import
from viewrank.opening import open_source
from viewrank.progress import log
from viewrank.spec import load_spec
from viewrank.spec.loading import SHIPPED

SPEC = load_spec()
TEXT = {"designation", "ID", "Name", "cc_flags"}
COMPARISON = ("--only", "comparison")


def results(attempt):
    return [(attempt / "comparison" / name).read_bytes() for name in ("features.parquet", "sources.parquet")]


@pytest.fixture(scope="module")
def plain_results(tmp_path_factory):
    attempt = run(SMALL / "data", tmp_path_factory.mktemp("out"), *COMPARISON)
    assert read_json(attempt / "attempt.json")["imported_copy"] is None
    return results(attempt)


def joined(rows, separator="\t"):
    return "".join(separator.join(row) + "\n" for row in rows)


def units_of(name, header):
    columns = SPEC.columns.catalogues[name].columns
    return [columns[title].unit or "" if title in columns else "" for title in header]


def typed_table(name, rows):
    table = Table()
    for unit, (title, *cells) in zip(units_of(name, rows[0]), zip(*rows, strict=True), strict=True):
        missing = [cell in SPEC.columns.null_tokens for cell in cells]
        if title in TEXT or title.startswith("D"):
            table[title] = cells
        else:
            values = [0 if gone else float(cell) for cell, gone in zip(cells, missing, strict=True)]
            table[title] = MaskedColumn(values, mask=missing, unit=unit or None)
    return table


def as_vizier(path, name, rows):
    units = [unit.replace(" / ", "/").replace(" ", ".") or " " for unit in units_of(name, rows[0])]
    text = "#\n#   VizieR\n\n#Table\tt:\n" + joined([rows[0], units, ["---"] * len(units), *rows[1:]], "|") + "\n"
    path.write_bytes(gzip.compress(text.encode()))


def as_spreadsheet(path, _, rows):
    commas = [[cell if "+" in cell or cell[:1].isalpha() else cell.replace(".", ",") for cell in row] for row in rows]
    header = [title.upper() for title in rows[0]]
    path.write_text(joined([["My table"], [], header, *commas[1:], [""] * len(header)], ";"), "utf-8-sig", None, "\r\n")


def as_parts(path, name, rows):
    path.mkdir()
    (path / "a.tsv").write_text(joined(rows[:200]))
    (path / "b.csv").write_text(joined([row[::-1] for row in [rows[0], *rows[200:300]]], ","))
    typed_table(name, [rows[0], *rows[300:]]).write(path / "c.vot", format="votable")


def by_astropy(**options):
    return lambda path, name, rows: typed_table(name, rows).write(path, **options)


WRITERS = {
    "tsv.gz": as_vizier,
    "csv": as_spreadsheet,
    "parts": as_parts,
    "tbl": by_astropy(format="ascii.ipac"),
    "vot": by_astropy(format="votable"),
    "xml": by_astropy(format="votable", tabledata_format="binary2"),
    "fits": by_astropy(format="fits"),
    "ecsv": by_astropy(format="ascii.ecsv"),
    "parquet": by_astropy(format="parquet"),
}


@pytest.mark.filterwarnings("ignore::astropy.utils.exceptions.AstropyWarning")  # from writing solMass
@pytest.mark.parametrize("suffix", WRITERS)
@pytest.mark.sweep
def test_the_small_case_gives_the_same_bytes_in_every_format(tmp_path, small_rows, plain_results, suffix):
    (tmp_path / "data").mkdir()
    for name in SPEC.columns.catalogues:
        WRITERS[suffix](tmp_path / "data" / f"{name}.{suffix}", name, small_rows(name))
    attempt = run(tmp_path / "data", tmp_path / "out", *COMPARISON)
    assert results(attempt) == plain_results
    assert check(attempt)["checked_from"] == "raw_inputs"


def published_layout(small_rows):
    higal, allwise = small_rows("higal"), small_rows("allwise")
    allwise[0][1:3] = "a_ra", "a_dec"
    fluxes = [[row[0], *row[11:]] for row in [higal[0], *higal[:0:-1], ["unknown", *higal[1][1:]]]]
    return {"higal360.csv": [row[:11] for row in higal], "higal360_fir.csv": fluxes, "allwise_features.csv": allwise}


@pytest.mark.sweep
def test_the_published_layout(tmp_path, small_rows, small_with, plain_results):
    attempt = run(small_with(published_layout(small_rows)), tmp_path / "out", *COMPARISON)
    assert results(attempt) == plain_results
    check(attempt)
    (record,) = map(read_json, tmp_path.glob("out/inputs/*/import.json"))
    assert [file["set_aside"] for file in record["files"] if file["joined_on"]] == [{"unmatched": 1}]


def test_a_flux_file_must_have_one_row_for_each_name_and_match_some(bench):
    names = list(SPEC.columns.catalogues["higal"].columns)
    main, header = joined([names[:11], ["a", *"1" * 10]]), [names[0], *names[11:]]
    for keys, cause in (("aa", "'a' is a duplicate, in lines 2 and 3"), ("bc", "none of its 2 designations")):
        fluxes = joined([header, *([key, *"1" * 6] for key in keys)])
        assert cause in bench.refusal("higal.tsv", main, **{"higal_fir.tsv": fluxes})


@pytest.mark.sweep
def test_a_lone_table_is_imported_and_verifies(tmp_path, small_rows):
    rows = small_rows("higal")[:600]
    (tmp_path / "-my clumps.txt").write_text(joined(rows))
    spec = (
        '[table]\nid = "designation"\nlongitude = "glon"\nviews = { a = ["mass", "temp"], b = ["f250"] }\n'
        'label = { column = "evol_flag", positive = [2], negative = [1], role = "a test" }\n'
    )
    attempt = run("./-my clumps.txt", tmp_path / "out", *COMPARISON, spec=spec, cwd=tmp_path)
    check(attempt)
    (copy,) = (tmp_path / "out" / "inputs").iterdir()
    assert sorted(entry.name for entry in copy.iterdir()) == ["import.json", "table.csv"]
    assert [file["path"] for file in read_json(copy / "import.json")["originals"]] == ["-my clumps.txt"]
    assert len(read_frame(attempt / "comparison" / "sources.parquet")) == len(rows) - 1


@pytest.fixture
def tabbed(small_rows, small_with):
    return small_with({"malt90.tsv": joined(small_rows("malt90")), "malt90_notes.txt": "not a table"})


def resolve(data, out):
    import_data(str(data), SPEC, out)  # which spares a child process
    return resolve_data(str(data), SPEC, None, out)


@pytest.mark.sweep
def test_a_copy_has_the_same_bytes_wherever_it_is_made_and_fits_its_schema(tmp_path, tabbed):
    told = json.loads(viewrank("import", tabbed, "--out", tmp_path / "out", "--json").stdout)
    viewrank("import", "data", "named", cwd=tmp_path)
    default, named = (
        {path.name: path.read_bytes() for path in (tmp_path / folder).iterdir()} for folder in (told["folder"], "named")
    )
    assert default == named
    record, schema = json.loads(named["import.json"]), read_json(SHIPPED / "schemas" / "import.v2.json")
    jsonschema.validate(record, schema)
    assert schema == {"$schema": schema["$schema"], **msgspec.json.schema(Import)}
    assert [file["path"] for file in record["originals"]] == sorted(entry.name for entry in tabbed.iterdir())
    assert "already exists" in viewrank("import", tabbed, tmp_path / "named", expect=2).stderr
    assert resolve(tmp_path / "named", tmp_path / "out").imported_copy is None


@pytest.mark.sweep
def test_racing_imports_share_one_copy_which_is_then_used_again(tmp_path, tabbed, monkeypatch):
    with ThreadPoolExecutor() as pool:
        copies = set(
            pool.map(lambda _: resolve_data(str(tabbed), SPEC, None, tmp_path / "out").imported_copy, range(3))
        )
    assert copies == set((tmp_path / "out" / "inputs").iterdir())
    monkeypatch.delattr(data_command.child, "call")
    assert copies == {resolve(tabbed, tmp_path / "out").imported_copy}


def test_a_run_says_how_many_rows_the_copy_has(tmp_path, tabbed, caplog, monkeypatch):
    monkeypatch.setattr(log, "propagate", True)
    with caplog.at_level("INFO", log.name):
        resolve(tabbed, tmp_path / "out")
    assert "malt90.tsv (518 rows)" in caplog.text


def test_an_altered_copy_is_refused_and_kept(tmp_path, tabbed):
    copy = resolve(tabbed, tmp_path / "out").plain / "malt90.csv"
    copy.write_text(edited := copy.read_text().replace("AG0001", "AG9001"))
    with pytest.raises(InputError, match="has been altered"):
        resolve(tabbed, tmp_path / "out")
    assert copy.read_text() == edited


@pytest.mark.parametrize("name", ["malt90.tsv", "neowise_new.csv"])
def test_an_original_that_changes_or_appears_fails_the_run_and_gets_a_new_copy(tmp_path, tabbed, name):
    data = resolve(tabbed, tmp_path / "out")
    data.require_unchanged()
    with (tabbed / name).open("a") as file:
        file.write("\n")
    with pytest.raises(InputError, match=f"{name} changed during the run"):
        data.require_unchanged()
    assert resolve(tabbed, tmp_path / "out").imported_copy != data.imported_copy


def test_plain_files_are_not_imported_and_an_unread_one_gets_a_notice(tmp_path, small_rows, small_with):
    data = small_with({"neowise.csv": small_rows("neowise"), "neowise_2.csv": small_rows("neowise")})
    done = viewrank("import", data, "--out", tmp_path / "out")
    assert "nothing was imported" in done.stdout
    assert "notice: neowise_2.csv is not read" in done.stderr
    assert not (tmp_path / "out").exists()


def test_loosely_named_files_are_not_chosen_between(bench):
    with pytest.raises(InputError, match=r"neowise_1\.csv and neowise_2\.csv could each be neowise"):
        bench.select({"neowise_1.csv": "", "neowise_2.csv": ""})


def test_deciding_that_csv_is_plain_loads_no_heavy_library():
    script = (
        "import sys; from viewrank.data import resolve_data\n"
        "from viewrank.spec import load_spec\n"
        "assert not resolve_data(sys.argv[1], load_spec(), None, None).imported_copy\n"
        "assert not {'numpy', 'pyarrow', 'astropy'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", script, SMALL / "data"], check=True)


def measured(data):
    """The features, by name, as a run reads them."""
    inputs = Data(data, SPEC, import_data(str(data), SPEC, data.with_name("out"))).inputs()
    return dict(zip(SPEC.protocol.feature_names, open_source(inputs, SPEC).measure().features.T, strict=True))


def refusal(data):
    with pytest.raises(InputError) as caught:
        measured(data)
    return str(caught.value)


def test_the_importers_refusal_is_the_runs_and_is_recorded(small_with):
    data = small_with({"malt90.tsv": "GLON\tGLAT\n1\t2\n"})
    out = data.with_name("out")
    message = viewrank("run", data, "--out", out, "--spec", write_spec(out), *COMPARISON, expect=2).stderr
    assert f"viewrank: {data / 'malt90.tsv'}: missing columns `NGHCOP`" in message
    assert read_json(newest(out) / "attempt.json")["reason"] in message


def test_every_missing_column_of_every_file_is_named_at_once(small_rows, small_with):
    malt90, allwise = small_rows("malt90"), small_rows("allwise")
    malt90[0][malt90[0].index("e_IIHCOP")] = allwise[0][allwise[0].index("w3snr")] = "other"
    message = refusal(small_with({"malt90.tsv": joined(malt90), "allwise.csv": allwise}))
    assert "malt90.tsv: missing column `e_IIHCOP` or `hcop_dii`. In VizieR" in message
    assert "allwise.csv: missing column `w3snr` or `snr3`. Ask IRSA" in message


def test_a_bad_number_is_traced_to_its_line_in_the_original(small_rows, small_with):
    rows = small_rows("neowise")
    rows[5000][3] = "about 5"
    parts = {"neowise/a.tsv": joined(rows[:3000]), "neowise/b.tsv": joined([["Title"], [], rows[0], *rows[3000:]])}
    data = small_with(parts)
    assert f"{data}/neowise/b.tsv, line 2,004, column `ra`: 'about 5' is not a number" in refusal(data)


def test_a_duplicate_is_traced_to_both_of_its_lines(small_rows, small_with):
    rows = small_rows("higal")
    data = small_with({"higal/a.tsv": joined(rows), "higal/b.tsv": joined([["# again"], rows[0], rows[1500]])})
    message = refusal(data)
    assert f"{data}/higal, column `designation`: {rows[1500][0]!r} is a duplicate" in message
    assert "in line 1,501 of a.tsv and line 3 of b.tsv" in message


def test_a_bad_flux_is_traced_to_the_second_file(small_rows, small_with):
    files = published_layout(small_rows)
    first_parent = files["higal360.csv"][2][0]
    line = [row[0] for row in files["higal360_fir.csv"]].index(first_parent) + 1
    files["higal360_fir.csv"][line - 1][1] = "bright"
    assert f"higal360_fir.csv, line {line:,}, column `f160`: 'bright'" in refusal(small_with(files))


@pytest.mark.parametrize(
    ("name", "column", "change", "cause"),
    [
        ("higal", "dist", lambda cell: cell and f"{float(cell) * 1000:g}", "must be parsecs"),
        ("malt90", "GLAT", lambda _: "80", "none of its"),
        ("allwise", "cc_flags", lambda _: "", "column `cc_flags`: empty in every matched row"),
    ],
    ids=["parsecs", "no match", "no flags"],
)
def test_faults_of_a_whole_catalogue_name_the_original(small_rows, small_with, name, column, change, cause):
    data = small_with({f"{name}.tsv": joined(changed(small_rows(name), column, change))})
    message = refusal(data)
    assert message.startswith(f"{data / name}.tsv")
    assert cause in message


@pytest.mark.parametrize(("line", "cause"), [("header", "repeats the header"), (["  "], "blank or comment line")])
def test_an_oddity_deep_in_a_plain_file_is_named_and_an_import_removes_it(small_rows, small_with, line, cause):
    rows = small_rows("neowise")
    data = small_with({"neowise.csv": [*rows[:5000], rows[0] if line == "header" else line, *rows[5000:]]})
    assert cause in refusal(data)
    file = import_data(str(data), SPEC, None, data.with_name("copy")).record.files[-1]
    assert (file.rows, sum(file.set_aside.values())) == (len(rows) - 1, 1)


def changed(rows, column, change):
    at = rows[0].index(column)
    return [rows[0], *([*row[:at], change(row[at]), *row[at + 1 :]] for row in rows[1:])]


@pytest.fixture
def with_notices(caplog, monkeypatch):
    monkeypatch.setattr(log, "propagate", True)

    def features_and_notices(data):
        caplog.clear()
        with caplog.at_level("INFO", log.name):
            return pd.DataFrame(measured(data)), caplog.text

    return features_and_notices


def features_by_rule(rule):
    return [feature.name for feature in SPEC.protocol.features if feature.rule == rule]


def test_flags_that_a_spreadsheet_made_zero_are_clean_with_a_notice(small_rows, small_with, with_notices):
    (whole, quiet), (zero, noticed) = (
        with_notices(
            small_with({"allwise.tsv": joined(changed(small_rows("allwise"), "cc_flags", lambda _, own=own: own))}, own)
        )
        for own in ("0000", "0")
    )
    assert whole.equals(zero)
    assert whole[features_by_rule("wise_magnitude")].notna().any(axis=None)
    assert "has a plain 0" in noticed
    assert "has a plain 0" not in quiet


def test_three_kinds_of_missing_width_and_one_that_is_kept(bench, with_notices):
    layouts = SPEC.columns.catalogues
    higal, malt90 = [list(layouts["higal"].columns)], [list(layouts["malt90"].columns)]
    for at, (fits, width) in enumerate([("1", "---"), ("1", ""), ("-1.0", "0.000"), ("3.0", "1.0")]):
        higal.append([f"c{at}", str(at), "0", str(at), "0", *"1" * 12])
        malt90.append([f"m{at}", f"m{at}", str(at), "0", fits, "1", "1", width, *"1" * 12, *"NNNN"])
    features, _ = with_notices(bench.data({"higal.tsv": joined(higal), "malt90.tsv": joined(malt90)}))
    assert features[features_by_rule("line_width")[0]].notna().tolist() == [False, False, False, True]


def test_a_header_alone_declares_a_view_absent(small_rows, small_with, with_notices):
    features, notices = with_notices(small_with({"neowise.tsv": joined(small_rows("neowise")[:1])}))
    assert features[features_by_rule("light_curve")].isna().all(axis=None)
    assert "neowise has a header and no rows" in notices


@pytest.mark.parametrize("rows", [50, 51])
def test_viziers_default_limit_of_rows_gets_a_notice(small_rows, small_with, with_notices, rows):
    _, notices = with_notices(small_with({"malt90.tsv": joined(small_rows("malt90")[: rows + 1])}))
    assert ("VizieR's default limit" in notices) == (rows == 50)
