"""Find a profile, read it with those that it extends, and report its faults by file and key."""

import functools
import os
import re
import sys
from pathlib import Path
from typing import Any, cast

from hpcguide.clusters.model import FORMAT, Profile
from hpcguide.clusters.references import reference_problems
from hpcguide.clusters.structure import Key, Problem, structure
from hpcguide.errors import InputError, choices_hint
from hpcguide.files import read_start

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

MAX_BYTES = 1024**2
# Files in its bases/ folder can be extended, but are no cluster themselves.
_BUILT_IN = Path(__file__).parent / "profiles"
# Only in the wheel that a site hands out: the profiles that it has added or corrected.
FROM_THE_SITE = Path(__file__).parent / "from_the_site"

Table = dict[str, Any]


def cluster_names() -> list[str]:
    """The names of the built-in profiles."""
    return sorted(path.stem for path in _BUILT_IN.glob("*.toml"))


def known_names() -> list[str]:
    """The built-in names, and those of the site that this command came from."""
    return sorted({*cluster_names(), *_from_the_site()})


def is_known(profile: Profile) -> bool:
    """Whether its name alone gives this very profile."""
    return profile.name in known_names() and profile == load_profile(profile.name)


def load_profile(cluster: str | os.PathLike[str]) -> Profile:
    """Load a built-in profile by name, or any profile by path. Raises InputError."""
    if not _is_path(cluster) and (pickled := _from_the_site().get(str(cluster).lower())):
        import pickle

        return cast(Profile, pickle.loads(pickled.read_bytes()))
    path = Path(cluster) if _is_path(cluster) else _built_in_file(str(cluster))
    layers = _layers(path, ())
    table: Table = {}
    for _, layer in reversed(layers):
        table = _merge(table, layer)
    table.setdefault("name", path.stem.lower())
    problems: list[Problem] = []
    profile: Profile = structure(Profile, table, (), problems)
    if problems := problems or list(reference_problems(profile)):
        raise InputError(
            "\n".join(f"{_file_of(key, layers)}: {'.'.join(key)}: {text}" for key, text in problems)
        )
    return profile


def files_of(cluster: str) -> list[Path]:
    """A profile's file and those that it extends, less the built-in ones."""
    files = (path for path, _ in _layers(Path(cluster), ())) if _is_path(cluster) else ()
    return [path for path in files if not path.is_relative_to(_BUILT_IN)]


@functools.cache
def built_in() -> list[Profile]:
    return [load_profile(name) for name in cluster_names()]


@functools.cache
def known() -> list[Profile]:
    """The built-in profiles, and those of the site that this command came from."""
    return [load_profile(name) for name in known_names()]


def _from_the_site() -> dict[str, Path]:
    return {path.stem: path for path in FROM_THE_SITE.glob("*.pickle")}


def _is_path(cluster: str | os.PathLike[str]) -> bool:
    return not isinstance(cluster, str) or os.sep in cluster or cluster.lower().endswith(".toml")


def _built_in_file(name: str) -> Path:
    names = cluster_names()
    if name.lower() in names:
        return _BUILT_IN / f"{name.lower()}.toml"
    for successor in names:
        replaced = _read(_BUILT_IN / f"{successor}.toml").get("replaces", ())
        if name.lower().replace("é", "e") in replaced:
            raise InputError(f"{name} is retired, and {successor} replaced it. Use {successor}.")
    raise InputError(
        f"There is no cluster {name!r}. {choices_hint(name, known_names())} "
        "For any other Slurm cluster, run `hpcguide cluster draft -o ours.toml` on its login node, "
        "and give the path of that profile."
    )


def _layers(path: Path, children: tuple[Path, ...]) -> list[tuple[Path, Table]]:
    """The file's table, then those of the files that it extends."""
    real = Path(os.path.realpath(path))  # Path.resolve raises on a loop of links.
    if real in children:
        raise InputError(f"{children[-1]}: extends: {path.name} leads back here. Break the circle.")
    table = _read(path)
    parent = table.pop("extends", None)
    if parent is None:
        return [(path, table)]
    bases = {file.stem: file for file in sorted(_BUILT_IN.rglob("*.toml"))}
    if isinstance(parent, str) and _is_path(parent):
        parent_path = path.parent / parent
    elif isinstance(parent, str) and parent in bases:
        parent_path = bases[parent]
    else:
        hint = choices_hint(str(parent), bases)
        raise InputError(f"{path}: extends: {parent!r} is no built-in name or .toml path. {hint}")
    return [(path, table), *_layers(parent_path, (*children, real))]


def _read(path: Path) -> Table:
    try:
        data = read_start(path, MAX_BYTES)
    except OSError as error:
        raise InputError(f"{path}: cannot read the profile: {error.strerror}.") from None
    if len(data) > MAX_BYTES:
        raise InputError(f"{path}: a profile may be 1 MiB at most. Is this the right file?")
    try:
        text = re.sub("\r\n?", "\n", data.decode("utf-8-sig"))
        table = tomllib.loads(text)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}:{line}: this line is not UTF-8. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: not valid TOML: {error}. {_culprit(error, text)}") from None
    except (RecursionError, ValueError):
        raise InputError(f"{path}: a value is too long or too deeply nested. Fix it.") from None
    version = table.pop("format", None)
    if version is None:
        raise InputError(f"{path}: format: this key is required. Start with `format = {FORMAT}`.")
    if type(version) is not int or version != FORMAT:
        raise InputError(
            f"{path}: format: {version!r} is not valid. Valid: {FORMAT}, without quotes. "
            "If a newer hpcguide wrote this profile, upgrade."
        )
    return table


def _culprit(error: Exception, text: str) -> str:
    """The line at fault, with any pasted no-break space or curly quote spelt out."""
    place = re.search(r"at line ([0-9]+)", str(error))
    if not place:
        return "Close the quote or bracket that is left open."
    line = text.split("\n")[int(place[1]) - 1]
    return f"Correct that line: {line[:200]!a}"


def _merge(parent: Table, child: Table) -> Table:
    """Tables merge key by key, other values replace, and `false` removes an inherited table."""
    merged = dict(parent)
    if isinstance(assumed := parent.get("assumed"), list):
        replaced = [key for key in child if key in parent]  # Such a value is no longer made up.
        merged["assumed"] = [key for key in assumed if key not in replaced]
    for name, value in child.items():
        if not isinstance(parent.get(name), dict):
            merged[name] = value
        elif value is False:
            del merged[name]
        else:
            merged[name] = _merge(parent[name], value) if isinstance(value, dict) else value
    return merged


def _file_of(key: Key, layers: list[tuple[Path, Table]]) -> Path:
    """The file that set a key; for a missing key, the one that was asked for."""
    for path, table in layers:
        value: Any = table
        for name in key:
            value = value.get(name) if isinstance(value, dict) else None
        if value is not None:
            return path
    return layers[0][0]
