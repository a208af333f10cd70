// Show one of the scripts that the build wrote to scripts.json. Nothing is rendered here.
import { download } from "./actions.js";
import { fillNames } from "./own-names.js";

const ENVIRONMENTS = {
  ".venv": "The .venv that you built",
  container: "The image that you built",
  auto: "The first job sets it up",
  uv: "You set it up with uv sync",
};
const WORDS = { template: "The template", gpu: "The GPU type", env: "The Python" };

function setOptions(select, labels, wanted) {
  select.replaceChildren(...[...labels].map(([value, label]) => new Option(label, value)));
  if (labels.has(wanted)) select.value = wanted;
}

function fileLinks(files) {
  return Object.entries(files).flatMap(([name, href], index) => {
    const link = Object.assign(document.createElement("a"), { href, textContent: name });
    link.download = name.split("/").pop();
    return index ? [", ", link] : [link];
  });
}

async function fetched(address) {
  const answer = await fetch(address);
  if (!answer.ok) throw new Error(`${address}: ${answer.status}`);
  return answer;
}

// In a folder of its own, so that unpacking it replaces none of the reader's files.
async function downloadArchive(script, text) {
  const { tar } = await import("./tar.js");
  const others = Object.entries(script.files).map(async ([name, href]) => [name, await (await fetched(href)).text()]);
  const files = [[script.filename, text], ...(await Promise.all(others))];
  download(`${script.template}.tar`, tar(files.map(([name, each]) => [`${script.template}/${name}`, each])));
}

export async function startPicker(picker) {
  const form = picker.querySelector("form");
  const { template, gpu, env } = form.elements;
  const [note, block, files] = [".choices__note", ".block", ".picker__files"].map((selector) =>
    picker.querySelector(selector),
  );
  const warning = picker.querySelector(".picker__warning");
  const scripts = await fetched("scripts.json").then((answer) => answer.json()).catch(() => null);
  let script = null;

  function showScript() {
    const code = document.createElement("code");
    code.innerHTML = `${script.html}\n`; // The build escaped it.
    code.tabIndex = 0;
    const pre = document.createElement("pre");
    pre.append(code);
    block.querySelector(".highlight").replaceChildren(pre);
    block.querySelector("samp").textContent = script.filename;
    const standIns = script.standIns.length ? ` by a stand-in: ${script.standIns.join(", ")}` : "";
    block.querySelector(".block__badge").textContent = `◇ accepted${standIns}`;
    block.dataset.evidence = "accepted";
    files.querySelector("span").replaceChildren(...fileLinks(script.files));
    files.querySelector("code").textContent = `tar -xf ${script.template}.tar`;
    fillNames();
  }

  function show(found, remark) {
    script = found;
    block.hidden = !script;
    warning.hidden = !script?.warning;
    warning.lastElementChild.textContent = script?.warning ?? "";
    files.hidden = !script || !Object.keys(script.files).length;
    for (const select of [template, gpu, env]) select.disabled = !script;
    note.textContent = remark;
    if (script) showScript();
  }

  function pick(wanted) {
    const summaries = scripts.map((each) => [each.template, `${each.template}: ${each.summary}`]);
    const offered = new Map(summaries);
    setOptions(template, offered, offered.has(wanted.template) ? wanted.template : "gpu");
    const ofTemplate = scripts.filter((each) => each.template === template.value);
    setOptions(gpu, new Map(ofTemplate.map((each) => [each.gpu, each.model])), wanted.gpu);
    const forms = ofTemplate.filter((each) => each.gpu === gpu.value);
    setOptions(env, new Map(forms.map((each) => [each.env, ENVIRONMENTS[each.env]])), wanted.env);
    show(forms.find((each) => each.env === env.value), "");
    const choice = { template: template.value, gpu: gpu.value };
    if (script !== forms[0]) choice.env = env.value;
    history.replaceState(null, "", `?${new URLSearchParams(choice)}`);
  }

  const chosen = () => ({ template: template.value, gpu: gpu.value, env: env.value });

  form.addEventListener("change", () => {
    // A template with one form leaves no choice to carry over to the next.
    pick({ ...chosen(), env: env.length > 1 ? env.value : undefined });
  });
  files.querySelector("button").addEventListener("click", () => {
    downloadArchive(script, block.querySelector(".block__file").textContent).catch(() => {
      note.textContent = "The files could not be loaded. Check your connection, and try again.";
    });
  });

  const linked = Object.fromEntries(new URLSearchParams(location.search));
  picker.hidden = false;
  if (!scripts) return show(null, "The scripts could not be loaded. Reload the page.");
  if (!scripts.length) return show(null, "The lab has accepted no script for this cluster yet. The command hpcguide new writes one.");
  pick(linked);
  const missing = Object.keys(WORDS).find((key) => linked[key] && linked[key] !== chosen()[key]);
  if (missing) note.textContent = `${WORDS[missing]} “${linked[missing]}” is not on offer. This is ${script.filename} instead.`;
}
