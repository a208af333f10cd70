"""`./nox -s gpu` itself, in two-node allocations: on Narval, which is offline, and under PBS."""

import contextlib
import re
import time
from pathlib import Path

import pexpect
import pytest
from checkout import packed
from failure_cases import CASES, FAILS, REFUSED, typed

from hpcguide.pages.project import Project

pytestmark = pytest.mark.lab

ROOT = Path(__file__).parents[2]
NODES = ("ng10001", "ng10002")
ACCOUNT = "def-ours"
SALLOC = f"salloc --account={ACCOUNT} --time=20 --nodes=2 --ntasks-per-node=1"
SALLOC += " --gpus-per-node=a100:2 --cpus-per-task=4 --mem=16G"
# The guide appends to ~/.bashrc, and pip writes to its cache.
BASHRC = "export PIP_CACHE_DIR=$HOME/pip-cache"
RECKLESS_GUIDE = """
```text { on=login file=requirements.txt live }
click
```

```bash { on=login live }
true && scancel --user="$USER"
```

```bash { on=login live }
srun --nodes=2 --ntasks=2 sleep 777
```
"""
OURS = 'format = 1\nextends = "narval"\n'
# Its environment gets the stand-in for a PyTorch with a GPU.
PRETENDING_GUIDE = """
{{ live_runs() }}

```bash { on=login live }
python3 -m venv --without-pip .venv
cp -r "$SCRATCH/../../hpcguide/tests/live/pretend_gpu/"* .venv
mv .venv/torch .venv/lib/python3.11/site-packages
```

```bash { on=compute live }
echo "CPU: $HPCGUIDE_CPU"
```

```output
CPU: 0
```

```bash { on=login live }
sbatch --test-only --time=5 --wrap=true
```

```bash { on=login live }
cat no-such-file
```
"""


class Account:
    """A user with dotfiles, a job of their own and a clone, who has run --prepare."""

    def __init__(self, lab):
        self.lab, self.clone = lab, f"{lab.profile.workdir}/hpcguide"
        # The guide's example account is gone, so only the user's own is accepted.
        lab.as_root(
            f"sacctmgr -i add account {ACCOUNT} && sacctmgr -i add user student account={ACCOUNT}"
            f" && sacctmgr -i modify user student set defaultaccount={ACCOUNT}"
            f" && sacctmgr -i delete user student account={lab.profile.account.example}"
        )
        self.run("mkdir hpcguide && tar -xC hpcguide", cwd=None, input=checkout())
        lab.write(f"{lab.profile.home}/.bashrc", BASHRC)
        submit = "sbatch --parsable --time=60 --output=/dev/null --wrap='sleep 3600'"
        self.bystander = self.run(f"{submit} --nodelist={NODES[0]} --gpus-per-node=a100:1").strip()
        # Whatever installs nox may use the user's cache. The guide's blocks may not.
        self.run("./nox -s gpu -- --help")
        self.home = self.read_home()
        self.prepared = self.run("./nox -s gpu -- --prepare 2>&1")

    def run(self, script, cwd="", **options):
        result = self.lab.run(
            script, cwd=cwd if cwd is None else self.clone, timeout=900, **options
        )
        assert result.status == 0, result.stdout + result.stderr
        return result.stdout

    def add_ours(self, first_page):
        """A handbook whose only live blocks are these: empty pages replace the shared ones."""
        self.lab.write(f"{self.clone}/clusters/ours.toml", OURS)
        for route in Project(ROOT).routes_of("narval"):
            if any(block.live for block in route.blocks):
                text = first_page if route.page.address == "index.md" else "# Nothing\n"
                self.lab.write(f"{self.clone}/docs/clusters/ours/{route.page.address}", text)

    def read_home(self):
        return self.run("cd && find . -printf '%p %y %s %T@\\n' | sort")

    def jobs(self):
        return {str(job.id): job.state for job in self.lab.jobs()}

    def is_running(self, pattern):
        return any(not self.lab.run(f"pgrep -f '{pattern}'", host=node).status for node in NODES)

    def assert_untouched(self):
        assert self.read_home() == self.home
        assert self.jobs()[self.bystander] == "RUNNING"
        assert self.run("ls evidence") == ""

    @contextlib.contextmanager
    def in_salloc(self):
        argv = self.lab.exec_argv(self.lab.topology.logins[0], ["bash", "-l"], tty=True)
        with pexpect.spawn(argv[0], argv[1:], encoding="utf-8", timeout=600) as terminal:
            terminal.sendline(f"cd {self.clone} && {SALLOC}")
            terminal.expect(r"Granted job allocation (\d+)")
            job = terminal.match[1]
            terminal.expect(f"@{NODES[0]}")
            try:
                yield terminal, job
            finally:
                self.lab.run(f"scancel --signal=KILL {job}; scancel {job}")


