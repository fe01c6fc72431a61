// anywidget's entry point: put the picture in, and put each new one in its place.
export default {
  render({ model, el }) {
    const memory = {};
    let cleanup;
    const paint = () => {
      cleanup?.();
      const focused = el.contains(document.activeElement) && document.activeElement.dataset.action;
      el.innerHTML = model.get("html");
      cleanup = deferlab.mount(el.firstElementChild, memory, (action) => model.send(action));
      if (focused) el.querySelector(`[data-action="${focused}"]`)?.focus({ preventScroll: true });
      el.dataset.paints = Number(el.dataset.paints ?? 0) + 1;
    };
    paint();
    model.on("change:html", paint);
    return () => cleanup();
  },
};
