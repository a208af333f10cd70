"""The `hpcguide` command: arguments and printing only."""

import contextlib
import errno
import importlib
import io
import os
import sys
from typing import Any

import click

from hpcguide.errors import HpcguideError, InputError

__all__ = ["main"]

# Each is a module here with a `command`. It is imported only when called, to keep start-up short.
_COMMANDS = ("clusters", "new", "check", "why", "net", "lab", "cluster", "site")


class _Commands(click.Group):
    def main(self, *arguments: Any, **options: Any) -> Any:
        _set_up_output()
        # On Windows, click fills in *, ~ and $NAME. In a job's command, they are the cluster's.
        options.setdefault("windows_expand_args", "--" not in sys.argv)
        try:
            return super().main(*arguments, **options)
        except OSError as error:
            _report(error)
            sys.exit(InputError.exit_status)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        command: click.Command = importlib.import_module(f"{__name__}.{cmd_name}").command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except HpcguideError as error:
            click.echo(f"hpcguide: {error}", err=True)
            ctx.exit(error.exit_status)


def _report(error: OSError) -> None:
    """Commands explain the files that they open. What is left is mostly output to a full disk."""
    step = f"Check {error.filename}." if error.filename else "The output may be incomplete."
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        step += " Free some space, or write somewhere else."
    with contextlib.suppress(OSError):
        click.echo(f"hpcguide: {error.strerror or error}. {step}", err=True)
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:  # Python would try again as it exits, and print that failure too.
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def _set_up_output() -> None:
    """Windows writes CRLF, which bash refuses, in a code page that lacks most characters."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        errors = sys.stdout.errors if sys.stdout.encoding == "utf-8" else "backslashreplace"
        sys.stdout.reconfigure(newline="\n", errors=errors)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="hpcguide")
def main() -> None:
    """Job scripts, checks and a practice cluster for ML researchers."""
