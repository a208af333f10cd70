"""What a reader does on a page."""

from pathlib import Path

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

expect.set_options(timeout=30_000)

# Colour is all that a word of highlighted code has to judge, so one of each kind will do. With
# thousands, axe takes ten times as long.
THIN_OUT = """() => {
  const seen = new Set();
  for (const span of document.querySelectorAll(".block code span:not(:has(*))")) {
    const around = [span.closest(".block"), span.parentElement, span];
    const kind = around.map((each) => each.className).join();
    if (seen.has(kind)) span.replaceWith(span.textContent);
    else if (span.checkVisibility()) seen.add(kind);
  }
  document.querySelector("article")?.normalize();
}"""


def give_names(page, user, account=None):
    page.get_by_label("Your user name").fill(user)
    if account:
        page.get_by_label("Your account").fill(account)


def file_block(page, name):
    return page.locator(".block", has=page.locator(f"samp:text-is('{name}')")).first


def copied(page, block, button="Copy"):
    block.get_by_role("button", name=button).click()
    return page.evaluate("navigator.clipboard.readText()")


def downloaded(page, button):
    with page.expect_download() as download:
        button.click()
    return download.value.suggested_filename, Path(download.value.path()).read_bytes()


def shown(block):
    """A block's file, without the command around it."""
    return block.locator(".block__file").text_content()


def settled(page):
    """Until Python has answered the latest change."""
    page.wait_for_function("!document.querySelector('.is-busy')", polling=10)


def grave_findings(page, within=None):
    page.evaluate(THIN_OUT)
    results = Axe().run(page, within, options={"resultTypes": ["violations"]}).response
    assert results["passes"]
    return [
        (
            each["id"],
            [node["html"][:150] for node in each["nodes"][:3]],
            each["nodes"][0]["failureSummary"],
        )
        for each in results["violations"]
        if each["impact"] in ("serious", "critical")
    ]
