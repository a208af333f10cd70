"""`hpcguide why FILE`."""

import gzip
import json
import random

import pytest
from click.testing import CliRunner
from log_cases import CASCADE, CASES, HARMLESS, IGNORED, OWN_FAULT, TIME_LIMIT

from hpcguide.cli import main
from hpcguide.clusters import cluster_names, load_profile
from hpcguide.failures import logs
from hpcguide.failures.catalogue import ANY_TEXT, failures

FAILURES = failures([load_profile(name) for name in cluster_names()])
QUOTED = [each for each in FAILURES if not each.pattern and each.id != "python-exception"]


def why(log, *options, **environ):
    arguments = ["why", "-", *options]
    return CliRunner().invoke(main, arguments, input=log, env=environ, catch_exceptions=False)


def ids(log):
    return [cause["id"] for cause in json.loads(why(log, "--json").stdout)["causes"]]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_the_first_real_cause_comes_first(case):
    assert ids(case.log)[:1] == ([case.first] if case.first else [])


@pytest.mark.parametrize("failure", QUOTED, ids=lambda f: f.id)
def test_each_message_finds_its_own_entry(failure):
    lines = [message.replace(ANY_TEXT, "7") for message in failure.messages]
    assert [ids(line)[:1] for line in lines] == [[failure.id]] * len(lines)


def test_the_json_of_a_file():
    result = why(TIME_LIMIT, "--json", HPCGUIDE_SITE="https://example.org/guide")
    data = json.loads(result.stdout)
    assert (result.exit_code, data["job"]) == (1, None)
    assert list(data["causes"][0]) == ["id", "title", "line", "fix", "url"]
    assert data["causes"][0]["line"] == TIME_LIMIT.strip()
    assert data["causes"][0]["url"] == "https://example.org/guide/troubleshooting/#time-limit"
    assert "](" not in data["causes"][0]["fix"]


def test_a_healthy_log_exits_with_0():
    result = why(HARMLESS)
    assert (result.exit_code, result.stdout) == (0, "No known error in standard input.\n")


def test_a_symptom_is_not_called_a_cause():
    assert why(CASCADE).stdout.startswith("Symptom: ")


def test_a_logs_text_cannot_steer_the_terminal():
    shown = why("ValueError: \x1b]0;title\x07 \u202e \x9b2J").stdout
    assert "ValueError: ]0;title <U+202E> 2J" in shown


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_log_as_windows_saves_it(encoding):
    log = f"ValueError: é\n{TIME_LIMIT}".replace("\n", "\r\n")
    assert ids(log.encode(encoding)) == ["python-exception", "time-limit"]


def test_what_cannot_be_read_exits_with_2(tmp_path):
    (tmp_path / "log.gz").write_bytes(gzip.compress(TIME_LIMIT.encode()))
    for name, said in (("log.gz", "zcat"), ("123.out", "No such file"), (".", "Name a log file")):
        result = CliRunner().invoke(main, ["why", str(tmp_path / name)], catch_exceptions=False)
        assert (result.exit_code, said in result.stderr) == (2, True)


def test_a_cause_in_the_middle_of_a_long_log_keeps_its_line_number():
    noise = random.Random(1)
    bars = "".join(f"\r{n}%|██  | {n}/9999 [{noise.random()}it/s]" for n in range(40_000)).encode()
    steps = b"".join(
        b"step %d %s\n" % (n, noise.randbytes(2).replace(b"\n", b"")) for n in range(90_000)
    )
    log = steps + bars + b"\n" + OWN_FAULT.encode() + steps + bars + b"\n" + CASCADE.encode()
    assert "standard input, line 90005:\n    [rank2]: ZeroDivisionError" in why(log).stdout


def test_a_long_log_is_not_blamed_for_a_traceback_that_a_piece_cuts_in_two():
    for padding in range(0, 200, 40):
        assert ids("x" * padding + "\n" + IGNORED * 7000) == []


def test_a_log_that_is_too_varied_says_so_and_its_end_is_still_read(monkeypatch):
    monkeypatch.setattr(logs, "_MOST_SEARCHED_BYTES", 100_000)
    result = why(random.Random(1).randbytes(3_000_000) + b"\n" + TIME_LIMIT.encode())
    assert "DUE TO TIME LIMIT" in result.stdout
    assert "too varied to search whole" in result.stdout
