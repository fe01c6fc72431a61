// The learner's files, which JupyterLite keeps in IndexedDB. See worker/home.js for the form of a change.

function asBytes(model) {
  if (!model) return null;
  if (model.type === "directory") return "folder";
  if (model.format === "base64") return fromBase64(model.content);
  return new TextEncoder().encode(model.format === "json" ? JSON.stringify(model.content, null, 1) : model.content);
}

const fromBase64 = (text) => Uint8Array.from(atob(text), (character) => character.charCodeAt(0));
const toBase64 = (bytes) => btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""));

function asModel(path, bytes) {
  if (bytes === "folder") return { type: "directory", format: "json" };
  try {
    const text = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(bytes);
    return path.endsWith(".ipynb") ? { format: "json", content: JSON.parse(text) } : { format: "text", content: text };
  } catch {
    return { format: "base64", content: toBase64(bytes) };
  }
}

export class Files {
  onWritten = () => {}; // gets each path that `apply` or another tab writes
  #copies = new Map(); // for each Python: the paths that have changed since it last heard, and its .txt files
  #storing;

  constructor(drive, name) {
    this.drive = drive;
    const otherTabs = new BroadcastChannel(name);
    const mark = (paths) => this.#copies.forEach(({ stale }) => paths.forEach((path) => stale.add(path)));
    otherTabs.onmessage = ({ data: paths }) => {
      mark(paths);
      for (const path of paths) this.onWritten(path);
    };
    drive.fileChanged.connect((_, { oldValue, newValue }) => {
      const paths = [oldValue?.path, newValue?.path].filter(Boolean);
      mark(paths);
      otherTabs.postMessage(paths);
    });
  }

  async paths() {
    return new Set(await (await this.drive.storage).keys());
  }

  /** Store changes. */
  async apply(changes) {
    const known = changes.size ? await this.paths() : null;
    for (const path of [...changes.keys()].sort()) {
      const content = changes.get(path);
      const escaped = path.replaceAll("%", "%25"); // the drive takes it for part of a URL
      if (content === null) {
        await this.drive.delete(escaped);
        continue;
      }
      for (const { index } of path.matchAll("/")) {
        const folder = path.slice(0, index);
        if (!known.has(folder)) await this.drive.save(folder.replaceAll("%", "%25"), asModel(folder, "folder"));
        known.add(folder);
      }
      await this.drive.save(escaped, asModel(path, content));
      this.onWritten(path);
    }
  }

  /** `python.request`, with the files as they are stored. What it writes is stored before this returns. */
  async request(python, type, content, options) {
    await python.ready;
    for (const other of this.#copies.keys()) other.hasEnded && this.#copies.delete(other);
    const isFirst = !this.#copies.has(python);
    if (isFirst) this.#copies.set(python, { stale: new Set(), texts: new Map() });
    const { stale, texts } = this.#copies.get(python);
    const paths = isFirst ? [...(await this.paths())] : [...stale];
    for (const path of paths) stale.delete(path);
    const files = new Map(await Promise.all(paths.map(async (path) => [path, await this.#read(path)])));
    for (const [path, content] of files) path.endsWith(".txt") && texts.set(path, content);
    const done = await python.request(type, content, { ...options, files });
    const store = async () => this.apply(await this.#merged(done.files, texts));
    if (done.files.size) await (this.#storing = Promise.resolve(this.#storing).then(store, store));
    return done.reply;
  }

  async #read(path) {
    return asBytes(await (await this.drive.storage).getItem(path));
  }

  // Two kernels may add to one file at once, as they do to the learner's progress. Keep both additions.
  async #merged(changes, before) {
    for (const [path, content] of changes) {
      const start = before.get(path) ?? new Uint8Array();
      const stored = path.endsWith(".txt") && (await this.#read(path));
      if (startsWith(content, start) && startsWith(stored, start)) {
        changes.set(path, new Uint8Array(await new Blob([stored, content.subarray(start.length)]).arrayBuffer()));
      }
    }
    return changes;
  }
}

const startsWith = (bytes, start) =>
  bytes instanceof Uint8Array && start instanceof Uint8Array && start.every((byte, at) => bytes[at] === byte);
