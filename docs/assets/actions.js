// The buttons in a block's head. Each gives text exactly as it is shown, folded away or not.

export function download(name, parts) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob(parts, { type: "application/octet-stream" }));
  link.download = name;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

async function copy(button, element, text) {
  button.dataset.label ??= button.textContent;
  try {
    await navigator.clipboard.writeText(text);
    button.textContent = "Copied";
  } catch {
    // A site on plain http has no clipboard.
    element.closest("details")?.setAttribute("open", "");
    getSelection().selectAllChildren(element);
    button.textContent = "Selected: copy it now";
  }
  setTimeout(() => (button.textContent = button.dataset.label), 2000);
}

function act(button) {
  const block = button.closest(".block");
  const [code, file] = ["pre code", ".block__file"].map((selector) => block.querySelector(selector));
  switch (button.dataset.action) {
    case "copy": // With no last newline, so that nothing runs until the reader presses Enter.
      return copy(button, code, code.textContent.replace(/\n$/, ""));
    case "all":
      return copy(button, code, code.textContent);
    case "text":
      return copy(button, file, file.textContent);
    case "download":
      return download(block.querySelector("samp").textContent.split("/").pop(), [file.textContent]);
  }
}

export function startActions() {
  for (const actions of document.querySelectorAll(".block__actions")) {
    actions.hidden = false;
    for (const button of actions.children) button.addEventListener("click", () => act(button));
  }
}
