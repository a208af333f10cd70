// A box whose text, or chosen file, goes to one of hpcguide's tools as bytes.
import { paragraph, withCode } from "./elements.js";
import { follower, startPython } from "./python.js";

// To lay out more than this in a text area would freeze the page.
const MOST_SHOWN = 200_000;

export function startTextBox(box, tool, show) {
  const [area, chooser, place] = ["textarea", "[type=file]", "[data-part=answer]"].map((selector) => box.querySelector(selector));
  let held = null; // A file, or a paste that is too long to show.
  let fault = "";

  async function read() {
    const given = held ?? new Blob([area.value.trim() && area.value]);
    fault = given.size > Number(box.dataset.most) ? box.dataset.tooMuch : "";
    if (fault || !(held || given.size)) return null;
    return given.arrayBuffer().catch(() => ((fault = "That file cannot be read. Choose it again."), null));
  }

  const update = follower(box, tool, read, (answer) => {
    const remark = answer?.unreadable ? `That cannot be read: ${answer.unreadable}` : fault;
    const parts = show(remark ? null : answer, held?.name);
    place.replaceChildren(...(remark ? [paragraph(...withCode(remark))] : parts));
  });

  function hold(blob, words = "") {
    [held, area.placeholder] = [blob, words];
    if (!(blob instanceof File)) chooser.value = "";
    if (blob) area.value = "";
    update();
  }

  area.addEventListener("input", () => hold(null));
  area.addEventListener("beforeinput", (event) => {
    if (!(event.data?.length > MOST_SHOWN)) return;
    event.preventDefault();
    hold(new Blob([event.data]), "Your paste is too long to show here. The answer is for all of it.");
  });
  chooser.addEventListener("change", () => {
    const [file] = chooser.files;
    if (file) hold(file, `The answer is for the file ${file.name}.`);
  });
  // So that choosing the same file again, once it has changed, reads it again.
  chooser.addEventListener("click", () => (chooser.value = ""));
  box.addEventListener("focusin", () => startPython(box));
}
