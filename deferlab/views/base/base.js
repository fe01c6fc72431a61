// What every view's script shares. A view registers `deferlab.views[name] = (root, context) => cleanup`,
// and is mounted on each element that has data-view="name".
const deferlab = {
  views: {},

  // `memory` outlives a repaint; `send` reaches the kernel, and is null on a page.
  mount(picture, memory = {}, send = null) {
    const player = deferlab.player(picture, memory);
    const tip = deferlab.tooltip(picture);
    const cleanups = [...picture.querySelectorAll("[data-view]")].map((root) =>
      deferlab.views[root.dataset.view]?.(root, { player, memory, send, tip }),
    );
    return () => [player?.dispose, ...cleanups].forEach((cleanup) => cleanup?.());
  },

  // Keys that run the cell, save the notebook and the like. Every other key belongs to the widget.
  isForNotebook: (event) => event.ctrlKey || event.metaKey || (event.key === "Enter" && (event.shiftKey || event.altKey)),

  data: (root) => JSON.parse(root.querySelector(':scope > [type="application/json"]').textContent),

  unpack(root) {
    const encoded = root.querySelector(':scope > [type="application/zlib"]').textContent;
    const bytes = Uint8Array.from(atob(encoded), (character) => character.charCodeAt(0));
    return new Response(new Response(bytes).body.pipeThrough(new DecompressionStream("deflate"))).json();
  },

  // Seconds, from the milliseconds between them.
  times(gaps) {
    let sum = 0;
    return gaps.map((gap) => (sum += gap) / 1000);
  },

  fill: (template, values) => template.replace(/\{(\w+)\}/g, (_, name) => values[name]),

  // The index of the last item at or before `value`, or -1.
  last(sorted, value, key = (item) => item) {
    let low = 0;
    let high = sorted.length;
    while (low < high) {
      const middle = (low + high) >> 1;
      if (key(sorted[middle]) <= value) low = middle + 1;
      else high = middle;
    }
    return low - 1;
  },

  // As durations.format_duration does, with its `unit_templates`.
  formatDuration(seconds, units) {
    const write = (amount, i) => amount && deferlab.fill(units["dhms"[i]], { amount });
    if (Math.round(seconds * 10) < 600) return write(String(Math.round(seconds * 10) / 10), 3);
    const parts = deferlab.split(Math.round(seconds)).map(write);
    const [larger, smaller] = parts.slice(parts.findIndex(Boolean));
    return smaller ? deferlab.fill(units.both, { larger, smaller }) : larger;
  },

  clock(seconds) {
    const tenths = Math.floor(seconds * 10 + 1e-6);
    const [days, ...rest] = deferlab.split(Math.floor(tenths / 10));
    return `${days ? `${days}d ` : ""}${rest.map((n) => String(n).padStart(2, "0")).join(":")}.${tenths % 10}`;
  },

  split: (s) => [Math.floor(s / 86400), Math.floor(s / 3600) % 24, Math.floor(s / 60) % 60, s % 60],

  // tip(text, pointerEvent) shows plain text by the pointer, and tip() hides it. data-tip does so by itself.
  tooltip(picture) {
    const box = Object.assign(document.createElement("div"), { className: "dl-tip", hidden: true });
    picture.append(box);
    const tip = (text, event) => {
      box.hidden = !text;
      if (!text) return;
      box.textContent = text;
      const frame = picture.getBoundingClientRect();
      const x = event.clientX - frame.left;
      const y = event.clientY - frame.top;
      const above = y + 18 + box.offsetHeight > frame.height;
      box.style.left = `${Math.max(0, Math.min(x + 14, frame.width - box.offsetWidth))}px`;
      box.style.top = `${above ? Math.max(0, y - box.offsetHeight - 12) : y + 18}px`;
    };
    // In the capture phase, so that a view's own listener has the last word.
    picture.addEventListener("pointermove", (e) => tip(e.target.closest("[data-tip]")?.dataset.tip, e), true);
    picture.addEventListener("pointerleave", () => tip());
    return tip;
  },
};
