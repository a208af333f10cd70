"""Turn a template and a profile into a job script. Nothing here writes a file or runs a process."""

import functools
import re
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import jinja2

from hpcguide.clusters import Profile
from hpcguide.errors import HpcguideError, InputError, choices_hint
from hpcguide.jobs.catalog import PRIMES, TEMPLATES, Example, Template
from hpcguide.jobs.check import check_script
from hpcguide.jobs.chunks import Selection, select, usual_time, walltime
from hpcguide.jobs.quoting import checked_command, for_bash, for_torchrun
from hpcguide.jobs.sizing import size
from hpcguide.jobs.torch_builds import NGC, NGC_IMAGE, Build, environment_build

__all__ = ["Job", "render_job", "template_names"]

REQUIREMENTS = "requirements.txt"
_MAX_COUNT = 100_000
_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel holds the templates inside the package, and a checkout beside src/.
_FOLDERS = (_PACKAGE / "templates", _PACKAGE.parents[1] / "templates")


@dataclass(frozen=True, kw_only=True)
class Job:
    """A job script, the name to save it under, and the text of the other files that it needs.

    `warning` says why the PyTorch that the job would get cannot use its GPUs.
    """

    script: str
    filename: str
    files: Mapping[str, str]
    warning: str | None = None


def template_names(profile: Profile) -> list[str]:
    """The templates that make sense on this cluster."""
    return [name for name, template in TEMPLATES.items() if template.suits(profile)]


def render_job(
    template: str,
    profile: Profile,
    *,
    account: str | None = None,
    name: str | None = None,
    nodes: int | None = None,
    gpus: int | None = None,
    gpu_type: str | None = None,
    partition: str | None = None,
    time: str | None = None,
    command: Sequence[str] = (),
) -> Job:
    """Render a job. `gpus` is for each node; with no `command`, the job runs an example.

    Raises InputError for a bad argument, and HpcguideError for what the cluster cannot grant.
    """
    kind = _template(template, profile)
    nodes = kind.nodes if nodes is None else nodes
    _check_counts(template, nodes, gpus, gpu_type)
    if kind.needs_gpus == "never":
        gpus = 0
    plan = select if profile.pbs else size
    resources = plan(kind, profile, nodes=nodes, gpus=gpus, gpu_type=gpu_type, partition=partition)
    usual = usual_time(kind, profile, resources) if isinstance(resources, Selection) else kind.time
    example = PRIMES if kind.whole_node and not resources.gpus else kind.example
    if command and not example.command:
        raise InputError(f"The {template} template takes no command. Leave out what follows --.")
    name = template if name is None else _checked_name(name, profile)
    folder, suffix = ("pbs/", "pbs") if profile.pbs else ("", "sbatch")
    filename = f"{name}.{suffix}"
    build = NGC if kind.needs_containers else environment_build(profile, resources.gpu_type)
    warning = _torch_warning(build, profile, resources.gpu_type)
    render = functools.partial(
        _environment().get_template(f"{folder}{template}.{suffix}.j2").render,
        profile=profile,
        resources=resources,
        name=name,
        filename=filename,
        warning=warning,
        account=None if account is None else _checked_account(account, profile),
        time=usual if time is None else _checked_time(time, profile),
    )
    # The checker sees the example, so that it judges the request and not the user's program.
    script = render(command=example.command, example=True)
    _refuse_findings(script, profile)
    if command:
        words = checked_command(command, launcher=kind.launcher if resources.gpus else None)
        script, files = render(command=words, example=False), {}
    else:
        files = _files(example, [_as_comment(warning)] if warning else build.requirements)
    return Job(script=script, filename=filename, files=files, warning=warning)


def _torch_warning(build: Build, profile: Profile, gpu_type: str | None) -> str | None:
    if not (gpu_type and (misfit := build.misfit(profile, gpu_type))):
        return None
    if build is NGC and not environment_build(profile, gpu_type).misfit(profile, gpu_type):
        return f"{misfit} Use an image of your own, or another template, whose PyTorch fits."
    return f"{misfit} Bring a PyTorch of your own that fits, or choose another GPU type."


def _as_comment(text: str) -> str:
    return textwrap.fill(text, 100, initial_indent="# ", subsequent_indent="# ")


