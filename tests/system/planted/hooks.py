"""Ways to make the worker wrong from outside: through its spec, or around a function that is known by its name.

A wrong worker is otherwise the real one, so its files agree with each other and with their hashes.
"""

import inspect
import pkgutil
import re
import shutil
from functools import cache, wraps
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

import viewrank

_NO_PART_OF_A_RUN = re.compile(r"\.(__main__|api|report|tap|download|cli)\b")


class Fault(NamedTuple):
    name: str
    code: str  # of the checker's first finding
    plant: object  # called once, in the worker's process


def around(name, wrong):
    """Calls `wrong(right, *arguments)` in place of the function, method or property whose full name ends so."""

    def plant():
        owner, attribute = _find(name)
        found = vars(owner)[attribute]
        right = getattr(found, "fget", None) or getattr(found, "__func__", found)
        wrapped = wraps(right)(lambda *arguments, **named: wrong(right, *arguments, **named))
        if inspect.isclass(owner):
            setattr(owner, attribute, wrapped if found is right else type(found)(wrapped))
        for module in _modules():  # each module that imported it, and each table of rules that lists it
            for names in (vars(module), *(value for value in vars(module).values() if type(value) is dict)):
                names.update({key: wrapped for key, value in names.items() if value is found})

    return plant


def given(name, **changes):
    """Changes the named arguments."""

    def wrong(right, *arguments, **named):
        bound = inspect.signature(right).bind(*arguments, **named)
        bound.apply_defaults()
        bound.arguments.update({key: change(bound.arguments[key]) for key, change in changes.items()})
        return right(*bound.args, **bound.kwargs)

    return around(name, wrong)


def after(name, change):
    """Changes the result. `change` takes it, then any arguments by name; it returns None if it works in place."""

    def wrong(right, *arguments, **named):
        result, bound = right(*arguments, **named), inspect.signature(right).bind(*arguments, **named).arguments
        changed = change(result, *(bound[key] for key in list(inspect.signature(change).parameters)[1:]))
        return result if changed is None else changed

    return around(name, wrong)


def together(*plants):
    return lambda: [plant() for plant in plants]


def with_value(struct, key, value):
    first, _, rest = key.partition(".")
    return replace(struct, **{first: with_value(getattr(struct, first), rest, value) if rest else value})


def in_protocol(key, value):
    """The worker registers one protocol, and then follows another."""
    return after("load_spec", lambda spec: with_value(spec, f"protocol.{key}", value))


def in_shipped(file, right, wrong):
    """The worker was installed with a spec of its own, here a copy in the test's folder."""

    def plant():
        (owner,) = (module for module in _modules() if module.__name__.endswith("spec.loading"))
        owner.SHIPPED = shutil.copytree(owner.SHIPPED, Path("specs"))
        text = (owner.SHIPPED / file).read_text()
        assert text.count(right) == 1
        (owner.SHIPPED / file).write_text(text.replace(right, wrong))

    return plant


@cache
def _modules():
    def walk(package):
        for found in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
            if not _NO_PART_OF_A_RUN.search(found.name):
                yield (module := import_module(found.name))
                yield from walk(module) if found.ispkg else ()

    return list(walk(viewrank))


def _find(name):
    places = {}
    for module in _modules():
        own = {key: value for key, value in vars(module).items() if getattr(value, "__module__", 0) == module.__name__}
        places |= {f"{module.__name__}.{key}": (module, key) for key in own}
        for kind in filter(inspect.isclass, own.values()):
            places |= {f"{module.__name__}.{kind.__name__}.{key}": (kind, key) for key in vars(kind)}
    matches = [full for full in places if full.endswith(f".{name}")]
    if len(matches) != 1:
        raise LookupError(f"a planted fault needs one function named {name}, and the worker has {matches}")
    return places[matches[0]]
