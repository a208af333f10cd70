"""Checks that need no terminal: all Python, and the syntax of blocks that cannot run."""

import functools
import json
import sys
from pathlib import Path
from typing import cast

import pytest
import yaml
from pytest_examples import CodeExample, EvalExample
from pytest_examples.config import ExamplesConfig
from pytest_examples.lint import FormatError, ruff_check

from hpcguide.pages.blocks import Block, find_blocks
from hpcguide.pages.expand import Line
from hpcguide.pages.failure import BlockFailure
from hpcguide.pages.printed_errors import unshown_error
from hpcguide.pages.statements import syntax_error

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib


def check_offline(block: Block, request: pytest.FixtureRequest) -> None:
    try:
        if block.language == "python":
            _lint(block.text, is_whole=not block.append)
        elif block.file and block.file.endswith(".ipynb"):
            cells = (
                cell for cell in json.loads(block.text)["cells"] if cell["cell_type"] == "code"
            )
            _lint("\n".join("".join(cell["source"]) for cell in cells), is_whole=True)
        elif block.parsed:
            _parse(block)
    except ValueError as error:
        raise BlockFailure(block.origin, f"this block does not parse: {error}") from None
    if block.kind == "python":
        captured: pytest.CaptureFixture[str] = request.getfixturevalue("capfd")
        _run(block, request.getfixturevalue("eval_example"))
        # What it prints itself is compared. This is from its child processes, and its logging.
        if fault := unshown_error(printed := "".join(captured.readouterr())):
            raise BlockFailure(block.origin, f"this Python block {fault}.", output=printed)


@functools.cache  # Every handbook shows the same programs.
def _lint(code: str, *, is_whole: bool) -> None:
    """Look for errors, not style: ruff's defaults change from one release to the next."""
    rules = "--select=E9,F" if is_whole else "--select=E9"
    try:
        ruff_check(_example(code), ExamplesConfig(target_version="py310"), extra_ruff_args=(rules,))
    except FormatError as error:
        raise ValueError(str(error)) from None


def _run(block: Block, examples: EvalExample) -> None:
    """Run a block in a temporary folder, and compare what it prints with its `#>` comments."""
    examples.set_config(line_length=100)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(examples.tmp_path)
        try:
            examples.run_print_check(_example(block.text))
        except (Exception, pytest.fail.Exception) as error:
            reason = f"this Python block fails: {type(error).__name__}"
            raise BlockFailure(block.origin, reason, code=block.text, error=str(error)) from None


def _example(code: str) -> CodeExample:
    return cast(CodeExample, CodeExample.create(code, path=Path("block.md")))


def _parse(block: Block) -> None:
    match block.language:
        case "bash":
            if error := syntax_error(block.text):
                raise ValueError(error)
        case "json":
            json.loads(block.text)
        case "toml":
            tomllib.loads(block.text)
        case "yaml":
            try:
                list(yaml.load_all(block.text, yaml.BaseLoader))
            except yaml.YAMLError as fault:
                raise ValueError(str(fault)) from None
        case "markdown":
            lines = zip(block.source.split("\n"), [*block.line_origins, ""], strict=True)
            find_blocks([Line(text, origin) for text, origin in lines], block.origin)
        case _:
            raise ValueError("only bash, python, json, toml, yaml and markdown can be `parsed`")