def checkout():
    return packed("nox", "noxfile.py", "tests/live/pretend_gpu")


def table_in(printed):
    return re.findall(r"^(passed|failed|not run) +(.*?)  +(.*)$", printed, re.MULTILINE)


def wait_until(condition):
    deadline = time.monotonic() + 600
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.3)


def press_ctrl_c(terminal):
    terminal.sendintr()
    terminal.expect("Interrupted. What this started has ended")
    terminal.expect(f"@{NODES[0]}")


@pytest.fixture(scope="module")
def account(lab_of):
    return Account(lab_of("narval", NODES))


def test_with_no_allocation_or_no_gpu_it_fails_with_a_salloc_line_that_slurm_accepts(account):
    assert "0 failed, 0 not run" in account.prepared
    for start, cause in (("", "in no allocation"), ("salloc --time=5", "has no GPU")):
        command = f"{start} ./nox -s gpu -- --account={ACCOUNT}"
        result = account.lab.run(command, cwd=account.clone)
        assert result.status == 1
        assert cause in result.stderr + result.stdout
    options = re.search(r"^  salloc (.*)", result.stderr + result.stdout, re.MULTILINE)[1]
    assert "--nodes=2" in options
    account.run(f"sbatch --test-only {options} --wrap=true")


def test_a_rehearsal_runs_everything_that_fits_and_leaves_no_trace(account):
    before = account.jobs()
    # With a command, salloc stays on the login node, as some sites' always does.
    printed = account.run(f"{SALLOC} ./nox -s gpu -- --rehearse 2>&1")
    rows = table_in(printed)
    passed = {name: detail for status, name, detail in rows if status == "passed"}
    assert {name for status, name, _ in rows if status != "passed"} == {
        "GPU",
        "guide: nvidia-smi --list-gpus",
        "guide: multi-node-srun.sbatch, body",
        'guide: cat "multi-node-srun-$job.out"',
        "template whole-node, body",
        "template container, body",
        "template jupyter, body",
    }
    assert re.fullmatch(r"gloo on cpu, .*, world size 4, equal weights", passed["DDP training"])
    assert passed["template multi-node-srun, body"] == "executed on 2 nodes with 1 GPU each"
    assert passed["guide: multi-node-srun.sbatch, request"].startswith("accepted for gpubase")
    assert {"network", "profile", 'guide: cat "multi-gpu-$job.out"'} <= set(passed)
    assert "No evidence was written, since this was a rehearsal" in printed
    # Nothing was installed in the job, and nothing but the allocation was queued.
    assert not re.search("Installing nox|nox > python -m pip|is built here", printed)
    assert len(account.jobs()) == len(before) + 1
    assert ACCOUNT in account.run("cat ../hpcguide-live-narval/home/.bashrc")
    account.assert_untouched()


def test_ctrl_c_cancels_the_one_job_that_it_was_asked_to_queue(account):
    with account.in_salloc() as (terminal, allocation):
        terminal.sendline("./nox -s gpu -- --rehearse --submit")
        terminal.expect("guide: multi-node-srun.sbatch, body")  # It waits for four nodes.
        wait_until(lambda: "PENDING" in account.jobs().values())
        (queued,) = (job for job, state in account.jobs().items() if state == "PENDING")
        press_ctrl_c(terminal)
        assert account.jobs()[queued] == "CANCELLED"
        assert account.jobs()[allocation] == "RUNNING"
    account.assert_untouched()


def test_a_reckless_block_cancels_nothing_and_ctrl_c_ends_a_step_on_both_nodes(account):
    account.add_ours(RECKLESS_GUIDE)
    with account.in_salloc() as (terminal, allocation):
        terminal.sendline("./nox -s gpu -- ours")
        terminal.expect("scancel: refused")
        terminal.expect("guide: srun")
        wait_until(lambda: account.is_running("^/usr/bin/[s]leep 777"))
        press_ctrl_c(terminal)
        wait_until(lambda: not account.is_running("[s]leep 777"))
        assert account.jobs()[allocation] == "RUNNING"
    account.assert_untouched()


