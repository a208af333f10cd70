"""What the pages on Jupyter, editors and the shell promise beyond their own blocks."""

import contextlib
import re
from pathlib import Path

import pytest

from hpcguide.lab import Lab
from hpcguide.lab.topology import LAPTOP
from hpcguide.pages.project import Project
from hpcguide.verify.replay import PASSPHRASE, Replay
from hpcguide.verify.stage import LabStage

pytestmark = pytest.mark.lab

ROOT = Path(__file__).parents[2]
DEADLINE = 400
# None ends in a newline, so a careless append would spoil its last line.
DOTFILES = {
    ".bashrc": "alias sc='scancel --me'\nexport EDITOR=nano",
    ".config/starship.toml": "add_newline = false",
    ".ssh/authorized_keys": f"ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAI{'A' * 43} old-laptop",
}


class Reader:
    """Has followed the first page."""

    def __init__(self, lab, project):
        self.lab, self.project = lab, project

    def run(self, script, **options):
        result = self.lab.run(script, timeout=DEADLINE, **options)
        assert result.status == 0, result.stdout + result.stderr
        return result.stdout

    @contextlib.contextmanager
    def following(self, page, *, until=None):
        """Paste a page's blocks, up to the one that holds `until`, and stay there."""
        (route,) = (r for r in self.project.routes(page) if r.cluster == self.lab.profile.name)
        with contextlib.closing(Replay(route, LabStage(self.lab))) as replay:
            for block in route.blocks:
                if until and until in block.text:
                    break
                replay.play(block)
            yield

    def codes_asked(self):
        return int(self.lab.as_root("wc -l < /lab/run/codes"))

    def dotfiles(self):
        script = "cd && find .bashrc .config .ssh -type f 2> /dev/null | sort | xargs tail -n +1"
        return self.run(script), self.run(script, host=LAPTOP)


@pytest.fixture(scope="module")
def reader():
    project = Project(ROOT)
    with Lab.start(project.clusters["killarney"]) as lab:
        reader = Reader(lab, project)
        for path, text in DOTFILES.items():
            lab.write(f"{lab.profile.home}/{path}", text)
        reader.run("chmod -R go= ~/.ssh")
        with reader.following("clusters/killarney/index.md"):
            pass
        yield reader


def test_a_shared_connection_asks_for_the_second_factor_once(reader):
    askpass = f'#!/bin/sh\ncase $1 in *OATH*) lab-code ;; *) echo "{PASSPHRASE}" ;; esac\n'
    reader.run("cat > askpass && chmod +x askpass", host=LAPTOP, input=askpass)

    def codes_for_two_logins(options):
        before = reader.codes_asked()
        login = f"SSH_ASKPASS=~/askpass SSH_ASKPASS_REQUIRE=force ssh {options} killarney true"
        reader.run(f"{login} && {login}", host=LAPTOP)
        return reader.codes_asked() - before

    assert codes_for_two_logins("-S none") == 2
    assert codes_for_two_logins("") == 1
    reader.run("ssh -O exit killarney", host=LAPTOP)


def test_pasting_twice_loses_and_duplicates_nothing(reader):
    def paste():
        with reader.following("how-to/shell.md", until="gpu_node l40s"):
            pass
        before = reader.codes_asked()
        with reader.following("how-to/editors.md", until="exit"):
            assert reader.codes_asked() == before + 1  # ProxyJump to the node asked for none.
        return reader.dotfiles()

    assert paste() == paste()
    for path, text in DOTFILES.items():
        assert reader.run(f"cat ~/{path}").splitlines()[: text.count("\n") + 1] == text.splitlines()
    assert reader.run("cat ~/.config/starship.toml") == DOTFILES[".config/starship.toml"]
    assert reader.run("grep -c ssh-ed25519 ~/.ssh/authorized_keys") == "2\n"


def test_the_starter_prompt_shows_node_and_job(reader):
    reader.lab.write("starter.toml", (ROOT / "snippets/starship.toml").read_text())
    prompt = "TERM=xterm STARSHIP_CONFIG=$PWD/starter.toml srun --time=5 starship prompt"
    shown = re.sub(r"\x1b\[[\d;]*m", "", reader.run(prompt))
    assert re.search(rf"^kn\d+ job {max(job.id for job in reader.lab.jobs())} ", shown, re.M)


def test_starships_installer_is_a_labelled_stand_in_that_needs_its_folder(reader):
    install = "curl -fsS https://starship.rs/install.sh | sh -s --"
    assert "does not appear to be a directory" in reader.lab.run(f"{install} -y -b absent").stderr
    assert "Unknown option: --bogus" in reader.lab.run(f"{install} --bogus").stderr
    assert reader.lab.as_root("tail -n 1 /lab/run/stand-ins").endswith(" starship's installer\n")


