// Ask hpcguide itself, which runs in a worker that starts when a form is first used.
import { element } from "./elements.js";
import { siteTop } from "./settings.js";

const HANDBOOK = new URL("..", import.meta.url);

let worker = null;
let isReady = false;
let lastId = 0;
const awaited = new Map();

function fail(reason) {
  worker?.terminate();
  [worker, isReady] = [null, false]; // The next question starts another.
  for (const { reject } of awaited.values()) reject(new Error(reason));
  awaited.clear();
}

function receive({ data: { id, answer, error, broken } }) {
  if (broken) return fail(broken);
  isReady = true;
  const { resolve, reject } = awaited.get(id);
  awaited.delete(id);
  if (error) reject(new Error(error));
  else resolve(answer);
}

export function startPython(form) {
  if (worker) return;
  worker = new Worker(new URL("python-worker.js", import.meta.url), { type: "module" });
  worker.addEventListener("message", receive);
  worker.addEventListener("error", (event) => fail(event.message ?? "its script did not load"));
  const places = { pyodide: new URL(form.dataset.pyodide, siteTop).href, zip: `${siteTop}runtime/hpcguide.zip`, profile: `${HANDBOOK}profile.pickle` };
  worker.postMessage({ places });
}

function ask(form, tool, input) {
  startPython(form);
  return new Promise((resolve, reject) => {
    awaited.set((lastId += 1), { resolve, reject });
    worker.postMessage({ id: lastId, tool, input });
  });
}

// Gives the function to call after each change. It has one question under way at a time, and shows
// only the answer to the latest. `read` gives the input, or null for none; so does `show` get null.
export function follower(form, tool, read, show) {
  const status = form.querySelector(".tool__status");
  let [running, isOutdated] = [null, false];

  function sayFailed(error) {
    const what = isReady ? "hpcguide failed on this input" : "Python could not be loaded into this page";
    const again = element("button", { type: "button", className: "link", onclick: update }, "Try again");
    status.replaceChildren(`${what} (${error.message}). `, again, ", or use the hpcguide command.");
    status.classList.add("is-warning");
  }

  async function run() {
    const doing = isReady ? "Working…" : "Loading Python into this page, once (6 MB)…";
    const progress = element("progress", { ariaLabel: doing });
    const slow = setTimeout(() => status.replaceChildren(progress, doing), isReady ? 400 : 0);
    status.classList.remove("is-warning");
    form.classList.add("is-busy");
    try {
      let answer;
      do {
        isOutdated = false;
        const input = await read();
        answer = input === null ? null : await ask(form, tool, input);
      } while (isOutdated);
      status.replaceChildren();
      show(answer);
    } catch (error) {
      show(null);
      sayFailed(error);
    }
    clearTimeout(slow);
    form.classList.remove("is-busy");
    running = null;
  }

  function update() {
    isOutdated = true;
    return (running ??= run());
  }

  return update;
}
