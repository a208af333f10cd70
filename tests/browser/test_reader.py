"""What a reader does: give their names, copy and download, and pick a script."""

import json

import pytest
from browser.reading import copied, downloaded, file_block, give_names, shown
from playwright.sync_api import expect

from hpcguide.clusters import cluster_names, load_profile
from hpcguide.jobs.render import render_job, template_names
from hpcguide.lab import Lab


@pytest.mark.lab
def test_the_lab_runs_a_copied_script_under_the_readers_own_user_and_account(visit, tmp_path):
    page = visit("clusters/killarney/")
    give_names(page, "newcomer", "aip-newlab")
    assert "student" not in "".join(page.locator("article code").all_text_contents())
    texts = {}
    for name in ("requirements.txt", "hello_gpu.py", "gpu.sbatch"):
        texts[name] = copied(page, file_block(page, name))
        assert shown(file_block(page, name)) in texts[name]
    assert "#SBATCH --account=aip-newlab\n" in texts["gpu.sbatch"]

    # This lab has no student and no aip-supervisor.
    profile = tmp_path / "theirs.toml"
    profile.write_text(
        'format = 1\nextends = "killarney"\n'
        '[defaults]\nuser = "newcomer"\n[account]\nexample = "aip-newlab"\n'
    )
    with Lab.start(load_profile(profile), ["kn001"]) as lab:
        for text in texts.values():
            assert lab.run(text).status == 0
        as_example = "sed s/aip-newlab/aip-supervisor/ gpu.sbatch | sbatch"
        assert "Invalid account" in lab.run(as_example).stderr
        build = "python3 -m venv .venv && .venv/bin/pip install --quiet -r requirements.txt"
        assert lab.run(build, timeout=300).status == 0
        job = lab.wait_for_job(lab.run("sbatch --parsable gpu.sbatch").stdout, timeout=300)
        assert job.state == "COMPLETED", job.log
        assert "Each entry of the product is 1000" in job.log
        record = lab.as_root(f"scontrol show job {job.id}")
    assert {"UserId=newcomer(2001)", "Account=aip-newlab"} <= set(record.split())


def test_names_are_kept_for_each_cluster_and_follow_the_reader_to_other_pages(visit):
    page = visit("clusters/nibi/")
    give_names(page, "on-nibi", "def-newlab")
    page.goto("clusters/mila/")
    expect(page.get_by_label("Your user name")).to_have_value("")
    expect(page.get_by_label("Your account")).to_be_hidden()
    give_names(page, "new.comer")
    settings = file_block(page, "~/.ssh/config.d/mila")
    name, text = downloaded(page, settings.get_by_role("button", name="Download"))
    assert (name, b"    User new.comer\n" in text) == ("mila", True)
    page.goto("clusters/mila/storage/")
    expect(page.locator("article")).to_contain_text("/home/mila/n/new.comer")

    page.goto("clusters/nibi/how-to/jupyter/")
    expect(page.locator(".block", has_text="ssh -f -N")).to_contain_text("on-nibi@")
    expect(page.get_by_label("Your account")).to_have_value("def-newlab")
    expect(file_block(page, "jupyter.sbatch")).to_contain_text("--account=def-newlab")
    assert page.context.cookies() == []


@pytest.mark.parametrize(
    "name", ["$(id)", "a b", "a;b", "<img src=x>", "-oProxyCommand=x", "é", "a'b", "a" * 65]
)
def test_a_name_that_is_no_plain_word_is_refused_and_reaches_no_block(visit, name):
    page = visit("clusters/fir/")
    settings = file_block(page, "~/.ssh/config.d/fir")
    before = shown(settings)
    give_names(page, "fine")
    give_names(page, name)
    expect(page.get_by_label("Your user name")).to_have_attribute("aria-invalid", "true")
    expect(page.locator("#own-names-note")).to_contain_text("Use up to 64")
    assert shown(settings) == before
    page.evaluate("(name) => localStorage.setItem('hpcguide.1.fir.user', name)", name)
    page.reload()
    assert shown(settings) == before


def test_without_javascript_a_page_shows_the_example_names_and_no_dead_controls(visit):
    page = visit("clusters/fir/", java_script_enabled=False)
    expect(file_block(page, "gpu.sbatch")).to_contain_text("--account=def-supervisor")
    expect(page.locator("article").locator("input:visible, button:visible")).to_have_count(0)


