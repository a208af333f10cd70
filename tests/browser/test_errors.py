"""From an error to its entry: the box for a log, and the search."""

import json

from click.testing import CliRunner
from log_cases import CASES, HARMLESS, OWN_FAULT, REPORTED, raised
from playwright.sync_api import expect

from hpcguide.cli import main

expect.set_options(timeout=30_000)

IN_THE_BROWSER = """async (logs) => {
  const { matcherOf } = await import("../../../assets/matching.js");
  const forAll = await fetch("../../../troubleshooting/catalogue.json");
  const { causes } = matcherOf(await forAll.json());
  return logs.map((log) => causes(log).map((seen) => [seen.failure.id, seen.line]));
}"""
SEARCHES = {
    "No CUDA GPUs are available": "no-gpu",
    "no cuda gpus are available": "no-gpu",
    "DataLoader worker … is killed by signal": "killed",
    "bind [127.0.0.1]:8888: Address already in use": "laptop-port-taken",
    "$'\\r': command not found": "windows-line-endings",
    raised("torch.OutOfMemoryError: CUDA out of memory. Tried to allocate"): "cuda-out-of-memory",
    "student@fir.alliancecan.ca: Permission denied (publickey).": "public-key",
    "ModuleNotFoundError: No module named 'torch'": "missing-package",
    **{REPORTED[name]: name for name in ("cpu-binding", "glibc-not-found", "invalid-qos")},
}


def of_the_command(log):
    printed = CliRunner().invoke(main, ["why", "-", "--json"], input=log).stdout
    return [[cause["id"], cause["line"]] for cause in json.loads(printed)["causes"]]


def test_the_box_gives_the_commands_answer_and_sends_nothing(visit):
    page = visit("clusters/fir/troubleshooting/")
    logs = [case.log for case in CASES]
    assert page.evaluate(IN_THE_BROWSER, logs) == [of_the_command(log) for log in logs]

    box, answer = page.get_by_label("Your log"), page.locator(".log-matcher__answer")
    box.fill(HARMLESS)
    expect(answer).to_contain_text("No known error")
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    for case in (case for case in CASES if case.name in REPORTED):
        if not page.locator(f"h3#{case.first}").count():  # It cannot happen on this cluster.
            continue
        box.fill(case.log)
        assert answer.locator("a").first.get_attribute("href").endswith(f"/#{case.first}")
    box.fill(OWN_FAULT.replace("division", "<b>division</b>"))
    expect(answer.locator("samp")).to_contain_text("<b>division</b>")
    assert [url for url in requests if "search" not in url] == []  # The theme loads its index.
    answer.get_by_role("link").first.click()
    expect(page.locator("#python-exception")).to_be_in_viewport()


def search(page, query):
    box = page.get_by_role("textbox", name="Search")
    box.click()
    box.fill(query.replace("\n", " "))
    page.keyboard.press("End")


def test_a_quoted_message_finds_its_entry_first(visit, built):
    page = visit("clusters/fir/how-to/tmux/", search=True)
    for query, entry in SEARCHES.items():
        search(page, query)
        first = page.locator(".md-search-result__item a").first
        expect(first).to_have_attribute("href", f"{built[1]}clusters/fir/troubleshooting/#{entry}")
    page.keyboard.press("Enter")
    page.wait_for_url(f"**/troubleshooting/#{entry}")


def test_other_words_are_left_to_the_theme_and_programs_are_not_searched(visit, built):
    page = visit("clusters/fir/", search=True)
    search(page, "tmux")
    expect(page.locator(".md-search-result__item").first).to_contain_text("tmux")
    index = (built[0] / "clusters/fir/search/search_index.json").read_text()
    assert "qdel" not in index
    assert "sbatch" in index
    assert "optimizer.zero_grad" not in index