@pytest.fixture(params=["bash", "zsh"])
def macro(request, reader):
    """Run a line in a shell that has read the macros, over an old and dangerous alias."""
    reader.lab.write("macros.sh", (ROOT / "snippets/slurm-macros.sh").read_text())

    def run(line, answer="", before=":"):
        aliases = "shopt -s expand_aliases" if request.param == "bash" else ":"
        lines = [aliases, "alias sc='scancel --me'", before, "source ./macros.sh", line]
        reader.lab.write("typed.sh", "\n".join(lines) + "\n")
        return reader.lab.run(f"{request.param} typed.sh", input=answer, timeout=DEADLINE)

    yield run
    reader.run("scancel --me")


def test_cancelling_takes_a_right_id_and_a_yes(reader, macro):
    hold = "sbatch --parsable --hold --time=5 --wrap=true"
    keep, spare, array = reader.run(f"{hold}; {hold}; {hold} --array=1-2").split()
    everything = {keep, spare, f"{array}_1", f"{array}_2"}

    def queued():
        return set(reader.run("squeue --me --array --noheader --format=%i").split())

    wrong = [f"{keep}0", f"0{keep}", f"{array}_", f"{keep} 99999", "''", "'.*'", "--help", ""]
    refusals = macro("".join(f"scexcept {ids} <<< y; echo $?\n" for ids in wrong) + f"sc {keep}")
    assert (refusals.stdout.split(), refusals.status) == (["1"] * 7 + ["2"], 2)
    declined = macro(f"sc <<< n; sc <<< ''; sc < /dev/null; scexcept {keep} <<< no")
    assert declined.stdout.count("Nothing was cancelled.") == 4
    assert queued() == everything

    assert macro(f"scexcept {keep} {array}", "y\n").status == 0
    assert queued() == everything - {spare}
    assert macro(f"scexcept {keep} {array}_2", "y\n").status == 0
    assert queued() == {keep, f"{array}_2"}
    assert macro("sc; sc", "y\n").stdout.endswith("There is nothing to cancel.\n")
    assert queued() == set()


def test_the_other_macros(reader, macro):
    granted = macro("gpu_node h100 2 3 5G --time=9 sh -c 'scontrol show job $SLURM_JOB_ID'")
    for field in ("TimeLimit=00:09:00", "gres/gpu:h100=2", "CPUs/Task=3", "mem=5G"):
        assert field in granted.stdout, granted.stderr
    refused = macro("gpu_node h100 1 4; gpu_node h100 1 4 16; gpu_node 1 h100 4 16G; wn")
    assert refused.stderr.count("Usage: gpu_node") == 3
    assert "Run it on a GPU node" in refused.stderr

    assert "ACCOUNT" in macro("sq").stdout  # The site's own.
    assert macro("sq", before="alias sq='echo mine'").stdout == "mine\n"
    header = macro("sq", before="PATH=/usr/bin:/bin").stdout.split()
    assert header[:4] == ["JOBID", "NAME", "STATE", "TIME_LEFT"]

    # watch draws until it is interrupted, so hang up on it once it has drawn.
    drawn = macro(
        "(TERM=xterm; export TERM; wsq > screen) &\n"
        "until grep -qs JOBID screen; do sleep 0.1; done\n"
        "kill -HUP $(pgrep --parent $!) $!; cat screen; rm screen"
    )
    assert "Every 60.0s: squeue --me" in drawn.stdout


def test_the_laptop_runs_the_notebook_through_the_tunnel_but_not_without_the_token(reader):
    client = (Path(__file__).parent / "in_lab/run_notebook.py").read_text()
    install = "/opt/tools/bin/uv pip install -q --python 3.11 --target . websocket-client"
    reader.run(f"mkdir client && cd client && cat > run.py && {install}", host=LAPTOP, input=client)

    with reader.following("how-to/jupyter.md", until="scancel"):
        job, node = reader.run("squeue --me --noheader --format='%i %N'").split()
        link = reader.run(f"cat hello/jupyter-{job}.url").splitlines()[-1]
        run = "python3 client/run.py '{}' first-notebook.ipynb".format
        for bad in (link.partition("?")[0], link + "0"):
            assert "HTTP Error 403" in reader.lab.run(run(bad), host=LAPTOP).stderr
        printed = reader.run(run(link), host=LAPTOP)

    assert printed == f"Job {job} on {node}\nDevice: the CPU\ny = 3.0 x + 2.0\n"


def test_vs_codes_download_is_a_labelled_stand_in_that_refuses_other_options(reader):
    download = "curl -fsS 'https://code.visualstudio.com/sha/download?build=stable&os={}'".format
    assert "404" in reader.lab.run(download("cli-absent")).stderr
    reader.run(f"{download('cli-alpine-x64')} | tar -xz code")
    accept = "--accept-server-license-terms"
    for arguments in (".", "tunnel", f"tunnel {accept} --port 22", f"tunnel --name {accept}"):
        assert reader.lab.run(f"./code {arguments}").status == 2
    waiting = reader.lab.run(f"timeout 2 ./code tunnel --name cluster {accept}")
    assert (waiting.status, "github.com/login/device" in waiting.stdout) == (124, True)
    assert reader.lab.as_root("tail -n 1 /lab/run/stand-ins").endswith(" VS Code's command line\n")
