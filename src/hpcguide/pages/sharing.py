"""Which of a page's clusters can share one run: those with the same text under the same rules."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from hpcguide.clusters import Profile
from hpcguide.clusters.facts import enforced_values
from hpcguide.pages.blocks import Block
from hpcguide.pages.functions import request
from hpcguide.pages.hashing import digest
from hpcguide.pages.matching import MARK
from hpcguide.pages.programs import name_of, program_kind
from hpcguide.pages.routes import Route

_REQUEST = re.compile(r"^(?:#SBATCH|salloc|srun)((?: +--[\w-]+=[\w.,:%/-]+)+)", re.MULTILINE)
# What a request says of the site, and not of the job: each cluster's own scheduler judges that.
_SITES_OPTION = re.compile(r" +--(?:account|partition|qos|cpus-per-task|mem)=\S+")
_GPU_TYPE = re.compile(r" +--(?:gres=gpu:|gpus-per-node=)(?:\S+:)?(\d+)")
# These bear on where and how a job runs, and not only on whether its request is granted.
_RULES_OF_CONDUCT = (
    "no_submit_from_home",
    "no_submit_from_jobs",
    "no_srun_on_login",
    "clean_environment",
)
_COMMENT = re.compile(r"^#(?!SBATCH +--|!).*\n", re.MULTILINE)
_SSH_BEYOND_LOGIN = re.compile(r"\bssh (?!CLUSTER$)", re.MULTILINE)
_SUBMISSION = re.compile(r"\b(sbatch|salloc|srun|qsub)\b")


def with_shared_runs(routes: Sequence[Route]) -> list[Route]:
    """Of routes that are alike, one runs, and the others name it in `shares_with`.

    What works with no internet works with it, so a cluster without is the one to run.
    """
    likeness = {route: _likeness(route) for route in routes}
    runs: dict[str, Route] = {}
    for route in sorted(routes, key=_order):
        runs.setdefault(likeness[route], route)
    return [
        route if (run := runs[likeness[route]]) is route else replace(route, shares_with=run)
        for route in routes
    ]


def typed_requests(block: Block) -> Iterator[str]:
    """The options of each salloc or srun that a block types on a login node, outside any job."""
    if block.kind == "command" and block.on == "login":
        for options in _REQUEST.findall(_joined(block.text)):
            if _SITES_OPTION.search(options) or _GPU_TYPE.search(options):
                yield options.strip()


def _likeness(route: Route) -> str:
    profile = route.profile
    assert profile
    assert route.guide
    failing = [block for block in route.blocks if block.fails and _SUBMISSION.search(block.text)]
    # A refusal comes from a submit rule, and no two sites have quite the same.
    if any(not (shown := route.output_of(b)) or "error" in shown.text.lower() for b in failing):
        return profile.name
    words = {word for block in route.blocks for word in re.findall(r"[\w.-]+", block.text)}
    blocks = [file for file in route.guide.files if name_of(file) in words] + route.blocks
    texts = [_neutral(block, profile) for block in blocks]
    reaches_nodes = any(map(_SSH_BEYOND_LOGIN.search, texts))
    rules = _rules(profile, reaches_nodes, uses_venv=any(".venv" in text for text in texts))
    # A job that is meant to fail may do so only for want of the internet.
    return digest([rules, texts, bool(failing) and profile.is_offline])


def _rules(profile: Profile, reaches_nodes: bool, uses_venv: bool) -> list[object]:
    """What the lab takes from a profile, but for names, hardware, and the rules for requests."""
    login, slurm = profile.login, profile.slurm
    return [
        (login.keys, bool(login.second_factor)),
        reaches_nodes and (login.tunnels_jump, login.authorized_keys_for_nodes),
        slurm and (slurm.salloc_opens_on_node, slurm.plugins),
        sorted(storage.variable or "" for storage in profile.storage.values()),
        *map(enforced_values, (profile.pbs, profile.software, profile.containers)),
        profile.local_scratch and profile.local_scratch.variable,
        uses_venv and profile.defaults.uv,
        profile.read_only_roots,
        [bool(getattr(profile.rules, name)) for name in _RULES_OF_CONDUCT],
    ]


def _neutral(block: Block, profile: Profile) -> str:
    """A block's options and text, less the cluster's name, its part of requests, and examples."""
    text = _joined(MARK.sub(r"[[\g<name>]]", block.source))
    is_script = program_kind(block) == "job script"
    if is_script or any(typed_requests(block)):
        text = _REQUEST.sub(lambda asked: _neutral_options(asked[0], profile), text)
    if is_script:
        text = _COMMENT.sub("", text)
    return re.sub(rf"\b{re.escape(profile.name)}\b", "CLUSTER", f"{block.declared}\n{text}")


def _neutral_options(options: str, profile: Profile) -> str:
    """Where a whole node is the least that a site gives, it stands for another's one GPU."""
    options = _GPU_TYPE.sub(r" --gpus=\1", _SITES_OPTION.sub("", options))
    fewest = request(profile).gpus if profile.rules.whole_nodes else 1
    return re.sub(rf" --gpus={fewest}\b", " --gpus=1", options).replace(" --nodes=1 ", " ")


def _joined(text: str) -> str:
    return re.sub(r" *\\\n *", " ", text)


def _order(route: Route) -> tuple[bool, str]:
    assert route.profile
    return not route.profile.is_offline, route.cluster
