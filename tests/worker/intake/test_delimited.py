"""Delimited text, as archives, spreadsheets and people save it."""

import gzip

import pytest

HEADER, FIRST, SECOND = "name,ra,dec,flux,seen", "a,10.50,-1.25,11.10,true", "b,200.0,2.5,,false"
CLEAN = f"{HEADER}\n{FIRST}\n{SECOND}\n"
COLUMNS = {
    "name": ["a", "b"],
    "ra": ["10.50", "200.0"],
    "dec": ["-1.25", "2.5"],
    "flux": ["11.10", ""],
    "seen": ["true", "false"],
}
VIZIER = f"#\n#RESOURCE=yCat\n\n#Table\tt:\n#Column\tname\t(a1)\tA name, or so\t[ucd=meta.id]\n{HEADER}\n"
LONG = HEADER + "\n" + "".join(f"s{row},91.5,2.5,3.5,true\n" for row in range(3000))

# The text, and the rows that must be counted as set aside.
NOT_PLAIN = {
    "tabs": (CLEAN.replace(",", "\t"), {}),
    "semicolons": (CLEAN.replace(",", ";"), {}),
    "bars": (CLEAN.replace(",", " | "), {}),
    "bare CR": (CLEAN.replace("\n", "\r"), {}),
    "decimal commas": (CLEAN.replace(",", ";").replace(".", ","), {}),
    "quoted decimal commas": (f'{HEADER}\na,"10,50","-1,25","11,10",true\nb,"200,0","2,5",,false\n', {}),
    "quotes after spaces": (CLEAN.replace(",true", ', "true"'), {}),
    "typographic minus": (CLEAN.replace("-", "\N{MINUS SIGN}"), {}),
    "trailing commas on rows": (f"{HEADER}\n{FIRST},\n{SECOND},\n", {}),
    "trailing comma on header": (f"{HEADER},\n{FIRST}\n{SECOND}\n", {}),
    "empty first line": ("\n" + CLEAN, {}),
    "title": ("My sources, by ra\n,,,,\n" + CLEAN, {"above the header": 1}),
    "Excel's separator line": ("sep=;\n" + CLEAN.replace(",", ";"), {"above the header": 1}),
    "commented header": ("# made by numpy\n# " + CLEAN, {}),
    "units": (f"{HEADER}\n,deg,deg,Jy,\n{FIRST}\n{SECOND}\n", {}),
    "dashes for units": (f"{HEADER}\ntext,-,-,-,text\n{FIRST}\n{SECOND}\n", {}),
    "bracketed units": (f"{HEADER}\n[-],[deg],[deg],[Jy],\n{FIRST}\n{SECOND}\n", {}),
    "VizieR": (f"{VIZIER} ,deg,deg,Jy, \n-,---,---,---,-\n{FIRST}\n{SECOND}\n\n", {}),
    "VizieR without units": (f"{VIZIER} , , , , \n-,---,---,---,-\n{FIRST}\n{SECOND}\n\n", {}),
    "commented dashes": (f"{HEADER}\n,deg,deg,,\n#-,---,---,---,-\n{FIRST}\n{SECOND}\n", {}),
    "commented units": (f"# {HEADER}\n# ,deg,deg,Jy,\n{FIRST}\n{SECOND}\n", {}),
    "R's row names": (f'{HEADER}\n"1",{FIRST}\n"2",{SECOND}\n', {}),
    "spaces": ("# " + CLEAN.replace(",,", ',"",').replace(",", "  ").replace("\n", " \n  "), {}),
    "white space": (f"{HEADER}\n{FIRST}\n  \t\n{SECOND}\n", {"white space": 1}),
    "repeated header": (f"{HEADER}\n{FIRST}\n{HEADER}\n{SECOND}\n", {"repeated header": 1}),
    "totals": (CLEAN + "Total,210.5,1.25,11.1,\n", {"totals": 1}),
    "closing comment": (CLEAN + "# 2 rows\n", {"comment": 1}),
}
PLAIN = {
    "clean": CLEAN,
    "BOM and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "no last line end": CLEAN.rstrip(),
    "empty lines": CLEAN.replace("\n", "\n\n"),
    "blank rows": CLEAN + ",,,,\n",
    "padding": CLEAN.replace(",", " , "),
    "trailing commas throughout": CLEAN.replace("\n", ",\n"),
    "quotes": CLEAN.replace("a,10.50", '"a","10.50"'),
    "an unused column with a line break": f'{HEADER},note\n{FIRST},"x;\ny"\n{SECOND},\n',
    "an unused column in Latin-1": f"{HEADER},note\n{FIRST},é\n{SECOND},\n".encode("latin-1"),
    "a first column named #": f"#,{HEADER}\n1,{FIRST}\n2,{SECOND}\n",
}


@pytest.mark.parametrize(("text", "set_aside"), NOT_PLAIN.values(), ids=NOT_PLAIN)
def test_a_csv_that_only_looks_plain_is_imported_with_its_cell_text(bench, text, set_aside):
    assert not bench.is_plain("table.csv", text)
    assert bench.read("table.csv", text) == COLUMNS
    assert (bench.file.rows, bench.file.set_aside) == (2, set_aside)


@pytest.mark.parametrize("text", PLAIN.values(), ids=PLAIN)
def test_a_plain_file_needs_no_import_and_is_not_changed_by_one(bench, text):
    assert bench.is_plain("table.CSV", text)
    assert bench.read("table.csv", text) == COLUMNS


