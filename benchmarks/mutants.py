"""Generic one-token changes to the worker's source, and a way to run the worker with one of them, quickly."""

import ast
import os
import resource
import runpy
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import CodeType, FrameType
from typing import Any, NamedTuple

_SWAPS: dict[type, type] = {
    **{ast.Lt: ast.LtE, ast.LtE: ast.Lt, ast.Gt: ast.GtE, ast.GtE: ast.Gt, ast.Eq: ast.NotEq, ast.NotEq: ast.Eq},
    **{ast.Add: ast.Sub, ast.Sub: ast.Add, ast.Mult: ast.Div, ast.Div: ast.Mult, ast.USub: ast.UAdd},
    **{ast.And: ast.Or, ast.Or: ast.And, ast.BitAnd: ast.BitOr, ast.BitOr: ast.BitAnd, ast.Invert: ast.UAdd},
}
_CPU_SECONDS, _ADDRESS_SPACE = 40, 6 * 2**30  # a mutant may run away


class Mutant(NamedTuple):
    path: Path
    place: int  # of the node, in the order of `ast.walk`
    line: int
    before: str
    after: str


def mutants_of(path: Path) -> Iterator[Mutant]:
    for place, node in enumerate(ast.walk(ast.parse(path.read_text()))):
        if isinstance(node, ast.expr) and (changed := _changed(node)):
            yield Mutant(path, place, node.lineno, ast.unparse(node), ast.unparse(changed))


def _changed(node: ast.AST) -> ast.expr | None:
    match node:
        case ast.Compare(left, [operator, *others], comparators) if type(operator) in _SWAPS:
            return ast.Compare(left, [_SWAPS[type(operator)](), *others], comparators)
        case ast.BinOp(left, operator, right) if type(operator) in _SWAPS:
            return ast.BinOp(left, _SWAPS[type(operator)](), right)
        case ast.BoolOp(operator, values):
            return ast.BoolOp(_SWAPS[type(operator)](), values)
        case ast.UnaryOp(ast.Not() | ast.Invert() | ast.USub(), operand):
            return operand
        case ast.Constant(int() | float() as value) if not isinstance(value, bool):
            return ast.Constant(value + 1 if isinstance(value, int) else 1.1 * value or 0.1)
    return None


def in_fork(work: Callable[[], object]) -> int:
    """Its exit code. The parent has the libraries loaded, and none of viewrank."""
    if child := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    try:
        quiet = os.open(os.devnull, os.O_WRONLY)
        os.dup2(quiet, 1), os.dup2(quiet, 2)
        resource.setrlimit(resource.RLIMIT_CPU, (_CPU_SECONDS, _CPU_SECONDS))
        resource.setrlimit(resource.RLIMIT_AS, (_ADDRESS_SPACE, _ADDRESS_SPACE))
        work()
    except SystemExit as ending:
        os._exit(int(ending.code or 0))
    finally:
        os._exit(70)


def program(module: str, words: Sequence[object], mutant: Mutant | None = None) -> None:
    """Does not return. A wrong worker would pass its own controls, so they are left out."""
    if mutant:
        _load_as_changed(mutant)
    if module == "viewrank" and words[0] == "run":
        stages: Any = __import__("viewrank.stages").stages
        stages.run_controls = lambda spec: dict.fromkeys(spec.artifacts.controls, True)
    sys.argv = [module, *map(str, words)]
    runpy.run_module(module, run_name="__main__")


def _load_as_changed(mutant: Mutant) -> None:
    get_code = SourceFileLoader.get_code

    def changed_code(loader: SourceFileLoader, name: str) -> CodeType | None:
        if Path(loader.path) != mutant.path:
            return get_code(loader, name)
        tree = ast.parse(mutant.path.read_text())
        target = list(ast.walk(tree))[mutant.place]

        class Change(ast.NodeTransformer):
            def visit(self, node: ast.AST) -> Any:
                return _changed(node) if node is target else self.generic_visit(node)

        return compile(ast.fix_missing_locations(Change().visit(tree)), loader.path, "exec")

    SourceFileLoader.get_code = changed_code  # type: ignore[method-assign, assignment]


def noting_lines(record: Path, within: Path) -> None:
    """From now on, each line of a function under `within` is appended to `record` when it first runs."""
    seen, file, prefix = set[tuple[str, int]](), os.open(record, os.O_WRONLY | os.O_CREAT | os.O_APPEND), str(within)

    def note(frame: FrameType, _event: str, _argument: object) -> Any:
        code = frame.f_code
        if not code.co_filename.startswith(prefix) or not code.co_flags & 1:  # not a module's or a class's body
            return None
        if (line := (code.co_filename, frame.f_lineno)) not in seen:
            seen.add(line)
            os.write(file, f"{line[0]}:{line[1]}\n".encode())
        return note

    threading.settrace(note)
    sys.settrace(note)
