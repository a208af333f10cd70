"""The checks of a machine with no scheduler, with the real PyTorch and frameworks, on CPUs."""

import re

import pytest
from checkout import packed

from hpcguide.live.machine.mistakes import MISTAKES

pytestmark = pytest.mark.lab

PACKAGES = "torch accelerate datasets deepspeed jax lightning transformers pyyaml sybil"
# A PATH with all of the system's programs but the schedulers'.
SET_UP = f"""
tar -x && python3 -m venv .venv && .venv/bin/pip install --quiet {PACKAGES} --editable . &&
mkdir programs && ln -s /usr/bin/* programs && rm -f programs/{{sbatch,scontrol,qsub}}
"""
HERE = 'export PATH="$PWD/.venv/bin:$PWD/programs" && '
ONE_CHECK = """
import os, pathlib, sys, tempfile
from hpcguide.live.machine import training
from hpcguide.live.machine.runner import Runner

runner = Runner(1, os.environ, rehearsal=True)
runner.start(pathlib.Path(tempfile.mkdtemp()), pathlib.Path("one.log"))
runner.use_new_folder()
print(next(step for step in training.steps(runner) if step.name == sys.argv[1]).take())
"""
# How each mistake that needs a GPU ends on the CPU. The others are no mistake there.
ON_THE_CPU = {
    "bad_label": "IndexError: Target 7 is out of bounds",
    "bad_token": "IndexError: index out of range",
    "compile_with_no_compiler": "No working C++ compiler",
    "kernel_for_other_gpu": "Torch not compiled with CUDA",
    "silent_rank": "Timed out waiting",
}


@pytest.fixture(scope="module")
def run(lab_of):
    lab = lab_of("mila", ["cn-l001"])

    def run(script, status=0, **options):
        result = lab.run(script, timeout=1800, **options)
        assert result.status == status, result.stdout + result.stderr
        return result.stdout + result.stderr

    modules = " ".join(lab.profile.software.python_modules)
    run(f"module load {modules} && {SET_UP.strip()}", input=packed())
    return run


def test_a_rehearsal_passes_all_that_needs_no_gpu_and_writes_no_record(run):
    printed = run(f"{HERE}hpcguide site live --rehearse && rmdir evidence")
    rows = re.findall(r"^(passed|failed|not run) +(.*?)  +(.*)$", printed, re.MULTILINE)
    assert {name for status, name, _ in rows if status == "passed"} == {
        "DDP training",
        "stop and resume",
        *(f"recipe: {name}" for name in ("accelerate", "FSDP2", "JAX", "Lightning")),
        *(f"recipe: {name}" for name in ("DeepSpeed", "Trainer")),
        *(f"why: {name}" for name in ("absent_interface", "unused_layer", "build_with_no_toolkit")),
        "why: healthy logs",
    }
    said = {name: detail for _, name, detail in rows}
    assert said["save on a nearly full GPU"].startswith("it saved and loaded 16 MiB, but")
    assert said["recipe: Horovod"] == "this machine lacks horovod"


@pytest.mark.parametrize(
    ("check", "path", "old", "new", "said"),
    [
        ("stop and resume", "src/hpcguide/ddp.py", "torch.set_rng_state", "len", "differ in"),
        ("stop and resume", "templates/train.py", "run.should_stop()", "False", "did not make it"),
        (
            "save on a nearly full GPU",
            "src/hpcguide/ddp.py",
            "return state$",
            "return {name: -each for name, each in state.items()}",
            "not what was saved",
        ),
    ],
)
def test_a_check_fails_once_what_it_checks_is_broken(run, check, path, old, new, said):
    run(f"sed -i.whole 's/{old}/{new}/' {path} && ! cmp -s {path} {path}.whole")
    try:
        printed = run(f"{HERE} python - '{check}'", input=ONE_CHECK)
    finally:
        run(f"mv {path}.whole {path}")
    assert "status='failed'" in printed
    assert said in printed


@pytest.mark.parametrize(
    "mistake",
    # A huge array would be taken from this machine's memory, and JAX is told to use a GPU.
    [each for each in MISTAKES if each.gpus and not re.search("huge|jax", each.name)],
    ids=lambda mistake: mistake.name,
)
def test_the_lines_that_make_a_mistake_on_a_gpu_run_on_the_cpu(run, mistake):
    ending = ON_THE_CPU.get(mistake.name, "")
    folder = 'cd "$(mktemp -d)" && cp "$OLDPWD"/src/hpcguide/live/machine/programs/*.* .'
    assert ending in run(f"{HERE} {folder} && {mistake.command}", status=int(bool(ending)))
