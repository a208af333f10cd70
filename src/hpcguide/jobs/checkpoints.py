"""What `resume` is told of a program's checkpoint: where it is, and how the program goes on."""

import posixpath
import re
import shlex
from dataclasses import dataclass

from hpcguide.clusters import Profile
from hpcguide.errors import InputError
from hpcguide.jobs.command import Command
from hpcguide.jobs.quoting import VARIABLE, path_for_bash

_LONGEST = 4096
_JOB_IDS = {"SLURM_JOB_ID", "SLURM_JOBID", "SLURM_ARRAY_JOB_ID", "PBS_JOBID"}
_TASK_IDS = {"SLURM_ARRAY_TASK_ID", "PBS_ARRAY_INDEX"}
_USE_THE_VARIABLE = (
    'For a path of each run\'s own, pass "$CHECKPOINT" to the program in a --shell line, and give '
    "--checkpoint '$CHECKPOINT'."
)
NOT_DECLARED = (
    "The job goes back to the queue only if the program saves to $CHECKPOINT, and the program must "
    "go on from there by itself. If it saves elsewhere or needs a flag to resume, add --checkpoint "
    "PATH, with --resume-with=ARGS or --resumes-itself."
)


@dataclass(frozen=True, kw_only=True)
class Checkpoint:
    """`path` and `resume_with` are quoted for bash. With no `path`, the script chooses one."""

    path: str | None = None
    resume_with: str | None = None
    # Whether the program is known to save there. If it is not, no file there proves nothing.
    is_declared: bool = False
    # Whether `path` holds the job's id, or the number of a task in an array.
    is_per_job: bool = False
    is_per_task: bool = False


def checkpoint_of(
    path: str | None,
    resume_with: str | None,
    resumes_itself: bool,
    command: Command | None,
    profile: Profile,
    *,
    is_array: bool,
) -> Checkpoint:
    """Raises InputError for options with which an attempt could start afresh."""
    if path is None:
        if resume_with is not None or resumes_itself:
            option = "--resumes-itself" if resumes_itself else "--resume-with"
            raise InputError(
                f"{option} needs --checkpoint PATH, the file or folder that the program saves. "
                f"{_USE_THE_VARIABLE}",
                option="checkpoint",
            )
        names_it = command and "CHECKPOINT" in _variables(" ".join(command.words))
        return Checkpoint(is_declared=bool(names_it))
    if resumes_itself == (resume_with is not None):
        raise InputError(
            "Say how the program resumes, in one way only. If it needs a flag, give that, as in "
            "--resume-with=--resume. If it finds its checkpoint by itself, add --resumes-itself.",
            option="resume-with",
        )
    arguments = None if resume_with is None else _arguments(resume_with, command)
    if path in ("$CHECKPOINT", "${CHECKPOINT}"):
        return Checkpoint(resume_with=arguments, is_declared=True)
    names = _variables(path)
    _check_path(path, names, profile)
    is_per_task = bool(names & (_TASK_IDS | _JOB_IDS) - {"SLURM_ARRAY_JOB_ID"})
    if is_array and not is_per_task:
        raise InputError(
            f"The runs of the array would all save to {path}. Put '$SLURM_ARRAY_TASK_ID' into that "
            "path, in single quotes, both after --checkpoint and in a --shell line.",
            option="checkpoint",
        )
    return Checkpoint(
        path=path_for_bash(path),
        resume_with=arguments,
        is_declared=True,
        is_per_job=bool(names & _JOB_IDS),
        is_per_task=is_per_task,
    )


def _variables(text: str) -> set[str]:
    return {each.strip("${}") for each in VARIABLE.findall(text)}


def _check_path(path: str, names: set[str], profile: Profile) -> None:
    if not path.isprintable() or len(path) > _LONGEST or path[:1] in ("", "-", "(", "!"):
        raise InputError(
            f"{path[:200]!r} cannot name a checkpoint. Give a file or a folder.",
            option="checkpoint",
        )
    if re.search(r"[*?`$]|%[jAax]", VARIABLE.sub("", path)) or "CHECKPOINT" in names:
        raise InputError(
            f"--checkpoint takes one path, with no pattern or command in it, and {path!r} is none. "
            "If the files' names change, give the folder that holds them.",
            option="checkpoint",
        )
    if re.fullmatch(r"[./]+|~|\$\{?(HOME|SCRATCH|PWD)\}?", posixpath.normpath(path)):
        raise InputError(
            f"Other files than the checkpoint change in {path!r}. Give the checkpoint's own file, "
            "or a folder that holds this run alone.",
            option="checkpoint",
        )
    local = {"TMPDIR", "SLURM_TMPDIR", profile.local_scratch and profile.local_scratch.variable}
    if names & local:
        raise InputError(
            f"{path} is on the node's own disk, which the next attempt will not have. "
            "Have the program save to shared storage.",
            option="checkpoint",
        )
    is_chain = profile.pbs or profile.rules.no_submit_from_jobs
    if is_chain and (changing := names & {*_JOB_IDS, "SLURM_ARRAY_TASK_ID"}):
        raise InputError(
            f"On {profile.name}, ${min(changing)} does not stay the same from one attempt to the "
            f"next. {_USE_THE_VARIABLE}",
            option="checkpoint",
        )


def _arguments(text: str, command: Command | None) -> str:
    if command and not command.forwards_arguments:
        raise InputError(
            'The command does not say which program gets --resume-with. Write "$@" after that '
            "program, in the --shell line or in the script that starts it.",
            option="command",
        )
    try:
        words = shlex.split(text) if text.isprintable() and len(text) <= _LONGEST else []
    except ValueError as error:
        raise InputError(
            f"--resume-with cannot be split into words: {error}.", option="resume-with"
        ) from None
    if not words or re.search(r"\$[({]|`|\*", VARIABLE.sub("", text)):
        raise InputError(
            "--resume-with takes plain words and variables, as '--resume $CHECKPOINT'. To search "
            "for the newest file, do so in a --shell line, and give --resumes-itself.",
            option="resume-with",
        )
    if words[0].startswith("--resume-with="):
        raise InputError(
            f"Give only your program's own flag, as {words[0].partition('=')[2] or '--resume'}.",
            option="resume-with",
        )
    return " ".join(path_for_bash(word.replace("=~/", "=$HOME/", 1)) for word in words)
