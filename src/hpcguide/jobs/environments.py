"""What `--env` may name: where a job's Python and its packages come from."""

import re
from dataclasses import dataclass
from typing import Literal

from hpcguide.clusters import Profile
from hpcguide.errors import HpcguideError, InputError
from hpcguide.jobs.quoting import path_for_bash

_VALID = "Valid: uv, conda:NAME, container, container:IMAGE, none, auto, or a path such as .venv."
# Taken for a path, these would fail only when the job starts.
_MEANT_AS_TOOLS = re.compile(r"(mini|ana)?conda|(micro)?mamba|pip|pixi|poetry|uv.|no|\w+:.*", re.I)
_LONGEST = 4096


@dataclass(frozen=True)
class Environment:
    """`word` is its path, name or image, quoted for bash. `modules` are loaded first."""

    kind: Literal["auto", "uv", "conda", "venv", "container", "none"]
    word: str = ""
    modules: tuple[str, ...] = ()


def environment(text: str, profile: Profile) -> Environment:
    """Raises InputError for what names none, and HpcguideError for what the cluster lacks."""
    software = profile.software
    if not text.isprintable() or len(text) > _LONGEST:
        raise InputError(f"{text[:200]!r} cannot name an environment. {_VALID}", option="env")
    match text.partition(":"):
        case ("auto", "", ""):
            return Environment("auto", modules=software.python_modules)
        case ("uv", "", ""):
            return Environment("uv")
        case ("none", "", ""):
            return Environment("none")
        case ("conda", ":", name) if name and not name.startswith("-"):
            modules = (*software.python_modules, *software.other_modules)
            conda = [module for module in modules if re.search("conda|forge|mamba", module)]
            return Environment("conda", path_for_bash(name), _after_base(profile, *conda[:1]))
        case ("container", colon, image) if bool(colon) == bool(image):
            return _container(image, profile)
    if not text or text.startswith("-") or _MEANT_AS_TOOLS.fullmatch(text):
        raise InputError(
            f"{text!r} names no environment. {_VALID} For a folder, start with ./", option="env"
        )
    folder = re.sub(r"(/bin/(activate|python[0-9.]*))?/*$", "", text, count=1)
    return Environment("venv", path_for_bash(f"{folder}/bin/activate"), software.python_modules)


def _container(image: str, profile: Profile) -> Environment:
    containers = profile.containers
    if not containers or profile.pbs:
        raise HpcguideError(
            f"We have no container form for {profile.name}. Choose another --env.", option="env"
        )
    image = image or ("pytorch.sqsh" if containers.runtime == "enroot" else "pytorch.sif")
    # pyxis takes a name that does not start like a path for an image to download.
    path = image if re.match(r"[/~$]|\.\.?/|\w+://", image) else f"./{image}"
    modules = _after_base(profile, *filter(None, [containers.module]))
    return Environment("container", path_for_bash(path), modules)


def _after_base(profile: Profile, *modules: str) -> tuple[str, ...]:
    return tuple(filter(None, (profile.software.base, *modules))) if modules else ()
