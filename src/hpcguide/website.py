"""The site that hands out this command: where it keeps the wheel, and what its address is."""

import importlib.metadata
import json
import os
import re

# Pages are written and proven with this address. A built site shows its own in its place.
EXAMPLE_HOST = "hpcguide.example"
EXAMPLE_ADDRESS = f"https://{EXAMPLE_HOST}/"
# The label of the site's address in the metadata of the wheel that it hands out.
LINK_LABEL = "Handbooks"


def release() -> str:
    """The version without the hash of its build, which would change a page's text each time."""
    return importlib.metadata.version("hpcguide").partition("+")[0]


def wheel_path() -> str:
    """From the site's top."""
    return f"command/hpcguide-{release()}-py3-none-any.whl"


def site_address() -> str:
    """Ends in a slash. Empty if the command came from no site, as with `pip install git+URL`."""
    address = os.environ.get("HPCGUIDE_SITE") or _installed_from()
    return address and f"{address.rstrip('/')}/"


def _installed_from() -> str:
    """Where pip fetched the wheel. One that was copied by hand still names its site."""
    for package in importlib.metadata.distributions(name="hpcguide"):
        url = json.loads(package.read_text("direct_url.json") or "{}").get("url", "")
        if fetched := re.fullmatch(r"(https?://.+/)command/[^/]+\.whl", url):
            return fetched[1]
        links = (link.partition(", ") for link in package.metadata.get_all("Project-URL") or ())
        return next((str(address) for label, _, address in links if label == LINK_LABEL), "")
    return ""
