// The form for the reader's names, and the words that it replaces in the page.
import * as settings from "./settings.js";

// A name that passes is one plain word to bash, ssh and sbatch: it needs no quotes anywhere.
const NAME = /^\w[\w.-]{0,63}$/;
const USUAL_NOTE = "The blocks take these names as you type. They never leave this browser.";
const RULE = "Use up to 64 of the letters a to z, digits and _ . - with no . or - first.";
const form = document.querySelector(".own-names");
const inputs = [...(form?.elements ?? [])];

const typed = (kind) => settings.read(`${settings.handbook}.${kind}`);
const valid = (kind) => (NAME.test(typed(kind)) ? typed(kind) : "");

// The site's top, as one plain word for bash. The build has put it in already if it was told of it.
const encoded = (mark) => `%${mark.charCodeAt(0).toString(16)}`;

function ownName(kind, example) {
  if (kind === "site") return settings.siteTop.origin + settings.siteTop.pathname.replace(/[^\w/.%~-]/g, encoded);
  if (kind === "initial") return valid("user").slice(0, 1);
  // An example account such as personal-student follows the user name, until an account is given.
  const exampleUser = document.querySelector("[data-handbook]").dataset.user;
  return valid(kind) || (valid("user") && example.includes(exampleUser) ? example.replace(exampleUser, valid("user")) : "");
}

export function ownAccount() {
  const example = form?.elements.account?.dataset.example;
  return example ? ownName("account", example) : "";
}

function fillNames() {
  for (const span of document.querySelectorAll("[data-own]")) {
    span.dataset.example ??= span.textContent;
    const name = ownName(span.dataset.own, span.dataset.example);
    span.textContent = name || span.dataset.example;
    span.classList.toggle("is-own", Boolean(name));
  }
}

function warning() {
  const refused = inputs.find(({ name }) => typed(name) !== valid(name));
  if (refused) return `“${typed(refused.name)}” cannot be used, so the blocks still show the example. ${RULE}`;
  const [account, prefixes] = [valid("account"), form.dataset.prefixes.match(/\S+/g) ?? [""]];
  if (prefixes.some((prefix) => account.startsWith(prefix) || prefix.startsWith(account))) return "";
  return `Accounts on ${form.dataset.title} start with ${prefixes.join(" or ")}, so expect it to refuse ${account}.`;
}

function showForm() {
  for (const input of inputs) {
    if (input.value.trim() !== typed(input.name)) input.value = typed(input.name);
    input.placeholder = ownName(input.name, input.dataset.example) || input.dataset.example;
    input.setAttribute("aria-invalid", typed(input.name) !== valid(input.name));
  }
  const note = form.querySelector(".choices__note");
  note.textContent = warning() || USUAL_NOTE;
  note.classList.toggle("is-warning", Boolean(warning()));
  form.hidden = false;
}

export function startOwnNames() {
  settings.watch(fillNames);
  if (!form) return;
  settings.watch(showForm);
  // A refused name is kept too, so that its warning stays, and no part of it passes for the name.
  form.addEventListener("input", ({ target }) => settings.write(`${settings.handbook}.${target.name}`, target.value.trim()));
  form.addEventListener("submit", (event) => event.preventDefault());
}