def test_a_run_on_a_stand_in_gpu_writes_a_record_that_gives_the_guide_its_badges(account, site):
    page, record = "docs/clusters/ours/index.md", "evidence/_live/ours.json"
    account.add_ours(PRETENDING_GUIDE)
    site.write("clusters/ours.toml", OURS)
    site.write(page, PRETENDING_GUIDE)
    printed = account.run(f"{SALLOC} ./nox -s gpu -- ours 2>&1; test $? = 1")
    assert f"Wrote {record}" in printed
    stored = account.run(f"cat {record} && rm -r evidence/_live")
    assert not re.search(f"{ACCOUNT}|student|scratch|someone", stored)
    site.write(record, stored)

    built = site.built()
    commands = built.select(".block--command")
    assert [each.get("data-live") for each in commands] == ["executed"] * 2 + ["accepted", None]
    assert "executed live" in commands[0].select_one(".block__badge--live").get_text()
    shown = " ".join(built.select_one(".live-run").get_text(" ").split())
    for part in ("under Slurm 24.11", "2 nodes with 2 GPUs each: Pretend GPU", "or not run: 1."):
        assert part in shown
    # The stand-in answers for torchrun, but cannot run train.py itself.
    for row in ("DDP training passed", "network passed", "template resume, body failed"):
        assert row in shown


@pytest.mark.quick
def test_a_rehearsal_agrees_with_the_table_of_failures(account):
    """Both runners read a page alike, so tests/verify has the cases that are refused then."""
    cases = {name: case for name, case in CASES.items() if case.verdict != REFUSED}
    guide = PRETENDING_GUIDE.partition("```bash { on=compute")[0] + "{% raw %}\n"
    for number, case in enumerate(cases.values()):
        guide += (typed(f": case {number}") + case.page).replace("WHERE", "on=login live")
    guide += typed(": case end").replace("WHERE", "on=login live") + "{% endraw %}\n"
    account.add_ours(guide)
    printed = account.run(f"{SALLOC} ./nox -s gpu -- ours --rehearse 2> /dev/null; test $? = 1")
    parts = re.split(r"(?m)^passed +guide: : case .*", printed)[1:-1]
    wrong = []
    for (name, case), part in zip(cases.items(), parts, strict=True):
        rows = [row for row in table_in(part) if row[1].startswith("guide: ")]
        said = [case.said in detail for status, _, detail in rows if status != "passed"]
        if not rows or said != [True] * (case.verdict == FAILS):
            wrong.append(f"{name}:{part}")
    assert not wrong, "\n".join(wrong)


def test_in_a_pbs_job_only_a_rehearsal_makes_do_with_cpus_and_neither_writes_evidence(lab_of):
    lab = lab_of("nscc")
    prepared = lab.run("tar -x && ./nox -s gpu -- --prepare", input=checkout(), timeout=600)
    assert prepared.status == 0, prepared.stdout + prepared.stderr
    request = re.search(r"^  qsub -I (.*)", prepared.stderr, re.MULTILINE)[1]

    def in_job(options):
        body = f'cd "$PBS_O_WORKDIR" && ./nox -s gpu -- {options}'
        submit = f"qsub -z -j oe -o live.log -W block=true {request}"
        status = lab.run(submit, input=body, timeout=900).status
        printed = lab.run("cat live.log").stdout
        return status, printed, {name: (state, why) for state, name, why in table_in(printed)}

    # The lab's nvidia-smi lists GPUs, and PBS names some, but PyTorch cannot compute on one.
    status, printed, rows = in_job("")
    assert (status, rows["GPU"][0]) == (1, "failed"), printed
    assert rows["DDP training"] == ("not run", "the GPU check failed")

    status, printed, rows = in_job("--rehearse")
    assert status == 0, printed
    assert rows["DDP training"][1].endswith("world size 4, equal weights")
    assert (
        rows['guide: cat "multi-node.o${job%%.*}"'][0]
        == rows["template array, body"][0]
        == "passed"
    )
    assert rows["template gpu, request"][0] == rows["profile"][0] == "not run"
    assert lab.run("ls evidence").stdout == ""
