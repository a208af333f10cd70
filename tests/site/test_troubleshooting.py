"""Each entry shows an error that a block really prints and then its fix, or says why it cannot."""

import re
from pathlib import Path

import pytest

from hpcguide.failures.catalogue import failures
from hpcguide.failures.matching import Matcher
from hpcguide.pages.matching import shown
from hpcguide.pages.project import Project

ROOT = Path(__file__).parents[2]
PROJECT = Project(ROOT)
PAGE = PROJECT.page("troubleshooting.md")
FAILURES = failures(list(PROJECT.clusters.values()))
MATCHER = Matcher(FAILURES)
ENTRIES = list(re.finditer(r"^### .* \{ #([\w-]+) \}\n(?:(?!##+ ).*\n?)*", PAGE.text, re.MULTILINE))


def shows(block, failure):
    """As `hpcguide why` would see it."""
    found = MATCHER.causes(enumerate(shown(block.source).splitlines(), 1))
    return block.kind == "output" and failure in [seen.failure for seen in found]


def test_the_page_has_each_entry_once():
    assert sorted(entry[1] for entry in ENTRIES) == sorted(failure.id for failure in FAILURES)


@pytest.mark.parametrize("failure", FAILURES, ids=lambda failure: failure.id)
def test_an_entry_shows_its_error_and_then_a_fix_or_says_where_its_text_is_from(failure):
    entry = next(entry for entry in ENTRIES if entry[1] == failure.id)
    all_blocks = [block for block in PAGE.blocks if entry.start() < block.span[0] < entry.end()]
    assert [bool(all_blocks), bool(failure.shown_on), bool(failure.not_reproduced)].count(True) == 1
    assert bool(failure.source) == bool(failure.not_reproduced)
    if failure.shown_on:
        other = PROJECT.page(failure.shown_on.partition("#")[0])
        assert any(shows(block, failure) for block in other.blocks)
    for cluster in {block.cluster for block in all_blocks}:
        blocks = [block for block in all_blocks if block.cluster in (None, cluster)]
        showing = [block for block in blocks if shows(block, failure)]
        assert showing, f"no output on {cluster} is recognised as this entry"
        later = [b for b in blocks[blocks.index(showing[-1]) + 1 :] if b.kind == "command"]
        assert later, f"nothing fixes it on {cluster}"
        assert not later[0].fails


def test_released_anchors_are_still_there():
    released = (ROOT / "tests/released/troubleshooting-anchors.txt").read_text().split()
    anchors = re.findall(r'<div id="([\w-]+)">|\{ #([\w-]+) \}', PAGE.text)
    names = ["".join(anchor) for anchor in anchors]
    assert len(set(names)) == len(names)
    assert set(released) - set(names) == set()
