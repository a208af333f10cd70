// The request of the script form: in its fields, and in the page's address.
import { element } from "./elements.js";

// The reader's cluster, and the theme's search.
const NOT_OURS = ["cluster", "h", "q"];
const RUNS = ["command", "shell", "resume-with", "env"];

export function requestOf(form) {
  const key = (name) => (name === "command" && form.elements["new-shell"].checked ? "shell" : name);
  return Object.fromEntries([...new FormData(form)].filter(([, value]) => value.trim()).map(([name, value]) => [key(name), value]));
}

export function writeAddress(form) {
  history.replaceState(null, "", `?${new URLSearchParams(requestOf(form))}${location.hash}`);
}

function fill(field, value) {
  if (field.type === "checkbox") return (field.checked = !/^(0|false|no)$/i.test(value));
  // `new` says what is wrong with a value that is not on offer.
  if (field.options && ![...field.options].some((option) => option.value === value)) field.add(new Option(value.slice(0, 60), value));
  field.value = value;
}

// The fields that show only for some choices.
function wireChoices(form) {
  const { template, env, "new-env-choice": choice } = form.elements;
  const resuming = form.querySelector("[data-part=resuming]");
  const resumes = () => "resumes" in template.selectedOptions[0].dataset;
  choice.value = [...choice.options].some(({ value }) => value === env.value) ? env.value : "other";
  env.hidden = choice.value !== "other";
  resuming.hidden = !resumes();
  choice.addEventListener("input", () => {
    env.hidden = choice.value !== "other";
    env.value = env.hidden ? choice.value : "";
  });
  template.addEventListener("input", () => (resuming.hidden = resuming.disabled = !resumes()));
}

export function takeLink(form) {
  // Or else each later request would tell the web server what the address holds.
  document.head.append(element("meta", { name: "referrer", content: "strict-origin" }));
  const linked = new Map([...new URLSearchParams(location.search)].filter(([key]) => !NOT_OURS.includes(key)));
  const leftOut = [];
  for (const [key, value] of linked) {
    const name = { shell: "command", gpu: "gpu-type" }[key] ?? key;
    const field = [...form.elements].find((each) => each.name && each.name === name);
    if (!field || (key === "command" && linked.get("shell"))) leftOut.push(`“${key.slice(0, 40)}”`);
    else if (value || field.type === "checkbox") fill(field, key === "gpu" && value === "none" ? "" : value);
  }
  form.elements["new-shell"].checked = Boolean(linked.get("shell"));
  form.querySelector("details").open = [...form.querySelectorAll("details input")].some(({ value }) => value);
  wireChoices(form);
  const isPreset = (key) => key === "env" && form.elements.env.hidden;
  return { leftOut, hasRequest: linked.size > leftOut.length, runsSomething: RUNS.some((key) => linked.get(key) && !isPreset(key)) };
}
