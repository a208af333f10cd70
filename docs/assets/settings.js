// The one owner of the reader's cluster, and of their user name and account on each cluster.
// They are kept in this browser alone. Whatever shows them watches here, and keeps no copy.

const PREFIX = "hpcguide.1."; // 1 is the format of what is stored.

// The cluster that this page is for, if it is a handbook's.
export const handbook = document.querySelector("[data-handbook]")?.dataset.handbook;
// The address of the site's top, which is the handbook's own where there is only one.
export const siteTop = new URL(document.querySelector("[data-top]")?.dataset.top || ".", location);

// What the browser refused to store lasts for this page only.
const unsaved = new Map();
const watchers = [];
const announce = () => watchers.forEach((watcher) => watcher());

export function read(key) {
  try {
    return unsaved.get(key) ?? localStorage.getItem(PREFIX + key) ?? "";
  } catch {
    return "";
  }
}

export function write(key, value) {
  try {
    if (value) localStorage.setItem(PREFIX + key, value);
    else localStorage.removeItem(PREFIX + key);
  } catch {
    unsaved.set(key, value);
  }
  announce();
}

// Calls `watcher` now, and after each change: here, in another browser tab, or before Back was pressed.
export function watch(watcher) {
  watchers.push(watcher);
  watcher();
}

addEventListener("storage", announce);
addEventListener("pageshow", announce);
