// Keep what the learner types: save each change soon, and set aside what a closing tab has no time to save.

const SAVE_AFTER = 400; // ms
const WIDGET_VIEW = "application/vnd.jupyter.widget-view+json";

/** As course/saving.py does on a server: a saved widget would never load again, but its picture does. */
export function keepStills(drive) {
  const save = drive.save.bind(drive);
  drive.save = (path, model) => {
    if (model?.content?.metadata?.deferlab) {
      for (const { data } of model.content.cells.flatMap((cell) => cell.outputs ?? [])) {
        if (data?.["text/html"]) delete data[WIDGET_VIEW];
      }
    }
    return save(path, model);
  };
}

/** Store what the last tab set aside, unless the file has been saved since. */
export async function recoverUnsaved(drive, key) {
  for (const name of Object.keys(localStorage).filter((name) => name.startsWith(key))) {
    const path = name.slice(key.length);
    const { at, ...model } = JSON.parse(localStorage.getItem(name));
    const stored = await drive.get(path).catch(() => null);
    if (stored && stored.last_modified <= at) await drive.save(path, model);
    localStorage.removeItem(name);
  }
}

export class Documents {
  #open = new Set();
  #saving = new Map();

  constructor(key, warn) {
    this.warn = warn;
    addEventListener("pagehide", () => this.#setAside(key));
    document.addEventListener("visibilitychange", () => this.saveAll());
  }

  /** Look after a document, which JupyterLab calls a context. */
  async add(context) {
    if (this.#open.has(context)) return;
    this.#open.add(context);
    context.disposed.connect(() => this.#open.delete(context));
    await context.ready;
    let timer;
    const saveSoon = () => (timer ??= setTimeout(() => ((timer = null), this.#save(context)), SAVE_AFTER));
    context.model.contentChanged.connect(() => {
      context.changes = (context.changes ?? 0) + 1;
      saveSoon();
    });
  }

  saveAll(isWanted = () => true) {
    return Promise.all([...this.#open].filter(({ path }) => isWanted(path)).map((context) => this.#save(context)));
  }

  /** Show what Python has written to a file, unless that would lose an edit. */
  reload(path) {
    for (const context of this.#open) {
      if (context.path === path && context.isReady && !context.model.dirty) context.revert();
    }
  }

  #save(context) {
    const save = async () => {
      if (context.isDisposed || !context.isReady || !context.model.dirty || context.model.readOnly) return;
      const changes = context.changes;
      await context.save().catch(() => {}); // JupyterLab has shown the error
      // JupyterLab would count what was typed during the save as saved.
      if (context.changes !== changes && !context.isDisposed) context.model.dirty = true;
    };
    const saved = (this.#saving.get(context) ?? Promise.resolve()).then(save);
    this.#saving.set(context, saved);
    return saved.finally(() => this.#saving.get(context) === saved && this.#saving.delete(context));
  }

  // IndexedDB is asynchronous, so only localStorage can still be written as the page goes.
  #setAside(key) {
    for (const { path, model, isReady, contentsModel } of this.#open) {
      if (!isReady || !model.dirty) continue;
      const isNotebook = contentsModel.type === "notebook";
      const content = isNotebook ? model.toJSON() : model.toString();
      const entry = { at: new Date().toISOString(), format: isNotebook ? "json" : "text", content };
      try {
        localStorage.setItem(key + path, JSON.stringify(entry));
      } catch {
        for (const cell of content.cells ?? []) cell.outputs &&= []; // it holds only a few megabytes
        localStorage.setItem(key + path, JSON.stringify(entry));
      }
    }
  }
}
