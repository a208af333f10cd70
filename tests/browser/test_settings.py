"""The address says which cluster a page is for, and the reader's cluster and names stay theirs."""

import pytest
from browser.reading import file_block, give_names, shown
from playwright.sync_api import expect


def reader_of(visit, cluster):
    page = visit(f"clusters/{cluster}/")
    give_names(page, "newcomer", "def-newlab")
    return page


def stored(page):
    everything = page.evaluate("Object.entries(localStorage)")
    return {key: value for key, value in everything if key.startswith("hpcguide.")}


@pytest.mark.parametrize(
    "path",
    [
        "how-to/tmux/#find-it-again",
        "recipes/jax/",
        "troubleshooting/#disk-quota",
        "job-scripts/?template=array&gpu=h100",
    ],
)
def test_a_link_for_any_reader_asks_once_and_then_goes_on_with_its_anchor(visit, built, path):
    page = visit(path)
    page.get_by_role("link", name="Rorqual").click()
    expect(page).to_have_url(f"{built[1]}clusters/rorqual/{path}")
    page.goto("badges/")
    page.goto(path)
    expect(page).to_have_url(f"{built[1]}clusters/rorqual/{path}")
    page.go_back()
    expect(page).to_have_url(f"{built[1]}badges/")


def test_the_switch_leads_to_the_same_page_or_else_to_the_first(visit, built):
    page = visit("clusters/fir/how-to/tmux/#the-keys")
    page.get_by_text("Change cluster").click()
    page.locator(".switch").get_by_role("link", name="NSCC").click()
    expect(page).to_have_url(f"{built[1]}clusters/nscc/how-to/tmux/#the-keys")
    assert stored(page)["hpcguide.1.cluster"] == "nscc"
    page.goto("clusters/nscc/from-slurm/")
    page.get_by_text("Change cluster").click()
    page.locator(".switch").get_by_role("link", name="Mila").click()
    expect(page).to_have_url(f"{built[1]}clusters/mila/")


def test_a_colleagues_link_shows_their_cluster_and_leaves_the_settings_alone(visit):
    page = reader_of(visit, "fir")
    before = stored(page)
    page.goto("clusters/mila/how-to/tmux/")
    expect(page.locator(".block").first).to_contain_text("ssh mila")
    page.goto("job-scripts/?cluster=narval&template=array")
    expect(page.locator("[data-part=script]")).to_contain_text("new array --cluster narval")
    assert stored(page) == before


def test_previous_and_next_go_through_the_whole_handbook_and_never_leave_it(visit, built):
    page, seen = visit("clusters/nscc/"), []
    while (following := page.locator(".md-footer__link--next")).count():
        seen.append(following.evaluate("(link) => link.href"))
        page.goto(seen[-1], wait_until="domcontentloaded")
        assert page.locator("a[rel=edit], .md-content__button").count() <= 1
    pages = (built[0] / "clusters/nscc").glob("*/**/index.html")
    assert sorted(seen) == sorted(
        f"{built[1]}{path.parent.relative_to(built[0])}/" for path in pages
    )


def test_a_refused_name_stays_with_its_warning_and_no_part_of_it_is_used(visit):
    page = visit("clusters/fir/")
    name = page.get_by_label("Your user name")
    name.press_sequentially("jürgen")
    page.get_by_label("Your account").fill("def-newlab")
    for path in ("clusters/fir/how-to/tmux/", "clusters/fir/"):
        page.goto(path)
        expect(name).to_have_value("jürgen")
        expect(page.locator("#own-names-note")).to_contain_text("“jürgen” cannot be used")
    assert "User student\n" in shown(file_block(page, "~/.ssh/config.d/fir"))
    name.fill("")
    assert "hpcguide.1.fir.user" not in stored(page)


def test_two_browser_tabs_agree(visit):
    page = reader_of(visit, "fir")
    other = page.context.new_page()
    other.goto("clusters/fir/how-to/tmux/")
    give_names(other, "changed", "def-changed")
    expect(page.get_by_label("Your user name")).to_have_value("changed")
    expect(file_block(page, "gpu.sbatch")).to_contain_text("--account=def-changed")


def test_an_account_of_another_cluster_gets_a_hint(visit):
    page = reader_of(visit, "killarney")
    note = page.locator("#own-names-note")
    expect(note).to_contain_text("Accounts on Killarney start with aip-")
    for fitting in ("ai", "aip-newlab"):
        page.get_by_label("Your account").fill(fitting)
        expect(note).not_to_contain_text("start with")


def test_inline_code_and_a_personal_project_take_the_readers_name(visit):
    page = visit("clusters/nscc/")
    give_names(page, "newcomer")
    assert "#PBS -P personal-newcomer\n" in shown(file_block(page, "gpu.pbs"))
    page.goto("clusters/nscc/how-to/editors/")
    inline = page.locator("article :not(pre) > code:visible")
    expect(inline.filter(has_text="/newcomer").first).to_be_visible()
    expect(inline.filter(has_text="student")).to_have_count(0)
