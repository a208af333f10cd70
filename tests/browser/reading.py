"""What a reader does on a page."""

from pathlib import Path

from playwright.sync_api import expect

expect.set_options(timeout=30_000)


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