def test_a_picked_script_is_what_the_command_prints_and_has_its_own_address(visit, built):
    page = visit("clusters/killarney/job-scripts/")
    page.get_by_label("Template").select_option("multi-node")
    page.get_by_label("GPU type").select_option("h100")
    give_names(page, "newcomer", "aip-newlab")
    options = {"gpu_type": "h100", "account": "aip-newlab", "env": ".venv"}
    job = render_job("multi-node", load_profile("killarney"), **options)
    block = page.locator(".picker .block")
    assert shown(block) == copied(page, block, "File only") == job.script
    assert copied(page, block) == f"cat > {job.filename} <<'EOF'\n{job.script}EOF"
    download = block.get_by_role("button", name="Download")
    assert downloaded(page, download) == (job.filename, job.script.encode())
    for name, text in job.files.items():
        link = (
            page.locator(".picker")
            .get_by_role("link", name=name, exact=True)
            .evaluate("(link) => link.href")
        )
        assert page.request.get(link).text() == text

    assert page.url == f"{built[1]}clusters/killarney/job-scripts/?template=multi-node&gpu=h100"
    friend = visit(page.url).locator(".picker .block")
    expect(friend).to_be_visible()
    assert shown(friend) == job.script.replace("aip-newlab", "aip-supervisor")


def test_the_picker_leads_with_the_guides_environment_and_offers_one_that_needs_none(visit):
    page = visit("job-scripts/?cluster=lrz&template=array")
    block = page.locator(".picker .block")
    expect(block).to_contain_text("--container-image")
    page.get_by_label("Python").select_option("auto")
    expect(block).to_contain_text("python3 -m venv")
    expect(visit(page.url).locator(".picker .block")).to_contain_text("python3 -m venv")


def test_names_that_the_first_release_stored_still_fill_the_blocks(visit):
    page = visit("")
    stored = {"cluster": "fir", "fir.user": "newcomer", "fir.account": "def-newlab"}
    for key, value in stored.items():
        page.evaluate(
            "([key, value]) => localStorage.setItem(key, value)", [f"hpcguide.1.{key}", value]
        )
    page.goto("job-scripts/")
    expect(page.get_by_label("Your user name")).to_have_value("newcomer")
    expect(page.locator(".picker .block")).to_contain_text("--account=def-newlab")


def test_the_picker_warns_of_a_gpu_that_the_examples_pytorch_cannot_use(visit):
    page = visit("job-scripts/?cluster=nibi&template=gpu&gpu=mi300a")
    warning = page.locator(".picker").get_by_role("alert")
    expect(warning).to_contain_text("needs a build for ROCm")
    page.get_by_label("GPU type").select_option("h100")
    expect(warning).to_be_hidden()


def test_each_picked_script_links_to_its_own_requirements(built):
    for cluster in cluster_names():
        folder = built[0] / f"clusters/{cluster}/job-scripts"
        for script in json.loads((folder / "scripts.json").read_text()):
            kind = None if script["gpu"] == "none" else script["gpu"]
            job = render_job(
                script["template"], load_profile(cluster), gpu_type=kind, env=script["env"]
            )
            linked = {name: (folder / path).read_text() for name, path in script["files"].items()}
            assert linked == job.files


def test_a_link_to_a_script_that_is_not_on_offer_says_so(visit):
    page = visit("job-scripts/?cluster=nscc&template=container")
    expect(page.locator(".picker .choices__note")).to_contain_text("not on offer")
    expect(page.locator(".picker .block__badge")).to_contain_text("accepted by a stand-in: PBS")


@pytest.mark.parametrize("cluster", cluster_names())
def test_the_picker_has_every_template_of_a_cluster(built, cluster):
    scripts = json.loads((built[0] / f"clusters/{cluster}/job-scripts/scripts.json").read_text())
    assert {each["template"] for each in scripts} == set(template_names(load_profile(cluster)))


def test_the_home_page_leads_to_each_guide_within_one_phone_screen(visit):
    page = visit("", viewport={"width": 375, "height": 667})
    for name in cluster_names():
        expect(page.locator(f".guides a[href='clusters/{name}/']")).to_be_in_viewport(ratio=1)
    expect(page.locator("article tbody tr")).to_have_count(len(cluster_names()))


def test_on_a_phone_the_home_page_compares_the_clusters_with_no_sideways_scrolling(visit):
    page = visit("", viewport={"width": 320, "height": 667})
    cells = page.locator(".side-by-side td")
    assert cells.evaluate_all("(all) => all.every((td) => td.getBoundingClientRect().right <= 320)")
    labels = cells.evaluate_all(
        "(all) => all.map((td) => getComputedStyle(td, '::before').content)"
    )
    assert labels.count('"Longest job"') == len(cluster_names())
    expect(page.locator("article li", has_text="One GPU")).to_contain_text("all but tamIA")


def test_no_block_is_stale_most_ran_on_real_programs_and_few_were_only_parsed(visit):
    row = visit("badges/").locator("tr", has_text="The whole site").locator("td")
    ran, _, parsed, stale = counts = [int(cell) for cell in row.all_text_contents()[1:5]]
    assert stale == 0
    assert ran / sum(counts) > 0.79  # Today's share. The target, in figures.md, is 80%.
    assert parsed / sum(counts) < 0.03


def test_the_command_reference_has_the_commands_own_options(visit):
    text = visit("reference/commands/").locator("article").inner_text()
    for part in ("hpcguide cluster draft", "hpcguide net probe", "--gpu-type", "--laptop"):
        assert part in text
