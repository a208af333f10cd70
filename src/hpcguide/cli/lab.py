"""`hpcguide lab`."""

import os
import signal
import sys
from pathlib import Path
from typing import NoReturn

import click

from hpcguide.cli import completion
from hpcguide.clusters import load_profile
from hpcguide.lab import transfer
from hpcguide.lab.passthrough import pass_through
from hpcguide.lab.practice import bring_up, running_lab, take_down
from hpcguide.lab.topology import LAPTOP

_cluster = click.argument("cluster", shell_complete=completion.clusters)


@click.group("lab")
def command() -> None:
    """Practise on a real Slurm in containers, with a cluster's rules.

    CLUSTER is a built-in name or the path of a profile.
    """


@command.command()
@_cluster
@click.option(
    "--nodes",
    metavar="HOSTS",
    help="The compute nodes to start from now on, as in 'kn[001-004]'. A change ends all jobs.",
)
def up(cluster: str, nodes: str | None) -> None:
    """Start the lab. The first start builds its image."""
    topology = bring_up(load_profile(cluster), nodes).topology
    click.echo(f"The lab is up, with the compute nodes {', '.join(topology.nodes)}.")
    click.echo(f"Enter it with: hpcguide lab shell {cluster}")


@command.command()
@_cluster
@click.option("--laptop", is_flag=True, help="Start outside the cluster, to practise ssh too.")
def shell(cluster: str, laptop: bool) -> None:
    """Open a shell on a login node, starting the lab if need be."""
    lab = bring_up(load_profile(cluster))
    if laptop:
        click.echo(
            "Here `lab-upload-key` is the site's portal, `lab-code` is your phone, "
            "and the password is `practice`.",
            err=True,
        )
    host = LAPTOP if laptop else lab.topology.logins[0]
    if not os.isatty(0):
        _exit_with(pass_through(lab, ["bash", "--login"], host))
    argv = lab.exec_argv(host, ["bash", "--login"], tty=True)
    os.execvp(argv[0], argv)


@command.command(context_settings={"allow_interspersed_args": False})
@_cluster
@click.argument("words", metavar="-- COMMAND...", nargs=-1)
def run(cluster: str, words: tuple[str, ...]) -> None:
    """Run a command on a login node. Its input, output, status and Ctrl-C pass through."""
    words = words[1:] if words[:1] == ("--",) else words
    if not words:
        raise click.UsageError(f"Name a command, as in: hpcguide lab run {cluster} -- sinfo")
    lab = bring_up(load_profile(cluster))
    _exit_with(pass_through(lab, ["bash", "-lc", '"$@"', "bash", *words], lab.topology.logins[0]))


@command.command()
@_cluster
@click.argument(
    "paths",
    metavar="PATH...",
    nargs=-1,
    required=True,
    type=click.Path(exists=True, path_type=Path),
)
@click.option(
    "--to",
    metavar="FOLDER",
    default=".",
    help="A folder in the lab. By default, the one in which `shell` starts.",
)
def put(cluster: str, paths: tuple[Path, ...], to: str) -> None:
    """Copy files and folders into the lab, over any of the same name."""
    for copy in transfer.put(running_lab(load_profile(cluster)), paths, to):
        click.echo(copy)


@command.command()
@_cluster
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@click.option(
    "--to",
    metavar="FOLDER",
    default=".",
    type=click.Path(file_okay=False, path_type=Path),
    help="A folder on this computer. By default, the current one.",
)
@click.option("--force", is_flag=True, help="Overwrite files of the same name.")
def get(cluster: str, paths: tuple[str, ...], to: Path, force: bool) -> None:
    """Copy files and folders out of the lab. A relative PATH starts where `shell` does."""
    for copy in transfer.get(running_lab(load_profile(cluster)), paths, to, force=force):
        click.echo(copy)


@command.command()
@_cluster
def down(cluster: str) -> None:
    """Remove the lab, with every file in it."""
    take_down(load_profile(cluster))


def _exit_with(status: int) -> NoReturn:
    if status < 0:  # A shell leaves its loop on Ctrl-C only if the command died of the signal.
        signal.signal(-status, signal.SIG_DFL)
        signal.raise_signal(-status)
    sys.exit(status if status >= 0 else 128 - status)
