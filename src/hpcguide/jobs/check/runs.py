"""Peel `srun`, `bash -c`, `uv run` and containers off a command, down to what they start."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from hpcguide.jobs.check.commands import Call, Program, follow
from hpcguide.jobs.check.launchers import split_step
from hpcguide.jobs.check.shell import DEFERRED, skim

PYTHON = re.compile(r"python[0-9.]*")
CONTAINERS = ("apptainer", "singularity")
_PREFIXES = {"env", "nice", "numactl", "stdbuf", "time", "timeout", "mpirun", "mpiexec"}
_RUNNERS = {"conda", "mamba", "micromamba", "pixi", "poetry", "uv", *CONTAINERS}
# The wrappers' own options are not known, so what they start is found by its name.
_STARTED = re.compile(
    r"(.*/)?(python[0-9.]*|torchrun|accelerate|deepspeed|srun|bash|sh|uv|pip3?|wget|curl|hf"
    r"|huggingface-cli|apptainer|singularity)"
)
_MOST_LAYERS = 8


class Run(NamedTuple):
    """One program with its arguments. `call` is the script's own command that leads to it."""

    program: str
    words: list[str]
    call: Call
    # The programs that start this one, outermost first.
    wrappers: tuple[str, ...]
    # srun's options, or None outside srun.
    step: dict[str, str] | None
    certain: bool
    background: bool

    @property
    def line(self) -> int:
        return self.call.command.line

    @property
    def in_container(self) -> bool:
        by_srun = any(name.startswith(("container", "environment")) for name in self.step or ())
        return by_srun or any(name in self.wrappers for name in CONTAINERS)


def find_runs(program: Program) -> list[Run]:
    """Every program in the order of the script, each wrapper before what it starts."""
    runs: list[Run] = []
    for call in program.calls:
        command = call.command
        run = Run(call.program, call.words, call, (), None, command.certain, command.background)
        runs += _layers(run, call.script)
    return runs


def _layers(run: Run, script: str) -> Iterator[Run]:
    yield run
    words = run.words
    if len(run.wrappers) == _MOST_LAYERS:
        return
    if run.program == "srun":
        step, rest = split_step(words)
        if rest:
            yield from _layers(_inside(run, rest)._replace(step=step), script)
    elif run.program in ("bash", "sh", "zsh"):
        for call in follow(skim(script.replace(DEFERRED, "$")).commands).calls:
            inner = _inside(run, call.words)._replace(
                certain=run.certain and call.command.certain,
                background=run.background or call.command.background,
            )
            yield from _layers(inner, call.script)
    elif start := _start_of_wrapped(run):
        yield from _layers(_inside(run, words[start:]), script)


def _start_of_wrapped(run: Run) -> int:
    """Where the words of the program that a wrapper starts begin, or 0."""
    runs_another = run.program in _RUNNERS and {"run", "exec"} & {*run.words[1:4]}
    if not (runs_another or run.program in _PREFIXES):
        return 0
    return next((i for i, word in enumerate(run.words) if i and _STARTED.fullmatch(word)), 0)


def _inside(run: Run, words: list[str]) -> Run:
    program = words[0].rpartition("/")[2]
    return run._replace(program=program, words=words, wrappers=(*run.wrappers, run.program))
