// Lead from an error to its entry: in the troubleshooting page's box, and in the search.

const ROOT = new URL("..", import.meta.url);
const MOST_CHARACTERS = 5_000_000;
const OTHER_CAUSES = 3;

let loading;
function matcher() {
  loading ??= fetch(new URL("troubleshooting/catalogue.json", ROOT))
    .then((answer) => answer.json())
    .then(async (catalogue) => (await import("./matching.js")).matcherOf(catalogue))
    .catch(() => (loading = null)); // The next keystroke tries again.
  return loading;
}

// A string among the children stays text.
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const withCode = (text) => text.split("`").map((part, n) => (n % 2 ? element("code", {}, part) : part));
const link = (failure, ...text) => element("a", { href: new URL(failure.url, ROOT) }, ...text);
const paragraph = (...children) => element("p", {}, ...children);

function answerTo(causes) {
  if (!causes.length) {
    return [paragraph("No known error is in this text. If the job failed, search for its first error.")];
  }
  const [{ failure, line, number }, ...others] = causes;
  const title = link(failure, ...withCode(failure.title));
  const cause = element(
    "div",
    { className: "admonition failure" },
    element("p", { className: "admonition-title" }, title),
    paragraph(`Line ${number}: `, element("samp", {}, line)),
    paragraph(element("strong", {}, "Fix. "), ...withCode(failure.fix)),
  );
  const also = (each) => paragraph("Also: ", link(each.failure, ...withCode(each.failure.title)));
  return [cause, ...others.slice(0, OTHER_CAUSES).map(also)];
}

export function startLogMatcher(box) {
  const log = box.querySelector("textarea");
  const show = (...parts) => box.querySelector(".log-matcher__answer").replaceChildren(...parts);
  log.addEventListener("input", async () => {
    const ready = await matcher();
    if (!log.value.trim()) show();
    else if (!ready) show(paragraph("The list of errors could not be loaded. Reload the page."));
    else if (log.value.length > MOST_CHARACTERS) {
      show(paragraph(...withCode("That is over 5 MB. Paste its end, or give the file to `hpcguide why`.")));
    } else show(...answerTo(ready.causes(log.value)));
  });
  box.hidden = false;
}

// The theme ranks by words, which cannot tell one error from a page that mentions it. So an entry
// that quotes the query goes above the theme's results, in their markup.
export function startQuotedResult(search) {
  const query = search.querySelector("input[name=query]");
  const list = element("ol", { className: "md-search-result__list", role: "presentation" });
  search.querySelector(".md-search-result__meta").after(list);
  async function update() {
    const failure = query.value && (await matcher())?.quotedIn(query.value);
    if (!failure) return list.replaceChildren();
    const article = element(
      "article",
      { className: "md-search-result__article md-typeset" },
      element("h2", {}, failure.heading),
      paragraph(...withCode(`${failure.title}. ${failure.fix}`)),
    );
    article.dataset.mdScore = Number.MAX_SAFE_INTEGER; // Enter opens the highest.
    const result = link(failure, article);
    Object.assign(result, { className: "md-search-result__link", tabIndex: -1 });
    list.replaceChildren(element("li", { className: "md-search-result__item" }, result));
  }
  query.addEventListener("input", update);
  query.addEventListener("focus", update);
  query.form.addEventListener("reset", () => list.replaceChildren());
}
