"""The command that Copy gives for a file writes that very file, in a real bash."""

import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hpcguide.pages.blocks import Block
from hpcguide.pages.saving import pasted

AWKWARD = ["EOF", "EOF2", "$HOME", "`id`", "$(id)", "\\", "'", '"', "!!", "\t", "é", "\n", " "]


def paste(folder, text, **options):
    block = Block("text", text, "page.md:1", (), (0, 0), on="login", **options)
    env = {"HOME": str(folder / "home"), "PATH": "/usr/bin:/bin"}
    subprocess.run(["bash"], input=pasted(block).encode(), cwd=folder, env=env, check=True)


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.lists(st.sampled_from(AWKWARD), max_size=12))
def test_any_text_arrives_as_it_is(tmp_path_factory, pieces):
    folder, text = tmp_path_factory.mktemp("paste"), "".join(pieces) + "\nEOF\n"
    paste(folder, text, file="a.txt")
    assert (folder / "a.txt").read_bytes() == text.encode()


@pytest.mark.parametrize(
    ("path", "found_at"),
    [
        ("data/points.csv", "data/points.csv"),
        ("~/.ssh/config.d/fir", "home/.ssh/config.d/fir"),
        ("my data/$x;.txt", "my data/$x;.txt"),
        ("-p/-n", "-p/-n"),
    ],
)
def test_a_second_paste_corrects_the_file_in_its_folder(tmp_path, path, found_at):
    paste(tmp_path, "wrong\n", file=path)
    paste(tmp_path, "right\n", file=path)
    paste(tmp_path, "more\n", append=path)
    assert (tmp_path / found_at).read_text() == "right\nmore\n"


def test_keep_writes_only_a_file_that_is_missing(tmp_path):
    paste(tmp_path, "mine\n", file="src/train.py", keep=True)
    paste(tmp_path, "theirs\n", file="src/train.py", keep=True)
    assert (tmp_path / "src/train.py").read_text() == "mine\n"
