"""Values that go into a script's directives. Each is checked, so that it can only be a value."""

import re

from hpcguide.clusters import Profile
from hpcguide.clusters.units import Mebibytes
from hpcguide.errors import HpcguideError, InputError

_MAX_COUNT = 100_000


def check_count(option: str, count: int | None, least: int, most: int = _MAX_COUNT) -> None:
    if count is not None and (type(count) is not int or not least <= count <= most):
        raise InputError(f"--{option} is {count!r}. Valid: {least} to {most:,}.", option=option)


def checked_name(name: str, profile: Profile) -> str:
    marks, flags = ("_.+-", re.ASCII) if profile.pbs else ("_.+=,@-", re.UNICODE)
    if not re.fullmatch(rf"\w[\w{marks}]*", name, flags) or len(name.encode()) > 200:
        near = "-".join(re.findall(r"\w+", name, flags))[:50] or "train"
        raise InputError(
            f"{name[:200]!r} cannot name a job, its script and its log. Use letters, digits and "
            f"{' '.join(marks)} (200 bytes at most, with no mark first), as in --name {near}.",
            option="name",
        )
    return name


def checked_account(account: str, profile: Profile) -> str:
    if not profile.account:
        raise HpcguideError(
            f"Jobs on {profile.name} name no account. Leave out --account.", option="account"
        )
    if not re.fullmatch(r"\w[\w.+-]{0,199}", account, re.ASCII):
        raise InputError(
            f"{account!r} is no account. One looks like {profile.account.example}.",
            option="account",
        )
    return account


def checked_time(time: str, profile: Profile) -> str:
    # A bare number is minutes to Slurm, and seconds to PBS.
    is_bare = profile.pbs and time.isdecimal()
    if is_bare or not re.fullmatch(r"(?=.*[1-9])[0-9][0-9:-]{0,19}", time):
        raise InputError(
            f"{time!r} is no time limit. Write 03:00:00 for 3 hours, 2-00 for 2 days.",
            option="time",
        )
    return time


def checked_memory(size: str) -> Mebibytes:
    try:
        return Mebibytes.parse(size.upper().removesuffix("B"))
    except ValueError as error:
        raise InputError(f"{size!r} is no amount of memory. {error}", option="mem") from None


def checked_qos(qos: str, profile: Profile) -> str:
    if profile.pbs:
        raise HpcguideError(
            f"{profile.name} runs PBS, which has no QoS. Leave out --qos.", option="qos"
        )
    if not re.fullmatch(r"\w[\w.+-]{0,199}", qos, re.ASCII):
        raise InputError(f"{qos!r} is no QoS. Use letters, digits and _ . + -", option="qos")
    return qos.lower()


def checked_array(indices: str) -> str:
    if not re.fullmatch(r"[0-9][0-9,:-]{0,999}(%[1-9][0-9]{0,8})?", indices):
        raise InputError(
            f"{indices!r} is no array. Write 0-9, or 0-99%10 for ten at a time.", option="array"
        )
    return indices


def checked_output(pattern: str, profile: Profile) -> str:
    if not re.fullmatch(r"[\w%./][\w%./+=,@^-]{0,999}", pattern):
        example = "logs/" if profile.pbs else "logs/%x-%j.out"
        raise InputError(
            f"{pattern[:200]!r} cannot name a log. No shell reads it, so write the path out, with "
            f"no spaces, $ or ~, as in --output {example}",
            option="output",
        )
    return pattern


def checked_mail(address: str) -> str:
    if not re.fullmatch(r"\w[\w.+=-]{0,99}@\w[\w.-]{0,199}", address, re.ASCII):
        raise InputError(
            f"{address[:200]!r} is no e-mail address. Give one, as you@example.org.", option="mail"
        )
    return address
