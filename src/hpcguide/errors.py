"""The errors that users see. Their text names the cause and the next step."""

from collections.abc import Iterable

from hpcguide.typos import nearest

__all__ = ["HpcguideError", "InputError"]


class HpcguideError(Exception):
    """The thing asked for is wrong or cannot be done. The command exits with 1."""

    exit_status = 1

    def __init__(self, message: str, *, option: str | None = None) -> None:
        super().__init__(message)
        # Each reason with the option of `new` to change, so that a form can show it by that field.
        self.reasons = [(option, message)]


class InputError(HpcguideError):
    """Bad usage or unreadable input. The command exits with 2."""

    exit_status = 2


def choices_hint(given: str, choices: Iterable[str]) -> str:
    """List the valid choices, and lead with the nearest one when `given` looks like a typo."""
    valid = list(choices)
    if not valid:
        return "There are none to choose from."
    return f"{guess(given, valid)}Valid: {', '.join(valid)}."


def guess(given: str, choices: Iterable[str]) -> str:
    """A question that names the nearest choice, and a space; or nothing, if none is near."""
    meant = nearest(given.lower(), list(choices), slips=min(1 + len(given) // 4, 3))
    return f"Did you mean {meant!r}? " if meant else ""
