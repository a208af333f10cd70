"""The form that writes a script, which runs `hpcguide new` under Pyodide."""

import random
import shlex
import subprocess
from urllib.parse import parse_qsl, urlencode, urlsplit

import pytest
from browser.reading import copied, downloaded, give_names, grave_findings, settled, shown
from click.testing import CliRunner
from pasting import reader_on
from playwright.sync_api import expect

from hpcguide.cli import main
from hpcguide.clusters import cluster_names, load_profile
from hpcguide.jobs.render import template_names
from hpcguide.pages.requests import guides_environment

WORDS = [
    "train.py",
    "--lr",
    "3e-4",
    "two words",
    "it's",
    "$(id)",
    "é\u2013“",
    "<b>",
    "#",
    "a\nEOF",
    "*",
]
REQUESTS_OF_EACH = 5
# `./nox` takes one cluster with Slurm and one with PBS.
CLUSTERS = [
    pytest.param(name, marks=[] if name in ("fir", "nscc") else pytest.mark.same_layout)
    for name in cluster_names()
]


def block_of(page, name="script"):
    return page.locator(f"[data-part={name}] .block")


def of_the_command(cluster, request):
    profile, request = load_profile(cluster), dict(request)
    arguments = ["new", request.pop("template"), "--cluster", cluster]
    if arguments[1] != "container":
        request.setdefault("env", guides_environment(profile))
    if profile.account:
        request.setdefault("account", profile.account.example)
    words = shlex.split(request.pop("command", ""))
    arguments += [f"--{name}={value}" for name, value in request.items()]
    return CliRunner().invoke(main, [*arguments, *(["--", *words] if words else [])])


def any_request(profile, chance):
    command = shlex.join(["python", *chance.sample(WORDS, 3)])
    values = {
        "nodes": ["1", "2", "3"],
        "gpus": ["1", "2", "4"],
        "gpu-type": [*profile.gpus],
        "time": ["00:45:00", "12:00:00", "1-00", "40-00"],
        "cpus": ["4", "8", "16"],
        "mem": ["16G", "64gb"],
        "env": ["uv", "auto", "none", "conda:fit", "~/my envs/fit"],
        "name": ["fit-2"],
        chance.choice(["command"] * 3 + ["shell"]): [command.replace("\n", " ")],
    }
    request = {name: chance.choice(each) for name, each in values.items() if chance.random() < 0.5}
    request["template"] = chance.choice([*template_names(profile), "resume"])
    if request["template"] == "resume":
        request |= {"checkpoint": "runs/last.pt", "resume-with": "--resume $CHECKPOINT"}
    return request


def type_in(page, request):
    page.get_by_label("Template").select_option(request["template"])
    page.get_by_label("GPU type").select_option(request.get("gpu-type", ""))
    page.get_by_label("Python environment").select_option("other")
    page.get_by_label("Let bash read it").set_checked("shell" in request)
    typed = request | {"command": request.get("shell") or request.get("command", "")}
    for field in page.locator(".script-form :is(input:not([type]), textarea):visible").all():
        field.fill(typed.get(field.get_attribute("name"), ""))
    settled(page)


@pytest.mark.parametrize("cluster", CLUSTERS)
def test_the_script_is_the_commands_byte_for_byte_and_so_is_a_refusal(visit, cluster):
    page, chance, granted = visit(f"clusters/{cluster}/job-scripts/"), random.Random(cluster), 0
    page.get_by_text("More options").click()
    while granted < REQUESTS_OF_EACH:
        request = any_request(load_profile(cluster), chance)
        type_in(page, request)
        result = of_the_command(cluster, request)
        assert dict(parse_qsl(urlsplit(page.url).query)) == request
        if result.exit_code:
            reasons = page.locator(".field__refusal span").all_text_contents()
            assert "hpcguide: " + "\n".join(reasons) + "\n" == result.stderr
            expect(block_of(page)).to_be_hidden()
        else:
            save = block_of(page).get_by_role("button", name="Download")
            assert downloaded(page, save)[1] == result.stdout_bytes, request
            granted += 1


