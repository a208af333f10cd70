"""What Tab offers. Each imports what it needs only then, to keep every command's start short."""

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING

import click

from hpcguide.errors import HpcguideError

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

    from hpcguide.clusters import Profile


def clusters(context: click.Context, _: click.Parameter, typed: str) -> "list[CompletionItem]":
    """A built-in name, or else the path of a profile."""
    from click.shell_completion import CompletionItem

    from hpcguide.clusters.loader import known_names

    names = [CompletionItem(name) for name in _starting(typed, known_names())]
    return names or files(context, _, typed)


cluster_option = click.option(
    "--cluster",
    required=True,
    shell_complete=clusters,
    help="A built-in name, or the path of a profile.",
)


def files(context: click.Context, _: click.Parameter, typed: str) -> "list[CompletionItem]":
    from click.shell_completion import CompletionItem

    return [CompletionItem(typed, type="file")]


def templates(context: click.Context, _: click.Parameter, typed: str) -> list[str]:
    from hpcguide.jobs.catalog import TEMPLATES
    from hpcguide.jobs.render import template_names

    profile = _named_cluster(context)
    return _starting(typed, template_names(profile) if profile else TEMPLATES)


def gpu_types(context: click.Context, _: click.Parameter, typed: str) -> list[str]:
    profile = _named_cluster(context)
    return _starting(typed, profile.gpus if profile else ())


def partitions(context: click.Context, _: click.Parameter, typed: str) -> list[str]:
    profile = _named_cluster(context)
    if not profile:
        return []
    return _starting(typed, profile.pbs.routes if profile.pbs else profile.partitions)


def _named_cluster(context: click.Context) -> "Profile | None":
    from hpcguide.clusters import load_profile

    try:
        return load_profile(context.params.get("cluster") or os.environ.get("HPCGUIDE_CLUSTER", ""))
    except HpcguideError:
        return None


def _starting(typed: str, words: Iterable[str]) -> list[str]:
    return [word for word in words if word.startswith(typed)]
