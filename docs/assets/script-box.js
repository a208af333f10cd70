// The box that shows what `hpcguide check` finds in a script, and what `--fix` makes of it.
import { download } from "./actions.js";
import { element, paragraph, showCode, withCode } from "./elements.js";
import { startTextBox } from "./text-box.js";

const MOST_LINES = 100;

function lineWith(findings) {
  const [{ line, text }] = findings;
  const said = findings.map(({ severity, message, fix, rule }) =>
    element("p", { className: `finding finding--${severity}` }, element("strong", {}, `${severity}: `), message, ". ", ...withCode(fix), element("small", {}, ` [${rule}]`)),
  );
  return element("li", {}, element("p", { className: "findings__line" }, element("b", {}, `Line ${line}`), element("samp", {}, text)), ...said);
}

function report(findings) {
  if (!findings.length) return [paragraph("Nothing found that the scheduler would refuse or misread. The script was read, and not run.")];
  const lines = [...new Set(findings.map(({ line }) => line))];
  const items = lines.slice(0, MOST_LINES).map((line) => lineWith(findings.filter((each) => each.line === line)));
  const rest = lines.length > MOST_LINES ? [paragraph(`${lines.length - MOST_LINES} later lines have findings too. Mend these first.`)] : [];
  return [element("ul", { className: "findings" }, ...items), ...rest];
}

export function start(box) {
  const block = box.querySelector(".block");
  startTextBox(box, "check", (answer, filename = "job.sh") => {
    block.hidden = !answer?.mended;
    if (answer?.mended) {
      showCode(block, new TextDecoder().decode(answer.mended).replace(/\n$/, ""));
      block.querySelector("[data-part=save]").onclick = () => download(filename, [answer.mended]);
    }
    return answer ? report(answer.findings) : [];
  });
}
