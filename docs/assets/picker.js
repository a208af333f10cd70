// Show one of the scripts that the build wrote to CLUSTER.json. Nothing is rendered here.

const ENVIRONMENTS = {
  ".venv": "The .venv that you built",
  container: "The image that you built",
  auto: "The first job sets it up",
};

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

export function startPicker(picker, names) {
  const form = picker.querySelector("form");
  const { template, gpu, env } = form.elements;
  const [note, block, files] = [".choices__note", ".block", ".picker__files"].map((selector) =>
    picker.querySelector(selector),
  );
  const warning = picker.querySelector(".picker__warning");
  let scripts = [];

  function showScript(script) {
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
    names.fill();
  }

  function pick(wanted) {
    const summaries = scripts.map((each) => [each.template, `${each.template}: ${each.summary}`]);
    setOptions(template, new Map(summaries), wanted.template);
    const ofTemplate = scripts.filter((each) => each.template === template.value);
    setOptions(gpu, new Map(ofTemplate.map((each) => [each.gpu, each.model])), wanted.gpu);
    const forms = ofTemplate.filter((each) => each.gpu === gpu.value);
    setOptions(env, new Map(forms.map((each) => [each.env, ENVIRONMENTS[each.env]])), wanted.env);
    const script = forms.find((each) => each.env === env.value);
    block.hidden = !script;
    warning.hidden = !script?.warning;
    warning.lastElementChild.textContent = script?.warning ?? "";
    files.hidden = !script || !Object.keys(script.files).length;
    note.textContent = script ? "" : "No script for this cluster could be loaded. Reload the page.";
    if (!script) return;
    showScript(script);
    const choice = { cluster: names.select.value, template: template.value, gpu: gpu.value };
    if (script !== forms[0]) choice.env = env.value;
    history.replaceState(null, "", `?${new URLSearchParams(choice)}`);
  }

  async function load(wanted) {
    const cluster = names.select.value;
    const loaded = await fetch(`${cluster}.json`).then((answer) => answer.json()).catch(() => []);
    if (cluster !== names.select.value) return; // The reader has moved on meanwhile.
    scripts = loaded;
    pick(wanted);
  }

  const chosen = () => ({ template: template.value, gpu: gpu.value, env: env.value });
  form.addEventListener("change", () => {
    // A template with one form leaves no choice to carry over to the next.
    pick({ ...chosen(), env: env.length > 1 ? env.value : undefined });
  });
  names.select.addEventListener("change", () => load({ template: template.value }));

  const linked = Object.fromEntries(new URLSearchParams(location.search));
  names.choose(linked.cluster);
  picker.hidden = false;
  load({ template: "gpu", ...linked }).then(() => {
    const shown = { cluster: names.select.value, ...chosen() };
    if (!block.hidden && Object.keys(shown).some((key) => key in linked && linked[key] !== shown[key])) {
      note.textContent = "That link names a script that is not on offer. This is another one.";
    }
  });
}
