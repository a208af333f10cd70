"""A user's command, as plain words or as a line of shell, made fit for any launcher to start."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from hpcguide.errors import InputError

MAX_COMMAND = 100_000  # Characters. Linux refuses one argument of more than 128 KiB.

# These start a program, but only bash has them, so neither exec nor a launcher can find them.
_BUILTINS = ("source", ".", "eval", "exec", "command")
_LAUNCHERS = {
    **{name: name for name in ("srun", "mpirun", "mpiexec", "pbsdsh", "horovodrun", "deepspeed")},
    **dict.fromkeys(("torchrun", "torch.distributed.run", "torch.distributed.launch"), "torchrun"),
    **dict.fromkeys(("accelerate", "accelerate.commands.launch"), "accelerate launch"),
    "deepspeed.launcher.runner": "deepspeed",
}
# Programs whose arguments are another command.
_WRAPPER = re.compile(
    r"python[0-9.]*|uvx?|pixi|poetry|pdm|hatch|pipenv|conda|(micro)?mamba|apptainer|singularity"
    r"|env|exec|command|time|timeout|nice|nohup|stdbuf|if|then|do|[({!]|\w+=.*"
)
# After these options of a wrapper, `deepspeed` is a package or an environment.
_TAKE_A_NAME = ("--with", "--extra", "--group", "--from", "-n", "--name", "-e", "--environment")
_PIECE = re.compile(
    r"""\$'(?:\\.|[^'\\])*'|'[^']*'|"(?:\\.|[^"\\])*"|`[^`]*`|\$\{[^}]*\}|\\."""
    r"|[<>]&|&>|>\||&&|\|[|&]?|;;?|(?<!\S)#.*|."
)
_SEPARATORS = ("&&", "||", "|", "|&", ";", ";;", "&")
_PYTHON = re.compile(r"\bpython[0-9.]*\s|\.py\b")


class Command(NamedTuple):
    """`launcher` is one that the user's command brings itself, such as torchrun."""

    words: tuple[str, ...]
    launcher: str | None = None


def from_words(words: Sequence[str]) -> Command:
    """A command whose words all stay text."""
    if isinstance(words, str):
        raise InputError('Give the command as a list of words, as ["python", "train.py"].')
    _check_characters(words)
    program = words[0]
    if not program or program.startswith("-"):
        raise InputError(f"The command starts with {program!r}. Start it with a program's name.")
    if re.match(r"[^/=\s]*\s", program):
        raise InputError(
            f"No program is called {program!r}. Give each word separately, with no quotes around "
            "them all. For pipes or variables, use --shell 'LINE'."
        )
    launcher = _launcher_in(words)
    if re.match(r"[A-Za-z_]\w*\+?=", program):
        words = ("env", *words)
    elif program in _BUILTINS:
        words = ("bash", "-c", '"$@"', "bash", *words)
    elif program.endswith(".py"):
        words = ("python", *words)
    elif len(words) == 3 and _is_shell_call(words):
        words = (*words, program)  # Or else the script's first argument would become $0.
    return Command(tuple(words), launcher)


def from_shell(line: str, *, outlasts: str | None = None) -> Command:
    """A line that bash reads in the job. It goes on waiting through the signal `outlasts`."""
    _check_characters([line])
    if not line.strip() or "\n" in line or "\r" in line:
        raise InputError("--shell takes one line of commands. Join several with &&, or use a file.")
    parts = _parts(line)
    # The script's arguments go to the program: the first Python, or else the last pipeline's head.
    heads = [i for i in range(0, len(parts), 2) if not (i and parts[i - 1].startswith("|"))]
    target = next((i for i in range(0, len(parts), 2) if _PYTHON.search(f"{parts[i]} ")), None)
    target = heads[-1] if target is None else target
    is_closed = re.match(r"\s*(done|fi|esac|\}|\(|$)", parts[target])
    if not (is_closed or re.search(r"\$\{?[@*1-9]", line)):
        parts[target] = re.sub(r"\s*$", lambda end: f' "$@"{end[0]}', parts[target], count=1)
    # Bash replaces itself with a lone command. Behind several, it gets the signal too.
    trap = f"trap 'exit 1' {outlasts}; " if outlasts and len(parts) > 1 else ""
    words = ("bash", "-euo", "pipefail", "-c", trap + "".join(parts).strip(), "bash")
    return Command(words, _launcher_in_line(line))


def looks_like_shell(words: Sequence[str]) -> str | None:
    """A word that its author probably expects a shell to read, and that will stay text."""
    if _is_shell_call(words) or "-c" in words:
        return None
    meant = re.compile(r"\$[A-Z{(]|(^|=)~/|^(\||&&|>>?|2>&1)$")
    return next(filter(meant.search, words), None)


def _check_characters(words: Sequence[str]) -> None:
    if sum(len(word) + 1 for word in words) > MAX_COMMAND:
        raise InputError(f"A command may be {MAX_COMMAND:,} characters long. Use a file.")
    if any(re.search("[\0\ud800-\udc7f\udd00-\udfff]", word) for word in words):
        raise InputError("The command holds a NUL or a broken character, which no program can get.")


def _is_shell_call(words: Sequence[str]) -> bool:
    return len(words) > 2 and words[0] in ("bash", "sh") and bool(re.fullmatch(r"-\w*c", words[1]))


def _parts(line: str) -> list[str]:
    """A line's commands, and between each two what separates them. A comment is left out."""
    parts, depth = [""], 0
    for piece in _PIECE.findall(line):
        depth += (piece == "(") - (piece == ")")
        if piece in ("'", '"', "`", "\\"):
            raise InputError(
                f"--shell: the {piece} is never closed. Close it, or put \\ before it."
            )
        if piece in _SEPARATORS and depth <= 0:
            parts += [piece, ""]
        elif not (piece.startswith("#") and (not parts[-1] or parts[-1][-1].isspace())):
            parts[-1] += piece
    if depth > 0:
        raise InputError("--shell: a ( is never closed. Close it, or put \\ before it.")
    if not parts[-1].strip() and parts[-2:-1] != [";"]:
        raise InputError("--shell: the line must end with a command, or the job would end at once.")
    return parts if parts[-1].strip() else parts[:-2] or parts


def _launcher_in_line(line: str) -> str | None:
    commands = (re.findall(r"[^\s'\"]+", part) for part in re.split(r"[;&|()]", line))
    return next(filter(None, map(_launcher_in, commands)), None)


def _launcher_in(words: Sequence[str]) -> str | None:
    if _is_shell_call(words):
        return _launcher_in_line(" ".join(words[2:]))
    names = (word.rpartition("/")[2] for word in _programs(words))
    return next((_LAUNCHERS[name] for name in names if name in _LAUNCHERS), None)


def _programs(words: Sequence[str]) -> Iterator[str]:
    """The words that may name a program: the first, and behind a wrapper all up to a script."""
    wrapped = bool(words) and bool(_WRAPPER.fullmatch(words[0]) or _WRAPPER.fullmatch(_name(words)))
    for before, word in zip(["", *words], words if wrapped else words[:1], strict=False):
        if before not in _TAKE_A_NAME:
            yield word
        if before in ("-m", "-c") or word.endswith((".py", ".sh")):
            return


def _name(words: Sequence[str]) -> str:
    return words[0].rpartition("/")[2]
