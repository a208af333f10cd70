"""Go through one page as its reader does: block by block, in a terminal."""

import time
from collections.abc import Callable

from hpcguide.evidence.proofs import Proof
from hpcguide.lab import Result
from hpcguide.lab.topology import LAPTOP
from hpcguide.pages.blocks import Block
from hpcguide.pages.failure import BlockFailure
from hpcguide.pages.form import handover_for
from hpcguide.pages.matching import match_output
from hpcguide.pages.notes import fault_of, hidden_failure
from hpcguide.pages.printed_errors import unshown_error
from hpcguide.pages.routes import Route
from hpcguide.pages.saving import pasted, shell_path
from hpcguide.pages.statements import Statement, statements_of
from hpcguide.verify.ledger import Ledger
from hpcguide.verify.stage import Stage
from hpcguide.verify.terminal import Answers, Terminal, TerminalError

PASSPHRASE = "a passphrase for the lab"
_LAST_JOBS_SECONDS = 180


class Replay:
    def __init__(self, route: Route, stage: Stage) -> None:
        self.route = route
        self._stage = stage
        # Each statement with what it printed, and each job's log.
        self.transcript: list[str] = []
        self._ledger = Ledger(route, stage, self.transcript)
        self._unplayed = list(route.blocks)
        self._terminals: dict[int, Terminal] = {}
        self._left_running: dict[int, Block] = {}

    def play(self, last: Block) -> None:
        """Act on the blocks up to this one. Output is compared along with its command."""
        while last in self._unplayed:
            block = self._unplayed.pop(0)
            if block.kind not in ("file", "command"):
                continue
            self._take_step(block)
            terminal = self._terminal_for(block)
            if block.kind == "file":
                self._save(block, terminal)
            else:
                self._type(block, terminal)
                self._ledger.book(block)

    def finish(self) -> dict[Block, Proof]:
        """Stop what is still running, see the jobs out, and give each block its level."""
        for number in list(self._left_running):
            self._stop(number)
        self._ledger.await_end(_LAST_JOBS_SECONDS)
        last = self.route.blocks[-1]
        if hidden := self._hidden_failure(last):
            raise BlockFailure(last.origin, f"a background command {hidden}.")
        for terminal in self._terminals.values():
            self._check_background(last, terminal)
        return {block: self._ledger.proof_of(block) for block in self.route.blocks}

    def close(self) -> None:
        try:
            self._stage.close()
        finally:
            for terminal in self._terminals.values():
                terminal.close()

    def _take_step(self, block: Block) -> None:
        match block.after:
            case "key-upload":
                _insist(block, "the key upload", self._stage.run(LAPTOP, "lab-upload-key"))
            case "storage-request":
                self._stage.make_folders()
            case "download":
                self._download(block)
            case "detach":
                self._detach(block)
            case "job-start":
                self._ledger.await_start(block.timeout)
            case "job-end":
                self._ledger.await_end(block.timeout)

    def _download(self, block: Block) -> None:
        """Do what the button of the job-scripts page does, before any field is filled in."""
        assert self.route.profile
        usual = handover_for(self.route.profile, {})
        save = f"mkdir -p ~/Downloads && cat > ~/Downloads/{usual.archive_name}"
        _insist(block, "the download", self._stage.run(LAPTOP, save, stdin=usual.archive()))

    def _detach(self, block: Block) -> None:
        terminal = self._idle_terminal(block.terminal)
        try:
            terminal.detach(block.timeout)
        except TerminalError as error:
            raise self._failure(block.origin, str(error), block.text, terminal) from None

    def _idle_terminal(self, number: int) -> Terminal:
        if number in self._left_running:
            self._stop(number)
        if number not in self._terminals:
            self._terminals[number] = self._stage.open_terminal()
        return self._terminals[number]

    def _terminal_for(self, block: Block) -> Terminal:
        terminal = self._idle_terminal(block.terminal)
        places = self._stage.places_of(terminal.shell)
        if block.on not in places:
            raise BlockFailure(
                block.origin,
                f"the block says on={block.on}, but the blocks before it leave the reader on "
                f"{terminal.shell.host} ({places[0]}). Correct it, or add the missing step.",
            )
        return terminal

    def _stop(self, number: int) -> None:
        block, terminal = self._left_running.pop(number), self._terminals[number]
        try:
            if terminal.wait(block.timeout, until=lambda: True):
                raise TerminalError("It ended by itself, though the page leaves it running.")
            self.transcript.append(f"[{block.origin}, until Ctrl-C]\n{terminal.output}")
            if error := self._unshown_error(block, terminal.output):
                raise TerminalError(f"It {error}.")
            terminal.interrupt(block.timeout)
        except TerminalError as error:
            raise self._failure(block.origin, str(error), block.text, terminal) from None
        self._ledger.take_typed_notes(block)  # Ctrl-C is no failure of the page's.
        self._ledger.book(block)  # What it did until now is not the next block's doing.

    def _save(self, block: Block, terminal: Terminal) -> None:
        assert block.path
        command = pasted(block).removesuffix("\n")
        self._enter(block, Statement(command, 0), terminal, "", last=True)
        path = shell_path(block.path)
        script = f"cksum < {path} && realpath -- {path}"
        result = self._stage.run(terminal.shell.host, script, terminal.cwd)
        _insist(block, f"saving {block.path}", result)
        checksum, saved_as = result.stdout.splitlines()
        self._ledger.saved(block, self._stage.watch(terminal.shell.host, saved_as), checksum)

    def _type(self, block: Block, terminal: Terminal) -> None:
        text, expected = block.text, self.route.output_of(block)
        if expected and terminal.in_tmux:
            reason = "output cannot be compared inside tmux. Show it before, or after a detach."
            raise BlockFailure(expected.origin, reason)
        statements = statements_of(text, last_is_special=block.fails or block.running)
        deadline = time.monotonic() + block.timeout
        while True:
            printed = ""
            for statement in statements:
                self._enter(block, statement, terminal, printed, last=statement is statements[-1])
                printed += terminal.output + "\n"
            if not expected or match_output(expected.source, printed) is not None:
                return
            if not block.repeat or time.monotonic() > deadline:
                reason = "The command printed something else than the page shows."
                sections = {"shown": expected.source, "output": printed}
                raise self._failure(expected.origin, reason, text, terminal, **sections)
            time.sleep(0.5)

    def _enter(
        self, block: Block, statement: Statement, terminal: Terminal, printed: str, *, last: bool
    ) -> None:
        shell, depth = terminal.shell, terminal.depth
        origin = block.line_origins[statement.line]
        self._check_background(block, terminal)
        if block.kind == "command" and "qdel" in statement.text.split():
            self._ledger.before_qdel(block)
        self._ledger.typing(block, terminal.prompt_id)
        try:
            if statement.error:
                raise TerminalError(f"{statement.error}.")
            terminal.paste(statement.text)
            if block.running and last:
                if terminal.wait(block.timeout, self._answers(block), self._ready(block, printed)):
                    raise TerminalError("It ended, though the page leaves it running.")
                if hidden := self._hidden_failure(block):
                    raise TerminalError(f"It {hidden}.")
                self._left_running[block.terminal] = block
                return
            terminal.wait(block.timeout, self._answers(block))
            if terminal.shell != shell and not last:
                raise TerminalError(
                    "It opens or leaves a shell, so the rest of a pasted block would be lost. "
                    "End the block here."
                )
            if terminal.depth < depth and statement.text not in ("exit", "logout"):
                raise TerminalError("The shell that it ran in has ended.")
            notes = self._ledger.take_typed_notes(block)
            if terminal.depth < depth:  # `exit` hands on the status of a command that was judged.
                return
            must_fail = block.fails and last
            fault = fault_of(terminal.status, notes, self.route.uses, must_fail=must_fail)
            # Once a failure is shown, further errors follow from it, as a launcher's do.
            if block.kind == "command" and not must_fail:
                beside = terminal.output_while_typing(statement.text)
                fault = fault or self._unshown_error(block, f"{beside}\n{terminal.output}")
            if fault and not (block.repeat and self._is_early(block, terminal)):
                raise TerminalError(f"It {fault}.")
        except TerminalError as error:
            raise self._failure(origin, str(error), statement.text, terminal) from None
        finally:
            typed = f"[saves {block.path}]" if block.path else statement.text
            self.transcript.append(f"[{origin}]\n{shell.host}$ {typed}\n{terminal.output}")

    def _hidden_failure(self, block: Block) -> str | None:
        return hidden_failure(self._ledger.take_typed_notes(block), self.route.uses)

    def _unshown_error(self, block: Block, printed: str) -> str | None:
        """A block may also print a file of the page's, or a log that was checked as its job's."""
        shown = filter(None, [self.route.output_of(block), *self.route.files])
        return unshown_error(printed, [*(b.source for b in shown), *self._ledger.logs_of_failures])

    def _check_background(self, block: Block, terminal: Terminal) -> None:
        printed = terminal.take_late_output()
        if error := self._unshown_error(block, printed):
            raise BlockFailure(block.origin, f"a background command {error}.", output=printed)

    def _is_early(self, block: Block, terminal: Terminal) -> bool:
        """Whether a repeated command failed for want of the output that it is waiting for."""
        expected = self.route.output_of(block)
        return expected is not None and match_output(expected.source, terminal.output) is None

    def _ready(self, block: Block, printed: str) -> Callable[[], bool]:
        """When a reader would move on from a command that keeps running."""
        expected, terminal = self.route.output_of(block), self._terminals[block.terminal]
        if expected:
            return lambda: match_output(expected.source, printed + terminal.output) is not None
        settled = time.monotonic() + 2
        return lambda: time.monotonic() > settled

    def _answers(self, block: Block) -> Answers:
        replies: dict[str, tuple[str, Callable[[], str]]] = {
            "host-key": ("host-key", lambda: "yes"),
            "passphrase": ("passphrase", lambda: PASSPHRASE),
            "password": ("password", lambda: "practice"),
            "api-key": ("api-key", lambda: "practice"),
            "code": ("code", lambda: self._stage.run(LAPTOP, "lab-code").stdout.strip()),
            "y": ("confirm", lambda: "y"),
            "n": ("confirm", lambda: "n"),
        }
        return dict(replies[name] for name in block.answers)

    def _failure(
        self, origin: str, reason: str, command: str, terminal: Terminal, **sections: str
    ) -> BlockFailure:
        where = f"{terminal.shell.host}:{terminal.cwd} ({self.route.cluster})"
        sections = {"command": command, "where": where, "output": terminal.output} | sections
        if jobs := self._ledger.describe_jobs():
            sections["latest_jobs"] = jobs
        return BlockFailure(origin, reason, **sections)


def _insist(block: Block, action: str, result: Result) -> None:
    if result.status:
        raise BlockFailure(block.origin, f"{action} failed.", output=result.stderr)
