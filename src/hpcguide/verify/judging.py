"""Have the lab's scheduler judge requests that do not run: the picker's, and a shared run's."""

import contextlib
import shlex
from collections.abc import Iterator
from pathlib import Path

from hpcguide.evidence.proofs import Proof
from hpcguide.lab import Lab
from hpcguide.pages.blocks import Block
from hpcguide.pages.failure import BlockFailure
from hpcguide.pages.programs import name_of, program_kind
from hpcguide.pages.routes import Route
from hpcguide.pages.sharing import typed_requests
from hpcguide.verify.stage import LabStage

# PBS has no --test-only, but judges a held job as it does any other.
_JUDGES = {"slurm": "sbatch --test-only {}", "pbs": 'id=$(qsub -h {}) && qdel "$id"'}


def judge(route: Route, lab: Lab, root: Path) -> dict[Block, Proof]:
    found = {}
    with contextlib.closing(LabStage(root, lab)) as stage:
        for block in route.blocks:
            for command in _questions(block, lab.profile.scheduler):
                login, folder = lab.topology.logins[0], lab.profile.workdir
                result = stage.run(login, command, folder, block.text.encode())
                if result.status:
                    reason = (
                        f"{route.cluster} refuses this {'script' if block.file else 'request'}."
                    )
                    raise BlockFailure(
                        block.origin, reason, script=block.text, output=result.stderr
                    )
            if route.shares_with:
                found[block] = Proof("parsed" if block.parsed else "shared")
            else:
                stand_ins = {call.name for call in stage.take_stand_in_calls()}
                found[block] = Proof("accepted", tuple(sorted(stand_ins)))
    return found


def _questions(block: Block, scheduler: str) -> Iterator[str]:
    """Commands that ask whether a block's requests would be granted. Its text is their input."""
    if block.kind == "file" and program_kind(block) == "job script":
        name = shlex.quote(name_of(block))
        yield f"cat > {name} && {_JUDGES[scheduler].format(name)}"
    for options in typed_requests(block):
        yield f"sbatch --test-only {options} --wrap=true"