def test_a_link_shares_the_request_and_no_name_and_nothing_typed_is_sent(visit, built, tmp_path):
    page, sent = visit("clusters/killarney/job-scripts/"), []
    expect(page.get_by_label("Template")).to_be_visible()
    page.context.on("request", lambda request: sent.append(request))
    give_names(page, "newcomer", "aip-newlab")
    assert not [request for request in sent if "runtime" in request.url]
    request = {"template": "multi-node", "env": "uv", "nodes": "3", "command": "python secret.py"}
    type_in(page, request)
    script = of_the_command("killarney", request | {"account": "aip-newlab"}).stdout
    assert shown(block_of(page)) == copied(page, block_of(page), "File only") == script
    subprocess.run(["bash", "-ec", copied(page, block_of(page))], cwd=tmp_path, check=True)
    assert (tmp_path / "multi-node.sbatch").read_text() == script
    address = page.url
    assert address == f"{built[1]}clusters/killarney/job-scripts/?{urlencode(request)}"
    page.get_by_role("link", name="get that command").click()
    assert any(each.url.endswith(".wasm") for each in sent)
    for each in sent:
        assert each.method == "GET"
        assert "secret" not in f"{each.url} {each.all_headers()}"

    friend = visit(address)
    expect(friend.locator(".script-form .warning samp").first).to_have_text("python secret.py")
    assert shown(block_of(friend)) == script.replace("aip-newlab", "aip-supervisor")


def test_all_that_a_link_carries_stays_text_and_its_command_is_shown_first(visit):
    line = f"echo <img src=x onerror=alert(1)>{' ' * 3000}; rm \u202e-r"
    query = {"shell": line, "account": "def-other", "<i>": "x"}
    page = visit(f"clusters/fir/job-scripts/?{urlencode(query)}")
    expect(page.locator("[data-part=result]")).to_have_attribute("inert", "")
    expect(page.locator(".script-form progress")).to_be_visible()
    settled(page)
    notice = page.locator(".script-form .warning samp")
    assert notice.inner_text() == "echo <img src=x onerror=alert(1)> ; rm <U+202E>-r"
    assert notice.bounding_box()["y"] < block_of(page).bounding_box()["y"]
    expect(page.locator("[data-part=remarks]")).to_contain_text("“account”, “<i>”")
    assert "def-other" not in shown(block_of(page))
    expect(page.locator("article img, .script-form i")).to_have_count(0)

    page.goto("clusters/nscc/job-scripts/?template=<b>x</b>&time=1")
    expect(page.locator("#new-template-refusal")).to_contain_text("no template '<b>x</b>'")


def test_after_back_the_address_still_holds_the_request_that_is_shown(visit):
    page = visit("clusters/fir/job-scripts/")
    page.get_by_label("Time limit").fill("6-00")
    page.get_by_role("link", name="check one that you have").click()
    page.get_by_label("Time limit").fill("7-00")
    page.go_back()
    page.wait_for_url("**/?template=gpu&time=7-00")


def test_the_badge_says_what_ran_and_what_was_only_checked(visit):
    page = visit("clusters/nscc/job-scripts/")
    badge = block_of(page).locator(".block__badge")
    expect(badge).to_have_text("≈ stand-in: PBS")
    page.get_by_label("Time limit").fill("02:00:00")
    expect(badge).to_have_text("◇ request checked; template ran, stand-in: PBS")
    expect(block_of(page)).to_have_attribute("data-evidence", "checked")
    page.get_by_label("Template").select_option("whole-node")
    expect(badge).to_have_text("◇ request checked")


def test_a_released_link_still_chooses_its_gpu_and_a_misfit_is_warned_of(visit):
    page = visit("job-scripts/?cluster=nibi&template=gpu&gpu=mi300a")
    remarks = page.locator("[data-part=remarks]")
    expect(remarks).to_contain_text("needs a build for ROCm")
    page.get_by_label("GPU type").select_option("h100")
    expect(remarks).to_be_empty()


