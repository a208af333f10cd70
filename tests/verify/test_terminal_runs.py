"""The runner on pages that need no cluster: a real bash in a temporary folder."""

import re
from pathlib import Path

import pytest

from hpcguide.evidence.proofs import Evidence, Proof
from hpcguide.pages.failure import BlockFailure
from hpcguide.verify.replay import Replay
from hpcguide.verify.stage import LocalStage


def bash(text, options=""):
    return f"```bash {{ on=anywhere {options} }}\n{text}\n```\n"


def output(text):
    return f"```output\n{text}\n```\n"


def replay(site, page):
    site.write("docs/page.md", page)
    route = site.route("page.md")
    run = Replay(route, LocalStage())
    try:
        run.play(route.blocks[-1])
        return [proof.level for proof in run.finish().values()]
    finally:
        run.close()


def test_state_and_values_carry_from_block_to_block(site):
    page = (
        bash("mkdir a\ncd a\nx=$RANDOM\ncat > f <<EOF\nn $x\nEOF\nyes | head -n 1 > g\ncat f")
        + output("n [[n=4]]")
        + bash("echo from a file", "file=say.sh")
        + bash('grep -qx "n $x" f\nsleep 0 &\nwait\nbash say.sh')
        + bash("ls absent", "fails")
        + output("ls: cannot access 'absent'...")
        + bash("echo up; sleep 600", "running")
        + output("up")
        + bash("echo >> tries; wc -l < tries", "repeat")
        + output("3")
        + bash("read -rp 'Go on? [y/N] ' a; echo got $a", "answers=y")
        + output("...\ngot y")
        + bash("xdg-open page.html", 'parsed="it opens a browser"')
        + "```python { on=anywhere }\nprint(1 + 1)\n#> 2\n```\n"
    )
    assert replay(site, page) == ["ran", "output", "ran", "ran"] + ["ran", "output"] * 4 + [
        "parsed",
        "ran",
    ]


@pytest.mark.parametrize(
    ("page", "line", "message"),
    [
        (bash("true\nehco hello\ntrue"), 3, "status 127.*ehco: command not found"),
        (bash("true\nfalse | cat\ntrue"), 3, "status 1"),
        (bash("if ehco; then :; fi"), 2, "does not show: `bash: ehco: command not found`"),
        (
            bash("echo up; echo 'ERROR: no disk'; sleep 600", "running") + output("up\n..."),
            1,
            "ERROR",
        ),
        (bash("true\necho 'open"), 3, "cannot parse"),
        (bash('echo "wow!x"'), 2, "history"),
        (bash("true\nsleep 600", "timeout=1"), 3, "still running after 1 s"),
        (bash("exit"), 2, "closed the terminal"),
        (bash("read -rp 'Go on? [y/N] '"), 2, "does not expect"),
        (bash("echo hello") + output("goodbye"), 4, "something else.*hello.*goodbye"),
        (bash("echo no", "repeat timeout=1") + output("yes"), 4, "something else"),
        (bash("echo fine", "fails") + output("fine"), 2, "succeeded"),
        (bash("true", "running"), 2, "It ended"),
        (bash("echo hi", "file=a.sh") + bash("ls a.sh"), 1, "no block uses a.sh"),
        (bash("touch taken") + bash("echo hi", "file=taken/a.sh"), 5, "File exists"),
    ],
)
def test_a_failure_names_its_line(site, page, line, message):
    with pytest.raises(BlockFailure, match=rf"(?s)^docs/page\.md:{line}: .*{message}"):
        replay(site, page)


def test_evidence_is_written_once_and_then_holds(site):
    site.write("docs/page.md", bash("echo hello") + output("hello"))
    status, printed = site.verify("--check")
    assert status == 1
    assert "docs/page.md:1: evidence/local/page.json has this block as `stale`" in printed
    assert not (site.root / "evidence").exists()

    assert site.verify()[0] == 0
    first = (site.root / "evidence/local/page.json").read_bytes()
    assert site.verify()[0] == 0
    assert (site.root / "evidence/local/page.json").read_bytes() == first
    status, printed = site.run("verify")
    assert (status, printed.partition(".")[0]) == (0, "No block has changed since it last ran")


def test_edited_evidence_fails_the_run_even_with_a_forged_seal(site):
    site.write("docs/page.md", bash("xdg-open page.html", 'parsed="it opens a browser"'))
    assert site.verify()[0] == 0
    site.edit("evidence/local/page.json", '"parsed"', '"ran"')
    status, printed = site.verify()
    assert status == 1
    assert "evidence/local/page.json was edited by hand" in printed

    route = site.route("page.md")
    Evidence(site.root).write(route, {route.blocks[0]: Proof("ran")})
    status, printed = site.verify("--check")
    assert status == 1
    assert "docs/page.md:1: evidence/local/page.json has this block as `ran`" in printed


def test_evidence_of_a_removed_page_fails_the_check(site):
    site.write("docs/page.md", bash("true"))
    site.write("evidence/local/gone.json", "{}")
    status, printed = site.verify("--check")
    assert status == 1
    assert "gone.json belongs to no page" in printed


def test_a_block_with_no_place_fails_the_run(site):
    site.write("docs/page.md", "Text.\n\n```bash\nls\n```\n")
    status, printed = site.verify()
    assert status == 1
    assert printed.startswith("hpcguide: docs/page.md:3: this block does not say where it is typed")


def test_a_misspelt_target_is_bad_usage(site):
    site.write("docs/page.md", bash("true"))
    status, printed = site.verify("pgae.md")
    assert status == 2
    assert "Did you mean 'page.md'" in printed


def test_output_is_read_through_terminal_queries_and_a_drawn_screen(site):
    page = (
        bash(r"printf '\eP+q544e\e\\usage\n'")
        + output("usage")
        + bash(r"(printf '\e[?1049h\e[3;1Hfirst\r\e[4dsecond'; sleep 600)", "running")
        + output("first\nsecond")
    )
    assert replay(site, page) == ["ran", "output"] * 2


def test_a_run_keeps_its_failures_with_their_transcripts_and_names_the_file_last(site):
    site.write("docs/a.md", bash("echo $((6 * 7))") + bash("cat absent"))
    site.write("docs/b.md", "```python { on=anywhere }\nimport os\n\nos.system('cat gone')\n```\n")
    status, printed = site.verify()
    kept = Path(printed.split()[-1]).read_text()
    assert status == 1
    assert re.search(r"(?s)docs/a.md:5: It failed.*transcript.*\$ echo .*\n42\n", kept)
    assert "docs/b.md:1: this Python block printed an error" in kept
