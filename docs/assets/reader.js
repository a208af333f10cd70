// All that the site adds in the browser. Every page reads as well without it.
import { mendAccess } from "./access.js";
import { startActions } from "./actions.js";
import { startClusters } from "./clusters.js";
import { startOwnNames } from "./own-names.js";

addEventListener("load", mendAccess); // By then the theme has wrapped the tables.
startClusters();
startOwnNames();
startActions();
for (const form of document.querySelectorAll("[data-tool]")) {
  import(`./${form.dataset.tool}.js`).then(({ start }) => {
    start(form);
    form.hidden = false;
  });
}
