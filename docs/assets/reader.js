// All that the site adds in the browser. Every page reads as well without it.
import { mendAccess } from "./access.js";
import { startActions } from "./actions.js";
import { startClusters } from "./clusters.js";
import { startLogMatcher, startQuotedResult } from "./failures.js";
import { startOwnNames } from "./own-names.js";

const logBox = document.querySelector(".log-matcher");
const picker = document.querySelector(".picker");

addEventListener("load", mendAccess); // By then the theme has wrapped the tables.
startClusters();
startOwnNames();
startActions();
startQuotedResult(document.querySelector(".md-search"));
if (logBox) startLogMatcher(logBox);
if (picker) import("./picker.js").then(({ startPicker }) => startPicker(picker));
