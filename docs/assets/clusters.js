// Remember the reader's cluster, and take a link for any reader on to their handbook.
import * as settings from "./settings.js";

export function startClusters() {
  const links = [...document.querySelectorAll("a[data-cluster]")];
  const keepPlace = () => links.forEach((link) => Object.assign(link, { search: location.search, hash: location.hash }));
  for (const link of links) link.addEventListener("click", () => (keepPlace(), settings.write("cluster", link.dataset.cluster)));
  keepPlace();
  // A colleague's link to a page of another handbook does not change the reader's own.
  const chooses = document.querySelector("[data-first]") || !settings.read("cluster");
  if (settings.handbook && chooses) settings.write("cluster", settings.handbook);

  const wanted = new URLSearchParams(location.search).get("cluster") ?? settings.read("cluster");
  const own = links.find((link) => link.closest(".any-cluster") && link.dataset.cluster === wanted);
  if (own) location.replace(own.href);
}
