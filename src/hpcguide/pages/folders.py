"""Where a handbook's reader works, as a shell on the cluster and one on the laptop spell it."""

from hpcguide.clusters import Profile
from hpcguide.clusters.model import Storage

_FIRST_FOLDER = "hello"


def path_of(profile: Profile, storage: Storage) -> str:
    if storage.variable:
        return f"${storage.variable}"
    return profile.fill(storage.link or storage.path)


def first_folder(profile: Profile) -> str:
    """The one that the first page makes."""
    return f"{path_of(profile, profile.storage[profile.defaults.storage])}/{_FIRST_FOLDER}"


def remote_workspace(profile: Profile) -> str:
    """The laptop lacks the cluster's variables, and a home's path differs for each person."""
    storage = profile.storage[profile.defaults.storage]
    path = profile.fill(storage.link or storage.path).removeprefix("~/")
    return "" if profile.defaults.storage == "home" else f"{path}/"


def remote_first_folder(profile: Profile) -> str:
    return f"{remote_workspace(profile)}{_FIRST_FOLDER}"
