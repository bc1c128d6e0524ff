"""Copies of an attempt that a test can alter, give fresh hashes, and check."""

import hashlib
import io
import json
import shutil
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from pathlib import Path

import jsonschema
import numpy as np

from support import ROOT, command, read_json, viewrank
from viewrank_check.__main__ import main

REGISTRATION = "registration/registration.json"
SCHEMA = read_json(ROOT / "shared_specs/schemas/receipt.v2.json")
# Every kind of artifact and field, but few folds, draws and methods, since it is checked hundreds of times.
BRIEF = """
splits.folds = 2
bootstrap.draws = 1000
gates.min_retained_draws = 750
gates.min_training_positives = 2
ablation.methods = [
  { name = "richer", role = "more_capacity", latent = ["temporal"], rank = 2, values = ["bypass"] },
  { name = "simpler", role = "less_capacity", values = ["bypass"], ridge = 10.0 },
]
"""


def sha256(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


def held(predicate):
    return {name for name, holds in predicate["scope"].items() if holds}


def archive_bytes(arrays):
    content = io.BytesIO()
    np.savez(content, **arrays)
    return content.getvalue()


@dataclass
class Attempt:
    path: Path

    @classmethod
    def copy(cls, original, folder):
        out = shutil.copytree(original.parent.parent, folder / "out", ignore=shutil.ignore_patterns("receipts"))
        return cls(out / "runs" / original.name)

    @property
    def out(self):
        return self.path.parent.parent

    @property
    def spec(self):
        return self.out / "study.toml"

    def files(self, pattern="*"):
        return sorted(path.relative_to(self.path).as_posix() for path in self.path.rglob(pattern) if path.is_file())

    def arrays(self, name):
        with np.load(self.path / name) as archive:
            return dict(archive)

    def command(self, *words, **options):
        """Runs the checker in a process of its own."""
        return command("viewrank_check", self.path, "--spec", self.spec, *words, **options)

    def check(self, *words):
        """Runs the checker in this process, and returns its exit code and its receipt, if it made one."""
        with redirect_stdout(io.StringIO()) as printed:
            code = main([str(word) for word in (self.path, "--spec", self.spec, "--json", *words)])
        return code, json.loads(printed.getvalue() or "null")

    def told(self, *words, expect=0):
        """Runs the checker in this process, and returns what it printed and its receipt's predicate."""
        with redirect_stdout(io.StringIO()) as printed:
            assert main([str(word) for word in (self.path, "--spec", self.spec, *words)]) == expect, printed.getvalue()
        receipt = read_json(self.receipts()[-1])
        jsonschema.validate(receipt, SCHEMA)
        return printed.getvalue(), receipt["predicate"]

    def receipts(self):
        return sorted((self.out / "receipts" / self.path.name).iterdir())

    def report(self):
        """Has the worker write the report, and returns its folder."""
        viewrank("report", self.path, "--out", self.out)
        return self.out / "reports" / self.path.name

    def findings(self, *words):
        code, receipt = self.check(*words)
        assert code in (0, 1), f"the check reached no result: exit {code}"
        assert receipt["predicate"]["verified"] == (code == 0) == (not receipt["predicate"]["findings"])
        return receipt["predicate"]["findings"]

    def codes(self, *words):
        return [finding["code"] for finding in self.findings(*words)]

    @contextmanager
    def editing(self, name):
        document = read_json(self.path / name)
        yield document
        (self.path / name).write_text(json.dumps(document))

    @contextmanager
    def replaced(self, name, content):
        """The attempt with this content in one file, and with every record of that file made to agree."""
        records = [REGISTRATION, *self.files("summary.json"), "manifest.json", "attempt.json"]
        before = {file: (self.path / file).read_bytes() for file in (name, *records)}
        (self.path / name).write_bytes(content)
        self.seal(after=name)
        yield
        for file, original in before.items():
            (self.path / file).write_bytes(original)

    def seal(self, after=""):
        """Renews the hashes and sizes that depend on a changed file, as a wrong worker would have written them."""
        if after.startswith("registration/"):
            self._seal_registration(after)
        if after not in ("manifest.json", "attempt.json"):
            with self.editing("manifest.json") as manifest:
                listed = set(self.files()) - {"manifest.json", "attempt.json", "log.txt"}
                manifest["files"] = {name: sha256(self.path / name) for name in listed}
        if after != "attempt.json":
            with self.editing("attempt.json") as record:
                record["manifest_sha256"] = sha256(self.path / "manifest.json")
                for stage in record["stages"]:
                    files = (self.path / stage["name"]).rglob("*")
                    stage["output_bytes"] = sum(path.stat().st_size for path in files if path.is_file())

    def _seal_registration(self, after):
        if after != REGISTRATION:
            with self.editing(REGISTRATION) as registration:
                registration["splits_sha256"] = sha256(self.path / "registration/splits.csv.gz")
                registration["specs"] = {path.name: sha256(path) for path in self.path.glob("registration/specs/*")}
        for name in self.files("summary.json"):
            with self.editing(name) as summary:
                summary["study"]["registration_sha256"] = sha256(self.path / REGISTRATION)
