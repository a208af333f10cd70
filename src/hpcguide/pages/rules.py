"""What a route must keep to, so that a run of it proves what its badges claim."""

import re

from hpcguide.jobs.check.shell import skim
from hpcguide.pages.blocks import LOCAL_PLACES, Block
from hpcguide.pages.expand import PageError
from hpcguide.pages.programs import name_of, program_kind
from hpcguide.pages.routes import Route
from hpcguide.pages.statements import WAITS

_ONLY_READS = re.compile(r"(cat|diff|grep|head|less|ls|tail|wc|python\S* -m py_compile) ")
# Bash keeps only the last status of a pipeline in the background, so its errors must be printed.
_LOSES_ERRORS = re.compile(r"(2>[^|]*\|(?!\|)|\|&)(?! *tee [^|>]*&)[^;}]*&\s*$")


def check_route(route: Route) -> None:
    for before, block in zip([None, *route.blocks], route.blocks, strict=False):
        if fault := _fault(route, before, block):
            raise PageError(f"{block.origin}: {fault}")
        if block in route.shell_blocks and "&" in block.source:
            _check_background_is_awaited(route, block)
    if any(block.kind == "file" for block in route.blocks):
        _check_programs_are_used(route)


def _fault(route: Route, before: Block | None, block: Block) -> str | None:
    if block.kind == "output":
        return None if before and before.kind == "command" else "output must follow a command."
    if block.kind == "parsed":
        return None
    if (block.fails or block.repeat) and not route.output_of(block):
        return "a block that fails or repeats must be followed by the output to expect."
    if block.kind != "python" and (block.on in LOCAL_PLACES) == bool(route.profile):
        if route.profile:
            return (
                f"on={block.on} is for pages with no cluster. Use laptop, login or compute, "
                "or put `clusters: []` in the page's front matter."
            )
        return f"on={block.on} needs a cluster. Save the page in docs/how-to/."
    return None


def _check_background_is_awaited(route: Route, block: Block) -> None:
    later = [] if block.path else route.blocks[route.blocks.index(block) + 1 :]
    for line in (command.line - 1 for command in skim(block.text).commands if command.background):
        rest = block.text.split("\n")[line:] + [b.text for b in later if b.kind == "command"]
        if not WAITS.search("\n".join(rest)):
            advice = "nothing sees how this background command ends. Add `wait`, or `kill`."
            raise PageError(f"{block.line_origins[line]}: {advice}")
        if _LOSES_ERRORS.search(rest[0]):
            advice = "a failure early in this pipeline would go unseen. Write { A | B; } &"
            raise PageError(f"{block.line_origins[line]}: {advice}")


def _check_programs_are_used(route: Route) -> None:
    """Catch the plain cases now. The lab's runner goes on to see that each really ran."""
    commands = (" ".join(c.words) for b in route.shell_blocks for c in skim(b.text).commands)
    uses = [command for command in commands if not _ONLY_READS.match(command)]
    uses += re.findall(r"(?m)^\s*(?:from|import) .*", "".join(file.text for file in route.files))
    words = set(re.findall(r"[\w-]+", " ".join(uses)))
    for file in (block for block in route.blocks if block.kind == "file"):
        kind = program_kind(file)
        # Not other scripts, since bash itself runs some, such as ~/.bashrc.
        if kind in ("job script", "Python file") and name_of(file).split(".")[0] not in words:
            verb = "submits" if kind == "job script" else "runs"
            raise PageError(f"{file.origin}: no block {verb} the {kind} {file.path}. Add one.")
