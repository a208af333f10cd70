// The troubleshooting page's box, which shows what `hpcguide why` makes of a log.
import { admonition, element, paragraph, withCode } from "./elements.js";
import { startTextBox } from "./text-box.js";

// An error of another cluster's has no entry on this page.
function titleOf({ id, title }) {
  return document.getElementById(id) ? element("a", { href: `#${id}` }, ...withCode(title)) : element("span", {}, ...withCode(title));
}

// The entry's own paragraph has the links that a terminal goes without.
function fixOf({ id, fix }) {
  const own = document.querySelector(`h3#${CSS.escape(id)} ~ .fix`);
  return own?.cloneNode(true) ?? paragraph(element("strong", {}, "Fix. "), ...withCode(fix));
}

function explain(answer) {
  if (!answer) return [];
  const [first, ...others] = answer.causes;
  const notes = answer.notes.map((note) => paragraph(...withCode(note)));
  if (!first) return [paragraph("No known error is in this text. If the job failed, search for its first error."), ...notes];
  const line = paragraph(`Line ${first.number}: `, element("samp", {}, first.line));
  const detail = first.detail ? [paragraph(...withCode(first.detail))] : [];
  return [admonition("failure", titleOf(first), line, ...detail, fixOf(first)), ...others.map((each) => paragraph("Also: ", titleOf(each))), ...notes];
}

export const start = (box) => startTextBox(box, "why", explain);
