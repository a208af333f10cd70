"""The runner inside tmux, on the lab's laptop."""

import contextlib

import pytest

from hpcguide.pages.failure import BlockFailure
from hpcguide.verify.replay import Replay
from hpcguide.verify.stage import LabStage

pytestmark = pytest.mark.lab


def bash(text, options=""):
    return f"```bash {{ on=laptop {options} }}\n{text}\n```\n"


NEW = bash("tmux new -s work")


@pytest.fixture
def replay(site, lab_of):
    def play(page):
        site.write("docs/clusters/killarney/index.md", page)
        route = site.route("clusters/killarney/index.md")
        with contextlib.closing(Replay(route, LabStage(lab_of("killarney")))) as run:
            run.play(route.blocks[-1])

    return play


def test_each_shell_keeps_its_state_over_a_detach(replay):
    replay(
        bash("where=outside")
        + NEW
        + bash('test -z "$where"\nwhere=inside\nfor n in 1 2; do\n  seq 200\ndone')
        + bash("echo $where", "after=detach")
        + "```output\noutside\n```\n"
        + bash("tmux attach -t work")
        + bash("test $where = inside\nexit")
        + bash("test $where = outside")
    )


@pytest.mark.parametrize(
    ("page", "message"),
    [
        (NEW + bash("true\nfalse | cat\ntrue"), ":6: It failed with status 1"),
        (NEW + bash("echo hi") + "```output\nhi\n```\n", ":7: output cannot be compared"),
        (bash("true", "after=detach"), ":1: This terminal is not in tmux"),
    ],
)
def test_a_fault_around_tmux_names_its_line(replay, page, message):
    with pytest.raises(BlockFailure, match=message):
        replay(page)
