// The learner's files, which JupyterLite keeps in IndexedDB. See worker/home.js for the form of a change.

function asBytes(model) {
  if (!model) return null;
  if (model.type === "directory") return "folder";
  if (model.format === "base64") return Uint8Array.fromBase64?.(model.content) ?? fromBase64(model.content);
  return new TextEncoder().encode(model.format === "json" ? JSON.stringify(model.content, null, 1) : model.content);
}

// Uint8Array has these two from Chrome 140.
const fromBase64 = (text) => Uint8Array.from(atob(text), (character) => character.charCodeAt(0));
const toBase64 = (bytes) => btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""));

function asModel(path, bytes) {
  if (bytes === "folder") return { type: "directory", format: "json" };
  try {
    const text = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(bytes);
    return path.endsWith(".ipynb") ? { format: "json", content: JSON.parse(text) } : { format: "text", content: text };
  } catch {
    return { format: "base64", content: bytes.toBase64?.() ?? toBase64(bytes) };
  }
}

export class Files {
  onWritten = () => {}; // gets each path that `apply` writes
  #stale = new Map(); // for each Python, the paths that have changed since it last heard

  constructor(drive, name) {
    this.drive = drive;
    const otherTabs = new BroadcastChannel(name);
    const mark = (paths) => this.#stale.forEach((stale) => paths.forEach((path) => stale.add(path)));
    otherTabs.onmessage = ({ data }) => mark(data);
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
    for (const other of this.#stale.keys()) other.hasEnded && this.#stale.delete(other);
    const stale = this.#stale.get(python);
    this.#stale.set(python, new Set());
    const storage = await this.drive.storage;
    const paths = [...(stale ?? (await this.paths()))];
    const read = async (path) => [path, asBytes(await storage.getItem(path))];
    const files = new Map(await Promise.all(paths.map(read)));
    const done = await python.request(type, content, { ...options, files });
    await this.apply(done.files);
    return done.reply;
  }
}
