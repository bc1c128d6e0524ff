"""IRSA's and VizieR's synchronous TAP services on loopback, with the habits and faults that each is known for."""

import csv
import gzip
import io
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from email.parser import BytesParser
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl
from xml.etree import ElementTree
from xml.sax.saxutils import escape, quoteattr

import pyarrow as pa
import pyarrow.compute as pc
from astropy.io import votable
from pyarrow.csv import ConvertOptions, read_csv

from .mock_adql import BadQuery, Relation, execute

MALT90 = "J/other/PASA/33.30/catalog"
IRSA_TABLES = {"higal": "higal360clump", "allwise": "allwise_p3as_psd", "neowise": "neowiser_p1bs_psd"}
TEXT = {"designation", "cc_flags", "ID", "Name"}
INTEGERS = {"evol_flag", "ext_flg", "qual_frame", "nb", "recno"}
UNITS = {"ra": "deg", "dec": "deg", "dist": "kpc", "surf_dens": "g/cm2", "mjd": "mjdate", "IIHCOP": "K.km/s"}
BAD_GATEWAY = b"<html><head><style>p {}</style></head><body><h1>Proxy Error</h1><p>No upstream<br></body></html>"


def load(folder, name):
    """A catalogue as a service holds it. MALT90's numbers are float32, as is VizieR's habit."""
    (path,) = folder.glob(f"{name}.csv*")
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt") as file:
        header = next(csv.reader(file))
    text = ConvertOptions(column_types=dict.fromkeys(header, pa.string()), strings_can_be_null=True)
    number = "float" if name == "malt90" else "double"
    types = {
        title: "char" if title in TEXT or title[0] == "D" else "int" if title in INTEGERS else number
        for title in header
    }
    return Relation(read_csv(path, convert_options=text), types, dict(UNITS))


def document(*content):
    return (
        '<?xml version="1.0" encoding="utf-8"?>\n<VOTABLE version="1.3" xmlns="http://www.ivoa.net/xml/VOTable/v1.3">\n'
        f'<RESOURCE type="results">\n{"".join(content)}</RESOURCE>\n</VOTABLE>\n'
    ).encode()


def status(value, words=""):
    return f'<INFO name="QUERY_STATUS" value="{value}">{escape(words)}</INFO>\n'


def table_xml(relation):
    fields, cells = [], []
    for name, column in zip(relation.cells.column_names, relation.cells.columns, strict=True):
        datatype = relation.types.get(name, "double")
        extra = ' arraysize="*"' * (datatype == "char")
        extra += f' unit="{relation.units[name]}"' if name in relation.units else ""
        fields.append(f'<FIELD name={quoteattr(name)} datatype="{datatype}"{extra}/>\n')
        if datatype == "char":
            column = pc.replace_substring(pc.replace_substring(column, "&", "&amp;"), "<", "&lt;")
        cells.append(column.fill_null(""))
    rows = pc.binary_join_element_wise(*cells, "</TD><TD>").to_pylist()
    data = "".join(f"<TR><TD>{row}</TD></TR>\n" for row in rows)
    return f"<TABLE>\n{''.join(fields)}<DATA><TABLEDATA>\n{data}</TABLEDATA></DATA></TABLE>\n"


def as_binary(body, serialisation):
    written = io.BytesIO()
    votable.parse(io.BytesIO(body), verify="ignore").to_xml(written, tabledata_format=serialisation)
    return written.getvalue()


def read_upload(content):
    root = ElementTree.fromstring(content)
    types = {column.get("name"): column.get("datatype") for column in root.iterfind(".//{*}FIELD")}
    if "unicodeChar" in types.values():
        raise BadQuery("unsupported datatype unicodeChar in the upload")
    rows = [[cell.text for cell in row] for row in root.iterfind(".//{*}TR")]
    return Relation(pa.table(list(zip(*rows, strict=True)), list(types)), types)


@dataclass
class Answer:
    body: bytes
    code: int = 200
    headers: dict[str, str] = field(default_factory=dict)  # without Content-Length, only a hang-up ends the body
    then: str = "close"  # or "stall", or "trickle"


@dataclass
class Planned:
    word: str
    change: object
    skip: int
    times: int


