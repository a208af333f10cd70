"""A reader's terminal: paste a statement, answer its prompts, and see how it went."""

import contextlib
import re
import signal
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import pexpect

MARKS = Path(__file__).with_name("marks.sh")
PROMPTS = {
    "host-key": r"continue connecting \(yes/no[^\n]*\? ",
    "passphrase": r"Enter (same )?passphrase[^\n]*: ",
    "code": r"One-time password \(OATH\)[^\n]*: ",
    "password": r"[Pp]assword: ",
    "api-key": r"API key: ",
    "confirm": r"(\[y/N\]|\[Y/n\]|\(y/n\))[?:]? ?",
}
_MARK = re.compile(r"\x1b\]7777;([^;]*);([^;]*);(\d+);(\d+);([^;]*);([^\a]*)\a")
# Readline turns bracketed paste on when it wants a line, and off once it has one.
_READING, _ACCEPTED = "\x1b[?2004h", "\x1b[?2004l"
# tmux draws on a second screen, and keeps bracketed paste on for itself. So in there only a mark
# tells of a prompt, and what a statement printed cannot be told from the drawing around it.
_SECOND_SCREEN, _FIRST_SCREEN = "\x1b[?1049h", "\x1b[?1049l"
_PROMPT = re.compile(r"^(\(\S+\) )?\S+[$#] ")
_DETACH = "\x02d"
_ESCAPES = re.compile(
    r"\x1b(\][^\a]*\a|P[^\x1b]*\x1b\\|\[[0-?]*[ -/]*[@-~]|[()][0-9A-Z]|[=>78M])|[\0\a]"
)
# How a program that draws the screen, such as watch, starts a line.
_TO_ROW = re.compile(r"\x1b\[[\d;]*[Hd]")

Answers = Mapping[str, Callable[[], str]]
_NO_ANSWERS: Answers = {}


class TerminalError(Exception):
    """The statement never gave the prompt back."""


@dataclass(frozen=True)
class Shell:
    """Which shell has the prompt."""

    host: str
    pid: int
    in_container: bool


