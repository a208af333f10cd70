"""A user's command: where its arguments go, and which launchers it brings."""

import os
import shlex
import signal
import subprocess

import pytest

from hpcguide.clusters import load_profile
from hpcguide.errors import InputError
from hpcguide.jobs.command import from_shell, from_words
from hpcguide.jobs.render import render_job

FIR = load_profile("fir")


@pytest.mark.parametrize(
    ("line", "printed"),
    [
        ("echo $WORD", "set x y\n"),
        ("echo a | tr a-z A-Z", "A X Y\n"),
        ("cd / && echo 'a|b' \"c;d\" $(echo e | cat) 2>&1  # why", "a|b c;d e x y\n"),
        ("echo a.py && echo done", "a.py\ndone x y\n"),
        ("[[ a.py ]] && python3 -c 'import sys; print(sys.argv[1:])' && echo", "['x', 'y']\n\n"),
        ("N=$(python3 -c 'print(3)'); echo $N", "3 x y\n"),
        ("""echo a | awk '{print $3}' | awk "{print \\$1}" """, "y\n"),
        ('echo "$2"; echo last;', "y\nlast\n"),
        ("for n in 1; do echo $n; done", "1\n"),
    ],
)
def test_a_shell_line_gets_the_scripts_arguments(line, printed):
    command = [*from_shell(line).words, "x", "y"]
    variables = {"WORD": "set", "PATH": os.environ["PATH"]}
    assert subprocess.check_output(command, env=variables, text=True) == printed


def test_a_program_in_a_pipeline_can_save_when_all_of_the_line_gets_the_warning():
    program = "trap 'sleep 0.2; echo saved; exit' USR1; echo ready; while :; do sleep 0.1; done"
    line = f"bash -c {shlex.quote(program)} | cat && echo next"
    words = from_shell(line, outlasts="USR1").words
    with subprocess.Popen(words, stdout=subprocess.PIPE, start_new_session=True) as job:
        assert job.stdout.readline() == b"ready\n"
        os.killpg(job.pid, signal.SIGUSR1)
        assert job.stdout.read() == b"saved\n"


def test_resume_looks_for_checkpoints_under_the_paths_that_the_command_names():
    line = 'python a.py --out "$SCRATCH/run" --data=/project/a 2> /dev/null'
    assert (
        'saves_in=(. "${SCRATCH:-.}/run" /project/a) '
        in render_job("resume", FIR, shell=line).script
    )


@pytest.mark.parametrize(
    ("env", "activated"),
    [
        ("/scratch/$USER/venv/bin/python", '"/scratch/$USER/venv/bin/activate"'),
        ("~/a b", """"$HOME"'/a b/bin/activate'"""),
        ("$(id)", "$'$(id)/bin/activate'"),
    ],
)
def test_an_environments_path_may_hold_variables_and_nothing_else_of_the_shells(env, activated):
    assert f"\nsource {activated}\n" in render_job("gpu", FIR, env=env).script


def test_bash_c_in_plain_words_keeps_the_first_argument():
    words = from_words(["bash", "-c", 'echo "$@"']).words
    assert subprocess.check_output([*words, "x", "y"]) == b"x y\n"


@pytest.mark.parametrize("line", ["", "a\nb", "echo 'a", "echo $(a", "python a.py &", "a |"])
def test_a_shell_line_that_cannot_work_is_refused(line):
    with pytest.raises(InputError, match="--shell"):
        render_job("gpu", FIR, shell=line)


@pytest.mark.parametrize("template", ["multi-gpu", "multi-node", "multi-node-srun", "container"])
@pytest.mark.parametrize(
    "line",
    [
        "python -m torch.distributed.run a.py",
        "python3 -u -m torch.distributed.launch a.py",
        "uv run --frozen torchrun a.py",
        ".venv/bin/torchrun a.py",
        "A=1 accelerate launch a.py",
        "conda run -n ml deepspeed a.py",
        "bash -c 'cd src && torchrun a.py'",
        "srun python a.py",
        "python -mtorch.distributed.run a.py",
        "accelerate-launch a.py",
        "uv run bash -c 'torchrun a.py'",
        "timeout 1h apptainer exec --nv a.sif torchrun a.py",
    ],
)
def test_a_launcher_inside_the_templates_own_is_refused(template, line):
    for command in ({"command": shlex.split(line)}, {"shell": line}):
        with pytest.raises(InputError, match=r"Leave out .* and its options"):
            render_job(template, FIR, **command)


@pytest.mark.parametrize(
    "line",
    [
        "python a.py --strategy deepspeed",
        "python -m fit accelerate",
        "uv run --extra deepspeed python a.py",
        "./fit --launcher torchrun",
        "uv run fit --strategy deepspeed --lr 1",
        "A=1 fit --strategy deepspeed --lr 1",
    ],
)
def test_a_launchers_name_as_an_argument_is_no_launcher(line):
    assert from_words(line.split()).launcher is from_shell(line).launcher is None


def test_resume_starts_a_users_launcher_once_on_each_node():
    script = render_job("resume", FIR, nodes=2, gpus=4, command=["torchrun", "a.py"]).script
    assert "--ntasks-per-node=1\n" in script
    with pytest.raises(InputError, match="Leave out --nnodes"):
        render_job("resume", FIR, nodes=2, command=["torchrun", "--nnodes=1", "a.py"])
    with pytest.raises(InputError, match="Leave out deepspeed"):
        render_job("resume", FIR, nodes=2, command=["deepspeed", "a.py"])