@pytest.mark.parametrize(("ending", "plain"), [("", True), ("Total,1,1,1,\n", False), ("# end\n", False), (" ", False)])
def test_the_end_of_a_long_file_is_looked_at(bench, ending, plain):
    assert bench.is_plain("table.csv", LONG + ending) == plain
    assert len(bench.read("table.csv", LONG + ending)["name"]) == 3000


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("line", ["# a note", HEADER, "  ", "s,1,\N{MINUS SIGN}2,3,true"])
def test_a_stray_line_deep_in_a_users_file_has_it_imported(bench, line, pack):
    name, rows = "table.csv" + ".gz" * (pack is not bytes), LONG.partition("\n")[2]
    assert bench.is_plain(name, pack(f"{LONG}{rows}".encode()))
    assert not bench.is_plain(name, pack(f"{LONG}{line}\n{rows}".encode()))


def test_gzip_is_told_by_content(bench):
    packed = gzip.compress(CLEAN.encode())
    assert bench.is_plain("table.csv.gz", packed)
    for name, content in (("table.csv", packed), ("table.csv.gz", CLEAN)):
        assert not bench.is_plain(name, content)
        assert bench.read(name, content) == COLUMNS


def test_names_that_resemble_totals_and_comments_are_data(bench):
    text = f'{HEADER}\nTotal,1,1,1,true\n"#2",1,1,1,true\n-,1,1,1,true\nname,1,1,1,true\n'
    assert bench.is_plain("table.csv", text)
    assert bench.read("table.csv", text)["name"] == ["Total", "#2", "-", "name"]


def test_text_that_needs_quotes_survives(bench):
    assert bench.read("table.tsv", CLEAN.replace(",", "\t").replace("\na", '\n"é, ""a""\nb"'))["name"][0] == 'é, "a"\nb'


def test_the_record_says_how_the_file_was_read(bench):
    bench.read("table.txt.gz", gzip.compress(("Title\n\n" + CLEAN.replace(",", ";").replace(".", ",")).encode()))
    file = bench.file
    assert (file.format, file.gzip, file.separator, file.header_line) == ("delimited", True, ";", 3)
    assert list(bench.record.notices()) == [
        "table.txt.gz: rows set aside: 1 above the header",
        "table.txt.gz: commas in numbers were read as decimal marks",
    ]


REFUSED = {
    "empty": ("", "the file is empty"),
    "web page": ("<html><body>502 Bad Gateway</body></html>", "a web page"),
    "workbook": (b"PK\x03\x04\x14\x00", "a workbook"),
    "UTF-16": (CLEAN.encode("utf-16"), "not UTF-8"),
    "NUL padding": (CLEAN.replace("true", "true\0"), "has NUL bytes"),
    "Latin-1": (CLEAN.replace("b,", "é,").encode("latin-1"), "line 3: not UTF-8"),
    "Latin-1 unit": (f"{HEADER}\n,deg,deg,\N{MICRO SIGN}Jy,\n{FIRST}\n".encode("latin-1"), "not UTF-8"),
    "cut-off gzip": (gzip.compress(LONG.encode())[:-30], "cut off"),
    "cut-off row": (CLEAN + "c,1.0,2", "line 4: 3 cells, but the header has 5. The file seems to be cut off"),
    "stray comma": (f"{HEADER}\n{FIRST}\nc,1,2,1,234.5,\n{SECOND}\n", "line 3: 6 cells, but the header has 5"),
    "open quote": (CLEAN.replace("true", '"true'), "line 2: a quoted cell never ends"),
    "a stray cell in every row": (f"{HEADER}\nx,{FIRST}\ny,{SECOND}\n", "line 2: 6 cells"),
    "a gap between spaces": (
        CLEAN.replace(",", " "),
        "line 3: 4 cells, but the header has 5. Where spaces part the cells",
    ),
    "missing columns": ("name;dec;seen\na;1;true\n", "missing columns `flux`, `ra`"),
    "thousands or decimals": (CLEAN.replace("11.10", '"1,234"'), "line 2, column `flux`: '1,234' has a thousands"),
    "nothing but doubt": (f"{HEADER}\na,1,2,3,true\n".replace(",", ";").replace("3", "1,234"), "'1,234' has a"),
    "points among commas": ("name;ra;dec;flux;seen\na;1,5;2,5;1.234;true\n", "'1.234' has a point"),
    "second table": (CLEAN + "\nx,y\n1,2\n", "more than one table (line 5"),
    "header sorted among the rows": (f"{FIRST}\n{HEADER}\n{SECOND}\n", "line 1 has data, above the header on line 2"),
    "overflow": (CLEAN + "#INFO\tQUERY_STATUS=OVERFLOW\n", "the service cut this table short"),
}


@pytest.mark.parametrize(("content", "cause"), REFUSED.values(), ids=REFUSED)
def test_refusals_name_the_file_and_the_cause(bench, content, cause):
    message = bench.refusal("table.csv", content)
    assert "table.csv" in message
    assert cause in message


def test_a_comma_before_three_digits_is_a_decimal_mark_where_other_cells_show_it(bench):
    assert bench.read("table.csv", "name;ra;dec;flux;seen\na;1,5;2,5;1,234;true\n")["flux"] == ["1.234"]


def test_labels_do_not_affect_the_conversion(bench):
    text = CLEAN.replace(",", ";").replace(".", ",")
    for label in ("", "1.5", "1,234", "deg"):
        columns = bench.read("table.csv", text.replace("true", label).replace("false", label))
        assert columns == COLUMNS | {"seen": [label, label]}
