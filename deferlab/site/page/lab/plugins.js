// What the site adds to JupyterLab.

import { Documents, tidyOutputs, recoverUnsaved } from "./documents.js";
import { Files } from "./files.js";
import { kernelClass } from "./kernel.js";
import { Work } from "./work.js";

const MODULES = ["services", "apputils", "docmanager", "notebook"].map((name) => `@jupyterlab/${name}`);

export async function plugins(course, borrow) {
  const modules = await Promise.all([...MODULES, "@jupyterlite/services", "@lumino/widgets"].map(borrow));
  const lab = Object.assign({}, ...modules);
  const { site, language, text } = course;
  const unsavedKey = `deferlab ${site.root} unsaved `;
  const warn = (message) => lab.Notification.error(message, { autoClose: false });
  const documents = new Documents(unsavedKey, warn);
  const explain = (error) => [`${text[error.reason ?? "not_saved"]} ${error.message}`];
  const status = element("span", { role: "status" });
  let files, work, news;

  async function showStatus(words, promise) {
    status.textContent = words;
    return promise.finally(() => (status.textContent = ""));
  }

  function tell(lines) {
    if (!lines?.length) return;
    const node = element("div", { style: "max-width: 40em; overflow: auto" });
    node.append(...lines.map((line) => element("p", { textContent: line, style: "margin: .4em 0" })));
    return lab.showDialog({ title: "deferlab", body: new lab.Widget({ node }), buttons: [lab.Dialog.okButton()] });
  }

  async function withAllSaved(action) {
    await documents.saveAll();
    tell(await showStatus(text.working, action().catch(explain)));
  }

  function toolbar() {
    const chooser = element("input", { type: "file", accept: ".zip", hidden: true });
    chooser.onchange = async () => {
      const [file] = chooser.files;
      if (file) await withAllSaved(() => work.bringBack(file));
      chooser.value = "";
    };
    const download = async () => {
      const { value } = await lab.InputDialog.getText({ title: text.download, label: text.name });
      if (value !== null) await withAllSaved(() => work.download(value));
    };
    const node = element("div", { className: "deferlab-toolbar", id: "deferlab-toolbar" });
    node.append(
      status,
      element("button", { textContent: text.download, onclick: download }),
      element("button", { textContent: text.bring_back, onclick: () => chooser.click() }),
      chooser,
    );
    return new lab.Widget({ node });
  }

  return [
    {
      // JupyterLab waits for this service, so the files are in place before it reopens any.
      id: "deferlab:contents",
      provides: lab.IContentsManager,
      requires: [lab.IDefaultDrive, lab.IServerSettings],
      async activate(_, drive, serverSettings) {
        navigator.storage?.persist(); // or a browser that is short of space may delete the work
        tidyOutputs(drive);
        await recoverUnsaved(drive, unsavedKey).catch(console.error);
        files = new Files(drive, `deferlab ${site.root}`);
        files.onWritten = (path) => documents.reload(path);
        work = new Work(course, files);
        news = await work.handOut().catch((error) => explain(Object.assign(error, { reason: "not_started" })));
        return new lab.ContentsManager({ defaultDrive: drive, serverSettings });
      },
    },
    {
      id: "deferlab:kernel",
      autoStart: true,
      requires: [lab.IKernelSpecs, lab.IKernelClient],
      activate(_, specs, client) {
        const Kernel = kernelClass(lab, course, { files, documents, showStatus });
        const spec = { name: "python3", display_name: "Python 3", language: "python", argv: [], resources: {} };
        specs.register({ spec, create: async (options) => new Kernel(options) });
        client.interrupt = async (id) => (await client.getModel(id)).interrupt();
      },
    },
    {
      // JupyterLab's own executor drops a cell that is run before the notebook has its kernel.
      id: "deferlab:cell-executor",
      autoStart: true,
      provides: lab.INotebookCellExecutor,
      activate: () => ({
        async runCell(options) {
          if (options.cell.model.type === "code" && options.sessionContext?.isReady === false) {
            await options.sessionContext.ready;
          }
          return lab.runCell(options);
        },
      }),
    },
    {
      id: "deferlab:work",
      autoStart: true,
      requires: [lab.IDocumentWidgetOpener],
      activate(app, opener) {
        const asked = new URL(location).searchParams.get("path");
        opener.opened.connect((_, widget) => documents.add(widget.context));
        app.shell.add(toolbar(), "top", { rank: 900 });
        document.getElementById("deferlab-notice").remove();
        app.restored.then(async () => {
          await tell(news); // first, or it takes the keyboard from the notebook
          // JupyterLab is slow to store which tabs are open. With this, a reload always finds the present one.
          app.shell.currentPathChanged.connect(() => {
            const path = app.shell.currentWidget?.context?.path;
            const address = new URL(location);
            path ? address.searchParams.set("path", path) : address.searchParams.delete("path");
            history.replaceState(null, "", address);
          });
          const restored = [app.shell.currentWidget, ...app.shell.widgets("main")].find((widget) => widget?.context);
          const path = asked || (restored?.context.path ?? `${language}/index.ipynb`);
          app.commands.execute("filebrowser:open-path", { path });
        });
      },
    },
  ];
}

const element = (tag, properties) => Object.assign(document.createElement(tag), properties);
