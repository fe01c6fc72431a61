// node in_pyodide.mjs RUNTIME FUNCTION: call a function of in_pyodide.py, with the working folder at /work.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";

const [runtime, name] = process.argv.slice(2);
const { loadPyodide } = await import(pathToFileURL(join(runtime, "pyodide.mjs")));
try {
  const pyodide = await loadPyodide({ env: { PYTHONHASHSEED: "0" } });
  pyodide.mountNodeFS("/work", process.cwd());
  pyodide.runPython(`${readFileSync(new URL("in_pyodide.py", import.meta.url), "utf8")}\n${name}()`);
} catch (error) {
  console.error(error.message); // Node would print the whole of Pyodide's source as the line at fault
  process.exit(1);
}
