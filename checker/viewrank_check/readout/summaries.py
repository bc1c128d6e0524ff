"""What the two summaries share, and how a rebuilt one is compared with the saved one."""

from ..audit import Audit
from ..custody.records import REGISTRATION
from ..findings import Code
from .reviews import Json, Reviews


def common_fields(audit: Audit, name: str, source: str, reviews: Reviews) -> Json:
    study, protocol = audit.study, audit.study.protocol
    return {
        "format_version": study.artifacts["version"],
        "study": {
            "name": protocol.name,
            "question": protocol.question,
            "label_role": protocol.label_role,
            "protocol_sha256": study.sha256,
            "frozen": study.frozen,
            "source": source,
            "simulated": audit.simulated,
            "registration_sha256": audit.folder.digests[REGISTRATION],
        },
        "counts": reviews.census(),
        "review_fractions": reviews.fractions(),
        "caveats": [
            {"about": caveat.about, "text": caveat.text} for caveat in protocol.caveats if caveat.study == name
        ],
    }


def check_summary(audit: Audit, path: str, expected: Json, codes: dict[str, Code], clause: str) -> None:
    """Compare every field. One that `codes` does not name is reported as `summary`, under `clause`."""
    found, site = audit.folder.json(path), audit.at(Code.SUMMARY, path, clause=clause)
    site.match("the summary", dict.fromkeys(found), dict.fromkeys(expected))
    for key in (key for key in expected if key in found):
        field_site = site.under(codes[key]) if key in codes else site
        field_site.match(key, found[key], expected[key], audit.study.tolerances.statistic)
