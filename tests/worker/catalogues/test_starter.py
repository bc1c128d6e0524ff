import re
import tomllib

import numpy as np
import pandas as pd
import pytest

from own_tables import source_of
from support import ROOT, shared
from viewrank.cohort.starter import write_starter_spec
from viewrank.errors import InputError

EXAMPLE = ROOT / "examples/own-catalogues/data"


def started(tmp_path, data, *options):
    write_starter_spec(data, tmp_path / "study.toml", *options)
    return (tmp_path / "study.toml").read_text()


def finished(tmp_path, data, text, positive):
    text = re.sub(
        r"(?m)^positive = .*\nnegative = .*\nrole = .*",
        f'positive = ["{positive}"]\nnegative = "other"\nrole = "a"',
        text,
    )
    (tmp_path / "study.toml").write_text(text)
    return source_of(data, tmp_path / "study.toml")


def test_a_folder_needs_only_its_label_and_the_candidate_uncommented(tmp_path):
    text = re.sub(r"(?m)^# (\[candidate\]|embedding =|trained_on =)", r"\1", started(tmp_path, EXAMPLE))
    source = finished(tmp_path, EXAMPLE, text, "lens")
    sizes = {view.name: len(view.features) for view in source.views}
    assert sizes == {"galaxies": 1, "infrared": 2, "optical": 2, "embedding": 8}
    assert np.nanmax(source.measure().features) < 99


def test_the_real_xray_catalogues_need_only_their_label(tmp_path):
    text = started(tmp_path, data := shared("real/xray/data"))
    assert '"NS"' in text
    source = finished(tmp_path, data, text, "NS")
    assert np.sum(source.labels() == 1) == 87
    assert [join.matched for join in source.measure().records["joins"].joins] == [2017, 2339, 1897]


@pytest.mark.parametrize(
    ("names", "keys"),
    [
        (("CSCv2_RA", "CSCv2_DEC"), ("ra", "dec")),
        (("_RAJ2000", "_DEJ2000"), ("ra", "dec")),
        (("raMean", "decMean"), ("ra", "dec")),
        (("ALPHA_J2000", "DELTA_J2000"), ("ra", "dec")),
        (("coord_ra", "coord_dec"), ("ra", "dec")),
        (("GLON", "GLAT"), ("longitude", "latitude")),
        (("gal_l", "gal_b"), ("longitude", "latitude")),
        (("l", "b"), ("longitude", "latitude")),
    ],
)
def test_coordinates_and_ids_are_found_among_their_like(tmp_path, names, keys):
    random = np.random.default_rng(0)
    columns = {name: random.uniform(0, 80, 30) for name in ("pmra", "pmdec", "e_ra", "e_dec", "B", *names)}
    pd.DataFrame(columns | {"field_id": 7, "objID": 10**17 + np.arange(30)}).to_csv(tmp_path / "t.csv", index=False)
    table = tomllib.loads(started(tmp_path, tmp_path / "t.csv"))["table"]
    found = {key: table[key] for key in ("id", "ra", "dec", "longitude", "latitude") if key in table}
    assert found == {"id": "objID", **dict(zip(keys, names, strict=True))}


def test_awkward_names_keys_scores_and_the_choice_of_the_table(tmp_path):
    (data := tmp_path / "data").mkdir()
    random, hosts = np.random.default_rng(0), [f"h{row}" for row in range(40)]
    sky = {"ra": random.uniform(30, 80, 40), "dec": random.uniform(0, 80, 40)}
    odd = 'a "b"\n[c]'
    catalogues = {
        "stars": {
            "name": [f"s{row}" for row in range(40)],
            **sky,
            "host": hosts[::-1],
            odd: np.r_[0, 0, 100 + sky["ra"][2:]],
        },
        "2MASS (new)": {**sky, "J": 1e-12 * random.normal(size=40), "class": ["a", "b"] * 20},
        "table 2": {"id": hosts, "my_score": random.random(40), **{f"z{at}": random.random(40) for at in range(8)}},
    }
    for name, columns in catalogues.items():
        pd.DataFrame(columns).to_csv(data / f"{name}.csv", index=False)
    (data / "log.csv").write_text("night,seeing\nMonday,0.8\nTuesday,1.1\n")
    (data / "photo.bin").write_bytes(bytes(100))
    text = started(tmp_path, data, "stars.csv")
    spec = tomllib.loads(text)
    assert list(spec["join"]) == ["my_2mass_new", "table_2"]
    assert spec["join"]["table_2"] == {"file": "table 2.csv", "key": "id", "on": "host"}
    assert spec["table"]["views"] == {
        "stars": [{"column": odd, "missing_values": [-999, 0]}],
        "my_2mass_new": [{"name": "my_2mass_new.J", "value": "my_2mass_new.`J` * 1e12"}],
    }
    assert 'embedding = ["table_2.z*"]' in text
    assert 'scores = "table_2.my_score"' in text
    with pytest.raises(InputError, match="did you mean `stars"):
        write_starter_spec(data, tmp_path / "other.toml", "star.csv")
