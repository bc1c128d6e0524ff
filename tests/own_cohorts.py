"""Users' studies as arrays, with no files: a protocol from a few lines of spec, and a cohort on given positions."""

import tempfile
from pathlib import Path

import numpy as np

from synthetic import STUDY
from viewrank.spec import load_spec
from viewrank.study.cohort import Cohort, Population
from viewrank.study.comparison import compare
from viewrank.study.splits import make_splits


def own_protocol(views, embedding=0, bypass=(), candidate="", rest=""):
    """`views` gives each view's number of features. `rest` is more of the spec, as dotted keys."""
    listed = "".join(f"{view} = {[f'{view}{at}' for at in range(size)]}\n" for view, size in views.items())
    text = (
        f"{rest}\n[table]\nid = 'id'\nra = 'ra'\ndec = 'dec'\nbypass = {list(bypass)}\n"
        f"label = {{ column = 'label', positive = [1], negative = [0], role = 'simulated' }}\n[table.views]\n{listed}"
    )
    if embedding:
        candidate += f"\nembedding = {[f'e{at}' for at in range(embedding)]}"
    if candidate:
        text += f"[candidate]\ntrained_on = 'nothing'\n{candidate}"
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "study.toml")).write_text(text)
        return load_spec(path).protocol


def population_at(ra, dec, protocol, links=(), ids=None):
    sky = {"glon": ra % 360, "glat": dec, "ra": ra, "dec": dec}
    ids = [f"SIM{row:06}" for row in range(len(ra))] if ids is None else list(ids)
    return Population(ids, sky, make_splits(sky, links, protocol), np.ones(len(ra), bool))


def all_sky(size, random):
    return random.uniform(0, 360, size), np.degrees(np.arcsin(random.uniform(-1, 1, size)))


def compared(population, features, labels, protocol, jobs=1):
    cohort = Cohort(population, features, np.isnan(features).astype(np.int8), np.asarray(labels, np.int8))
    return compare(cohort, protocol, STUDY, jobs)
