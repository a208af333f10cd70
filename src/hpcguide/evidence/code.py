"""Which files of this package a module needs, and a hash of them."""

import ast
import functools
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from hpcguide.bundle import is_a_leftover
from hpcguide.pages.hashing import digest
from hpcguide.shipped import IN_A_WHEEL, PACKAGE

_MODULE = re.compile(r"hpcguide(\.\w+)+")
_PYTHON_SCRIPT = re.compile(r"#!.*\bpython")


def files_digest(files: Mapping[str, str]) -> str:
    """`files` holds texts by name. Of Python, only what runs counts."""
    return digest({name: _text_digest(name, text) for name, text in files.items()})


def texts_below(path: Path) -> dict[str, str]:
    """The text of a file, or of each one in a folder."""
    paths = (each for each in (path, *sorted(path.rglob("*"))) if each.is_file())
    return {
        each.relative_to(path.parent).as_posix(): each.read_text("utf-8", "replace")
        for each in paths
        if not is_a_leftover(each.name)
    }


def needed_by(modules: Iterable[str], *, but_not: Collection[str] = ()) -> dict[str, str]:
    """The modules, all that they import from this package, and the data files that they name.

    `but_not` holds paths below the package, whose own imports are not followed either.
    """
    files: dict[str, str] = {}
    but_not = [*but_not, IN_A_WHEEL]  # A wheel and a checkout must give the same hash.
    waiting = [path for module in modules for path in _files_of(module)]
    while waiting:
        path = waiting.pop()
        name = path.relative_to(PACKAGE)
        if name.as_posix() in files or any(name.is_relative_to(each) for each in but_not):
            continue
        files |= {(name.parent / each).as_posix(): text for each, text in texts_below(path).items()}
        if path.suffix == ".py":
            waiting += _files_named_in(path, files[name.as_posix()])
    return files


def imports_in(source: str) -> Iterator[str]:
    """The dotted names that Python source imports, also inside functions."""
    for node in _nodes(source):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@functools.cache
def _files_named_in(module: Path, source: str) -> list[Path]:
    """A string may name a file beside the module, or a module for `python -m`."""
    constants = (node.value for node in _nodes(source) if isinstance(node, ast.Constant))
    strings = {value.partition("/")[0] for value in constants if isinstance(value, str)}
    modules = [*imports_in(source), *filter(_MODULE.fullmatch, strings)]
    imported = (path for name in modules for path in _files_of(name))
    named = (path for path in module.parent.iterdir() if path.name in strings)
    return [*imported, *(path for path in named if not (path / "__init__.py").exists())]


def _files_of(dotted_name: str) -> list[Path]:
    """A module and the packages above it, all of which Python runs to import it."""
    package, *parts = dotted_name.split(".")
    places = (PACKAGE.joinpath(*parts[:end]) for end in range(len(parts) + 1))
    files = (file for p in places for file in (p / "__init__.py", p.with_suffix(".py")))
    return [file for file in files if package == "hpcguide" and file.is_file()]


@functools.cache
def _nodes(source: str) -> list[ast.AST]:
    try:
        return list(ast.walk(ast.parse(source)))
    except SyntaxError:  # Its text is hashed, and the run that is then due names the line.
        return []


def _text_digest(name: str, text: str) -> list[str]:
    if _PYTHON_SCRIPT.match(text):
        return [text.partition("\n")[0], python_digest(text)]
    return [python_digest(text) if name.endswith(".py") else text]


@functools.cache
def python_digest(source: str) -> str:
    """A hash of what Python runs, so not of comments, docstrings or layout."""
    try:
        return digest(_as_data(ast.parse(source)))
    except SyntaxError:
        return digest(source)


def _as_data(node: Any) -> Any:
    """Empty fields are left out, since each Python adds some, and all must give the same hash."""
    if isinstance(node, list):
        return [_as_data(each) for each in node if not _is_docstring(each)]
    if isinstance(node, ast.Constant):
        return ascii(node.value)
    if isinstance(node, ast.JoinedStr):  # Python 3.12 alone ends some with an empty piece.
        return ["f", *(data for data in _as_data(node.values) if data != "''")]
    if isinstance(node, ast.AST):
        fields = ((name, _as_data(value)) for name, value in ast.iter_fields(node))
        return [type(node).__name__, {name: data for name, data in fields if data}]
    return node


def _is_docstring(node: Any) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
