function render({ model, el }) {
  const labels = model.get("labels");
  const make = (tag, properties) => el.appendChild(Object.assign(document.createElement(tag), properties));
  el.classList.add("deferlab", "deferlab-download");
  el.style.cssText = "display:flex;flex-wrap:wrap;gap:.6em;align-items:center;padding:.4em 0";
  const name = make("input", { className: "jp-mod-styled", placeholder: labels.name, ariaLabel: labels.name });
  const button = make("button", { className: "jp-mod-styled jp-mod-accept", textContent: labels.button });
  const status = make("span", { role: "status" });
  let asked = false; // every view of the widget hears the answer
  let saved = false;

  button.onclick = async () => {
    asked = true;
    status.textContent = labels.waiting;
    // The kernel packs the saved files. Only a JupyterLab that deferlab has set up can be asked to save.
    saved = await window.jupyterapp?.commands.execute("docmanager:save-all").then(() => true, () => false);
    model.send({});
  };

  function save(_message, [zip]) {
    if (!asked) return;
    asked = false;
    status.textContent = zip ? labels[saved ? "saved" : "done"] : labels.too_large;
    if (!zip) return;
    const href = URL.createObjectURL(new Blob([zip], { type: "application/zip" }));
    const download = `deferlab-${name.value.trim() || "work"}.zip`;
    Object.assign(document.createElement("a"), { href, download }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  }

  model.on("msg:custom", save);
  return () => model.off("msg:custom", save);
}

export default { render };
