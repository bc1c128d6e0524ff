"""A format-2 study with small rankers, and a way to hand one of them a saved model."""

from dataclasses import replace

import msgspec
import numpy as np

from viewrank_check.audit import Audit
from viewrank_check.custody.archives import saved_arrays
from viewrank_check.custody.folder import AttemptFolder
from viewrank_check.errors import Halt
from viewrank_check.findings import Findings
from viewrank_check.models.ranker import References, SavedFit
from viewrank_check.rebuild.splits import hash_places
from viewrank_check.spec.study import VERSIONS, build_study, load_study

SPEC = """
[table]
id = "id"
ra = "ra"
dec = "dec"
label = { column = "kind", positive = ["rare"], negative = ["common"], role = "simulated" }
views = { optical = ["g", "r"], radio = ["flux"] }
"""
FROZEN = load_study(None)
STUDY = build_study(SPEC.encode(), VERSIONS[2][-1])


def with_rules(study, table, **changes):
    """The study with other constants in one table of its protocol, which no user's spec could set."""
    rules = msgspec.structs.replace(getattr(study.protocol, table), **changes)
    return replace(study, protocol=msgspec.structs.replace(study.protocol, **{table: rules}))


def references_of(design):
    names = np.array([f"row {row}" for row in range(len(design))], dtype=object)
    return References(design, names, hash_places(names))


def confirm(ranker, folder, labels, others, arrays):
    """The findings on a model saved as these arrays, and its scores, which are None if the check halted."""
    study, findings, scores = ranker.study, Findings(), None
    np.savez(folder / "fit.npz", format_version=2, **{f"m.{name}": values for name, values in arrays.items()})
    audit = Audit(None, study, None, AttemptFolder(folder, findings, study.budgets), findings)
    try:
        with np.errstate(all="ignore"), saved_arrays(audit, "fit.npz") as saved:
            [scores] = ranker.confirm([SavedFit(saved, "m", labels)], others)
    except Halt:
        audit.folder.close(*audit.folder.opened)
    return findings.kept, scores
