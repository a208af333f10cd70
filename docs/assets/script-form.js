// The form that shows what `hpcguide new` writes, in the blocks that held the page's own script.
import { download } from "./actions.js";
import { admonition, element, paragraph, showCode, withCode } from "./elements.js";
import { ownAccount } from "./own-names.js";
import { follower, startPython } from "./python.js";
import { requestOf, takeLink, writeAddress } from "./request.js";
import * as settings from "./settings.js";

const part = (name) => document.querySelector(`[data-part=${name}]`);
const comment = (line) => (/^\s*#( |$)/.test(line) ? element("span", { className: "c1" }, line) : line);

function showRefusals(form, refusals) {
  for (const field of form.elements) field.ariaInvalid = null;
  const unplaced = [];
  const fields = new Set();
  for (const place of form.querySelectorAll("[data-refusal]")) place.replaceChildren();
  for (const [name, text] of refusals) {
    const place = form.querySelector(`[data-refusal="${name}"]`);
    if (!place) unplaced.push(text);
    else {
      place.append(element("span", {}, text));
      fields.add(place.parentElement.querySelector("label").textContent.replace(/--.*/, "").trim());
      place.closest("details")?.setAttribute("open", "");
      place.closest("fieldset")?.removeAttribute("hidden");
      for (const field of place.parentElement.querySelectorAll("[aria-describedby]")) field.ariaInvalid = "true";
    }
  }
  const marked = fields.size ? [`The reason is above, under “${[...fields].join("” and “")}”.`] : [];
  return refusals.length ? [admonition("failure", "No script for this request", ...[...marked, ...unplaced].map((text) => paragraph(text)))] : [];
}

function showBlocks(form, { filename, script: [before, text, after], commands }) {
  const file = element("span", { className: "block__file" }, ...text.split(/(?<=\n)/).map(comment));
  const contents = { script: [before, file, after], ...Object.fromEntries(Object.entries(commands).map(([name, each]) => [name, [each]])) };
  const { badge, claim } = form.elements.template.selectedOptions[0].dataset;
  for (const [name, content] of Object.entries(contents)) {
    const block = part(name).querySelector(".block");
    showCode(block, ...content);
    block.dataset.evidence = "checked";
    const words = name === "script" ? { textContent: badge, title: claim } : { textContent: "◇ for your request", title: "This ran in the lab only for the page's own script." };
    Object.assign(block.querySelector(".block__badge"), { href: `${form.dataset.badges}#checked`, ...words });
  }
  part("script").querySelector("samp").textContent = filename;
}

function showFiles({ files, optional, archive }) {
  const buttons = Object.keys(files).map((name) => element("button", { type: "button", className: "link" }, name));
  part("files").querySelector("span").replaceChildren(...buttons.flatMap((each, n) => (n ? [", ", each] : [each])));
  part("optional").hidden = !optional;
  part("files").hidden = !buttons.length;
  part("files").querySelector(".md-button").hidden = part("archive").hidden = !archive;
}

function fromTheLink(runs) {
  const lines = runs.map(([what, text]) => paragraph(`${what}: `, element("samp", {}, text)));
  return admonition("warning", "This came from the page's address. Read it before you copy the script", ...lines);
}

export function start(form) {
  const link = takeLink(form);
  let latest = null;
  let isUsed = link.hasRequest;

  function show(answer) {
    latest = answer?.script ? answer : null;
    const remarks = showRefusals(form, answer?.refusals ?? []);
    if (link.leftOut.length) remarks.push(paragraph(`The form has no field for the link's ${link.leftOut.join(", ")}, so that is left out.`));
    part("result").hidden = !latest;
    if (latest) {
      if (link.runsSomething && latest.runs.length) remarks.push(fromTheLink(latest.runs));
      if (latest.notes.length) remarks.push(admonition("warning", "Check this first", ...latest.notes.map((note) => paragraph(...withCode(note)))));
      for (const [name, value] of Object.entries(latest.chosen)) form.elements[name].placeholder = value;
      showBlocks(form, latest);
      showFiles(latest);
    }
    part("remarks").replaceChildren(...remarks);
  }

  const follow = follower(form, "new", () => ({ ...requestOf(form), account: ownAccount() }), show);

  // Until the answer is in, the blocks hold the script of an earlier request, which nobody may copy.
  async function update() {
    isUsed = part("result").inert = true;
    await follow();
    part("result").inert = false;
  }

  form.addEventListener("input", () => (update(), writeAddress(form)));
  addEventListener("popstate", () => isUsed && writeAddress(form)); // Back, from an anchor of this page.
  form.addEventListener("focusin", () => startPython(form));
  form.addEventListener("submit", (event) => event.preventDefault());
  settings.watch(() => isUsed && update());
  part("files").addEventListener("click", async ({ target }) => {
    if (!target.matches("button")) return;
    const name = target.matches(".link") && target.textContent;
    if (!latest) {
      const waiting = element("progress", { ariaLabel: "Loading Python into this page" });
      target.after(waiting);
      isUsed = true;
      await follow();
      waiting.remove();
    }
    if (latest && name) download(name.split("/").pop(), [latest.files[name]]);
    else if (latest) download(latest.archive[0], [latest.archive[1]]);
  });
  part("files").hidden = part("archive").hidden = false;
}
