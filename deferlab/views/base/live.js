// anywidget's entry point: put the picture in, and put each new one in its place.
const PATIENCE = 1500; // ms without an answer before the widget says that it waits for the kernel

export default {
  render({ model, el }) {
    const memory = {};
    const listening = new AbortController();
    const silence = Object.assign(document.createElement("div"), { className: "dl-remark dl-silence", role: "status" });
    silence.textContent = model.get("silence");
    let cleanup;
    let timer;

    // A control's message gets no reply, so only a ping shows whether the kernel is there.
    const ping = () => {
      timer ??= setTimeout(() => el.prepend(silence), PATIENCE);
      model.send("ping");
    };
    model.on("msg:custom", () => {
      timer = clearTimeout(timer);
      silence.remove();
    });
    const send = (action) => {
      model.send(action);
      ping();
    };

    const paint = () => {
      cleanup?.();
      const focused = el.contains(document.activeElement) && document.activeElement.dataset.action;
      el.innerHTML = model.get("html");
      cleanup = deferlab.mount(el.firstElementChild, memory, send);
      if (focused) el.querySelector(`[data-action="${focused}"]`)?.focus({ preventScroll: true });
      el.dataset.paints = Number(el.dataset.paints ?? 0) + 1;
    };
    paint();
    model.on("change:html", paint);

    // The controls lie outside `el`, and JupyterLab listens on the document, so these listen on the window.
    const inWidget = (type, listener) => {
      const filtered = (event) => el.closest(".deferlab")?.contains(event.target) && listener(event);
      window.addEventListener(type, filtered, { capture: true, signal: listening.signal });
    };
    // JupyterLab's shortcuts match the focused element, so the attribute must be on that very element.
    inWidget("keydown", (event) =>
      event.target.toggleAttribute("data-lm-suppress-shortcuts", !deferlab.isForNotebook(event)),
    );
    for (const type of ["pointerdown", "keydown"]) {
      inWidget(type, (event) => event.target.closest(".dl-controls") && ping());
    }
    return () => {
      listening.abort();
      cleanup();
    };
  },
};