class Terminal:
    def __init__(self, argv: Sequence[str], env: Mapping[str, str] | None = None) -> None:
        self._child = pexpect.spawn(
            argv[0],
            list(argv[1:]),
            env=env,
            dimensions=(50, 200),
            encoding="utf-8",
            codec_errors="replace",
            preexec_fn=_restore_signals,
        )
        self._child.delaybeforesend = None
        self._screen, self._answered = _ACCEPTED, 0
        self._shells: list[Shell] = []
        self.cwd, self.status, self.in_tmux = "", 0, False
        # A new number at each prompt, which the next statement's programs inherit.
        self.prompt_id = ""
        self.wait(timeout=60)

    @property
    def shell(self) -> Shell:
        return self._shells[-1]

    @property
    def depth(self) -> int:
        """How many shells are open, one inside the other."""
        return len(self._shells)

    @property
    def output(self) -> str:
        """What the last statement has printed, as it ends up on the screen."""
        return _as_text(_MARK.split(self._since_accepted())[0])

    def take_late_output(self) -> str:
        """What background commands have printed since the prompt came back."""
        with contextlib.suppress(pexpect.TIMEOUT, pexpect.EOF):
            self._screen += self._child.read_nonblocking(65536, timeout=0)
        return _PROMPT.sub("", _as_text(_MARK.split(self._since_accepted())[-1]))

    def output_while_typing(self, statement: str) -> str:
        """What they printed while this statement was pasted, less the terminal's echo of it."""
        lines = _as_text(self._screen.partition(_ACCEPTED)[0]).split("\n")
        first = statement.partition("\n")[0]
        return "\n".join(
            line.removeprefix(first).removesuffix(first)
            for line in (_PROMPT.sub("", line) for line in lines)
            if line.strip() not in statement
        )

    def paste(self, statement: str) -> None:
        self._send(f"{statement}\r" if self.in_tmux else f"\x1b[200~{statement}\x1b[201~\r")

    def detach(self, timeout: float) -> None:
        """Press Ctrl-b d, and wait for the shell that tmux was started from."""
        if not self.in_tmux:
            raise TerminalError("This terminal is not in tmux, so it cannot detach.")
        self._send(_DETACH)
        self.wait(timeout)

    def interrupt(self, timeout: float) -> None:
        """Press Ctrl-C until the prompt is back. Some programs want it twice."""
        deadline = time.monotonic() + timeout
        while time.monotonic() < deadline:
            self._child.sendintr()
            pressed = time.monotonic()
            if self.wait(timeout, until=lambda: time.monotonic() > pressed + 3):  # noqa: B023
                return
        raise TerminalError(f"Ctrl-C did not stop it within {timeout:.0f} s.")

    def wait(
        self,
        timeout: float,
        answers: Answers = _NO_ANSWERS,
        until: Callable[[], bool] = lambda: False,
    ) -> bool:
        """Wait for the prompt, and return True; or return False as soon as `until` holds."""
        deadline = time.monotonic() + timeout
        while not self._has_prompt():
            if time.monotonic() > deadline:
                raise TerminalError(f"It was still running after {timeout:.0f} s.")
            try:
                self._screen += self._child.read_nonblocking(65536, timeout=0.1)
            except pexpect.TIMEOUT:
                if not self._answer(answers) and until():
                    return False
            except pexpect.EOF:
                raise TerminalError("It closed the terminal.") from None
        self._read_mark()
        if _SECOND_SCREEN in self._screen or _FIRST_SCREEN in self._screen:
            self.in_tmux = self._screen.rfind(_SECOND_SCREEN) > self._screen.rfind(_FIRST_SCREEN)
        return True

    def close(self) -> None:
        self._child.close(force=True)

    def _send(self, keys: str) -> None:
        self._screen, self._answered = _ACCEPTED if self.in_tmux else "", 0
        self._child.send(keys)

    def _has_prompt(self) -> bool:
        screen = self._since_accepted()
        if self.in_tmux or _SECOND_SCREEN in screen:
            mark = _MARK.search(screen)
            return mark is not None and _READING in screen[mark.end() :]
        return _READING in screen

    def _since_accepted(self) -> str:
        return self._screen.partition(_ACCEPTED)[2]

    def _answer(self, answers: Answers) -> bool:
        unanswered = _ESCAPES.sub("", self._screen[self._answered :][-500:])
        asked = next((n for n, p in PROMPTS.items() if re.search(rf"(?:{p})\Z", unanswered)), None)
        if asked is None:
            return False
        if asked not in answers:
            name = "y or n" if asked == "confirm" else asked
            raise TerminalError(f"It asks a question that the page does not expect ({name}).")
        self._answered = len(self._screen)
        self._child.send(answers[asked]() + "\r")
        return True

    def _read_mark(self) -> None:
        mark = _MARK.search(self._since_accepted())
        if not mark:
            raise TerminalError(
                "The shell wants more, or is not bash. Look for an unclosed quote, or a ! that "
                "the shell takes for history."
            )
        status, host, pid, self.prompt_id, container, self.cwd = mark.groups()
        shell = Shell(host, int(pid), bool(container))
        # A new shell's status is that of its start-up files, and `exit` hands on an earlier one.
        same = self._shells[-1:] == [shell]
        self.status = int(status) if same else 0
        if shell in self._shells:
            del self._shells[self._shells.index(shell) :]
        self._shells.append(shell)


def _as_text(printed: str) -> str:
    lines = _ESCAPES.sub("", _TO_ROW.sub("\n", printed)).split("\n")
    return "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in lines)


def _restore_signals() -> None:
    """A shell inherits ignored signals: SIGPIPE from Python, SIGINT from a background run."""
    for number in (signal.SIGPIPE, signal.SIGINT):
        signal.signal(number, signal.SIG_DFL)
