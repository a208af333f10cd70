"""The hashes that evidence is stored under."""

import ast
import functools
import hashlib
import json
from typing import Any


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:20]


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
