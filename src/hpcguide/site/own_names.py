"""Mark the example user's names in code, so that assets/own-names.js can put in the reader's."""

import re

from hpcguide.clusters import Profile
from hpcguide.pages.scope import slot
from hpcguide.site.markup import render
from hpcguide.website import EXAMPLE_ADDRESS


def example_names(cluster: Profile | None) -> str:
    """Its groups stand for the reader's `account`, `user` or `initial`, and for the `site`."""
    if not cluster:
        return "(?!)"
    user = cluster.defaults.user
    # An account may hold the user's name, as personal-student does, so it is tried first.
    names = ({"account": cluster.account.example} if cluster.account else {}) | {"user": user}
    whole = (rf"(?<![\w-])(?P<{kind}>{re.escape(name)})(?![\w-])" for kind, name in names.items())
    initial = rf"(?<=/)(?P<initial>{user[0]})(?=/{user}\b)"
    return "|".join([f"(?P<site>{re.escape(EXAMPLE_ADDRESS)})", *whole, initial])


def marked(name: re.Match[str]) -> str:
    return f'<span data-own="{name.lastgroup}">{name[0]}</span>'


def with_own_names(html: str, cluster: Profile | None) -> str:
    """Mark inline code, and add the form. Blocks are marked as they are highlighted."""
    names = example_names(cluster)
    html = re.sub(r"(?<=<code>)[^<]*(?=</code>)", lambda code: re.sub(names, marked, code[0]), html)
    return (
        html.replace(slot("own_names"), render("own_names.html", cluster=cluster), 1)
        if cluster
        else html
    )
