"""The pages' sources stay plain Markdown, which a student can edit."""

import re
from pathlib import Path

import jinja2
import pytest
from jinja2 import nodes

DOCS = Path(__file__).parents[2] / "docs"
FILES = [path for path in sorted(DOCS.rglob("*")) if path.suffix in (".md", ".svg")]
MANUALS = (DOCS / "reference", DOCS / "maintaining")
JINJA = jinja2.Environment(comment_start_string="{##", comment_end_string="##}")
BANNED = {
    "a filter": (nodes.Filter, nodes.FilterBlock),
    "set": (nodes.Assign, nodes.AssignBlock, nodes.With),
    "a macro": (nodes.Macro, nodes.CallBlock, nodes.Import, nodes.FromImport),
    "inheritance": (nodes.Extends, nodes.Block),
    "an if inside a value": (nodes.CondExpr,),
}
DEEPEST = 2


def faults(source):
    tree = JINJA.parse(source)
    for name, kinds in BANNED.items():
        yield from (f"{node.lineno}: {name}" for node in tree.find_all(kinds))
    for test in tree.find_all(nodes.Compare):
        if getattr(test.expr, "attr", None) in ("name", "title"):
            yield f"{test.lineno}: a test of the cluster's name"
    depth = 0
    for tag in re.finditer(r"\{%[-+ ]*(end)?(if|for)\b", source):
        depth += -1 if tag[1] else 1
        if depth > DEEPEST and not tag[1]:
            yield f"{source.count(chr(10), 0, tag.start()) + 1}: logic {depth} deep"


def test_no_page_holds_more_than_values_includes_and_plain_ifs():
    found = [
        f"{p.relative_to(DOCS.parent)}:{fault}" for p in FILES for fault in faults(p.read_text())
    ]
    assert not found, "Make it a part, or a value in src/hpcguide/pages/values.py."


@pytest.mark.parametrize(
    "source",
    [
        "{{ cluster.gpus | first }}",
        "{% set a = 1 %}",
        "{% macro m() %}{% endmacro %}",
        "{{ 'a' if b }}",
        "{% if cluster.name == 'fir' %}{% endif %}",
        "{% if a %}{% if b %}{% if c %}{% endif %}{% endif %}{% endif %}",
    ],
)
def test_each_kind_of_logic_is_found(source):
    assert len(list(faults(source))) == 1


def test_at_most_12_percent_of_the_lines_of_readers_pages_hold_a_tag():
    readers = [path for path in FILES if path.parent not in MANUALS]
    lines = [line for path in readers for line in path.read_text().splitlines() if line.strip()]
    assert sum("{%" in line for line in lines) / len(lines) <= 0.12
