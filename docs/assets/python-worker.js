// Runs src/hpcguide/browser.py under Pyodide, off the page's own thread.

const giveUp = (error) => postMessage({ broken: error.message ?? String(error) });

async function fetched(address, options) {
  const answer = await fetch(address, options);
  if (!answer.ok) throw new Error(`${address.split("/").pop()}: status ${answer.status}`);
  return answer;
}

// Pyodide only logs a failure to load its WebAssembly, and then waits for ever. Nor does every
// web server give that file the type on which browsers insist.
const instantiate = WebAssembly.instantiateStreaming;
WebAssembly.instantiateStreaming = async (coming, imports) => {
  try {
    const answer = await coming;
    if (!answer.ok) throw new Error(`pyodide.asm.wasm: status ${answer.status}`);
    return await instantiate(new Response(answer.body, { headers: { "Content-Type": "application/wasm" } }), imports);
  } catch (error) {
    giveUp(error);
    throw error;
  }
};

async function start({ pyodide, zip, profile }) {
  // Their addresses stay as they are when the site is built again, so no cache may answer unasked.
  const bytes = async (address) => (await fetched(address, { cache: "no-cache" })).arrayBuffer();
  const load = async () => {
    const [{ loadPyodide }, module] = await Promise.all([import(`${pyodide}pyodide.js`), import(`${pyodide}pyodide.asm.js`)]);
    return loadPyodide({ indexURL: pyodide, packageBaseUrl: pyodide, createPyodideModule: module.default });
  };
  const [python, code, pickled] = await Promise.all([load(), bytes(zip), bytes(profile)]);
  python.unpackArchive(code, "zip");
  return python.pyimport("hpcguide.browser").Tools.load(pickled);
}

let started;
let preparing;

// A step at a time, so that a question never waits long.
function prepare() {
  if (!preparing.next().done) setTimeout(prepare);
}

onmessage = async ({ data: { places, id, tool, input } }) => {
  if (places) return (started = start(places)).catch(giveUp);
  const tools = await started.catch(() => null);
  if (!tools) return;
  try {
    const answer = tools.answer(tool, input);
    postMessage({ id, answer: answer.toJs({ dict_converter: Object.fromEntries }) });
    answer.destroy();
  } catch (error) {
    postMessage({ id, error: error.message.trim().split("\n").pop() });
  }
  if (tool === "new" && !preparing) {
    preparing = tools.prepare_new();
    setTimeout(prepare);
  }
};