class MockTap(ThreadingHTTPServer):
    """Serves a DATA folder. Tests set its attributes, or call `fail`, to make it misbehave."""

    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.irsa = {table: load(folder, name) for name, table in IRSA_TABLES.items()}
        self.vizier = {
            MALT90: load(folder, "malt90"),
            "J/other/PASA/33.30/notes": Relation(pa.table({"Note": ["text"]}), {"Note": "char"}),
            "J/other/PASA/33.301/catalog": load(folder, "malt90"),
        }
        self.queries, self._planned = [], []
        self.listed_as, self.says_overflow = "'{}'".format, True  # VizieR lists its tables in single quotes
        self.row_limit, self.most_targets = {"irsa": 10**9, "vizier": 10**9}, {IRSA_TABLES["neowise"]: 1999}
        self.stalled, self.closing = threading.Event(), threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()

    @property
    def addresses(self):
        return ["--irsa-url", f"{self.url}/irsa", "--vizier-url", f"{self.url}/vizier"]

    def fail(self, word, change, skip=0, times=1):
        """Changes the answers to queries that hold `word`, after letting `skip` of them through."""
        self._planned.append(Planned(word, change, skip, times))

    def recover(self):
        self._planned.clear()

    def asked(self, word):
        return sum(word in query for query in self.queries)

    def answer(self, service, form):
        query = form["QUERY"].decode()
        self.queries.append(query)
        try:
            answer = self._execute(service, query, form)
        except BadQuery as error:
            answer = Answer(document(status("ERROR", str(error))), 200 if service == "irsa" else 400)
        for plan in self._planned:
            if plan.word in query and plan.times:
                plan.skip -= 1
                if plan.skip < 0:
                    plan.times -= 1
                    return plan.change(answer)
        return answer

    def _execute(self, service, query, form):
        if (form.get("REQUEST"), form.get("LANG")) != (b"doQuery", b"ADQL"):
            raise BadQuery("REQUEST must be doQuery, and LANG must be ADQL")
        named = [upload.split(",param:") for upload in form.get("UPLOAD", b"").decode().split(";") if upload]
        uploads = {alias: read_upload(form[part]) for alias, part in named}
        targets = sum(len(upload.cells) for upload in uploads.values())
        if any(table in query and targets > most for table, most in self.most_targets.items()):
            return Answer(b"<html>Gateway Time-out</html>", 504)
        found = execute(query, self.irsa if service == "irsa" else self._with_schema(), uploads)
        limit = min(int(form.get("MAXREC", 10**9)), self.row_limit[service])
        overflow = status("OVERFLOW") if len(found.cells) > limit and self.says_overflow else ""
        body = document(status("OK"), table_xml(Relation(found.cells[:limit], found.types, found.units)), overflow)
        return Answer(body)

    def _with_schema(self):
        names = list(map(self.listed_as, self.vizier))
        return self.vizier | {"TAP_SCHEMA.tables": Relation(pa.table({"table_name": names}), {"table_name": "char"})}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        form = self._form()
        known = self.path in ("/irsa/sync", "/vizier/sync")
        answer = self.server.answer(self.path.split("/")[1], form) if known else Answer(b"<h1>No such page</h1>", 404)
        with suppress(ConnectionError):
            self.send_response(answer.code)
            for name, value in answer.headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(answer.body)
            while answer.then != "close" and not self.server.closing.wait(0.02):
                self.server.stalled.set()
                self.wfile.write(b" " * (answer.then == "trickle"))

    def _form(self):
        kind, body = self.headers["Content-Type"], self.rfile.read(int(self.headers["Content-Length"]))
        if not kind.startswith("multipart/"):
            return {name: value.encode() for name, value in parse_qsl(body.decode())}
        parts = BytesParser().parsebytes(f"Content-Type: {kind}\r\n\r\n".encode() + body).get_payload()
        return {part.get_param("name", header="Content-Disposition"): part.get_payload(decode=True) for part in parts}

    def log_message(self, *_):
        pass


def bad_gateway(_):
    return Answer(BAD_GATEWAY, 502)


def error_with_200(_):
    return Answer(document(status("ERROR", "BAD_REQUEST: ORA-12541 no listener")))


def outage(_):
    words = "TransientFault: INTERNAL_SERVER_ERROR: ORA-24459: OCISessionGet() timed out waiting for pool"
    return Answer(document(status("ERROR", words)))


def error_after_rows(answer):
    return Answer(answer.body.replace(b"</TABLE>", b"</TABLE>" + status("ERROR", "disk full").encode()))


def cut_in_a_row(answer):
    return Answer(answer.body[: answer.body.rindex(b"</TD>") - 1])


def cut_at_a_line_end(answer):
    return Answer(answer.body[: answer.body.rindex(b"<TR>")])


def cut_before_its_length(answer):
    return Answer(cut_at_a_line_end(answer).body, headers={"Content-Length": str(len(answer.body))})


def stall(answer):
    return Answer(cut_at_a_line_end(answer).body, then="stall")


def trickle(answer):
    return Answer(cut_at_a_line_end(answer).body, then="trickle")