def _template(name: str, profile: Profile) -> Template:
    offered = template_names(profile)
    if name in offered:
        return TEMPLATES[name]
    if name not in TEMPLATES:
        raise InputError(f"There is no template {name!r}. {choices_hint(name, offered)}")
    if profile.pbs and not TEMPLATES[name].for_pbs:
        raise HpcguideError(
            f"The {name} template needs Slurm, and {profile.name} runs PBS. "
            f"Valid: {', '.join(offered)}."
        )
    lacks = TEMPLATES[name].lacks(profile)
    raise HpcguideError(
        f"The {name} template needs {lacks}, and {profile.name} is not known to have any. "
        f"Valid: {', '.join(offered)}."
    )


def _check_counts(name: str, nodes: int, gpus: int | None, gpu_type: str | None) -> None:
    template = TEMPLATES[name]
    for option, count, least in (("nodes", nodes, 1), ("gpus", gpus or 0, 0)):
        if type(count) is not int or not least <= count <= _MAX_COUNT:
            raise InputError(f"--{option} is {count!r}. Valid: {least} to {_MAX_COUNT:,}.")
    if nodes > 1 and not template.several_nodes:
        raise InputError(f"The {name} template runs on one node. Use multi-node for {nodes}.")
    if template.needs_gpus == "never" and (gpus or gpu_type is not None):
        raise InputError(f"The {name} template asks for no GPU. Use the gpu template.")
    if template.needs_gpus == "always" and gpus == 0:
        raise InputError(f"The {name} template needs a GPU. For none, use the cpu template.")
    if gpus == 0 and gpu_type is not None:
        raise InputError("--gpus 0 contradicts --gpu-type. Leave one out.")


def _checked_name(name: str, profile: Profile) -> str:
    marks, flags = ("_.+-", re.ASCII) if profile.pbs else ("_.+=,@-", re.UNICODE)
    if not re.fullmatch(rf"\w[\w{marks}]*", name, flags) or len(name.encode()) > 200:
        near = "-".join(re.findall(r"\w+", name, flags))[:50] or "train"
        raise InputError(
            f"{name[:200]!r} cannot name a job, its script and its log. Use letters, digits and "
            f"{' '.join(marks)} (200 bytes at most, with no mark first), as in --name {near}."
        )
    return name


def _checked_account(account: str, profile: Profile) -> str:
    if not profile.account:
        raise HpcguideError(f"Jobs on {profile.name} name no account. Leave out --account.")
    if not re.fullmatch(r"\w[\w.+-]{0,199}", account, re.ASCII):
        raise InputError(f"{account!r} is no account. One looks like {profile.account.example}.")
    return account


def _checked_time(time: str, profile: Profile) -> str:
    # A bare number is minutes to Slurm, and seconds to PBS.
    is_bare = profile.pbs and time.isdecimal()
    if is_bare or not re.fullmatch(r"(?=.*[1-9])[0-9][0-9:-]{0,19}", time):
        raise InputError(f"{time!r} is no time limit. Write 03:00:00 for 3 hours, 2-00 for 2 days.")
    return time


def _refuse_findings(script: str, profile: Profile) -> None:
    """Warnings too: a script that would be misread is of no more use than one that is refused."""
    if findings := check_script(script, profile).findings:
        # The checker's fixes name sbatch's options. For `hpcguide new`, --gres is --gpus.
        lines = (
            f"{each.message}. {each.fix.replace('--gres=gpu:', '--gpus ')}" for each in findings
        )
        raise HpcguideError("\n".join(lines))


def _files(example: Example, torch: Sequence[str]) -> dict[str, str]:
    """`torch` holds the lines that stand for that package in the requirements."""
    files = {name: _source(name).read_text(encoding="utf-8") for name in example.files}
    if example.packages:
        lines = (torch if package == "torch" else [package] for package in example.packages)
        files[REQUIREMENTS] = "".join(f"{line}\n" for group in lines for line in group)
    return files


def _source(name: str) -> Path:
    return _PACKAGE / name if name == "ddp.py" else _folder() / name


def _folder() -> Path:
    return _FOLDERS[0] if _FOLDERS[0].is_dir() else _FOLDERS[1]


@functools.cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_folder()),
        comment_start_string="<#",
        comment_end_string="#>",
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters.update(for_bash=for_bash, for_torchrun=for_torchrun, walltime=walltime)
    environment.filters.update(as_comment=_as_comment)
    environment.globals.update(ngc_image=NGC_IMAGE)
    return environment
