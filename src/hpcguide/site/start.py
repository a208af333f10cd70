"""`hpcguide site init`: the few files of a lab's own site. It needs no extra."""

import importlib.metadata
import json
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import jinja2

from hpcguide.clusters import Profile, cluster_names, load_profile
from hpcguide.clusters.loader import files_of
from hpcguide.errors import InputError
from hpcguide.files import write_files

_TEMPLATES = Path(__file__).with_name("new_site")
_FILES = {
    "mkdocs.yml": "mkdocs.yml.j2",
    "README.md": "README.md.j2",
    "docs/our-group.md": "our-group.md.j2",
    ".github/workflows/site.yml": "workflow.yml.j2",
    ".gitignore": "gitignore.j2",
}
_EXTENDS = re.compile(r"""(?m)^([ \t]*["']?extends["']?[ \t]*=[ \t]*)("[^"]*"|'[^']*')""")


def start_site(folder: Path, clusters: Sequence[str]) -> list[Path]:
    """Write all the files or none, and return their paths."""
    profiles = {cluster: load_profile(cluster) for cluster in clusters}
    names = [profile.name for profile in profiles.values()]
    for name in (name for name in names if names.count(name) > 1):
        raise InputError(f"Two of these clusters are named {name}. Give only one of them.")
    values = {"profiles": [*profiles.values()], "source": _source(), "requirement": requirement}
    texts = {name: _render(template, **values) for name, template in _FILES.items()}
    for cluster, profile in profiles.items():
        texts.update(_profile_files(cluster, profile, folder))
    files = {folder / name: text.encode() for name, text in texts.items()}
    # The first build would empty a folder named site.
    if taken := [str(path) for path in (*files, folder / "site") if os.path.lexists(path)]:
        raise InputError(
            f"Nothing was written, since these exist: {', '.join(taken)}. Choose another folder, "
            "or move them away. To add a cluster to a site, save its profile in clusters/."
        )
    write_files(files)
    return list(files)


def requirement(extras: str) -> str:
    """What pip needs to install extras from where this hpcguide came."""
    return f"hpcguide[{extras}] @ {_installed_from() or 'git+URL'}"


def _installed_from() -> str:
    """With no password or token, and not the wheel of a handbook, which has no pages."""
    for package in importlib.metadata.distributions(name="hpcguide"):
        origin = json.loads(package.read_text("direct_url.json") or "{}")
        url = re.sub(r"//(?!git@)[^/]*@", "//", origin.get("url", ""))
        if "vcs_info" in origin:
            revision = origin["vcs_info"].get("requested_revision")
            return f"git+{url}{f'@{revision}' if revision else ''}"
        return "" if "/command/" in url else url.partition("?")[0]
    return ""


def _source() -> str:
    """The same, but only if other machines can reach it."""
    return "" if (source := _installed_from()).startswith(("file:", "git+file:")) else source


def _profile_files(cluster: str, profile: Profile, folder: Path) -> Iterator[tuple[str, str]]:
    """A copy of the profile and of those that it extends, which go into clusters/drafted/."""
    files, name = files_of(cluster), profile.name
    if not files:
        if name not in cluster_names():
            raise InputError(f"hpcguide has no pages for {name}. Give the path of its profile.")
        yield f"clusters/{name}.toml", _render("profile.toml.j2", profile=profile)
    elif files[0].resolve().parent != (folder / "clusters").resolve():  # Else it is in place.
        parents = [f"{name}{f'-{n}' if n > 1 else ''}.toml" for n in range(1, len(files))]
        paths = [f"clusters/{name}.toml", *(f"clusters/drafted/{each}" for each in parents)]
        links = [*(f"drafted/{each}" for each in parents[:1]), *parents[1:], None]
        for file, path, link in zip(files, paths, links, strict=False):
            text = file.read_text("utf-8-sig")
            yield path, _EXTENDS.sub(rf'\1"{link}"', text, 1) if link else text


def _render(template: str, **values: object) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES),
        # A page and a workflow have {{ }} of their own.
        variable_start_string="<<",
        variable_end_string=">>",
        block_start_string="<%",
        block_end_string="%>",
        comment_start_string="<#",
        comment_end_string="#>",
        trim_blocks=True,
        keep_trailing_newline=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters["quoted"] = lambda text: json.dumps(text, ensure_ascii=False)
    return environment.get_template(template).render(values)
