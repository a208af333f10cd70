"""The names that a page's Jinja may use. docs/maintaining/write-a-page.md lists them."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from hpcguide.clusters import Profile
from hpcguide.failures.catalogue import Failure, possible_on, waits
from hpcguide.jobs import torch_builds
from hpcguide.jobs.images import DOWNLOAD_COMMANDS
from hpcguide.pages import glance, tables
from hpcguide.pages.requests import job, least_time, request
from hpcguide.pages.values import Cluster
from hpcguide.website import EXAMPLE_ADDRESS, wheel_path


def slot(name: str) -> str:
    """What a page's `name()` leaves in its text, for the site to fill in. The runner needs none."""
    return f"<!-- {name.replace('_', ' ')} -->"


_SLOTS = ("blocks_by_level", "command_reference", "live_runs", "own_names")
_FORMS = ("script_form", "script_files", "script_box", "log_matcher")
_EVERYWHERE: dict[str, Any] = {
    **{name: functools.partial(slot, name) for name in (*_SLOTS, *_FORMS)},
    **{
        each.__name__: each
        for each in (glance.grade, glance.gb, glance.code, glance.refusal, waits)
    },
    "torch": torch_builds,
    "download_image": lambda: "\n".join(DOWNLOAD_COMMANDS),
    "wheel_url": lambda: EXAMPLE_ADDRESS + wheel_path(),
}


def scope_of_site(profiles: Sequence[Profile], pages: Sequence[str]) -> dict[str, Any]:
    makers = (glance.clusters_by_need, glance.clusters_by_account, tables.comparison)
    bound = {each.__name__: functools.partial(each, profiles) for each in makers}
    return _EVERYWHERE | bound | {"clusters": profiles, "has_page": pages.__contains__}


def scope_of_handbook(cluster: Cluster) -> dict[str, Any]:
    of_profile: list[Callable[..., Any]] = [request, least_time, glance.dated, errors]
    of_profile += [each for name, each in vars(tables).items() if name.endswith("_table")]
    of_cluster = (script, training_script, directives, gpu_shell, work_shell, log)
    return {
        **_EVERYWHERE,
        **{each.__name__: functools.partial(each, cluster.profile) for each in of_profile},
        **{each.__name__: functools.partial(each, cluster) for each in of_cluster},
        "cluster": cluster,
    }


def script(cluster: Cluster, template: str, **options: Any) -> str:
    return job(cluster.profile, template, **options).script.strip()


def training_script(
    cluster: Cluster,
    name: str,
    line: str,
    *,
    resumes: bool = False,
    twice: bool = False,
    modules: str = "",
    **options: Any,
) -> str:
    """A job of `cluster.ranks` ranks, or twice that: the smallest that shows them work together."""
    ranks = cluster.ranks * (1 + twice)
    spread = twice if cluster.rules.whole_nodes else cluster.has_several_nodes and not twice
    nodes = 2 if spread and not cluster.pbs else 1
    options |= {
        "shell": line.format(python=cluster.python, ranks=ranks, workspace=cluster.workspace)
    }
    template = "resume" if resumes else "multi-gpu" if cluster.pbs else "multi-node-srun"
    text = script(cluster, template, name=name, nodes=nodes, gpus=ranks // nodes, **options)
    usual = cluster.load_python_line
    return text.replace(usual, f"{usual} {modules}") if modules else text


def directives(cluster: Cluster, name: str, time: str = "00:30:00", **size: Any) -> str:
    """The request at the top of a short job script, whose log is where `log` says."""
    own = (
        ([f"-N {name}"], ["-j oe", "-k oed"])
        if cluster.pbs
        else ([f"--job-name={name}"], ["--output=%x-%j.out"])
    )
    asked = request(cluster.profile, time, **size)
    return asked._replace(where=own[0] + asked.where, what=asked.what + own[1]).directives


def gpu_shell(cluster: Cluster, time: str = "00:30:00", **size: Any) -> str:
    """The one command that opens a shell on a compute node, which one `exit` leaves."""
    asked = request(cluster.profile, time, **size)
    if cluster.opens_on_node:
        return f"{'qsub -I' if cluster.pbs else 'salloc'} {asked}"
    if size.get("nodes", 1) > 1:  # This step leaves the job's resources free for the reader's srun.
        return f"salloc {asked} \\\n  srun --interactive --preserve-env --pty bash"
    return f"srun {asked} --pty bash"


def work_shell(cluster: Cluster, time: str = "00:30:00") -> str:
    """The same, but inside the reader's image where that holds their packages."""
    if not cluster.in_container:
        return gpu_shell(cluster, time)
    return f"srun {request(cluster.profile, time)} {cluster.in_image} --pty {cluster.bash}"


def log(cluster: Cluster, name: str, variable: str = "job") -> str:
    """The log of the job whose id a shell variable holds. A PBS id ends in its server's name."""
    return f'"{name}.o${{{variable}%%.*}}"' if cluster.pbs else f'"{name}-${variable}.out"'


def errors(profile: Profile, *sections: str) -> list[Failure]:
    possible = possible_on(profile)
    return [each for section in sections for each in possible if each.section == section]
