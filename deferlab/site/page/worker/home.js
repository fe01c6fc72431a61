// Python's copy of the learner's files. A change is a Map from a path to bytes, "folder", or null if it is gone.

export const HOME = "/home/learner";

export class Home {
  #stamps = new Map();

  constructor(fs) {
    this.fs = fs;
  }

  /** Make the page's changes. */
  apply(changes) {
    if (!changes.size) return;
    for (const path of [...changes.keys()].sort()) {
      const content = changes.get(path);
      const file = `${HOME}/${path}`;
      // Writing the same bytes again would make a module look edited.
      if (content === "folder" ? this.#isFolder(file) : this.#holds(file, content)) continue;
      this.#remove(file);
      if (content === null) continue;
      this.fs.mkdirTree(content === "folder" ? file : file.slice(0, file.lastIndexOf("/")));
      if (content !== "folder") this.fs.writeFile(file, content);
    }
    for (const path of this.#stamps.keys()) {
      if (!this.#node(`${HOME}/${path}`)) this.#stamps.delete(path);
    }
    for (const [path, stamp] of this.#walk("")) {
      if (changes.has(path)) this.#stamps.set(path, stamp);
    }
  }

  /** What Python has changed since the last call. */
  changes() {
    const before = this.#stamps;
    this.#stamps = new Map(this.#walk(""));
    const changes = new Map([...before.keys()].filter((path) => !this.#stamps.has(path)).map((path) => [path, null]));
    for (const [path, stamp] of this.#stamps) {
      if (before.get(path) === stamp) continue;
      changes.set(path, stamp === "folder" ? stamp : this.fs.readFile(`${HOME}/${path}`));
    }
    return changes;
  }

  *#walk(prefix, folder = this.#node(HOME)) {
    for (const [name, node] of Object.entries(folder?.contents ?? {})) {
      if (this.fs.isFile(node.mode)) yield [prefix + name, `${node.id} ${node.mtime} ${node.usedBytes}`];
      if (!this.fs.isDir(node.mode) || name === "__pycache__") continue;
      yield [prefix + name, "folder"];
      yield* this.#walk(`${prefix}${name}/`, node);
    }
  }

  #node(file) {
    return this.fs.analyzePath(file, true).object;
  }

  #isFolder(file) {
    return this.fs.isDir(this.#node(file)?.mode);
  }

  #holds(file, bytes) {
    if (!bytes || this.#node(file)?.usedBytes !== bytes.length) return false;
    return this.fs.readFile(file).every((byte, at) => byte === bytes[at]);
  }

  #remove(file) {
    if (this.#isFolder(file)) {
      for (const name of Object.keys(this.#node(file).contents)) this.#remove(`${file}/${name}`);
      if (this.fs.cwd() === file) this.fs.chdir("/");
      this.fs.rmdir(file);
    } else if (this.#node(file)) {
      this.fs.unlink(file);
    }
  }
}
