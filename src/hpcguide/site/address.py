"""Put the site's own address where a page was written and proven with the example's."""

from urllib.parse import quote

from hpcguide.website import EXAMPLE_ADDRESS


def for_a_shell(site_url: str | None) -> str | None:
    """An address that ends in a slash, and is one plain word to bash and to HTML alike."""
    return site_url and f"{quote(site_url.rstrip('/'), safe=':/%')}/"


def with_address(text: str, site: str | None) -> str:
    """With none, assets/own-names.js puts in the one at which the page is being read."""
    if not site:
        return text
    return text.replace(f'<span data-own="site">{EXAMPLE_ADDRESS}</span>', site).replace(
        EXAMPLE_ADDRESS, site
    )
