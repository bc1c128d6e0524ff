"""Does an embedding find rare objects better than plain baselines, at the same review cost?

    study = viewrank.Study(table, "study.toml")
    result = study.run()
    result.verdict, result.check().verified

Nothing is loaded until it is used, and nothing about the caller's process is changed.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from viewrank.errors import BudgetError, InputError, ViewrankError

if TYPE_CHECKING:
    from viewrank.api.result import Check, Result, load
    from viewrank.api.study import Study

__version__ = "0.2.0"
__all__ = ["BudgetError", "Check", "InputError", "Result", "Study", "ViewrankError", "load"]


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module 'viewrank' has no attribute {name!r}")
    return getattr(import_module("viewrank.api.study" if name == "Study" else "viewrank.api.result"), name)


def __dir__() -> list[str]:
    return __all__
