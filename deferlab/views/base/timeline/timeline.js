// Moves the playhead over the timeline, zooms it, and shows details and logs.
deferlab.views.timeline = (root, { player, memory, tip }) => {
  const { last, clock, times } = deferlab;
  const { formatDuration } = player;
  const frame = deferlab.data(root);
  const one = (selector) => root.querySelector(selector);
  const all = (selector) => [...root.querySelectorAll(selector)];
  const [plot, playhead, brush, ticks, log] = [".dl-plot", ".dl-playhead", ".dl-brush", ".dl-ticks", ".dl-task-log"].map(one);
  const [pins, targets, counters, signs] = ["[data-at]", ".dl-lane", ".dl-count", ".dl-lane-sign .dl-icon"].map(all);
  const tick = ticks.firstElementChild;
  let from = 0;
  let to = frame.end;
  let lanes = [];
  let counts = [];
  let shown = null; // the task whose log is open
  let opened = []; // its lane and row

  const x = (at) => ((at - from) / (to - from)) * frame.width;
  const timeAt = (pixel) => from + (Math.max(0, Math.min(frame.width, pixel)) / frame.width) * (to - from);
  const point = (event) => new DOMPoint(event.clientX, event.clientY).matrixTransform(plot.getScreenCTM().inverse());
  const indexAt = (sorted, at) => last(sorted, at + 0.0006); // times are kept to the millisecond
  const stateOf = (task, at) => frame.states[task.states[Math.max(0, indexAt(task.times, at))]];
  const countAt = ([when, values], at) => values[indexAt(when, at)] ?? 0;

  function zoom(start, length) {
    length = Math.min(frame.end, Math.max(length, frame.end / 2000, 0.5));
    from = Math.max(0, Math.min(start, frame.end - length));
    to = from + length;
    memory.zoom = length < frame.end ? [from, length] : null;
    root.dataset.window = `${from} ${to}`;
    one(".dl-stretched").setAttribute("transform", `translate(${x(0)})scale(${(x(frame.end) - x(0)) / frame.units} 1)`);
    for (const pin of pins) {
      const { at, until, room } = pin.dataset;
      const left = until ? Math.max(0, x(at)) : x(at);
      pin.setAttribute("transform", `translate(${left})`);
      pin.setAttribute("display", until && x(until) - left < room ? "none" : "inline");
    }
    // The steps come from svg/time_axis.py, and are picked as TimeAxis.ticks picks them.
    const step = frame.steps.find((size) => length / size <= frame.mostTicks) ?? length / frame.mostTicks;
    ticks.replaceChildren();
    for (let index = Math.ceil(from / step); index * step <= to; index++) {
      const copy = ticks.appendChild(tick.cloneNode(true));
      const fine = to >= 60 && step < (to < 3600 ? 1 : to < 86400 ? 60 : 3600); // two units would not tell ticks apart
      copy.setAttribute("transform", `translate(${x(index * step)})`);
      copy.lastChild.textContent = fine ? clock(index * step).replace(/\.0$/, "") : formatDuration(index * step);
    }
    place();
  }

  function zoomBy(factor, around = Math.max(from, Math.min(to, player.time))) {
    zoom(around - (around - from) / factor, (to - from) / factor);
  }

  function place() {
    const at = player.time;
    const early = player.time < player.end;
    const left = Math.max(-6, Math.min(x(at), frame.width + frame.overhang));
    playhead.setAttribute("transform", `translate(${left})`);
    playhead.setAttribute("display", early ? "inline" : "none");
    playhead.toggleAttribute("data-early", early);
    playhead.firstChild.setAttribute("width", frame.width + frame.overhang - left);
    playhead.lastChild.setAttribute("display", at < from || at > to ? "none" : "inline");
    lanes.filter((lane) => lane.alone).forEach((lane, index) => {
      const [state, , path] = stateOf(lane.tasks[0], at);
      signs[index].setAttribute("class", `dl-icon dl-${state}`);
      signs[index].lastChild.setAttribute("d", path);
    });
    counts.forEach((series, index) => {
      counters[index].textContent = early ? countAt(series, at) : counters[index].dataset.max;
      counters[index].toggleAttribute("data-live", early);
    });
    if (shown) dimLaterLines();
  }

  function dimLaterLines() {
    const lines = log.lastChild;
    const next = lines.children[last(shown.log, player.time + 0.0006, (line) => line[0]) + 1];
    if (next === lines.querySelector(".dl-later")) return;
    lines.querySelector(".dl-later")?.classList.remove("dl-later");
    if (shown.log.length) next?.classList.add("dl-later");
    lines.scrollTop = next ? next.offsetTop - lines.clientHeight * 0.7 : lines.scrollHeight;
  }

  function openLog(index, row = 0) {
    shown = lanes[index]?.tasks[row] ?? null;
    opened = shown ? [index, row] : [];
    memory.log = shown?.name;
    log.hidden = !shown;
    targets.forEach((target, i) => target.setAttribute("aria-pressed", Boolean(shown) && i === index));
    if (!shown) return;
    log.querySelector("strong").textContent = deferlab.fill(frame.logOf, { task: shown.name });
    const lines = (shown.log.length ? shown.log : [[0, "", frame.noLog]]).map(([, level, words]) => {
      const line = Object.assign(document.createElement("div"), { textContent: words });
      line.dataset.level = level;
      return line;
    });
    log.lastChild.replaceChildren(...lines);
    dimLaterLines();
  }

  function pickLog(index, row) {
    openLog(index, row);
    log.scrollIntoView({ block: "nearest" });
  }

  function rowAt(lane, y) {
    return lane.row ? Math.max(0, Math.min(lane.tasks.length - 1, Math.floor((y - lane.top - 4) / lane.row))) : 0;
  }

  function describe(lane, spot) {
    const at = timeAt(spot.x);
    const near = (when) => Math.abs(x(when) - spot.x) < 6;
    const outside = frame.happenings.filter(([when]) => near(when)).map(([when, words]) => `${clock(when)}  ${words}`);
    if (!lane) return outside.slice(0, 8);
    if (lane.census) {
      const present = Object.entries(lane.census).filter(([, series]) => countAt(series, at));
      return [`${lane.name}  ${clock(at)}`, ...present.map(([code, s]) => `${frame.states[code][1]} × ${countAt(s, at)}`)];
    }
    const task = lane.tasks[rowAt(lane, spot.y)];
    if (spot.x < 0) return [task.name, task.facts];
    const span = Math.max(0, indexAt(task.times, at));
    const [, name, , finished] = frame.states[task.states[span]];
    const start = task.times[span];
    const end = task.times[span + 1] ?? (finished ? null : player.end);
    const period = end === null ? clock(start) : `${clock(start)} – ${clock(end)} (${formatDuration(end - start)})`;
    const before = last(task.markTimes, at);
    const [mark] = [before, before + 1]
      .filter((i) => near(task.markTimes[i]))
      .sort((a, b) => Math.abs(task.markTimes[a] - at) - Math.abs(task.markTimes[b] - at));
    const marked = mark === undefined ? [] : [`${clock(task.markTimes[mark])}  ${frame.marks[task.marks[mark]]}`];
    return [task.name, `${name}  ${period}`, ...marked, ...outside.slice(0, 3), task.facts];
  }

  // On the ruler a drag scrubs. On the lanes a drag zooms, and a click opens the log.
  let drag = null;
  plot.addEventListener("pointerdown", (event) => {
    if (event.button) return;
    drag = { ...point(event).toJSON(), scrubs: event.target.matches(".dl-ruler"), lane: targets.indexOf(event.target) };
    event.target.setPointerCapture(event.pointerId);
    if (drag.scrubs) player.seek(timeAt(drag.x));
  });
  plot.ownerSVGElement.addEventListener("pointermove", (event) => {
    const spot = point(event);
    if (!drag) return tip(describe(lanes[targets.indexOf(event.target)], spot).join("\n"), event);
    if (drag.scrubs) return player.seek(timeAt(spot.x));
    const [left, right] = [drag.x, spot.x].map((pixel) => x(timeAt(pixel))).sort((a, b) => a - b);
    brush.setAttribute("x", left);
    brush.setAttribute("width", right - left);
  });
  const release = (event) => {
    const began = drag;
    const spot = point(event);
    drag = null;
    brush.setAttribute("width", 0);
    if (!began || began.scrubs || event.type === "pointercancel") return;
    const [start, end] = [began.x, spot.x].map(timeAt).sort((a, b) => a - b);
    if (x(end) - x(start) > 8) zoom(start, end - start);
    else if (lanes[began.lane]) pickLog(began.lane, rowAt(lanes[began.lane], spot.y));
  };
  for (const type of ["pointerup", "pointercancel"]) plot.addEventListener(type, release);
  plot.ownerSVGElement.addEventListener("wheel", (event) => {
    const sideways = memory.zoom && Math.abs(event.deltaX) > Math.abs(event.deltaY);
    if (event.ctrlKey) zoomBy(Math.exp(-Math.max(-50, Math.min(50, event.deltaY)) / 100), timeAt(point(event).x));
    else if (sideways) zoom(from + (event.deltaX / frame.width) * (to - from), to - from);
    else return;
    event.preventDefault();
  }, { passive: false });

  const actions = {
    "zoom-in": () => zoomBy(2),
    "zoom-out": () => zoomBy(0.5),
    "zoom-all": () => zoom(0, frame.end),
    "close-log": () => {
      targets[opened[0]]?.focus();
      openLog(-1);
    },
  };
  const picture = root.closest(".dl-picture");
  picture.addEventListener("click", (event) => actions[event.target.closest("button")?.dataset.action]?.());
  picture.addEventListener("keydown", (event) => {
    const index = targets.indexOf(event.target);
    const row = opened[0] === index ? opened[1] : -1;
    const pick = (to) => pickLog(index, Math.max(0, Math.min(lanes[index].tasks.length - 1, to)));
    const onLane = { Enter: () => pick(row), " ": () => pick(row), ArrowDown: () => pick(row + 1), ArrowUp: () => pick(row - 1) };
    const anywhere = { "+": actions["zoom-in"], "-": actions["zoom-out"], 0: actions["zoom-all"] };
    const act = (lanes[index] && onLane[event.key]) || anywhere[event.key] || (shown && event.key === "Escape" && actions["close-log"]);
    if (!act || deferlab.isForNotebook(event)) return;
    event.preventDefault();
    event.stopPropagation();
    act();
  });

  player.on((at) => (memory.zoom && (at < from || at > to) ? zoom(at - (to - from) / 4, to - from) : place()));
  if (memory.zoom) zoom(...memory.zoom);
  deferlab.unpack(root).then((details) => {
    const series = ([gaps, values]) => [times(gaps), values];
    counts = details.counts.map(series);
    lanes = details.lanes;
    for (const lane of lanes) {
      lane.alone = !lane.row && !lane.census;
      for (const code in lane.census) lane.census[code] = series(lane.census[code]);
      for (const task of lane.tasks) Object.assign(task, { times: times(task.times), markTimes: times(task.markTimes) });
    }
    // A control can regroup the lanes, so the open log is remembered by its task's name.
    const rows = lanes.map((lane) => lane.tasks.findIndex((task) => task.name === memory.log));
    const index = rows.findIndex((row) => row >= 0);
    if (index >= 0) openLog(index, rows[index]);
    place();
    root.dataset.ready = "";
  });
};
