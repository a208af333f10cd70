"""Have the lab's scheduler judge the picker's scripts, which do not run."""

import contextlib
import shlex
from pathlib import Path

from hpcguide.evidence.proofs import Proof
from hpcguide.lab import Lab
from hpcguide.pages.blocks import Block
from hpcguide.pages.failure import BlockFailure
from hpcguide.pages.programs import name_of
from hpcguide.pages.routes import Route
from hpcguide.verify.stage import LabStage

# PBS has no --test-only, but judges a held job as it does any other.
_JUDGES = {"slurm": "sbatch --test-only {}", "pbs": 'id=$(qsub -h {}) && qdel "$id"'}


def judge(route: Route, lab: Lab, root: Path) -> dict[Block, Proof]:
    found, login, folder = {}, lab.topology.logins[0], lab.profile.workdir
    with contextlib.closing(LabStage(root, lab)) as stage:
        for block in route.blocks:
            name = shlex.quote(name_of(block))
            command = f"cat > {name} && {_JUDGES[lab.profile.scheduler].format(name)}"
            result = stage.run(login, command, folder, block.text.encode())
            if result.status:
                reason = f"{route.cluster} refuses this script."
                raise BlockFailure(block.origin, reason, script=block.text, output=result.stderr)
            stand_ins = {call.name for call in stage.take_stand_in_calls()}
            found[block] = Proof("accepted", tuple(sorted(stand_ins)))
    return found
