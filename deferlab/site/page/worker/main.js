// The worker: start Pyodide, and pass the page's requests to deferlab.site.kernel.

import "./utc.js";
import { fetchBundle, gunzipped } from "../bundle.js";
import { HOME, Home } from "./home.js";

let site, pyodide, home, startup, kernel, interruptUrl, input, graphviz;
let folder = null;
const url = (name) => site.root + site.files[name];

function install(files, fs = pyodide.FS) {
  const folders = new Set([...files.keys()].map((path) => path.slice(0, path.lastIndexOf("/"))));
  for (const path of folders) fs.mkdirTree(path);
  for (const [path, bytes] of files) fs.writeFile(path, bytes, { canOwn: true });
}

// Python imports this as `deferlab_worker`.
const forPython = {
  send: (message, buffers) => postMessage({ message, buffers }),
  report_in: () => postMessage({}),
  // An error is returned as text: Pyodide cannot turn the rejection of a bare promise into an exception.
  load: (name) => fetchBundle(url(name)).then(install, String),
  read_input: () => (input = Promise.withResolvers()).promise,
  async graphviz(source, format) {
    graphviz ??= await (await import(url("graphviz"))).instance();
    return graphviz.renderString(source, { format });
  },
  was_interrupted() {
    if (!interruptUrl) return false;
    try {
      const request = new XMLHttpRequest();
      request.open("GET", interruptUrl, false);
      request.send();
      return false;
    } catch {
      interruptUrl = null;
      return true;
    }
  },
};

async function start(language) {
  const wasm = gunzipped(url("wasm"), { "Content-Type": "application/wasm" });
  const bundles = ["start", "deferlab"].map((name) => fetchBundle(url(name)));
  const [{ loadPyodide }, emscripten, standard] = await Promise.all([
    import(url("pyodide")),
    import(url("emscripten")),
    fetchBundle(url("standard")),
    wasm, // Pyodide would wait for ever if this failed
  ]);
  const realFetch = fetch;
  globalThis.fetch = (place, ...rest) => (String(place).endsWith(".asm.wasm") ? wasm : realFetch(place, ...rest));
  pyodide = await loadPyodide({
    indexURL: site.root,
    createPyodideModule: emscripten.default,
    stdLibURL: "data:,", // it comes as plain files, so that most of it can come later
    fsInit: (fs) => install(standard, fs),
    lockFileContents: site.lock,
    packageBaseUrl: site.root,
    env: { HOME, PYTHONPATH: site.standard_library, DEFERLAB_LANG: site.editions[language].labels, PYTHONDONTWRITEBYTECODE: "1" },
  });
  globalThis.fetch = realFetch;
  pyodide._api.on_fatal = (error) => postMessage({ fatal: "crashed", detail: String(error) });
  (await Promise.all(bundles)).forEach((files) => install(files));
  home = new Home(pyodide.FS);
  pyodide.registerJsModule("deferlab_worker", forPython);
  startup = pyodide.pyimport("deferlab.site.kernel.startup");
  kernel = await startup.start.callPromising();
  setInterval(forPython.report_in, 500); // while Python waits; while it runs, it calls this by itself
  return {};
}

async function serve(data) {
  home.apply(data.files);
  if (data.folder !== folder || pyodide.FS.cwd() === "/") {
    folder = data.folder;
    pyodide.FS.mkdirTree(`${HOME}/${folder}`);
    pyodide.FS.chdir(`${HOME}/${folder}`);
  }
  interruptUrl = data.interruptUrl;
  const ticking = setInterval(() => kernel.tick(), 250);
  const reply = await kernel.answer.callPromising(data.request, data.buffers);
  clearInterval(ticking);
  interruptUrl = null;
  return { reply, files: home.changes() };
}

async function handle(data) {
  site ??= data.start.site;
  try {
    postMessage({ done: await (data.start ? start(data.start.language) : serve(data)) });
  } catch (error) {
    postMessage({ fatal: data.start ? "not_started" : "crashed", detail: String(error) });
  }
}

// Python does one thing at a time. A request waits for at most one step of the warm-up.
let turn = Promise.resolve();
const inTurn = (work) => (turn = turn.then(work, work));

async function warmUp() {
  while (await inTurn(() => kernel && startup.warm_up.callPromising())) {
    await new Promise((resume) => setTimeout(resume));
  }
}

onmessage = ({ data }) => {
  if ("input" in data) return input?.resolve(data.input ?? undefined);
  inTurn(() => handle(data));
  if (data.start) warmUp();
};
