import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hpcguide.jobs.command import from_words
from hpcguide.jobs.quoting import for_bash, for_torchrun

AWKWARD = st.text("'\"\\$`#!*~{},;&|<>()= \t\r\nab1\u2013\u00a0é\udcff")
ANY = st.text(st.characters(exclude_characters="\0", exclude_categories=["Cs"]))


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(st.lists(AWKWARD | ANY, min_size=1, max_size=20))
def test_bash_reads_the_same_words_from_one_line(words):
    line = for_bash(["printf", r"%s\0", *words])
    assert line.isprintable()
    printed = subprocess.run(["bash"], input=line.encode(), capture_output=True, check=True).stdout
    assert printed.split(b"\0")[:-1] == [word.encode("utf-8", "surrogateescape") for word in words]


@pytest.mark.parametrize(
    ("words", "line"),
    [
        (["python", "a.py", "--lr=0.1", "two words"], "python a.py --lr=0.1 'two words'"),
        (["a.py"], "python a.py"),
        (["SEED=1", "./run"], "env SEED=1 ./run"),
        (["./my run"], "'./my run'"),
        (["done"], "'done'"),
    ],
)
def test_a_command_is_written_as_a_person_would(words, line):
    assert for_bash(from_words(words).words) == line


@pytest.mark.parametrize("start", ["source", ".", "eval bash", "exec bash", "command bash"])
def test_a_command_that_starts_with_a_builtin_runs_under_exec(start, tmp_path):
    (tmp_path / "run.sh").write_text('echo "got $*"')
    line = for_bash(from_words([*start.split(), "./run.sh", "a"]).words)
    job = ["bash", "-c", f'exec {line} "$@"', "job.sbatch", "b"]
    assert subprocess.run(job, cwd=tmp_path, capture_output=True, text=True).stdout == "got a b\n"


@pytest.mark.parametrize(
    ("words", "line"),
    [
        (["python", "a.py"], "a.py"),
        (["python", "a.py", "--n", "1"], "-- a.py --n 1"),
        (["python", "-m", "a"], "--no-python -- python -m a"),
        (["./a", "$$"], "--no-python ./a $'$$$$'"),
    ],
)
def test_torchrun_is_told_what_kind_of_program_it_has(words, line):
    assert for_torchrun(words) == line
