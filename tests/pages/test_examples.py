"""The reference's examples, which the runner runs, leave no public function out."""

import importlib
import inspect
import re
from pathlib import Path

import pytest

from hpcguide.pages.project import Project

ROOT = Path(__file__).parents[2]
MODULES = {"profiles": "clusters", "new": "jobs.render", "check": "jobs.check", "net": "net"}


def called_on(page):
    blocks = Project(ROOT).routes(page)[0].blocks
    code = "".join(b.text for b in blocks if b.language == "python" and not b.parsed)
    return set(re.findall(r"\w+", re.sub(r"(?m)^(from|import) .*", "", code)))


@pytest.mark.parametrize(("page", "name"), MODULES.items())
def test_each_function_has_an_example(page, name):
    module = importlib.import_module(f"hpcguide.{name}")
    functions = {each for each in module.__all__ if inspect.isfunction(getattr(module, each))}
    assert functions
    assert functions <= called_on(f"reference/{page}.md")


def test_each_function_and_method_of_ddp_py_has_one():
    source = (ROOT / "src/hpcguide/ddp.py").read_text()
    run = re.search(r"(?ms)^class Run\b.*?^\S", source)[0]
    public = {
        *re.findall(r"(?m)^def ([a-z]\w+)", source),
        *re.findall(r"def ([a-z]\w+)\(self", run),
    }
    assert {"start", "save"} <= public <= called_on("how-to/ddp-py.md")
