// Build parts of a page. A string among the children always stays text.

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export const paragraph = (...children) => element("p", {}, ...children);

// For our own messages, which mark code with backticks.
export const withCode = (text) => text.split("`").map((part, n) => (n % 2 ? element("code", {}, part) : part));

export function admonition(kind, title, ...children) {
  return element("div", { className: `admonition ${kind}` }, element("p", { className: "admonition-title" }, title), ...children);
}

export function showCode(block, ...children) {
  const code = element("code", { tabIndex: 0 }, ...children, "\n");
  block.querySelector(".highlight").replaceChildren(element("pre", {}, code));
}
