// Keep what the learner types: save each change soon, and set aside what a closing tab has no time to save.

const SAVE_AFTER = 400; // ms
const WIDGET_VIEW = "application/vnd.jupyter.widget-view+json";

/** Do to a saved notebook's outputs what a server does. */
export function tidyOutputs(drive) {
  const save = drive.save.bind(drive);
  drive.save = (path, model) => {
    const cells = path.endsWith(".ipynb") ? model?.content?.cells : [];
    for (const { data = {} } of cells?.flatMap((cell) => cell.outputs ?? []) ?? []) {
      // A file holds text as a list of lines, which JupyterLab's table of contents cannot read.
      for (const [type, value] of Object.entries(data)) {
        if (Array.isArray(value) && !type.endsWith("json")) data[type] = value.join("");
      }
      // As in course/saving.py: a saved widget would never load again, but its picture does.
      if (data["text/html"]?.includes('class="deferlab-')) delete data[WIDGET_VIEW];
    }
    return save(path, model);
  };
}

/** Store what the last tab set aside. If another tab has saved the file since, both are kept. */
export async function recoverUnsaved(drive, key) {
  for (const name of Object.keys(localStorage).filter((name) => name.startsWith(key))) {
    const path = name.slice(key.length);
    const { basedOn, ...model } = JSON.parse(localStorage.getItem(name));
    const stored = await drive.get(path).catch(() => null);
    const isNewest = !stored || stored.last_modified <= basedOn;
    await drive.save(isNewest ? path : path.replace(/(\.\w+)?$/, `_unsaved_${Date.now()}$1`), model);
    localStorage.removeItem(name);
  }
}

/** A kernel that starts notes its name in the notebook. That is no edit, so it must not hold back a reload. */
function ignoreKernelMetadata(model) {
  const set = model.setMetadata.bind(model);
  model.setMetadata = (key, value) => {
    const { dirty } = model;
    set(key, value);
    if (key === "kernelspec" || key === "language_info") model.dirty = dirty;
  };
}

export class Documents {
  #open = new Set();
  #saving = new Set();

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
    if (context.model.setMetadata) ignoreKernelMetadata(context.model);
    await context.ready;
    let timer, changed, last;
    context.model.contentChanged.connect(() => {
      changed = true;
      timer ??= setTimeout(() => {
        timer = null;
        this.#save(context);
      }, SAVE_AFTER);
    });
    const plainSave = context.save.bind(context);
    const save = async () => {
      changed = false;
      this.#saving.add(context);
      await plainSave().finally(() => this.#saving.delete(context));
      // JupyterLab would count what was typed during the save as saved.
      if (changed && !context.isDisposed) context.model.dirty = true;
    };
    // One at a time: a save that overlaps another takes it for a conflict.
    context.save = () => (last = Promise.resolve(last).then(save, save));
  }

  saveAll(isWanted = () => true) {
    return Promise.all([...this.#open].filter(({ path }) => isWanted(path)).map((context) => this.#save(context)));
  }

  /** Show what Python or another tab has written to a file, unless that would lose an edit. */
  reload(path) {
    for (const context of this.#open) {
      if (context.path === path && context.isReady && !context.model.dirty) context.revert();
    }
  }

  async #save(context) {
    if (context.isDisposed || !context.isReady || !context.model.dirty || context.model.readOnly) return;
    await context.save().catch(() => {}); // JupyterLab has shown the error
  }

  // IndexedDB is asynchronous, so only localStorage can still be written as the page goes.
  #setAside(key) {
    for (const context of this.#open) {
      const { path, model, isReady, contentsModel } = context;
      if (!isReady || !model.dirty) continue;
      const isNotebook = contentsModel.type === "notebook";
      const content = isNotebook ? model.toJSON() : model.toString();
      const basedOn = this.#saving.has(context) ? new Date().toISOString() : contentsModel.last_modified;
      const entry = { basedOn, format: isNotebook ? "json" : "text", content };
      try {
        localStorage.setItem(key + path, JSON.stringify(entry));
      } catch {
        for (const cell of content.cells ?? []) cell.outputs &&= []; // it holds only a few megabytes
        localStorage.setItem(key + path, JSON.stringify(entry));
      }
    }
  }
}