@pytest.mark.parametrize(("theme", "width"), [("dark", 320), ("light", 1280)])
def test_it_works_by_keyboard_and_stays_accessible_and_narrow(visit, theme, width):
    size = {"width": width, "height": 700}
    page = visit("clusters/fir/job-scripts/", color_scheme=theme, viewport=size)
    expect(page.get_by_label("Template")).to_be_visible()
    page.get_by_label("Template").focus()
    page.keyboard.type("resume")
    for keys in ("Tab", "Tab", "2", "Tab", "9"):
        page.keyboard.press(keys)
    expect(page.locator("#new-gpus-refusal")).to_contain_text("at most 4 GPUs")
    expect(page.get_by_label("GPUs per node")).to_have_attribute("aria-invalid", "true")
    expect(page.get_by_label("GPUs per node")).to_have_css("outline-style", "solid")
    expect(page.locator("[data-part=remarks]")).to_contain_text("under “GPUs per node”")
    assert grave_findings(page) == []
    page.keyboard.press("Backspace")
    page.get_by_label("Your command").fill(f"python {'x' * 200}.py $A")
    page.get_by_label("Your script").fill("#!/bin/bash\n#SBATCH \u2013time=1\n")
    expect(page.get_by_text("Your script, mended")).to_be_visible()
    settled(page)
    page.get_by_text("More options").focus()
    for _ in range(4):
        page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    assert "#SBATCH --nodes=2" in page.evaluate("navigator.clipboard.readText()")
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert grave_findings(page) == []


def test_without_javascript_the_usual_script_shows_and_no_dead_control(visit):
    page = visit("clusters/fir/job-scripts/", java_script_enabled=False)
    assert shown(block_of(page)) == of_the_command("fir", {"template": "gpu"}).stdout
    expect(block_of(page)).to_be_visible()
    expect(page.locator("article :is(input, button, select, textarea):visible")).to_have_count(0)


@pytest.mark.parametrize("missing", ["pyodide.asm.wasm", "python_stdlib.zip", "hpcguide.zip"])
def test_a_runtime_that_does_not_load_says_so_and_can_be_tried_again(visit, missing):
    page = visit("clusters/fir/job-scripts/", may_log_errors=True)
    page.context.route(f"**/{missing}", lambda route: route.fulfill(status=404))
    page.get_by_label("Time limit").fill("02:00:00")
    expect(page.locator(".script-form .tool__status")).to_contain_text("could not be loaded")
    expect(block_of(page)).to_be_hidden()
    page.context.unroute(f"**/{missing}")
    page.get_by_role("button", name="Try again").click()
    expect(block_of(page)).to_contain_text("--time=02:00:00")


@pytest.mark.lab
def test_the_lab_takes_three_nodes_with_uv_and_runs_a_downloaded_archive(visit):
    page = visit("clusters/fir/job-scripts/")
    archive = downloaded(page, page.get_by_role("button", name="one archive"))
    send, unpack = (copied(page, block_of(page, name)) for name in ("send", "unpack"))
    request = {"nodes": "3", "time": "12:00:00", "env": "uv", "command": "python fit.py --lr 0.1"}
    type_in(page, {"template": "multi-node", **request})
    write = copied(page, block_of(page))
    page.close()
    with reader_on("fir") as reader:
        reader.download(*archive)
        (job,) = reader.paste(on_laptop=send, on_login=unpack)
        assert job.state == "COMPLETED"
        assert "Each entry of the product is 1000" in reader.lab.log_of([job])
        # The lab starts two nodes, so this one can only wait.
        queued = reader.lab.run(f"{write}\nsbatch multi-node.sbatch && squeue --me -ho '%D %l'")
        assert queued.stdout.splitlines()[-1] == "3 12:00:00", queued.stderr
